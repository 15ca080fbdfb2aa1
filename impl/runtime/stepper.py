"""What the walk needs from a model, and the fastest way to get it for a given one."""

from typing import Any, Protocol

from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import Indices
from neuralese.impl.models.subject import Subject
from neuralese.impl.runtime.stepping import GraphStepper

States = Any
"""A batch of states, in whatever layout its stepper likes."""


class Stepper(Protocol):
    epsilon: float
    """The machine epsilon of the model's arithmetic."""

    @property
    def rows(self) -> int:
        """How many states to handle at once."""

    @property
    def seconds(self) -> float:
        """A rough cost of one step and one decision."""

    def initial(self) -> States: ...

    def adopt(self, state: Any) -> States:
        """A batch-first state of the model, in this stepper's layout."""

    def take(self, states: States, rows: Indices | slice) -> States: ...

    def children(self, states: States, letters: slice) -> States:
        """Every state after the first of these letters, then every state after the second, …"""

    def step(self, states: States, letters: Indices) -> States:
        """Each state after its own letter."""

    def logits(self, states: States, depth: int) -> tuple[Floats, Floats | float]:
        """Logits as `[classes, rows]`, and the size of the terms that were summed to make them.

        A size of inf says that rounding may have decided that row, whatever its logits.
        """


def own_stepper(subject: Subject, longest: int = 1) -> Stepper:
    """Runs the model as it was given: the user's code if it is code. Words reach `longest`."""
    if subject.code is None and subject.graph and subject.device in (None, "cpu"):
        return GraphStepper(subject.graph)
    from neuralese.impl.runtime.torch_stepper import TorchStepper

    return TorchStepper(subject.model, subject.machine.letters, longest)


def fastest_stepper(subject: Subject, longest: int) -> Stepper:
    """Like `own_stepper`, but code on the CPU runs as its graph. NumPy has no fast float16."""
    graph = subject.graph
    if subject.code is not None and graph and graph.dtype.itemsize >= 4:
        from neuralese.impl.models.states import leaves

        if leaves(subject.code.initial())[0].is_cpu:
            return GraphStepper(graph)
    return own_stepper(subject, longest)
