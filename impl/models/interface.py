"""What neuralese needs from a model."""

from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, runtime_checkable

if TYPE_CHECKING:
    from torch import Tensor

    Array: TypeAlias = Tensor | Any
    """A torch tensor for a model in torch, and a NumPy array for one in NumPy."""
else:
    Array = Any

State = Any
"""An array, or tuples, lists and dicts of arrays, with the batch as the first axis."""


@runtime_checkable
class Model(Protocol):
    """A recurrent model whose rows do not affect each other."""

    def initial(self) -> State:
        """One row per start of the task."""

    def step(self, state: State, actions: Array) -> State:
        """Apply one letter, given by its index, to each row."""

    def readout(self, state: State) -> Array:
        """Logits, as `[rows, classes]`."""
