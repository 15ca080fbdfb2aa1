"""Fitting several seeds of the family as one stacked model.

Each cell has its own random streams, loss, gradient clipping and Adam moments, so its result
depends on its seed alone. Arms that share a seed share their initial weights and their examples.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from neuralese.impl.memory import keep_freed_memory
from neuralese.impl.training.curriculum import Batch, Curriculum
from neuralese.impl.training.factored import FactoredModel
from neuralese.impl.training.optimiser import descend
from neuralese.impl.training.recipe import Architecture, Recipe
from neuralese.impl.training.stack import Stack
from neuralese.impl.training.words import word_matrices


@dataclass(frozen=True)
class Forward:
    """One step's forward pass, as an extra loss sees it."""

    stack: Stack
    batch: Batch
    matrices: Sequence[Tensor]
    """`[cells, d, d, examples]`: the operator of each letter of the words."""
    states: list[Tensor]
    """`[cells, d, examples]`: the start, then the state after each letter."""
    rngs: Sequence[np.random.Generator]
    """One per cell, for a loss's own choices."""
    _contexts: dict[int, Tensor] = field(default_factory=dict)

    def context_matrices(self, count: int) -> Tensor:
        """Every short word's matrix in the first episodes, as `[cells, count, words, d, d]`."""
        if count not in self._contexts:
            tables = self.batch.tables[:, :, :count].transpose(1, 2).flatten(1, 2)
            generators = self.stack.operators(tables).movedim(-1, 1)
            self._contexts[count] = word_matrices(torch.unflatten(generators, 1, (-1, 2)))
        return self._contexts[count]


@dataclass(frozen=True)
class Term:
    """An extra loss, which gives one value per cell. Its weight rises linearly during `ramp`."""

    loss: Callable[[Forward], Tensor]
    weight: float
    ramp: tuple[int, int] = (0, 0)

    def weight_at(self, step: int) -> float:
        first, last = self.ramp
        if step >= last:
            return self.weight
        return self.weight * max(0, step - first) / max(1, last - first)


@dataclass(frozen=True)
class Arm:
    """Everything about a cell but its seed."""

    architecture: Architecture
    recipe: Recipe
    curriculum: Curriculum
    terms: tuple[Term, ...] = ()


def train(
    arm: Arm,
    seeds: Sequence[int],
    *,
    device: str = "cpu",
    advance: Callable[[float], object] = lambda steps: None,
) -> list[FactoredModel]:
    """One trained family per seed, on the CPU. `advance` is told of each cell's each step."""
    weight_rngs, example_rngs, loss_rngs = zip(
        *(np.random.default_rng(seed).spawn(3) for seed in seeds), strict=True
    )
    keep_freed_memory()
    stack = Stack.drawn(arm.architecture, weight_rngs, device)
    batches = arm.curriculum.batches(arm.recipe, example_rngs, device)

    def losses(step: int) -> Tensor:
        batch = next(batches)
        forward = _forward(stack, batch, loss_rngs)
        loss = cross_entropy(stack.logits(forward.states[-1]), batch.targets)
        for term in arm.terms:
            if weight := term.weight_at(step):
                loss = loss + weight * term.loss(forward)
        return loss

    descend(list(stack.weights.values()), losses, arm.recipe, advance)
    weights = {name: weight.detach().cpu() for name, weight in stack.weights.items()}
    return [
        FactoredModel(
            arm.architecture, {name: weight[cell].clone() for name, weight in weights.items()}
        )
        for cell in range(len(seeds))
    ]


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Each cell's mean loss, for `logits[cells, labels, examples]`."""
    return -logits.log_softmax(1).gather(1, targets.unsqueeze(1)).mean((1, 2))


def _forward(stack: Stack, batch: Batch, rngs: Sequence[np.random.Generator]) -> Forward:
    matrices, states = _matrices(stack, batch), [stack.embed(batch.starts)]
    for matrix in matrices:
        states.append(stack.step(matrix, states[-1]))
    return Forward(stack, batch, matrices, states, rngs)


def _matrices(stack: Stack, batch: Batch) -> Sequence[Tensor]:
    """Encoding each letter is cheapest, unless that factors more matrices than an episode has."""
    per_letter = stack.architecture.operator == "raw" or batch.words.shape[-1] <= 2
    tables = batch.spelled if per_letter else batch.tables
    encoded = stack.operators(tables.flatten(1, 2)).chunk(tables.shape[1], dim=-1)
    if per_letter:
        return encoded
    slots = batch.words.movedim(-1, 0).float().contiguous()[:, :, None, None]
    return [torch.lerp(encoded[0], encoded[1], slot) for slot in slots]
