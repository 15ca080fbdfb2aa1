"""Finished pieces of a run, kept on disk so that a kill loses only what was in progress."""

import hashlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from neuralese.impl.files import replace_file

_DIGEST_BYTES = hashlib.sha256().digest_size


@dataclass(frozen=True)
class Work:
    """A folder for one contract and source. Without one, nothing is kept.

    Each file starts with the SHA-256 of the rest, and one that does not is made again.
    """

    folder: Path | None = None

    def get(self, name: str) -> bytes | None:
        if self.folder is None or not (self.folder / name).is_file():
            return None
        stored = (self.folder / name).read_bytes()
        digest, data = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        return data if hashlib.sha256(data).digest() == digest else None

    def put(self, name: str, data: bytes) -> None:
        if self.folder is None:
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        replace_file(self.folder / name, hashlib.sha256(data).digest() + data)

    def keep(self, name: str, make: Callable[[], bytes]) -> bytes:
        """What an earlier attempt made under this name, or else `make()`."""
        data = self.get(name)
        if data is None:
            self.put(name, data := make())
        return data

    def clear(self) -> None:
        """Forget a finished run's pieces, so that repeating the study really repeats it."""
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)
