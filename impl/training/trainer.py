"""Fitting several seeds of the family as one stacked model.

Each cell has its own random streams, loss, gradient clipping and Adam moments, so its result
depends on its seed alone. Arms that share a seed share their initial weights and their examples.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from neuralese.impl.training.curriculum import Batch, Curriculum
from neuralese.impl.training.family import Family
from neuralese.impl.training.optimiser import descend
from neuralese.impl.training.recipe import Architecture, Recipe
from neuralese.impl.training.stack import Stack


@dataclass(frozen=True)
class Forward:
    """One step's forward pass, as an extra loss sees it."""

    stack: Stack
    batch: Batch
    operators: Tensor
    """`[cells, d, d, 2, examples]`: both slots of each example's episode."""
    states: list[Tensor]
    """`[cells, d, examples]`: the start, then the state after each letter."""
    rngs: Sequence[np.random.Generator]
    """One per cell, for a loss's own choices."""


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
) -> list[Family]:
    """One trained family per seed, on the CPU. `advance` is told of each cell's each step."""
    weight_rngs, example_rngs, loss_rngs = zip(
        *(np.random.default_rng(seed).spawn(3) for seed in seeds), strict=True
    )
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
        Family(arm.architecture, {name: weight[cell].clone() for name, weight in weights.items()})
        for cell in range(len(seeds))
    ]


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Each cell's mean loss, for `logits[cells, labels, examples]`."""
    return -logits.log_softmax(1).gather(1, targets.unsqueeze(1)).mean((1, 2))


def _forward(stack: Stack, batch: Batch, rngs: Sequence[np.random.Generator]) -> Forward:
    operators = stack.operators(batch.tables.flatten(1, 2)).unflatten(-1, (2, -1))
    return Forward(stack, batch, operators, stack.run(operators, batch.starts, batch.words), rngs)
