"""`audit`: the completion surface of a model on its task."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.audits.surface.audit import audit_surface
from neuralese.impl.audits.surface.capacity import DEFAULT_BUDGET
from neuralese.impl.audits.surface.surface import Surface
from neuralese.impl.audits.surface.trace import Decision, Replayer
from neuralese.impl.machines.load import TaskLike
from neuralese.impl.machines.machine import Machine
from neuralese.impl.models.subject import ModelLike, Subject, load_subject
from neuralese.spec.errors import InputError
from neuralese.spec.surface import AuditResult, Cell, Length, Step
from neuralese.spec.witness import Witness


def audit(
    model: ModelLike,
    task: TaskLike,
    *,
    history: int,
    horizon: int,
    dynamics: str | None = None,
    estimands: Sequence[str] = (),
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    device: str | None = None,
    budget: float = DEFAULT_BUDGET,
    scheduler: str | None = None,
) -> AuditResult:
    """Check every start, every history up to `history` and every suffix up to `horizon`.

    Args:
        estimands: Any of "margins", "probabilities" and "logits", besides the hard decisions.
        letters: The task's letters in the order of the model's actions.
        classes: The task's classes in the order of the model's logits.
        budget: A request estimated to need more seconds than this is refused at once.
        scheduler: The address of a Dask scheduler to share the work.
    """
    estimands = (estimands,) if isinstance(estimands, str) else tuple(estimands)
    subject = load_subject(
        model, task, dynamics=dynamics, device=device, letters=letters, classes=classes
    )
    surface = audit_surface(
        subject, history, horizon, estimands=estimands, budget=budget, scheduler=scheduler
    )
    if not surface.decisions.any():
        raise InputError("the task asks for no decision on words this short; audit longer ones")
    machine, diagonal = subject.machine, surface.counts.diagonal
    witness, trace, entry_defects = _defects(subject, surface)
    counted_all = diagonal.size > 0 and len(diagonal) == history
    return AuditResult(
        decisions=surface.total(surface.decisions),
        errors=surface.total(surface.errors),
        entry_errors=surface.entry_errors,
        witness=witness,
        trace=trace,
        entry_defects=entry_defects,
        near_ties=surface.total(surface.near_ties),
        non_finite=surface.total(surface.non_finite),
        down_set=surface.down_set,
        diagonal=bool(diagonal.all()) if counted_all or not diagonal.all() else None,
        history=surface.history,
        horizon=surface.horizon,
        scope=_scope(machine, surface),
        method=surface.method,
        estimands=("hard", *estimands),
        letters=machine.alphabet,
        classes=machine.classes,
        lengths=_lengths(surface),
        cells=_cells(surface),
    )


def _defects(
    subject: Subject, surface: Surface
) -> tuple[Witness | None, tuple[Step, ...], tuple[Step, ...]]:
    if not surface.errors.any():
        return None, (), ()
    replayer, machine = Replayer(subject), subject.machine
    entries = tuple(_step(machine, None, d) for d in replayer.entries() if d.margin <= 0)
    if (failure := surface.failure) is None:
        return None, (), entries
    witness = Witness(start=int(machine.starts[failure.row]), word=machine.spell(failure.word))
    steps = zip((None, *witness.word), replayer.trace(failure), strict=True)
    return witness, tuple(_step(machine, *step) for step in steps), entries


def _step(machine: Machine, letter: str | None, decision: Decision) -> Step:
    name = machine.state_names[decision.state] if machine.state_names else str(decision.state)
    return Step(
        letter=letter,
        state=decision.state,
        state_name=name,
        expected=decision.expected,
        decided=decision.decided,
        margin=decision.margin if math.isfinite(decision.margin) else None,
    )


def _scope(machine: Machine, surface: Surface) -> str:
    starts = len(machine.starts)
    text = (
        f"{starts:,} start{'s' * (starts != 1)}, every history of length 0..{surface.history} and "
        f"every suffix of length 0..{surface.horizon}; nothing is claimed beyond length "
        f"{surface.history + surface.horizon}"
    )
    if not machine.complete:
        text += "; words that leave the partial task are not counted"
    if not surface.decisions[0]:
        text += "; the empty word asks for no decision"
    return text


def _lengths(surface: Surface) -> tuple[Length, ...]:
    return tuple(
        Length(
            length=length,
            words=int(words),
            errors=int(surface.errors[length]),
            near_ties=int(surface.near_ties[length]),
            least_margin=_at(surface.least_margins, length),
        )
        for length, words in enumerate(surface.decisions)
    )


def _cells(surface: Surface) -> tuple[Cell, ...]:
    errors, counts, margins = surface.cells(surface.errors), surface.counts, surface.least_margins
    tables = {
        "decisions": surface.cells(surface.decisions),
        "errors": errors,
        "cumulative_errors": errors.cumsum(axis=0).cumsum(axis=1),
        "classes": counts.classes,
        "task_classes": counts.task_classes,
        "splits": counts.splits,
        "merges": counts.merges,
        "diagonal": counts.diagonal,
        "probability_range": surface.ranges.get("probabilities"),
        "logit_range": surface.ranges.get("logits"),
        "relative_logit_range": surface.ranges.get("relative_logits"),
    }
    least = None if margins is None else np.minimum.accumulate(margins)
    return tuple(
        Cell(
            history=history,
            horizon=horizon,
            least_margin=_at(least, history + horizon),
            **{name: _at(table, history, horizon) for name, table in tables.items()},
        )
        for history, horizon in np.ndindex(errors.shape)
    )


def _at(table: NDArray[Any] | None, *place: int) -> Any:
    """A table's entry as a Python number, or None if the table does not reach there."""
    if table is None or any(index >= size for index, size in zip(place, table.shape, strict=True)):
        return None
    return table.item(place)
