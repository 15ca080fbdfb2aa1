"""What a freeze and a spend bind by digest: source files, the bank and weights."""

import os
from collections.abc import Mapping
from pathlib import Path, PurePath

from neuralese.impl.evidence.store import inventory
from neuralese.impl.evidence.store.disk import blob_of
from neuralese.spec.contract import Contract
from neuralese.spec.entries import Blob
from neuralese.spec.errors import InputError

LARGEST_STORED_FILE = 2**26

Content = bytes | str | os.PathLike[str]
"""Bytes, or the path of a file."""


def source_inventory(contract: Contract, root: Path) -> bytes:
    files: set[Path] = set()
    for pattern in contract.source:
        if PurePath(pattern).is_absolute():
            raise InputError(f"source {pattern!r} must be relative to the project's root, {root}")
        try:
            matches = [root] if pattern == "." else list(root.glob(pattern))
        except ValueError as error:
            raise InputError(f"source {pattern!r}: {error}") from error
        found = {
            file
            for match in matches
            for file in (match.rglob("*") if match.is_dir() else [match])
            if file.is_file() and "__pycache__" not in file.parts
        }
        if not found:
            raise InputError(f"source {pattern!r} matches no file in {root}")
        files |= found
    return inventory.to_bytes(inventory.take_inventory(root, files))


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
