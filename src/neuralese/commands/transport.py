"""`transport`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from neuralese.commands.sampled import arm_table, heading, with_interval
from neuralese.commands.text import View
from neuralese.impl.audits.estimates import CONFIDENCE
from neuralese.impl.audits.sampled.request import BUDGET, Request
from neuralese.impl.audits.sampled.transport import audit_transport
from neuralese.impl.audits.transports import RIDGE
from neuralese.impl.graphs.files import SUFFIXES
from neuralese.impl.machines.load import Labels, TaskLike, load_task
from neuralese.impl.models.subject import ModelLike, load_subject
from neuralese.impl.runtime.threads import without_spinning
from neuralese.spec.errors import InputError
from neuralese.spec.interventions import TransportAudit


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
    budget: float = BUDGET,
    dynamics: str | None = None,
    target_dynamics: str | None = None,
    device: str | None = None,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    start: str | int | None = None,
    labels: Labels | None = None,
) -> TransportAudit:
    """Carry one model's state into another, against random maps and a decoded label.

    Args:
        source: The model whose state is carried.
        target: The model that goes on from it.
        history: Letters that the source reads.
        horizon: Letters that the target then reads.
        fit: Words on which the affine map is fitted.
        ridge: The penalty of that fit.
        samples: Words on which it is tested.
        target_dynamics: The target's dynamics, where they differ from --dynamics.
        budget: Refuse a request that is estimated to need more seconds than this.
    """
    machine = load_task(task, letters=letters, classes=classes, start=start, labels=labels)
    name = os.fspath(task) if isinstance(task, str | PathLike) else type(task).__name__
    subjects = []
    for role, model, own in (("source", source, None), ("target", target, target_dynamics)):
        kind = own or (dynamics if _is_arrays(model) else None)
        try:
            subject = load_subject(model, machine, dynamics=kind, device=device)
        except InputError as error:
            raise type(error)(f"{role}: {error}") from error
        subjects.append(replace(subject, task_name=name))
    request = Request(subjects[1], samples, seed, confidence, budget)
    with without_spinning(subjects[1]):
        return audit_transport(request, subjects[0], history, horizon, fit, ridge)


def _is_arrays(model: ModelLike) -> bool:
    if isinstance(model, str | PathLike):
        return Path(model).suffix.lower() in SUFFIXES
    return isinstance(model, Mapping)


def view(result: TransportAudit) -> View:
    yield from heading(result)
    yield arm_table(result.arms, with_interval("accuracy", result))
    yield f"Against random and shuffled maps: {'better' if result.beats_random else 'not better'}."
    yield f"Against the best label baseline: {result.against_label}."
    yield f"{result.seen_in_fit:.0%} of the test histories also occur in the fit."
    yield from result.notes
