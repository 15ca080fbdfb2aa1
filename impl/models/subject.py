"""Turning the MODEL and TASK arguments of any command into a checked pair.

Torch is imported only when a torch model is given or asked for.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from neuralese.impl.graphs.files import SUFFIXES, load_arrays
from neuralese.impl.graphs.model import DYNAMICS, ArrayModel, array_model
from neuralese.impl.machines.load import Labels, TaskLike, load_task
from neuralese.impl.machines.machine import Machine, listing
from neuralese.impl.models.code import build_model
from neuralese.spec.about import About
from neuralese.spec.errors import InputError

if TYPE_CHECKING:
    from neuralese.impl.models.interface import Model

ModelLike: TypeAlias = "str | os.PathLike[str] | ArrayModel | Mapping[str, Any] | Model"
"""An array file, `file.py:factory`, `module:factory`, named arrays, or a model object."""


@dataclass(frozen=True, eq=False)
class Subject:
    """A model and the task that it fits. Row `i` of its initial state is `machine.starts[i]`."""

    machine: Machine
    arrays: ArrayModel | None
    """The array form, if the model is an array file or an adapter that exports one."""
    code: "Model | None" = None
    """The user's own object, guarded, if the model is code."""
    device: str | None = None
    model_name: str = "arrays"
    task_name: str = "a Machine"

    @property
    def about(self) -> About:
        missing = self.machine.missing_transitions
        return About(model=self.model_name, task=self.task_name, missing_transitions=missing)

    @cached_property
    def model(self) -> "Model":
        """The model in torch: the user's own if there is one. Actions may be on any device."""
        if self.code is not None:
            return self.code
        from neuralese.impl.models.arrays import torch_model

        assert self.arrays is not None
        return torch_model(self.arrays, self.device or "cpu")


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
    if isinstance(found, ArrayModel):
        if device not in (None, "cpu"):
            from neuralese.impl.models.guard import find_device

            find_device(device)
        return Subject(found.fit(machine), found, None, device, *names)

    from neuralese.impl.models.guard import Guarded, find_device
    from neuralese.impl.models.selfcheck import check_model

    guarded = Guarded(found, None if device is None else find_device(device))
    machine = check_model(guarded, machine)
    return Subject(machine, array_form(found), guarded, device, *names)


def resolve_model(model: ModelLike, dynamics: str | None) -> ArrayModel | object:
    """A checked array model, or the user's object as it stands."""
    found: object = model
    if isinstance(model, str | os.PathLike):
        if Path(model).suffix.lower() in SUFFIXES:
            return load_arrays(model, dynamics)
        found = build_model(os.fspath(model))
    if isinstance(found, Mapping):
        if dynamics is None:
            raise InputError(f"named arrays need dynamics: one of {listing(DYNAMICS)}")
        return array_model(dynamics, {name: _plain(array) for name, array in found.items()})
    if dynamics is not None and dynamics != getattr(found, "dynamics", None):
        raise InputError("--dynamics describes array files; this model brings its own step")
    return found


def array_form(model: object) -> ArrayModel | None:
    """The arrays of an array model, or those that an adapter exports; None for a black box."""
    if isinstance(model, ArrayModel):
        return model
    export = getattr(model, "to_arrays", None)
    arrays = export() if callable(export) else None
    return arrays if isinstance(arrays, ArrayModel) else None


def _name(given: object) -> str:
    return os.fspath(given) if isinstance(given, str | os.PathLike) else type(given).__name__


def _plain(array: Any) -> Any:
    return array.detach().cpu().numpy() if hasattr(array, "detach") else array
