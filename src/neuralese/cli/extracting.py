"""`neuralese extract`."""

from pathlib import Path

import neuralese
from neuralese.cli.ledger_options import Bundled, LedgerPath
from neuralese.cli.output import Json, emit


def extract(
    study: str,
    pattern: str = "*",
    /,
    *,
    out: Path,
    ledger: LedgerPath = None,
    bundled: Bundled = False,
    json: Json = False,
) -> int:
    """Copy a study's stored models, certificates and other artifacts out of a ledger.

    Args:
        study: The study, such as all-depths.
        pattern: Which names to copy, such as 'continuous.*'.
        out: The folder to write to.
    """
    result = neuralese.extract(study, pattern, out=out, ledger=ledger, bundled=bundled)
    return emit(result, lambda extraction: extraction.files, json=json)
