"""Angles, random directions and derivatives of states. Results are in float64."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from neuralese.impl.audits.rollouts import Rollout, advance
from neuralese.impl.machines.machine import Indices
from neuralese.impl.models.interface import State
from neuralese.impl.models.states import flatten, leaves, unflatten

JACOBIAN_NUMBERS = 2**21
"""How many state entries, over all steps, one backward pass may have to keep."""


def dimension(state: State) -> int:
    """The number of floating-point entries per row; 0 for a state that is only tokens."""
    return sum(part.shape[1:].numel() for part in leaves(state) if part.is_floating_point())


def norms(vectors: Tensor) -> Tensor:
    """Euclidean norms, keeping the last axis."""
    lengths: Tensor = torch.linalg.vector_norm(vectors.double(), dim=-1, keepdim=True)
    return lengths


def unit(vectors: Tensor) -> Tensor:
    """Each vector's ray. A zero vector has none and gives NaN."""
    return vectors.double() / norms(vectors)


def ray_angles(first: Tensor, second: Tensor) -> Tensor:
    """Angles in radians, accurate near 0 and π. A vector and its negative are π apart."""
    u, v = unit(first), unit(second)
    return 2 * torch.atan2(norms(u - v), norms(u + v)).squeeze(-1)


def random_directions(like: Tensor, rng: np.random.Generator) -> Tensor:
    """Uniform unit vectors in the shape of `like`."""
    return unit(torch.tensor(rng.standard_normal(like.shape), device=like.device))


def random_isometry(rows: int, columns: int, rng: np.random.Generator) -> Tensor:
    """A uniform matrix whose rows or columns, whichever are fewer, are orthonormal."""
    q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
    q = q * np.sign(np.diag(r))
    return torch.tensor(q if rows >= columns else q.T)


@dataclass(frozen=True)
class Gains:
    """The most that a word stretches a small change of each row's state. NaN where undefined."""

    tangent: Tensor
    """Angle out per angle in: over all directions tangent to the state's ray."""
    state: Tensor
    """Distance out per distance in: the spectral norm of the Jacobian."""


def gains(rollout: Rollout, words: Indices) -> Gains:
    """The gains of `words`, from exact Jacobians. The model must be differentiable in its state."""
    words, size = rollout.spelled(words), dimension(rollout.state)
    batch = max(1, JACOBIAN_NUMBERS // (size**2 * max(1, words.shape[1])))
    tangent, state = [], []
    for rows in np.split(np.arange(len(rollout)), range(batch, len(rollout), batch)):
        part = rollout.take(rows)
        after, jacobian = _jacobians(part, words[rows])
        before = part.vectors.detach().cpu()
        on_rays = _off_ray(after) @ jacobian @ _off_ray(before)
        tangent.append(_spectral_norms(on_rays * (norms(before) / norms(after)).unsqueeze(-1)))
        state.append(_spectral_norms(jacobian))
    return Gains(torch.cat(tangent), torch.cat(state))


def _jacobians(rollout: Rollout, words: Indices) -> tuple[Tensor, Tensor]:
    """Images and Jacobians. Each row is run once per coordinate, for one backward pass."""
    size = dimension(rollout.state)
    copies = np.arange(len(rollout)).repeat(size)
    like = rollout.take(copies).state
    with torch.enable_grad():
        before = flatten(like).detach().requires_grad_()
        after = flatten(advance(rollout.model, unflatten(before, like), words[copies]))
        own_coordinates = after.reshape(-1, size, size).diagonal(dim1=1, dim2=2)
        (rows,) = torch.autograd.grad(own_coordinates.sum(), before)
    return after.detach()[::size].cpu(), rows.reshape(-1, size, size).cpu().double()


def _off_ray(vectors: Tensor) -> Tensor:
    ray = unit(vectors)
    return torch.eye(ray.shape[-1], dtype=ray.dtype) - ray.unsqueeze(-1) * ray.unsqueeze(-2)


def _spectral_norms(matrices: Tensor) -> Tensor:
    finite = matrices.isfinite().flatten(1).all(1)
    largest: Tensor = torch.linalg.matrix_norm(matrices.nan_to_num(0, 0, 0), ord=2)
    return largest.where(finite, torch.nan)
