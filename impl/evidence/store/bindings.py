"""What a freeze and a spend bind by digest: source files, the bank and weights."""

import os
from collections.abc import Mapping
from pathlib import Path, PurePath

from neuralese.impl.evidence.store import inventory
from neuralese.impl.evidence.store.disk import blob_of
from neuralese.impl.evidence.store.lines import spellings
from neuralese.spec.contract import Contract
from neuralese.spec.entries import Blob
from neuralese.spec.errors import InputError

LARGEST_STORED_FILE = 2**26

Content = bytes | str | os.PathLike[str]
"""Bytes, or the path of a file."""


def source_inventory(contract: Contract, root: Path) -> bytes:
    """Text is listed as with LF endings, so that the inventory is the same in every clone."""
    files = {file for pattern in contract.source for file in matching(pattern, root)}
    return inventory.to_bytes({f.relative_to(root).as_posix(): spellings(f).lf for f in files})


def matching(pattern: str, root: Path) -> set[Path]:
    if PurePath(pattern).is_absolute():
        raise InputError(f"source {pattern!r} must be relative to the project's root, {root}")
    try:
        matches = [root] if pattern == "." else list(root.glob(pattern))
    except ValueError as error:
        raise InputError(f"source {pattern!r}: {error}") from error
    return {
        file
        for match in matches
        for file in (match.rglob("*") if match.is_dir() else [match])
        if file.is_file() and "__pycache__" not in file.parts
    }


def source_changes(frozen: bytes, found: bytes, root: Path, *, outputs: bool = False) -> list[str]:
    """Each file that differs between two inventories in more than its line endings, and how.

    With `outputs`, a new file is let pass if no frozen file has its suffix.
    """
    before, now = (inventory.from_bytes(listing, "source") for listing in (frozen, found))
    changes = inventory.differences(before, now)
    changes["changed"] = tuple(n for n in changes["changed"] if not has_digest(root / n, before[n]))
    if outputs:
        suffixes = {PurePath(name).suffix for name in before}
        changes["extra"] = tuple(n for n in changes["extra"] if PurePath(n).suffix in suffixes)
    return [f"{name} ({how})" for how, names in changes.items() for name in names]


def has_digest(path: Path, digest: str) -> bool:
    return path.is_file() and digest in spellings(path)


def unstored(path: Path) -> Blob:
    """Bind a file without copying it into the ledger."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    return Blob(digest=inventory.file_digest(path), size=path.stat().st_size, stored=False)


def bind(contents: Mapping[str, Content]) -> tuple[dict[str, Blob], list[bytes]]:
    """A blob for each name, and the bytes to store. A large file is bound by digest alone."""
    blobs, objects = {}, []
    for name, content in contents.items():
        if not isinstance(content, bytes):
            path = Path(content)
            if not path.is_file() or path.stat().st_size > LARGEST_STORED_FILE:
                blobs[name] = unstored(path)
                continue
            content = path.read_bytes()
        blobs[name] = blob_of(content)
        objects.append(content)
    return blobs, objects
