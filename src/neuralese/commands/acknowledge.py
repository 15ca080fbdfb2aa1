"""`acknowledge`."""

from neuralese.commands.ledgers import open_ledger
from neuralese.commands.options import Location
from neuralese.commands.text import View
from neuralese.spec.reviews import Acknowledged


def acknowledge(reason: str, *, ledger: Location | None = None) -> Acknowledged:
    """Accept that merged branches spent one bank twice. Both results stay void.

    A gate that failed in either still counts as failed, and the register must cite it.
    """
    return Acknowledged(clashes=open_ledger(ledger).acknowledge(reason))


def view(result: Acknowledged) -> View:
    return [f"Acknowledged: {what}." for what in result.clashes]
