"""Which ledger a command works on."""

from pathlib import Path

from neuralese.commands.options import Location
from neuralese.impl.evidence.ledger import BUNDLED, Ledger
from neuralese.spec.errors import InputError


def open_ledger(ledger: Location | None, *, bundled: bool = False) -> Ledger:
    """The named ledger, the one shipped in the package, or else `./ledger`."""
    if bundled and ledger is not None:
        raise InputError("name a ledger or pass --bundled, not both")
    return Ledger(BUNDLED if bundled else Path("ledger" if ledger is None else ledger))
