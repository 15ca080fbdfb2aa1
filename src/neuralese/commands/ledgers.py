"""Which ledger a command works on."""

from pathlib import Path

from neuralese.commands.options import Location
from neuralese.impl.evidence.ledger import Ledger
from neuralese.spec.errors import InputError

BUNDLED = Path(__file__).parents[1] / "ledger"


def open_ledger(ledger: Location | None, *, bundled: bool = False) -> Ledger:
    """The named ledger, the one shipped in the package, or else `./ledger`."""
    if bundled and ledger is not None:
        raise InputError("name a ledger or pass --bundled, not both")
    return Ledger(BUNDLED if bundled else Path("ledger" if ledger is None else ledger))
