"""`sign`."""

from pathlib import Path

from neuralese.commands.ledgers import open_ledger
from neuralese.commands.options import Location
from neuralese.commands.text import View
from neuralese.impl.evidence.store.survival import sign_heads
from neuralese.spec.entries import SignedHeads


def sign(key: Location, out: Location, *, ledger: Location | None = None) -> SignedHeads:
    """Sign the ledger's heads with an SSH key, for a later --since.

    Args:
        key: The private key, or the public one if an agent holds it.
        out: The file to write, which must not exist.
    """
    signed = sign_heads(open_ledger(ledger).history(), Path(key))
    with Path(out).open("x", encoding="utf-8") as file:
        file.write(signed.model_dump_json(indent=2))
    return signed


def view(result: SignedHeads) -> View:
    yield f"Signed {len(result.heads)} heads."
