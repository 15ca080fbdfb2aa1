"""The family's equation z ← f(M z), written once for the trainer and for a trained model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import assert_never

import torch
from torch import Tensor
from torch.nn.functional import linear

from neuralese.impl.training.recipe import Dynamics

FEW_LETTERS = 8
"""Up to here, applying every operator to every row beats gathering one operator per row."""

ROWS_PER_LETTER = 16
"""From here on, so does sorting the rows by letter."""

GATHERED_NUMBERS = 2**22


def settle(
    dynamics: Dynamics, image: Tensor, axis: int, retract: Callable[[Tensor], Tensor]
) -> Tensor:
    """f, on vectors that lie along `axis`. A zero image has no ray, and gives NaN."""
    match dynamics:
        case "linear":
            return image
        case "projective":
            return unit(image, axis)
        case "tanh":
            return image.tanh()
        case "retract":
            return retract(image)
        case _:
            assert_never(dynamics)


def unit(vectors: Tensor, axis: int) -> Tensor:
    return vectors * (vectors * vectors).sum(axis, keepdim=True).rsqrt()


@dataclass(frozen=True, eq=False)
class OperatorModel:
    """One matrix per letter, on states `[rows, d]` that may carry gradients."""

    dynamics: Dynamics
    operators: Tensor
    decoder: Tensor
    starts: Tensor
    """Each label's state, which is also where a retraction lands."""

    def initial(self) -> Tensor:
        return self.starts.clone()

    def step(self, state: Tensor, actions: Tensor) -> Tensor:
        return self.settle(self.image(state, actions.to(state.device)))

    def readout(self, state: Tensor) -> Tensor:
        return linear(state, self.decoder)

    def image(self, state: Tensor, actions: Tensor) -> Tensor:
        """M z for each row, before the dynamics act on it."""
        letters = len(self.operators)
        if letters <= FEW_LETTERS:
            every = linear(state, self.operators.flatten(0, 1)).view(-1, state.shape[1])
            first = torch.arange(len(state), device=state.device) * letters
            return every.index_select(0, first + actions)
        if len(state) >= ROWS_PER_LETTER * letters:
            order, sizes = actions.argsort(), actions.bincount(minlength=letters)
            groups = zip(torch.split(state[order], sizes.tolist()), self.operators, strict=True)
            return torch.cat([linear(z, matrix) for z, matrix in groups])[order.argsort()]
        rows = max(1, GATHERED_NUMBERS // state.shape[1] ** 2)
        pieces = zip(torch.split(state, rows), torch.split(actions, rows), strict=True)
        return torch.cat([(self.operators[a] * z.unsqueeze(1)).sum(-1) for z, a in pieces])

    def settle(self, image: Tensor) -> Tensor:
        return settle(self.dynamics, image, -1, self.retract)

    def retract(self, image: Tensor) -> Tensor:
        return self.starts[self.readout(image).argmax(-1)]
