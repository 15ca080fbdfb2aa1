"""What running a built-in study returns."""

from typing import Literal

from neuralese.spec.base import Result
from neuralese.spec.outcomes import StudyOutcome


class StudyRun(Result):
    """A study's outcome. Failed gates and a stop at calibration are results, and exit 0."""

    kind: Literal["study-run"] = "study-run"
    study: StudyOutcome
    ledger: str
    """Where the run is recorded."""
    ran: bool
    """False if that ledger already held the outcome."""
    rehearsal: Literal["smoke", "development"] | None = None
