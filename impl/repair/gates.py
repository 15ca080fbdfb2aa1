"""The saturating operations of a step, and the codes that say on which side each should be.

A code is a number between -1 and 1 for each gate and transition. A sum is what stands inside a
tanh, or half of what stands inside a sigmoid, so that one margin suits both.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor

from neuralese.impl.graphs.graph import Depends, dependence
from neuralese.spec.graph import Program

Mean = Callable[[Tensor], Tensor]

FAINT = 0.3
"""A unit that never leaves this range is not stretched to fill the whole of a code's."""

LEAK = 0.02
"""A gate that holds the old state is shut a little even where that state is right."""

IDLE = 0.05
"""The weight of a gate whose value another gate hides."""


class CellGate(ABC):
    """`inputs` are the values of the operation's inputs."""

    @abstractmethod
    def sums(self, *inputs: Tensor) -> Tensor: ...

    @abstractmethod
    def output(self, codes: Tensor) -> Tensor:
        """The operation's value if its gates stand at these codes and it holds nothing."""

    def own(self, mean: Mean, output: Tensor, *inputs: Tensor) -> Tensor:
        """Codes for what the model does now."""
        typical = mean(output)
        return typical / typical.abs().amax(dim=1, keepdim=True).clamp(min=FAINT)

    def relevance(self, codes: Tensor) -> Tensor | float:
        return 1.0

    def holding(self, codes: Tensor, *inputs: Tensor) -> Tensor | None:
        """Sums that must be as far below zero as the margin, for the old state to be dropped."""
        return None


class Tanh(CellGate):
    def sums(self, *inputs: Tensor) -> Tensor:
        return sum(inputs[1:], inputs[0])

    def output(self, codes: Tensor) -> Tensor:
        return codes


class Sigmoid(CellGate):
    def sums(self, *inputs: Tensor) -> Tensor:
        return inputs[0] / 2

    def output(self, codes: Tensor) -> Tensor:
        return (1 + codes) / 2

    def own(self, mean: Mean, output: Tensor, *inputs: Tensor) -> Tensor:
        return mean(2 * output - 1)


class Gru(CellGate):
    """Only the candidate has a code. Its saturation hides whatever the reset gate does."""

    def sums(self, *inputs: Tensor) -> Tensor:
        (fed_reset, _, fed), (held_reset, _, held) = inputs[0].chunk(3), inputs[1].chunk(3)
        return fed + (fed_reset + held_reset).sigmoid() * held

    def output(self, codes: Tensor) -> Tensor:
        return codes

    def holding(self, codes: Tensor, *inputs: Tensor) -> Tensor:
        fed, held, old = inputs
        return _shut(fed.chunk(3)[1] + held.chunk(3)[1], old - codes)


class Lstm(CellGate):
    """The codes are those of the input gate, the candidate and the output gate."""

    def sums(self, *inputs: Tensor) -> Tensor:
        enter, _, candidate, show = (inputs[0] + inputs[1]).chunk(4)
        return torch.cat([enter / 2, candidate, show / 2])

    def output(self, codes: Tensor) -> Tensor:
        enter, candidate, show = codes.chunk(3)
        memory = (1 + enter) / 2 * candidate
        return torch.cat([(1 + show) / 2 * memory.tanh(), memory])

    def own(self, mean: Mean, output: Tensor, *inputs: Tensor) -> Tensor:
        """One letter must now write what the memory gathered, so the gates lean towards open."""
        memory = mean(output.chunk(2)[1].tanh())
        show = mean(self.sums(*inputs).chunk(3)[2].tanh())
        return torch.cat([3 * memory.abs() - 1 + FAINT, 2 * memory, show + FAINT])

    def relevance(self, codes: Tensor) -> Tensor:
        enter, _, show = ((1 + codes.detach()) / 2).chunk(3)
        return torch.cat([show, enter * show, enter]).clamp(min=IDLE)

    def holding(self, codes: Tensor, *inputs: Tensor) -> Tensor:
        fed, held, old = inputs
        return _shut(fed.chunk(4)[1] + held.chunk(4)[1], old)


def _shut(gate: Tensor, error: Tensor) -> Tensor:
    """The smaller the error that a gate would let through, the less it needs to be shut."""
    return (gate + (error.detach().abs() / 2 + LEAK).log()) / 2


GATES: dict[str, CellGate] = {
    "tanh": Tanh(),
    "rnn": Tanh(),
    "sigmoid": Sigmoid(),
    "gru": Gru(),
    "lstm": Lstm(),
}


def gates_of(step: Program) -> dict[int, CellGate]:
    """By place, those whose input mixes the state through a matrix, and so can be taught."""
    found, mixed = {}, list[bool]()
    for place, (node, on) in enumerate(zip(step, dependence(step), strict=True)):
        fed = any(mixed[index] for index in node.inputs)
        if fed and node.operation in GATES:
            found[place] = GATES[node.operation]
        mixes = node.operation == "linear" and Depends.STATE in on
        mixed.append(mixes or (fed and place not in found))
    return found
