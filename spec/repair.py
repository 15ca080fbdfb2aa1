"""The result of `repair`."""

from typing import Literal

from neuralese.spec.about import About
from neuralese.spec.base import Exit, Result, Schema

DEFAULT_BUDGET = 300.0

Verdict = Literal["repaired", "already proved", "not repaired"]


class Movement(Schema):
    """One array that moved. Both figures are Euclidean norms."""

    name: str
    norm: float
    """Of the array as it was given."""
    distance: float


class RepairResult(Result):
    """New weights that are right at every depth, or why there are none."""

    kind: Literal["repair"] = "repair"
    subject: About
    verdict: Verdict
    proved_depth: Literal["all", 0]
    """Of the weights in `out`, not of those that were given."""
    weight_change: float
    """The distance that all the weights moved, over their norm before. 0 unless repaired."""
    changes: tuple[Movement, ...]
    reason: str | None
    """Why the model was not repaired."""
    out: str | None
    """The file of weights that was written."""
    certificate: str | None
    steps: int
    """Training steps, over all attempts."""
    seed: int
    notes: tuple[str, ...]
    letters: tuple[str, ...]
    classes: tuple[str, ...]

    @property
    def exit_status(self) -> Exit:
        return Exit.HOLDS if self.proved_depth == "all" else Exit.UNDECIDED
