"""`amend`."""

from pathlib import Path

from neuralese.commands.ledgers import open_ledger
from neuralese.commands.options import Location
from neuralese.commands.outcomes import show_study
from neuralese.impl.evidence.documents import read_toml
from neuralese.spec.contract import Amendment
from neuralese.spec.outcomes import StudyOutcome


def amend(
    study: str, amendment: Location | Amendment, *, ledger: Location | None = None
) -> StudyOutcome:
    """Add post-hoc gates to a complete study. Its frozen gates stand.

    Args:
        amendment: A TOML file with a reason and gates.
    """
    if not isinstance(amendment, Amendment):
        amendment = read_toml(Path(amendment), Amendment)
    return open_ledger(ledger).amend(study, amendment).outcome


view = show_study
