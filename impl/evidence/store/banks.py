"""Whether a bank was spent before, in this spelling or another."""

import io
import os
from collections.abc import Iterator
from pathlib import Path

from neuralese.impl.evidence.store.canonical import digest_of
from neuralese.impl.evidence.store.git import Repository
from neuralese.impl.evidence.store.history import History, Lifecycle
from neuralese.impl.evidence.store.lines import lines_digest, spellings
from neuralese.spec.entries import Blob
from neuralese.spec.errors import ProtocolError


def require_fresh(history: History, bank: Blob | None, root: Path, name: str | None) -> str | None:
    """Refuse a spent bank. For a bank that is the file `name`, return the digest of its lines."""
    if bank is None:
        return None
    if run := history.spender_of(bank.digest):
        raise _spent(run, "")
    if bank.stored or name is None:
        return None
    lines = lines_digest((root / name).open("rb"))
    spenders = [*map(history.spender_of, (lines, *spellings(root / name)))]
    spenders += [run for run in history.runs.values() if lines in _unrecorded_lines(run, root)]
    if run := next(filter(None, spenders), None):
        raise _spent(run, " (line order and line endings aside)")
    return lines


def _spent(run: Lifecycle, how: str) -> ProtocolError:
    return ProtocolError(
        f"this bank was already spent, by {run.contract.study}{how}; a bank is used once"
    )


def _unrecorded_lines(run: Lifecycle, root: Path) -> Iterator[str]:
    """Receipts from version 0.1.0 hold no digest of lines, so their bank is looked for."""
    spent = {receipt.bank for receipt in run.receipts.values() if not receipt.bank_lines}
    if not spent or not run.contract.bank:
        return
    path = root / run.contract.bank
    if path.is_file() and spent.intersection(spellings(path)):
        yield lines_digest(path.open("rb"))
    elif repository := Repository.around(path):
        pathspec = f":(top,literal){os.path.relpath(path.resolve(), repository.top)}"
        for blob in {blob for _, blob, _ in repository.committed(["--all"], pathspec)}:
            data = repository.run("cat-file", "blob", blob)
            if spent & {digest_of(data), digest_of(data.replace(b"\n", b"\r\n"))}:
                yield lines_digest(io.BytesIO(data))
