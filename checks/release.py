"""Whether a release holds exactly the files that it should."""

import os
from collections.abc import Iterator
from pathlib import Path

from neuralese.impl.evidence.store import inventory
from neuralese.impl.evidence.store.inventory import Inventory
from neuralese.impl.files import replace_file
from neuralese.spec.errors import InputError
from neuralese.spec.reviews import ReleaseCheck

INVENTORY = "SHA256SUMS"

_UNREADABLE = ""
"""In place of a digest, for what is not a file inside the release. It matches no inventory."""


def build(folder: Path) -> ReleaseCheck:
    found = contents(folder)
    if not found:
        raise InputError(f"{folder} holds no files")
    for name, digest in found.items():
        if digest == _UNREADABLE:
            raise InputError(f"{folder / name} is not a plain file, or links outside the release")
    replace_file(folder / INVENTORY, inventory.to_bytes(found))
    return ReleaseCheck(inventory=str(folder / INVENTORY), files=len(found))


def check(folder: Path) -> ReleaseCheck:
    listing = folder / INVENTORY
    if not listing.is_file():
        raise InputError(f"{listing}: no such file; `neuralese release build` writes it")
    expected = inventory.from_bytes(listing.read_bytes(), str(listing))
    if not expected:
        raise InputError(f"{listing} lists no files")
    return compare(expected, contents(folder), str(listing))


def compare(expected: Inventory, found: Inventory, name: str) -> ReleaseCheck:
    return ReleaseCheck(
        kind="release",
        inventory=name,
        files=len(expected),
        **inventory.differences(expected, found),
    )


def contents(folder: Path) -> dict[str, str]:
    """The digest of everything in `folder`, apart from its inventory and its `.git`."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    root = folder.resolve()
    return {
        path.relative_to(root).as_posix(): inventory.file_digest(path) if plain else _UNREADABLE
        for path, plain in _walk(root, (root,))
    }


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether it can be hashed. Links are followed while they stay inside."""
    for path in folder.iterdir():
        if len(above) == 1 and path.name in (INVENTORY, ".git"):
            continue
        target = Path(os.path.realpath(path))
        inside = target.is_relative_to(above[0]) and target not in above
        if inside and target.is_dir():
            yield from _walk(path, (*above, target))
        else:
            yield path, inside and target.is_file()
