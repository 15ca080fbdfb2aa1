"""Turning a TASK argument into a machine."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

from neuralese.impl.machines.catalogue import NAMES, built_in
from neuralese.impl.machines.dot import read_dot
from neuralese.impl.machines.dot_syntax import is_dot
from neuralese.impl.machines.machine import UNDEFINED, Machine, listing
from neuralese.impl.machines.mealy import Mealy
from neuralese.spec.errors import InputError, TooLargeError

TaskLike = str | PathLike[str] | Machine | Mapping[str, Any]
"""A built-in name, a JSON or DOT file, the JSON form as a mapping, or a machine."""

Labels = Literal["whole", "split"]

MAX_FILE_BYTES = 256 * 2**20
_REQUIRED = ("alphabet", "transitions", "observations", "starts")


def load_task(
    task: TaskLike,
    *,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    start: str | int | None = None,
    labels: Labels | None = None,
) -> Machine:
    """The machine that a model is held to, with letters and classes in the model's order."""
    written = read_task(task)
    machine = written.as_task() if isinstance(written, Mealy) else written
    if start is not None:
        machine = replace(machine, starts=np.array([machine.state_number(start)]))
    return machine.reordered(letters=letters, classes=classes)


def read_task(task: TaskLike) -> Machine | Mealy:
    """A task as it was written. A built-in name wins over a file; write `./name` for the file."""
    if isinstance(task, Machine):
        return task
    if isinstance(task, Mapping):
        return _from_fields(task)
    if not isinstance(task, str | PathLike):
        raise InputError(f"a task is a name, a file or a Machine, not {type(task).__name__}")
    if isinstance(task, str) and (machine := built_in(task)) is not None:
        return machine
    path = Path(task)
    if not path.exists() or path.is_dir():
        raise InputError(f"the task {task} is neither a file nor built in. Built in: {NAMES}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise TooLargeError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB for a task")
    try:
        return _from_text(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def task_fields(machine: Machine) -> dict[str, Any]:
    """The JSON form of a machine, which `load_task` reads back."""
    fields = {name: getattr(machine, name).tolist() for name in _REQUIRED[1:]}
    named = {} if machine.class_names is None else {"classes": list(machine.class_names)}
    return {"alphabet": list(machine.alphabet), **fields, **named}


def _from_text(text: str) -> Machine | Mealy:
    if is_dot(text):
        return read_dot(text)
    try:
        fields = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"neither a DOT digraph nor valid JSON: {error}") from None
    if not isinstance(fields, dict):
        raise InputError(f"a JSON task is an object with the keys {listing(_REQUIRED)}")
    return _from_fields(fields)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise InputError(f"the key {key!r} appears twice")
    return dict(pairs)


def _from_fields(fields: Mapping[str, Any]) -> Machine:
    if missing := [key for key in _REQUIRED if key not in fields]:
        raise InputError(f"the task lacks {listing(missing)}; it has {listing(list(fields))}")
    return Machine(
        _names("alphabet", fields["alphabet"]),
        _fill_gaps(fields["transitions"]),
        _fill_gaps(fields["observations"]),
        fields["starts"],
        _names("classes", fields["classes"]) if "classes" in fields else None,
    )


def _names(key: str, names: object) -> tuple[str, ...]:
    if not isinstance(names, list | tuple) or not all(isinstance(n, str | int) for n in names):
        raise InputError(f"{key} must be a list of names")
    return tuple(map(str, names))


def _fill_gaps(values: Any) -> Any:
    """`null` as `UNDEFINED`, in a list or a list of lists."""
    if not isinstance(values, list):
        return values
    if values and isinstance(values[0], list):
        return [_fill_gaps(row) for row in values]
    return [UNDEFINED if value is None else value for value in values]
