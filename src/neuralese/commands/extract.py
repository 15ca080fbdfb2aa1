"""`extract`."""

from fnmatch import fnmatchcase
from pathlib import Path

from neuralese.commands.ledgers import open_ledger
from neuralese.commands.options import Location
from neuralese.commands.text import View
from neuralese.commands.writing import write_all
from neuralese.impl.machines.machine import listing
from neuralese.spec.errors import InputError
from neuralese.spec.stored import Extraction


def extract(
    study: str,
    pattern: str = "*",
    *,
    out: Location,
    ledger: Location | None = None,
    bundled: bool = False,
) -> Extraction:
    """Copy a study's stored models, certificates and other artifacts out of a ledger.

    Each is checked against its digest first. A file with other contents is never replaced.

    Args:
        study: The study, such as all-depths.
        pattern: Which names to copy, such as 'continuous.*'.
        out: The folder to write to.
    """
    opened = open_ledger(ledger, bundled=bundled)
    judged = opened.study(study)
    blobs = {n: blob for n, blob in {**judged.weights, **judged.artifacts}.items() if blob.stored}
    names = sorted(name for name in blobs if fnmatchcase(name, pattern))
    if not names:
        stored = listing(sorted(blobs)) or "nothing"
        raise InputError(f"{study} stores nothing named {pattern!r}; it stores {stored}")
    files = {Path(out) / name: opened.fetch(blobs[name]) for name in names}
    for path, data in files.items():
        if path.exists() and (not path.is_file() or path.read_bytes() != data):
            raise InputError(f"{path} exists with other contents, so nothing was written")
    write_all(files)
    return Extraction(study=study, files=tuple(map(str, files)))


def view(result: Extraction) -> View:
    return result.files
