"""The one training loop. It fits several seeds as one stacked model.

Each cell has its own random streams, loss, gradient clipping and Adam moments, so its result
depends on its seed alone. Arms that share a seed share their initial weights and their examples.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw

from neuralese.impl.training.curriculum import Batch, Curriculum
from neuralese.impl.training.family import Family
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
    optimiser = _Optimiser(list(stack.weights.values()), arm.recipe)
    batches = arm.curriculum.batches(arm.recipe, example_rngs, device)
    for step, batch in zip(range(arm.recipe.steps), batches, strict=False):
        forward = _forward(stack, batch, loss_rngs)
        loss = cross_entropy(stack.logits(forward.states[-1]), batch.targets)
        for term in arm.terms:
            if weight := term.weight_at(step):
                loss = loss + weight * term.loss(forward)
        optimiser.descend(loss, step)
        advance(len(seeds))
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


class _Optimiser:
    """AdamW, with each cell's gradient clipped on its own."""

    def __init__(self, weights: list[Tensor], recipe: Recipe) -> None:
        self.weights, self.recipe = weights, recipe
        self.means = [torch.zeros_like(weight) for weight in weights]
        self.squares = [torch.zeros_like(weight) for weight in weights]
        self.counts = [weight.new_zeros(()) for weight in weights]

    def descend(self, losses: Tensor, step: int) -> None:
        found = torch.autograd.grad(losses.sum(), self.weights, materialize_grads=True)
        gradients = [gradient.contiguous() for gradient in found]
        if self.recipe.clip:
            norms = torch.cat([gradient.flatten(1) for gradient in gradients], 1).norm(dim=1)
            scale = (self.recipe.clip / (norms + 1e-6)).clamp(max=1)
            gradients = [g * scale.view(-1, *[1] * (g.ndim - 1)) for g in gradients]
        rate = self.recipe.rate
        if self.recipe.schedule == "cosine":
            rate *= (1 + math.cos(math.pi * step / self.recipe.steps)) / 2
        with torch.no_grad():
            adamw(
                self.weights,
                gradients,
                self.means,
                self.squares,
                [],
                self.counts,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate,
                weight_decay=self.recipe.decay,
                eps=1e-8,
                maximize=False,
            )
