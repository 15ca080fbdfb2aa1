"""`save`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from neuralese.commands.options import Location
from neuralese.commands.text import View, about_lines
from neuralese.impl.machines.load import Labels, TaskLike
from neuralese.impl.models.subject import ModelLike, load_subject, save_subject
from neuralese.spec.about import About
from neuralese.spec.base import Result
from neuralese.spec.errors import InputError


class Saved(Result):
    kind: Literal["save"] = "save"
    subject: About
    file: str
    dynamics: str
    """`graph` for a file that holds its own step, and needs no --dynamics."""
    digest: str


def save(
    model: ModelLike,
    task: TaskLike,
    *,
    out: Location,
    dynamics: str | None = None,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    start: str | int | None = None,
    labels: Labels | None = None,
) -> Saved:
    """Write a model as data, which every command then runs without torch or your code.

    Args:
        out: A new .safetensors or .npz file.
    """
    if Path(out).exists():
        raise InputError(f"{out} exists, and may hold weights; remove it or choose another --out")
    subject = load_subject(
        model, task, dynamics=dynamics, letters=letters, classes=classes, start=start, labels=labels
    )
    saved = save_subject(subject, out)
    assert subject.graph is not None
    return Saved(subject=subject.about, file=str(out), dynamics=saved, digest=subject.graph.digest)


def view(result: Saved) -> View:
    yield from about_lines(result.subject)
    needs = "" if result.dynamics == "graph" else f"; it runs with --dynamics {result.dynamics}"
    yield f"Wrote {result.file}{needs}."
