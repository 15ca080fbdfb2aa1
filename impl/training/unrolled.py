"""A non-recurrent baseline: one layer for each position of the word, and no weight used twice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from neuralese.impl.training.dynamics import OperatorModel
from neuralese.impl.training.factored import FactoredModel
from neuralese.impl.training.optimiser import descend
from neuralese.impl.training.stack import Stack
from neuralese.impl.training.trainer import Arm, cross_entropy

SHARED = ("embedding", "decoder")


@dataclass(frozen=True)
class UnrolledModel:
    """Its state counts the letters read, alike in every row. Past the last layer it reads none."""

    layers: Sequence[OperatorModel]

    def initial(self) -> tuple[Tensor, Tensor]:
        starts = self.layers[0].initial()
        return starts, torch.zeros(len(starts), dtype=torch.int64)

    def step(self, state: tuple[Tensor, Tensor], actions: Tensor) -> tuple[Tensor, Tensor]:
        vectors, read = state
        if (position := int(read[0])) < len(self.layers):
            return self.layers[position].step(vectors, actions), read + 1
        return state

    def readout(self, state: tuple[Tensor, Tensor]) -> Tensor:
        return self.layers[0].readout(state[0])


def train_unrolled(arm: Arm, seeds: Sequence[int], device: str) -> list[tuple[FactoredModel, ...]]:
    """For each seed, one layer per letter of the longest training word."""
    weight_rngs, example_rngs = zip(
        *(np.random.default_rng(s).spawn(2) for s in seeds), strict=True
    )
    drawn = [
        Stack.drawn(arm.architecture, weight_rngs, device) for _ in range(max(arm.recipe.lengths))
    ]
    shared = {name: drawn[0].weights[name] for name in SHARED}
    layers = [replace(stack, weights=stack.weights | shared) for stack in drawn]
    batches = arm.curriculum.batches(arm.recipe, example_rngs, device)

    def losses(step: int) -> Tensor:
        batch = next(batches)
        state = layers[0].embed(batch.starts)
        for layer, tables in zip(layers, batch.spelled.unbind(1), strict=False):
            state = layer.step(layer.operators(tables), state)
        return cross_entropy(layers[0].logits(state), batch.targets)

    descend(list({w: None for layer in layers for w in layer.weights.values()}), losses, arm.recipe)
    return [tuple(_cell(layer, cell) for layer in layers) for cell in range(len(seeds))]


def _cell(stack: Stack, cell: int) -> FactoredModel:
    return FactoredModel(
        stack.architecture, {n: w[cell].detach().cpu().clone() for n, w in stack.weights.items()}
    )
