"""`neuralese audit`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter
from rich.console import RenderableType

import neuralese
from neuralese.cli.options import (
    ClassesOption,
    DeviceOption,
    DynamicsOption,
    LettersOption,
    ModelArgument,
    TaskOption,
    order_lines,
    split_names,
)
from neuralese.cli.output import Json, emit, table

if TYPE_CHECKING:
    from neuralese.spec.surface import AuditResult, Step

MOST_LINES = 17
MOST_STEPS = 40
WIDTH = 116

_SOFT_GRIDS = {
    "least_margin": "Least margin",
    "probability_range": "Range of probabilities within one task state",
    "logit_range": "Range of centred logits within one task state",
}


def audit(
    model: ModelArgument,
    *,
    task: TaskOption,
    history: int,
    horizon: int,
    dynamics: DynamicsOption = None,
    estimands: Annotated[list[str] | None, Parameter(converter=split_names)] = None,
    letters: LettersOption = None,
    classes: ClassesOption = None,
    device: DeviceOption = None,
    budget: float = 3600,
    scheduler: str | None = None,
    json: Json = False,
) -> int:
    """Check a model on every history and suffix up to given lengths.

    Args:
        history: The longest history, L.
        horizon: The longest suffix, H.
        estimands: Also measure any of margins,probabilities,logits.
        budget: Refuse a request that is estimated to need more seconds than this.
        scheduler: The address of a Dask scheduler to share the work.
    """
    result = neuralese.audit(
        model,
        task,
        history=history,
        horizon=horizon,
        dynamics=dynamics,
        estimands=estimands or (),
        letters=letters,
        classes=classes,
        device=device,
        budget=budget,
        scheduler=scheduler,
    )
    return emit(result, _render, json=json)


def _render(result: "AuditResult") -> Iterator[RenderableType]:
    yield f"scope: {result.scope}"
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


def _summary(result: "AuditResult") -> Iterator[str]:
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
    yield f"near ties: {result.near_ties:,}{where}"
    if result.non_finite:
        yield f"non-finite logits: {result.non_finite:,} decisions, all counted as errors"
    if result.witness is not None:
        word = result.witness.word
        yield (
            f"shortest witness: from state {result.trace[0].state_name}, length {len(word)}: "
            + " ".join(word)
        )
        if result.trace[-1].decided == result.trace[-1].expected:
            yield "the witness is a near tie: replayed alone, it rounds to the right class"
    yield (
        f"{'REFUTED' if result.errors else 'HOLDS'}: {result.errors:,} errors in "
        f"{result.decisions:,} decisions; {result.entry_errors:,} entry errors"
    )


def _grid(result: "AuditResult", field: str, title: str) -> Iterator[RenderableType]:
    """One value per cell, in as many tables as the width needs. Long sides are thinned out."""
    histories, horizons = _thinned(result.history), _thinned(result.horizon)
    rows = [
        [_number(getattr(result.cells[row * (result.horizon + 1) + h], field)) for h in horizons]
        for row in histories
    ]
    columns = max(1, WIDTH // (3 + max(2, *(len(text) for row in rows for text in row))) - 1)
    for first in range(0, len(horizons), columns):
        part = slice(first, first + columns)
        if first == 0:
            yield title
        yield table(
            "",
            ["L\\H", *map(str, horizons[part])],
            ([history, *row[part]] for history, row in zip(histories, rows, strict=True)),
        )


def _thinned(longest: int) -> list[int]:
    return [*range(0, longest, 1 + (longest - 1) // (MOST_LINES - 1) or 1), longest]


def _number(value: float | None) -> str:
    return "?" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.3g}"


def _steps(title: str, steps: "tuple[Step, ...]") -> Iterator[RenderableType]:
    rows = [
        [s.letter or "", s.state_name, s.expected or "-", s.decided or "-", s.shown_margin]
        for s in steps[-MOST_STEPS:]
    ]
    yield title if len(steps) <= MOST_STEPS else f"{title} (the last {MOST_STEPS})"
    yield table("", ["letter", "task state", "expected", "decided", "margin"], rows)
