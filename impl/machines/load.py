"""Turning a TASK argument into a machine."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from neuralese.impl.code import imported, user_code
from neuralese.impl.machines.catalogue import NAMES, built_in
from neuralese.impl.machines.dot import read_dot
from neuralese.impl.machines.dot_syntax import is_dot
from neuralese.impl.machines.listed import FileOptions, started
from neuralese.impl.machines.listed import Labels as Labels
from neuralese.impl.machines.machine import UNDEFINED, Machine, listing
from neuralese.impl.machines.mealy import Mealy
from neuralese.impl.machines.openfst import is_att, read_att
from neuralese.spec.errors import InputError, TooLargeError

TaskLike = str | PathLike[str] | Machine | Mapping[str, Any]
"""A built-in name, a JSON, DOT or AT&T file, `file.py:name`, the JSON form, or a machine."""

MAX_FILE_BYTES = 256 * 2**20
_REQUIRED = ("alphabet", "transitions", "observations", "starts")
_OPTIONAL = ("classes", "state_names")


def load_task(
    task: TaskLike,
    *,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    start: str | int | None = None,
    labels: Labels | None = None,
) -> Machine:
    """The machine that a model is held to, with letters and classes in the model's order.

    Args:
        start: The only start, by name or number, in place of any that the task marks.
        labels: Whether an edge label such as a,b is one letter (whole) or several (split).
    """
    written = read_task(task, FileOptions(start, labels, letters))
    machine = written.as_task() if isinstance(written, Mealy) else written
    return machine.reordered(letters=letters, classes=classes)


def read_task(task: TaskLike, reading: FileOptions) -> Machine | Mealy:
    """A task as it was written. A built-in name wins over a file; write `./name` for the file."""
    if reading.labels not in (None, *get_args(Labels)):
        raise InputError(f"labels must be whole or split, not {reading.labels!r}")
    if isinstance(task, Machine):
        return started(task, reading.start)
    if isinstance(task, Mapping):
        return _from_fields(task, reading.start)
    if not isinstance(task, str | PathLike):
        hint = "; task_from_step makes one of a step function" * callable(task)
        raise InputError(f"a task is a name, a file or a Machine, not {type(task).__name__}{hint}")
    if isinstance(task, str) and (machine := built_in(task)) is not None:
        return started(machine, reading.start)
    path = Path(task)
    if not path.exists() and (code := re.fullmatch(r"(.+\.py):([\w.]+)", str(path))):
        return read_task(_from_code(code[1], code[2]), reading)
    if not path.exists() or path.is_dir():
        raise InputError(f"the task {task} is neither a file nor built in. Built in: {NAMES}")
    if path.suffix == ".py":
        raise InputError(f"name the task in {path}, as {path}:NAME")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise TooLargeError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB for a task")
    try:
        text = path.read_text(encoding="utf-8-sig")
        if not text.strip():
            raise InputError("the file is empty")
        if is_dot(text):
            return read_dot(text, reading)
        if path.suffix.lower() == ".att" or is_att(text):
            return read_att(text, reading).tabulated(reading.start)
        return _from_fields(_json_fields(text), reading.start)
    except UnicodeDecodeError:
        hint = "; fstprint writes a compiled machine as text" * (path.suffix == ".fst")
        raise InputError(f"{path} is not UTF-8 text{hint}") from None
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


def _from_code(source: str, name: str) -> Machine | Mapping[str, Any]:
    with imported(source, name, "task") as found, user_code(f"{source}:{name}()"):
        task = found() if callable(found) else found
    if not isinstance(task, Machine | Mapping):
        raise InputError(
            f"{source}:{name} gives {type(task).__name__}, not a task; "
            "make one with neuralese.task_from_step"
        )
    return task


def _json_fields(text: str) -> dict[str, Any]:
    try:
        fields = json.loads(text, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise InputError("the JSON is nested too deeply to be a task") from None
    except ValueError as error:
        raise InputError(f"neither a DOT digraph, AT&T text nor valid JSON: {error}") from None
    if not isinstance(fields, dict):
        raise InputError(f"a JSON task is an object with the keys {listing(_REQUIRED)}")
    return fields


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise InputError(f"the key {key!r} appears twice")
    return dict(pairs)


def _from_fields(fields: Mapping[str, Any], start: str | int | None) -> Machine:
    if start is not None:
        fields = {**fields, "starts": [0]}
    if missing := [key for key in _REQUIRED if key not in fields]:
        raise InputError(f"the task lacks {listing(missing)}; it has {listing(list(fields))}")
    rows = fields["transitions"]
    machine = Machine(
        _names("alphabet", fields["alphabet"]),
        list(map(_fill_gaps, rows)) if isinstance(rows, list) else rows,  # type: ignore[arg-type]
        _fill_gaps(fields["observations"]),
        fields["starts"],
        *(_names(key, fields[key]) if key in fields else None for key in _OPTIONAL),
    )
    return started(machine, start)


def _names(key: str, names: object) -> tuple[str, ...]:
    if not isinstance(names, list | tuple) or not all(isinstance(n, str | int) for n in names):
        raise InputError(f"{key} must be a list of names")
    return tuple(map(str, names))


def _fill_gaps(values: Any) -> Any:
    """`null` in a list as `UNDEFINED`."""
    if not isinstance(values, list):
        return values
    return [UNDEFINED if value is None else value for value in values]
