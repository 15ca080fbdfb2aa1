"""What `audit` reports. A number that is not finite appears in JSON as null."""

from typing import Literal

from neuralese.spec.about import About
from neuralese.spec.base import Exit, Result, Schema
from neuralese.spec.witness import Witness


class Step(Schema):
    """One decision. `decided` is None for a tie or a non-finite logit."""

    letter: str | None
    state: int
    state_name: str
    expected: str | None
    decided: str | None
    margin: float | None
    """None where nothing is asked or a logit is not finite."""

    @property
    def shown_margin(self) -> str:
        if self.margin is None:
            return "-" if self.expected is None else "non-finite"
        return f"{self.margin:.4g}"


class Length(Schema):
    """All distinct words of one length, from every start."""

    length: int
    words: int
    errors: int
    near_ties: int
    least_margin: float | None


class Cell(Schema):
    """`decisions` and `errors` are for exactly these lengths; all else is for lengths up to them.

    Class counts are None where there were too many different signatures to keep.
    """

    history: int
    horizon: int
    decisions: int
    errors: int
    cumulative_errors: int
    classes: int | None
    task_classes: int | None
    splits: int | None
    merges: int | None
    diagonal: bool | None
    """Whether every letter maps Q(history, horizon + 1) to Q(history + 1, horizon) as the task."""
    least_margin: float | None
    probability_range: float | None
    logit_range: float | None
    relative_logit_range: float | None


class AuditResult(Result):
    """Every start, history and suffix of a rectangle. It says nothing about longer words."""

    kind: Literal["audit"] = "audit"
    subject: About | None = None
    decisions: int | None
    """None only for a proved model, on a rectangle whose count is too long to write or work out."""
    errors: int
    entry_errors: int
    witness: Witness | None
    trace: tuple[Step, ...]
    """The witness replayed on the model as given, from its start."""
    entry_defects: tuple[Step, ...]
    near_ties: int
    non_finite: int
    down_set: bool
    diagonal: bool | None
    history: int
    horizon: int
    scope: str
    method: str
    estimands: tuple[str, ...]
    letters: tuple[str, ...]
    classes: tuple[str, ...]
    lengths: tuple[Length, ...]
    cells: tuple[Cell, ...]
    """For a proved model on a very large rectangle, these and `lengths` cover its first corner."""

    @property
    def exit_status(self) -> Exit:
        return Exit.REFUTED if self.errors else Exit.HOLDS
