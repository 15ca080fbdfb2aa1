"""Digests that see through what git and editors do to a text file's lines."""

import hashlib
import io
from codecs import BOM_UTF8
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

_CHUNK = 2**20


class Spellings(NamedTuple):
    """A file's digest as it stands, and with each line ending. A binary file has only the one."""

    exact: str
    lf: str
    crlf: str


def spellings(path: Path) -> Spellings:
    exact, lf, crlf = (hashlib.sha256() for _ in Spellings._fields)
    binary = False
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK) + file.readline(_CHUNK):
            exact.update(chunk)
            if not (binary := binary or b"\0" in chunk):
                lf.update(chunk := chunk.replace(b"\r\n", b"\n"))
                crlf.update(chunk.replace(b"\n", b"\r\n"))
    return Spellings(*((exact if binary else found).hexdigest() for found in (exact, lf, crlf)))


def lines_digest(file: BinaryIO) -> str:
    """The same for any order of lines, line ending, padding, final commas or blank lines.

    It is the sum of the lines' own digests, so that a file of any size is read in one pass.
    """
    file.seek(len(BOM_UTF8) if file.read(len(BOM_UTF8)) == BOM_UTF8 else 0)
    total = 0
    with io.TextIOWrapper(file, encoding="latin-1") as text:
        for line in iter(partial(text.readline, _CHUNK), ""):
            if content := line.encode("latin-1").strip().rstrip(b","):
                total += int.from_bytes(hashlib.sha256(content).digest())
    return f"{total % 2**256:064x}"
