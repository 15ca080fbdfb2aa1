"""`audit`."""

import math
import shutil
import sys
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralese.commands.text import View, about_lines, order_lines, table
from neuralese.impl.audits.surface.audit import audit_surface
from neuralese.impl.audits.surface.capacity import DEFAULT_BUDGET
from neuralese.impl.audits.surface.surface import Surface
from neuralese.impl.machines.load import Labels, TaskLike
from neuralese.impl.machines.machine import Machine
from neuralese.impl.models.subject import ModelLike, Subject, load_subject
from neuralese.impl.runtime.replay import Decision, Replayer
from neuralese.spec.errors import InputError
from neuralese.spec.surface import AuditResult, Cell, Length, Step
from neuralese.spec.witness import Witness
from neuralese.spec.words import word_text

PROVING_SECONDS = 1.0
"""An enumeration that is estimated to be quicker than this is run without seeking a proof."""

MOST_LINES = 17
MOST_STEPS = 40
WIDTH = 116
_SOFT_GRIDS = {
    "least_margin": "Least margin",
    "probability_range": "Range of probabilities within one task state",
    "logit_range": "Range of centred logits within one task state",
}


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
    start: str | int | None = None,
    labels: Labels | None = None,
    device: str | None = None,
    budget: float = DEFAULT_BUDGET,
    scheduler: str | None = None,
) -> AuditResult:
    """Check a model on every start, and every history and suffix up to given lengths.

    Args:
        history: The longest history, L.
        horizon: The longest suffix, H.
        estimands: Also measure any of margins,probabilities,logits.
        budget: Refuse a request that is estimated to need more seconds than this.
    """
    estimands = (estimands,) if isinstance(estimands, str) else tuple(estimands)
    subject = load_subject(
        model,
        task,
        dynamics=dynamics,
        device=device,
        letters=letters,
        classes=classes,
        start=start,
        labels=labels,
    )
    if subject.code is not None:
        _ = subject.graph  # so that the result says why, if the model is a black box

    def proved(seconds: float) -> Surface | None:
        if estimands or seconds < PROVING_SECONDS:
            return None
        from neuralese.impl.audits.surface.proved import by_proof  # the provers are slow to load

        return by_proof(subject, int(history), int(horizon), seconds, budget)

    surface = audit_surface(
        subject,
        history,
        horizon,
        estimands=estimands,
        budget=budget,
        scheduler=scheduler,
        instead=proved,
    )
    if not surface.decisions.any():
        raise InputError("the task asks for no decision on words this short; audit longer ones")
    history, horizon = int(history), int(horizon)
    decisions: int | None = surface.total(surface.decisions)
    if (surface.history, surface.horizon) != (history, horizon):
        from neuralese.impl.audits.surface.proved import total_decisions

        decisions = total_decisions(subject.machine, history, horizon)
    machine, diagonal = subject.machine, surface.counts.diagonal
    witness, trace, entry_defects = _defects(subject, surface)
    counted_all = diagonal.size > 0 and len(diagonal) == history
    return AuditResult(
        subject=subject.about,
        decisions=decisions,
        errors=surface.total(surface.errors),
        entry_errors=surface.entry_errors,
        witness=witness,
        trace=trace,
        entry_defects=entry_defects,
        near_ties=surface.total(surface.near_ties),
        non_finite=surface.total(surface.non_finite),
        down_set=surface.down_set,
        diagonal=bool(diagonal.all()) if counted_all or not diagonal.all() else None,
        history=history,
        horizon=horizon,
        scope=_scope(machine, surface, history, horizon),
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
    start = int(machine.starts[failure.row])
    word = machine.spell(failure.word)
    witness = Witness(start=start, start_name=machine.state_name(start), word=word)
    steps = zip((None, *witness.word), replayer.trace(failure.row, failure.word), strict=True)
    return witness, tuple(_step(machine, *step) for step in steps), entries


def _step(machine: Machine, letter: str | None, decision: Decision) -> Step:
    return Step(
        letter=letter,
        state=decision.state,
        state_name=machine.state_name(decision.state),
        expected=decision.expected,
        decided=decision.decided,
        margin=decision.margin if math.isfinite(decision.margin) else None,
    )


def _scope(machine: Machine, surface: Surface, history: int, horizon: int) -> str:
    starts = len(machine.starts)
    text = (
        f"{starts:,} start{'s' * (starts != 1)}, every history of length 0..{history} and "
        f"every suffix of length 0..{horizon}; nothing is claimed beyond length "
        f"{history + horizon}"
    )
    if not machine.complete:
        text += "; words that leave the partial task are not counted"
    if not surface.decisions[0]:
        text += "; the empty word asks for no decision"
    if (surface.history, surface.horizon) != (history, horizon):
        text += f"; the tables end at history {surface.history} and horizon {surface.horizon}"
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


def view(result: AuditResult) -> View:
    yield f"scope: {result.scope}"
    yield from about_lines(result.subject)
    yield from order_lines(result.letters, result.classes)
    yield ""
    if result.errors:
        yield from _grid(result, "errors", "Errors at exactly these lengths")
    yield from _grid(result, "classes", "Classes of histories up to L that H letters tell apart")
    for field, title in _SOFT_GRIDS.items():
        if getattr(result.cells[0], field) is not None:
            yield from _grid(result, field, title)
    if result.entry_defects:
        yield from _steps(
            "Entry defects: starts that are wrong before any letter", result.entry_defects
        )
    if result.witness is not None:
        yield from _steps("Margin trace of the witness", result.trace)
    yield from _summary(result)


def _summary(result: AuditResult) -> Iterator[str]:
    last = result.cells[-1]
    if last.classes is None:
        yield "class counts: left out (?) where the signatures were too many to keep"
    else:
        yield (
            f"class counts: {last.classes:,} in the model, {last.task_classes:,} in the task "
            f"({last.splits:,} splits, {last.merges:,} merges)"
        )
    healed = "fails: a length without errors follows one with errors"
    yield f"down-set: {'holds' if result.down_set else healed}"
    checked = [cell.diagonal for cell in result.cells if cell.diagonal is not None]
    held = f"holds in {sum(checked)} of {len(checked)} cells"
    yield f"diagonal: {held if checked else 'needs a history and a horizon of 1 or more'}"
    tied = [row.length for row in result.lengths if row.near_ties]
    where = f", from length {tied[0]} on; other rounding may decide these otherwise" if tied else ""
    if result.method.startswith("proof"):
        yield f"method: {result.method}; no word was enumerated"
    yield f"near ties: {result.near_ties:,}{where}"
    if result.non_finite:
        yield f"non-finite logits: {result.non_finite:,} decisions, all counted as errors"
    if result.witness is not None:
        word = result.witness.word
        yield (
            f"shortest witness: from state {result.trace[0].state_name}, length {len(word)}: "
            + word_text(word)
        )
        if result.trace[-1].decided == result.trace[-1].expected:
            yield "the witness is a near tie: replayed alone, it rounds to the right class"
    yield (
        f"{'REFUTED' if result.errors else 'HOLDS'}: {result.errors:,} errors in "
        f"{_count(result.decisions)} decisions; {result.entry_errors:,} entry errors"
    )


def _count(number: int | None) -> str:
    if number is None:
        return "all"
    return f"{number:,}" if number < 10**24 else f"about {Decimal(number):.2e}"


def _grid(result: AuditResult, field: str, title: str) -> View:
    """One value per cell, in as many tables as the width needs. Long sides are thinned out."""
    last = result.cells[-1]
    histories, horizons = _thinned(last.history), _thinned(last.horizon)
    rows = [
        [_number(getattr(result.cells[row * (last.horizon + 1) + h], field)) for h in horizons]
        for row in histories
    ]
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else WIDTH
    cell = 3 + max(len(text) for text in (str(last.horizon), *(t for row in rows for t in row)))
    columns = max(1, (width - 3 - max(3, len(str(last.history)))) // cell)
    for first in range(0, len(horizons), columns):
        part = slice(first, first + columns)
        if first == 0:
            thinned = len(histories) * len(horizons) < len(result.cells)
            yield title + " (some lengths only; --json has more)" * thinned
        yield table(
            "",
            ["L\\H", *map(str, horizons[part])],
            ([history, *row[part]] for history, row in zip(histories, rows, strict=True)),
        )


def _thinned(longest: int) -> list[int]:
    return [*range(0, longest, 1 + (longest - 1) // (MOST_LINES - 1) or 1), longest]


def _number(value: float | None) -> str:
    return "?" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.3g}"


def _steps(title: str, steps: tuple[Step, ...]) -> View:
    rows = [
        [s.letter or "", s.state_name, s.expected or "-", s.decided or "-", s.shown_margin]
        for s in steps[-MOST_STEPS:]
    ]
    yield title if len(steps) <= MOST_STEPS else f"{title} (the last {MOST_STEPS})"
    yield table("", ["letter", "task state", "expected", "decided", "margin"], rows)
