"""Angles, random directions and derivatives of states, in float64 and in the states' library."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.audits.rollouts import Rollout, advance
from neuralese.impl.graphs.running import GraphModel
from neuralese.impl.linear.matrices import converging
from neuralese.impl.machines.machine import Indices
from neuralese.impl.models.interface import Array, Model
from neuralese.impl.models.libraries import beside, doubled, is_tensor, library, on_host
from neuralese.impl.models.states import dimension, flatten, unflatten

Doubles = NDArray[np.float64]

JACOBIAN_NUMBERS = 2**21
"""How many state entries, over all steps, one backward pass may have to keep."""

NUDGE = 2.0**-20
"""The relative step of a central difference in float64, which is then right to about 1e-9."""


def norms(vectors: Array) -> Array:
    """Euclidean norms, keeping the last axis."""
    return library(vectors).linalg.vector_norm(doubled(vectors), axis=-1, keepdims=True)


def unit(vectors: Array) -> Array:
    """Each vector's ray. A zero vector has none and gives NaN."""
    with np.errstate(all="ignore"):
        return doubled(vectors) / norms(vectors)


def ray_angles(first: Array, second: Array) -> Array:
    """Angles in radians, accurate near 0 and π. A vector and its negative are π apart."""
    u, v = unit(first), unit(second)
    return 2 * library(u).atan2(norms(u - v), norms(u + v))[..., 0]


def random_directions(vectors: Array, rng: np.random.Generator) -> Array:
    """Uniform unit vectors in the shape of `vectors`."""
    return unit(beside(rng.standard_normal(vectors.shape), vectors))


def random_isometry(rows: int, columns: int, rng: np.random.Generator) -> Doubles:
    """A uniform matrix whose rows or columns, whichever are fewer, are orthonormal."""
    q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
    q *= np.sign(np.diag(r))
    return np.asarray(q if rows >= columns else q.T)


@dataclass(frozen=True)
class Gains:
    """The most that a word stretches a small change of each row's state. NaN where undefined."""

    tangent: Array
    """Angle out per angle in: over all directions tangent to the state's ray."""
    state: Array
    """Distance out per distance in: the spectral norm of the Jacobian."""


def gains(rollout: Rollout, words: Indices) -> Gains:
    """The gains of `words`. A model in torch must be differentiable in its state."""
    words, size = rollout.spelled(words), dimension(rollout.state)
    jacobians = _by_autograd if is_tensor(rollout.vectors) else _by_differences
    batch = max(1, JACOBIAN_NUMBERS // (size**2 * max(1, words.shape[1])))
    tangent, state = [], []
    for rows in np.split(np.arange(len(rollout)), range(batch, len(rollout), batch)):
        part = rollout.take(rows)
        with np.errstate(all="ignore"):
            after, jacobian = jacobians(part, words[rows])
            before = on_host(part.vectors)
            on_rays = _off_ray(after, _off_ray(before, jacobian.mT).mT)
            tangent.append(_spectral_norms(on_rays * (norms(before) / norms(after))[..., None]))
        state.append(_spectral_norms(jacobian))
    return Gains(*(rollout.result(np.concatenate(parts)) for parts in (tangent, state)))


def _by_autograd(rollout: Rollout, words: Indices) -> tuple[Doubles, Doubles]:
    """Images and Jacobians. Each row is run once per coordinate, for one backward pass."""
    size, torch = dimension(rollout.state), library(rollout.vectors)
    copies = np.arange(len(rollout)).repeat(size)
    template = rollout.take(copies).state
    with torch.enable_grad():
        before = flatten(template).detach().requires_grad_()
        after = flatten(advance(rollout.model, unflatten(before, template), words[copies]))
        own_coordinates = after.reshape(-1, size, size).diagonal(dim1=1, dim2=2)
        (rows,) = torch.autograd.grad(own_coordinates.sum(), before)
    return on_host(after[::size]), on_host(rows.reshape(-1, size, size).double())


def _by_differences(rollout: Rollout, words: Indices) -> tuple[Doubles, Doubles]:
    """The same in NumPy. Each letter is differenced alone, so no gain is too large or too small."""
    model, here = _in_doubles(rollout.model), on_host(rollout.vectors).astype(np.float64)
    rows, size = here.shape
    columns = np.tile(np.eye(size), (rows, 1, 1))
    for letters in words.T.astype(np.int64):
        lengths, reach = on_host(norms(columns)), on_host(norms(here))[:, None]
        reach = NUDGE * np.where(reach > 0, reach, 1)
        nudges = columns * (reach / np.where(lengths > 0, lengths, 1))
        ahead, behind = (
            on_host(model.step((here[:, None] + side).reshape(-1, size), letters.repeat(size)))
            for side in (nudges, -nudges)
        )
        columns = (ahead - behind).reshape(columns.shape) * (lengths / (2 * reach))
        here = model.step(here, letters)
    return here, columns.mT


def _in_doubles(model: Model) -> Model:
    return GraphModel(model.graph, dtype=np.float64) if isinstance(model, GraphModel) else model


def _off_ray(vectors: Doubles, matrices: Doubles) -> Doubles:
    """Each matrix with the component along its vector's ray removed from every column."""
    ray = on_host(unit(vectors))[..., None]
    return np.asarray(matrices - ray * (ray.mT @ matrices))


@converging()
def _spectral_norms(matrices: Doubles) -> Doubles:
    """From the top eigenvalue of the Gram matrix, at a third of the cost of an SVD."""
    scales = np.abs(matrices).max(axis=(1, 2))
    usable = np.isfinite(scales) & (scales > 0)
    scaled = matrices[usable] / scales[usable, None, None]
    scales[usable] *= np.sqrt(np.linalg.eigvalsh(scaled.mT @ scaled)[:, -1])
    return np.where(np.isfinite(scales), scales, np.nan)
