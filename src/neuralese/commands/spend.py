"""`spend`."""

from neuralese.commands.ledgers import open_ledger
from neuralese.commands.observations import NO_FILES, Weights
from neuralese.commands.options import Location
from neuralese.commands.text import View
from neuralese.spec.outcomes import StudyOutcome


def spend(
    study: str,
    *,
    weights: Weights = NO_FILES,
    resume: bool = False,
    ledger: Location | None = None,
) -> StudyOutcome:
    """Write the receipt that lets a study's bank be opened, once.

    Call it after training, and open the bank only once it has returned.

    Args:
        resume: Go on with an interrupted evaluation under its receipt.
    """
    return open_ledger(ledger).spend(study, weights=weights, resume=resume).outcome


def view(result: StudyOutcome) -> View:
    yield f"{result.name} is spent. Evaluate, then record."
    yield from result.cautions
