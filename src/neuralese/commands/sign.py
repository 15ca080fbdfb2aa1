"""`sign`."""

import os
from pathlib import Path

from neuralese.commands.ledgers import open_ledger
from neuralese.commands.options import Location
from neuralese.commands.text import View
from neuralese.impl.evidence.store.signatures import sign_heads
from neuralese.impl.files import replace_file
from neuralese.spec.entries import SignedHeads
from neuralese.spec.errors import InputError


def sign(key: Location, out: Location, *, ledger: Location | None = None) -> SignedHeads:
    """Sign the ledger's heads with an SSH key, for a later --since.

    Args:
        key: The private key, or the public one if an agent holds it.
        out: The file to write, which must not exist.
    """
    if os.path.lexists(out):
        raise InputError(f"{out} already exists, so nothing was written")
    signed = sign_heads(open_ledger(ledger).history(), Path(key))
    replace_file(Path(out), signed.model_dump_json(indent=2).encode())
    return signed


def view(result: SignedHeads) -> View:
    yield f"Signed {len(result.heads)} heads."
