"""A ledger on disk. Paths come from digests alone, links are refused, and writes are atomic."""

import errno
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from neuralese.impl.evidence.store.canonical import digest_of, encode
from neuralese.impl.evidence.store.history import History
from neuralese.spec.entries import Blob, Entry
from neuralese.spec.errors import EvidenceError, InputError, TooLargeError, UnavailableError

LARGEST = {"entries": 2**22, "objects": 2**30}

_FILE_NAMES = {"entries": re.compile(r"[0-9a-f]{64}\.json"), "objects": re.compile(r"[0-9a-f]{64}")}
_ATTRIBUTES = b"entries/* -text\nobjects/* -text\n"
"""Keeps git from converting line endings, wherever the ledger is moved."""
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


def blob_of(data: bytes) -> Blob:
    return Blob(digest=digest_of(data), size=len(data), stored=True)


def refuse_link(path: Path) -> Path:
    if path.is_symlink():
        raise EvidenceError(f"{path} is a link, and links are refused")
    return path


class Store:
    def __init__(self, path: str | os.PathLike[str], *, create: bool = False) -> None:
        self.path = Path(path)
        self._hashed: dict[str, int] = {}
        """The size of each object that has matched its digest since `history` was last read."""
        if create:
            (self.path / "entries").mkdir(parents=True, exist_ok=True)
        if not any(
            (self.path / part).exists() for part in ("entries", "contracts", "register.toml")
        ):
            raise InputError(
                f"no ledger at {self.path}: name one, pass --bundled, or run `neuralese init`"
            )

    def history(self) -> History:
        self._hashed.clear()
        files = {
            name.removesuffix(".json"): self._read("entries", name)
            for name in self._list("entries")
        }
        return History(files, self.fetch)

    def fetch(self, blob: Blob) -> bytes:
        if not blob.stored:
            raise EvidenceError(f"object {blob.digest} is needed, but is marked as not stored")
        data = self._object(blob.digest)
        if len(data) != blob.size:
            raise EvidenceError(f"object {blob.digest} does not have the size that its entry gives")
        return data

    def check_objects(self, history: History) -> int:
        """Hash every object, named by an entry or left over from a crash, and count them."""
        sizes = {
            name: self._hashed.get(name) or len(self._object(name))
            for name in self._list("objects")
        }
        for entry in history.entries.values():
            for blob in entry.blobs():
                if blob.stored and sizes.get(blob.digest) != blob.size:
                    self.fetch(blob)
        return len(sizes)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Exclude other writers. The lock dies with its process."""
        from filelock import FileLock

        with self._naming_a_full_disk():
            self._scratch.mkdir(exist_ok=True)
            with FileLock(self._scratch / "lock", fallback_to_soft=False):
                self._place(self._scratch / ".gitignore", b"*\n")
                yield

    def append(self, entry: Entry, objects: Iterable[bytes] = ()) -> str:
        """Write objects first, then the entry, and return its digest. Hold the lock."""
        data = encode(entry)
        files = [("objects", digest_of(content), content) for content in objects]
        files.append(("entries", f"{digest_of(data)}.json", data))
        for folder, _, content in files:
            if len(content) > LARGEST[folder]:
                raise TooLargeError(f"ledger {folder} hold at most {LARGEST[folder]:,} bytes each")
        if not self._folder("objects").exists() and not (self.path / ".gitattributes").exists():
            self._place(self.path / ".gitattributes", _ATTRIBUTES)
        for folder, name, content in files:
            self._folder(folder).mkdir(exist_ok=True)
            self._place(self._folder(folder) / name, content)
        _sync_folder(self.path)
        return digest_of(data)

    @property
    def _scratch(self) -> Path:
        return self._folder(".neuralese")

    def _place(self, target: Path, data: bytes) -> None:
        partial = self._scratch / "partial"
        partial.unlink(missing_ok=True)
        try:
            with partial.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
        _sync_folder(target.parent)

    @contextmanager
    def _naming_a_full_disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise InputError(
                f"the disk that holds {self.path} is full. The ledger is intact: "
                "free some space and run this again"
            ) from error

    def _folder(self, folder: str) -> Path:
        return refuse_link(self.path / folder)

    def _list(self, folder: str) -> list[str]:
        path = self._folder(folder)
        names = sorted(item.name for item in path.iterdir()) if path.exists() else []
        names = [name for name in names if not name.startswith(".")]
        for name in names:
            if not _FILE_NAMES[folder].fullmatch(name):
                raise EvidenceError(f"{path / name} is not named by a digest, and does not belong")
        return names

    def _object(self, digest: str) -> bytes:
        try:
            data = self._read("objects", digest)
        except FileNotFoundError as error:
            raise EvidenceError(f"object {digest} is missing") from error
        if digest_of(data) != digest:
            cause = "its bytes were changed"
            if digest_of(data.replace(b"\r\n", b"\n")) == digest:
                cause = "its line endings were changed; put `ledger/** -text` in .gitattributes"
            raise EvidenceError(f"object {digest} does not match its digest: {cause}")
        self._hashed[digest] = len(data)
        return data

    def _read(self, folder: str, name: str) -> bytes:
        path = (
            f"{self.path}{os.sep}{folder}{os.sep}{name}"  # pathlib would take as long as the read
        )
        status = os.lstat(path)
        if not stat.S_ISREG(status.st_mode):
            raise EvidenceError(f"{path} is a link or not a plain file, and links are refused")
        if status.st_size > LARGEST[folder]:
            raise EvidenceError(f"{path} is larger than the cap of {LARGEST[folder]:,} bytes")
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            data = file.readall()
        if data.startswith(_LFS_POINTER):
            raise UnavailableError(
                f"{path} is unavailable: it is a Git LFS pointer; run `git lfs pull`"
            )
        return data


def _sync_folder(path: Path) -> None:
    """Make a rename durable. Windows cannot open a folder, and journals renames itself."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
