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
    changed: str | None = None,
    ledger: Location | None = None,
) -> StudyOutcome:
    """Store a spent study's observations, and judge its gates.

    The source and the bank must still be as they were frozen.

    Args:
        observations: Each table's name and data; with one table, the data alone will do. Data is
            a file, a list of files, a data frame, a mapping of columns, rows that are mappings or
            results of `audit` or `certify`, or a mapping from each seed to any of these.
        artifacts: A file to keep with the result, such as a certificate. May be repeated.
        changed: Why the source or the bank changed since the spend. The result is then post hoc.
    """
    opened = open_ledger(ledger)
    tables = by_table(opened, study, observations, "evaluation")
    return opened.record(study, tables, artifacts=artifacts, changed=changed).outcome


view = show_study
