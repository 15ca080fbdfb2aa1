"""Sampled audits: accuracy by depth, identity loops, patches and transport.

`model`, `task`, `dynamics`, `device`, `letters` and `classes` are as for `audit`. The same `seed`
draws the same cases, and `confidence` is the level of every interval.
"""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from neuralese.impl.arrays.files import SUFFIXES
from neuralese.impl.audits.estimates import CONFIDENCE
from neuralese.impl.audits.sampled.depth import audit_depth
from neuralese.impl.audits.sampled.patches import audit_patches
from neuralese.impl.audits.sampled.request import Request
from neuralese.impl.audits.sampled.transport import audit_transport
from neuralese.impl.audits.transports import RIDGE
from neuralese.impl.machines.load import TaskLike, load_task
from neuralese.impl.models.subject import ModelLike, load_subject
from neuralese.spec.errors import InputError
from neuralese.spec.interventions import DepthAudit, LoopAudit, PatchAudit, TransportAudit


def depth(
    model: ModelLike,
    task: TaskLike,
    *,
    depths: Sequence[int] = (1, 2, 4, 8, 16, 32, 64, 128, 256),
    samples: int = 2048,
    balanced: bool = False,
    seed: int = 0,
    confidence: float = CONFIDENCE,
    dynamics: str | None = None,
    device: str | None = None,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
) -> DepthAudit:
    """Accuracy, its interval and the distribution of margins after random words of each length.

    `balanced` steers the words so that every class is the answer equally often.
    """
    subject = load_subject(
        model, task, dynamics=dynamics, device=device, letters=letters, classes=classes
    )
    return audit_depth(Request(subject, samples, seed, confidence), depths, balanced=balanced)


def loops(
    model: ModelLike,
    task: TaskLike,
    *,
    loops: int | Sequence[Sequence[str]] = 6,
    repeats: Sequence[int] = (1, 2, 4, 8, 16, 32),
    history: int = 6,
    horizon: int = 4,
    width: int = 32,
    samples: int = 256,
    seed: int = 0,
    confidence: float = CONFIDENCE,
    dynamics: str | None = None,
    device: str | None = None,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
) -> LoopAudit:
    """Repeat words that change nothing in the task, and see what they change in the model.

    `loops` is how many to derive from the task, or a list of words, each a list of letters.
    Of the suffixes of each length, at most `width` are tried.
    """
    from neuralese.impl.audits.sampled.loops import audit_loops  # its graph search is slow to load

    subject = load_subject(
        model, task, dynamics=dynamics, device=device, letters=letters, classes=classes
    )
    request = Request(subject, samples, seed, confidence)
    return audit_loops(request, loops, repeats, history, horizon, width)


def patch(
    model: ModelLike,
    task: TaskLike,
    *,
    history: int = 8,
    horizon: int = 8,
    units: Sequence[int] | None = None,
    samples: int = 1024,
    seed: int = 0,
    confidence: float = CONFIDENCE,
    dynamics: str | None = None,
    device: str | None = None,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
) -> PatchAudit:
    """Replace a state, or one step's operator, and see whether the answer follows.

    `units` limits the patches and their controls to those coordinates of the flattened state.
    """
    subject = load_subject(
        model, task, dynamics=dynamics, device=device, letters=letters, classes=classes
    )
    return audit_patches(Request(subject, samples, seed, confidence), history, horizon, units)


def transport(
    source: ModelLike,
    target: ModelLike,
    task: TaskLike,
    *,
    history: int = 8,
    horizon: int = 8,
    fit: int = 1024,
    ridge: float = RIDGE,
    samples: int = 2048,
    seed: int = 0,
    confidence: float = CONFIDENCE,
    dynamics: str | None = None,
    target_dynamics: str | None = None,
    device: str | None = None,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
) -> TransportAudit:
    """Carry the source's state into the target midway, against random maps and a decoded label.

    `dynamics` describes each model that is given as arrays; `target_dynamics` overrides it.
    """
    machine = load_task(task, letters=letters, classes=classes)
    subjects = []
    for role, model, own in (("source", source, None), ("target", target, target_dynamics)):
        kind = own or (dynamics if _is_arrays(model) else None)
        try:
            subjects.append(load_subject(model, machine, dynamics=kind, device=device))
        except InputError as error:
            raise type(error)(f"{role}: {error}") from error
    request = Request(subjects[1], samples, seed, confidence)
    return audit_transport(request, subjects[0].model, history, horizon, fit, ridge)


def _is_arrays(model: ModelLike) -> bool:
    if isinstance(model, str | PathLike):
        return Path(model).suffix.lower() in SUFFIXES
    return isinstance(model, Mapping)
