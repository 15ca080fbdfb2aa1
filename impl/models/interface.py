"""What neuralese needs from a model."""

from typing import Any, Protocol, runtime_checkable

from torch import Tensor

State = Any
"""A tensor, or tuples, lists and dicts of tensors, with the batch as the first axis."""


@runtime_checkable
class Model(Protocol):
    """A recurrent model whose rows do not affect each other."""

    def initial(self) -> State:
        """One row per start of the task."""

    def step(self, state: State, actions: Tensor) -> State:
        """Apply one letter, given by its index, to each row."""

    def readout(self, state: State) -> Tensor:
        """Logits, as `[rows, classes]`."""
