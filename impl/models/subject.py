"""Turning the MODEL and TASK arguments of any command into a checked pair.

Torch is imported only when a torch model is given or asked for.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from neuralese.impl.graphs.builders import graph_of
from neuralese.impl.graphs.files import SUFFIXES, load_graph, save_arrays
from neuralese.impl.graphs.graph import CAPTURED, Graph
from neuralese.impl.graphs.model import DYNAMICS, ArrayModel, array_model
from neuralese.impl.graphs.running import GraphModel
from neuralese.impl.graphs.stock import stock_arrays
from neuralese.impl.machines.load import Labels, TaskLike, load_task
from neuralese.impl.machines.machine import Machine, listing
from neuralese.impl.models.code import build_model
from neuralese.spec.about import About
from neuralese.spec.errors import InputError, needing_torch

if TYPE_CHECKING:
    from neuralese.impl.models.adapters.deployed import Deployed
    from neuralese.impl.models.capture.export import Captured
    from neuralese.impl.models.interface import Model

ModelLike: TypeAlias = "str | os.PathLike[str] | Graph | ArrayModel | Mapping[str, Any] | Model"
"""An array file, `file.py:factory`, `module:factory`, named arrays, or a model object."""


@dataclass(frozen=True, eq=False)
class Subject:
    """A model and the task that it fits. Row `i` of its initial state is `machine.starts[i]`."""

    machine: Machine
    given: Graph | ArrayModel | None
    """The model, if it was given as data."""
    code: "Model | None" = None
    """The user's own object, guarded, if the model is code."""
    device: str | None = None
    model_name: str = "arrays"
    task_name: str = "a Machine"
    deployed: "Deployed | None" = None
    """The user's whole forward pass, if an adapter was given one."""

    @cached_property
    def captured(self) -> "Captured | str":
        """The graph of the user's code with its weights' own names, or why it has none."""
        from neuralese.impl.models.capture.export import capture

        assert self.code is not None
        return capture(self.code, self.machine.letters)

    @cached_property
    def graph(self) -> Graph | None:
        """What proofs and fast paths speak of; None for a black box. Code is captured on demand."""
        if self.given is not None:
            return graph_of(self.given)
        return None if isinstance(self.captured, str) else simplest(self.captured.graph)

    @property
    def arrays(self) -> ArrayModel | None:
        """What an array file of this model holds, if it has one."""
        return self.graph.arrays if self.graph else None

    @property
    def about(self) -> About:
        """It says why the model is a black box, if the work so far asked for its graph."""
        captured = vars(self).get("captured")
        return About(
            model=self.model_name,
            task=self.task_name,
            missing_transitions=self.machine.missing_transitions,
            black_box=captured if isinstance(captured, str) else None,
            forward_compared=self.deployed.compared if self.deployed else None,
        )

    @cached_property
    def model(self) -> "Model":
        """The user's own model if there is one, and else its graph: in NumPy, or on a device."""
        if self.code is not None:
            return self.code
        assert self.graph is not None
        if self.device in (None, "cpu"):
            return GraphModel(self.graph)
        from neuralese.impl.models.devices import torch_model

        return torch_model(self.graph, self.device)


@needing_torch()
def load_subject(
    model: ModelLike,
    task: TaskLike,
    *,
    dynamics: str | None = None,
    device: str | None = None,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    start: str | int | None = None,
    labels: Labels | None = None,
) -> Subject:
    """Load both, check that they fit, and try the model on a few words if it is code.

    `letters` and `classes` name the task's letters and classes in the model's order. Without a
    `device`, code runs where it is and arrays on the CPU.
    """
    machine = load_task(task, letters=letters, classes=classes, start=start, labels=labels)
    found = resolve_model(model, dynamics)
    names = _name(model), _name(task)
    if isinstance(found, Graph):
        if device not in (None, "cpu"):
            from neuralese.impl.models.guard import find_device

            find_device(device)
        return Subject(found.fit(machine), found, None, device, *names)

    from neuralese.impl.models.adapters.deployed import deployed_form
    from neuralese.impl.models.guard import Guarded, find_device
    from neuralese.impl.models.selfcheck import check_model

    guarded = Guarded(found, None if device is None else find_device(device))
    machine = check_model(guarded, machine)
    return Subject(machine, None, guarded, device, *names, deployed_form(guarded))


def resolve_model(model: ModelLike, dynamics: str | None) -> Graph | object:
    """A checked graph, or the user's object as it stands."""
    found: object = model
    if isinstance(model, str | os.PathLike):
        if Path(model).suffix.lower() in SUFFIXES:
            return load_graph(model, dynamics)
        found = build_model(os.fspath(model))
    if isinstance(found, Mapping):
        if dynamics is None:
            raise InputError(f"named arrays need dynamics: one of {listing(DYNAMICS)}")
        found = array_model(dynamics, {name: _plain(array) for name, array in found.items()})
    if dynamics is not None and dynamics not in (CAPTURED, getattr(found, "dynamics", None)):
        raise InputError("--dynamics describes array files; this model brings its own step")
    return graph_of(found) if isinstance(found, ArrayModel) else found


def save_subject(subject: Subject, file: str | os.PathLike[str]) -> str:
    """Write the model's graph or array file, and return its dynamics."""
    if subject.graph is None:
        raise InputError(f"a black box cannot be saved: {subject.captured}")
    save_arrays(subject.graph, file)
    return subject.graph.dynamics


def simplest(graph: Graph) -> Graph:
    """Stock layers under a linear head are one model, as code and as an array file."""
    return graph_of(stock_arrays(graph) or graph)


def _name(given: object) -> str:
    """A path, or what an object is: for an adapter, what it wraps."""
    if isinstance(given, str | os.PathLike):
        return os.fspath(given)
    if isinstance(given, Machine):
        return f"a machine of {given.states:,} states"
    if isinstance(given, Mapping | Graph | ArrayModel):
        return "given as data"
    layers = vars(given).get("layers") if hasattr(given, "unrolled") else None
    return " + ".join(type(part).__name__ for part in layers or [given])


def _plain(array: Any) -> Any:
    return array.detach().cpu().numpy() if hasattr(array, "detach") else array
