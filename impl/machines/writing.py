"""A machine as a JSON task, or as DOT that Graphviz, AALpy and `load_task` read."""

import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from neuralese.impl.files import replace_file
from neuralese.impl.machines.machine import UNDEFINED, Machine
from neuralese.spec.errors import InputError

DOT_SUFFIXES = (".dot", ".gv")


def task_fields(machine: Machine) -> dict[str, Any]:
    """The JSON form of a machine, which `load_task` reads back."""
    fields: dict[str, Any] = {"alphabet": list(machine.alphabet)}
    fields |= {n: getattr(machine, n).tolist() for n in ("transitions", "observations", "starts")}
    if machine.class_names is not None:
        fields["classes"] = list(machine.class_names)
    names = machine.state_names
    if names and any(name != str(number) for number, name in enumerate(names)):
        fields["state_names"] = list(names)
    return fields


def task_dot(machine: Machine) -> str:
    """A Moore machine with states s0, s1, …, each statement on a line of its own for AALpy."""
    _require_drawable((*machine.alphabet, *machine.classes))
    lines = ["digraph machine {"]
    for kind, names in (("letters", machine.alphabet), ("classes", machine.classes)):
        # AALpy takes any line that holds the word "label" for a state.
        order = " ".join(map(quote, names)).replace("label", "%6Cabel")
        lines.append(f'neuralese_{kind}="{order}";')
    outputs = (*machine.classes, "")
    for state, shown in enumerate(machine.observations.tolist()):
        output = re.sub(r"[{}|<>]", r"\\\g<0>", outputs[shown])
        lines.append(f's{state} [label="s{state}|{output}", shape=record, style=rounded];')
    for state, targets in enumerate(machine.transitions.T.tolist()):
        for letter, target in zip(machine.alphabet, targets, strict=True):
            if target != UNDEFINED:
                lines.append(f's{state} -> s{target} [label="{letter}"];')
    lines.append('__start0 [shape=none, label=""];')
    lines += [f'__start0 -> s{start} [label=""];' for start in machine.starts.tolist()]
    return "\n".join([*lines, "}", ""])


def _require_drawable(names: tuple[str, ...]) -> None:
    for name in names:
        if not name or name != name.strip() or re.search(r'["\\\n]', name):
            raise InputError(f"DOT readers would not agree on the name {name!r}; write JSON")


def write_task(machine: Machine, path: Path) -> None:
    """As DOT if the suffix says so, else as JSON. A file with other contents is never replaced."""
    require_task_file(path, machine.alphabet)
    as_dot = path.suffix.lower() in DOT_SUFFIXES
    data = (task_dot(machine) if as_dot else json.dumps(task_fields(machine)) + "\n").encode()
    if path.is_file() and path.read_bytes() != data:
        raise InputError(f"{path} exists with other contents; remove it or choose another --out")
    replace_file(path, data)


def require_task_file(path: Path, alphabet: tuple[str, ...]) -> None:
    """Refuse, before any long work, a place where a machine with these letters cannot go."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"--out {path} must be a file in a folder that exists")
    if path.suffix.lower() in DOT_SUFFIXES:
        _require_drawable(alphabet)
