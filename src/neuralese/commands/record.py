"""`record`."""

from neuralese.commands.ledgers import open_ledger
from neuralese.commands.observations import NO_FILES, Artifacts, Observations, by_table
from neuralese.commands.options import Location
from neuralese.commands.outcomes import show_study
from neuralese.spec.outcomes import StudyOutcome


def record(
    study: str,
    observations: Observations,
    *,
    artifacts: Artifacts = NO_FILES,
    ledger: Location | None = None,
) -> StudyOutcome:
    """Store a spent study's observations, and judge its gates.

    Args:
        observations: Each table's name and data; with one table, the data alone will do. Data is
            a file, a list of files, a data frame, a mapping of columns, rows that are mappings or
            results of `audit` or `certify`, or a mapping from each seed to any of these.
        artifacts: A file to keep with the result, such as a certificate. May be repeated.
    """
    opened = open_ledger(ledger)
    tables = by_table(opened, study, observations, "evaluation")
    return opened.record(study, tables, artifacts=artifacts).outcome


view = show_study
