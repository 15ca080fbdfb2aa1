"""`calibrate`."""

from neuralese.commands.ledgers import open_ledger
from neuralese.commands.observations import NO_FILES, Observations, Weights, by_table
from neuralese.commands.options import Location
from neuralese.commands.outcomes import show_study
from neuralese.spec.outcomes import StudyOutcome


def calibrate(
    study: str,
    observations: Observations,
    *,
    weights: Weights = NO_FILES,
    ledger: Location | None = None,
) -> StudyOutcome:
    """Record a study's positive controls, which must pass before its bank is spent."""
    opened = open_ledger(ledger)
    tables = by_table(opened, study, observations, "calibration")
    return opened.calibrate(study, tables, weights=weights).outcome


view = show_study
