"""Lists of files with their digests, in the format that `sha256sum -c` reads."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from neuralese.spec.errors import InputError

Inventory = Mapping[str, str]
"""The digest of each file, by its relative path with forward slashes."""

_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r"}
_LINE = re.compile(r"(\\?)([0-9a-fA-F]{64}) [ *](?:\./)?(.+)")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def take_inventory(root: Path, files: Iterable[Path]) -> dict[str, str]:
    return {file.relative_to(root).as_posix(): file_digest(file) for file in files}


def to_bytes(inventory: Inventory) -> bytes:
    lines = []
    for name, digest in sorted(inventory.items()):
        escaped = name.translate(str.maketrans(_ESCAPES))
        marker = "" if escaped == name else "\\"
        lines.append(f"{marker}{digest}  {escaped}\n")
    return os.fsencode("".join(lines))


def from_bytes(data: bytes, what: str) -> dict[str, str]:
    plain = {escaped: character for character, escaped in _ESCAPES.items()}
    inventory: dict[str, str] = {}
    for number, line in enumerate(data.splitlines(), start=1):
        if not line.strip():
            continue
        if not (match := _LINE.fullmatch(os.fsdecode(line).removeprefix("\ufeff"))):
            raise InputError(f"{what}, line {number}: expected a SHA-256 digest, then a path")
        marker, digest, name = match.groups()
        if marker:
            name = re.sub(r"\\[\\nr]", lambda escape: plain[escape[0]], name)
        if name in inventory:
            raise InputError(f"{what}, line {number}: {name} is listed twice")
        inventory[name] = digest.lower()
    return inventory


def differences(expected: Inventory, found: Inventory) -> dict[str, tuple[str, ...]]:
    """The `missing`, `changed` and `extra` files."""
    shared = expected.keys() & found.keys()
    return {
        "missing": tuple(sorted(expected.keys() - shared)),
        "changed": tuple(sorted(name for name in shared if expected[name] != found[name])),
        "extra": tuple(sorted(found.keys() - shared)),
    }
