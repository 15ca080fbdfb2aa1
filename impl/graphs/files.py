"""Array models in `.npz` and `.safetensors` files. No pickle is ever loaded."""

import zipfile
import zlib
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from neuralese.impl.graphs.model import DYNAMICS, ArrayModel, array_model
from neuralese.impl.machines.machine import listing
from neuralese.spec.errors import InputError, TooLargeError

SUFFIXES = (".npz", ".safetensors")
MAX_BYTES = 2**30


def load_arrays(file: str | PathLike[str], dynamics: str | None) -> ArrayModel:
    """Read and check a model. The dynamics are never guessed."""
    arrays = read_arrays(file)
    if dynamics is None:
        raise InputError(f"an array model needs --dynamics: one of {listing(DYNAMICS)}")
    try:
        return array_model(dynamics, arrays)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def read_arrays(file: str | PathLike[str]) -> dict[str, NDArray[Any]]:
    """The named arrays of a file, unchecked."""
    path = _array_path(file)
    if not path.is_file():
        raise InputError(f"the file {path} does not exist")
    try:
        return _read_npz(path) if path.suffix.lower() == ".npz" else _read_safetensors(path)
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


def save_arrays(model: ArrayModel, file: str | PathLike[str]) -> None:
    """Write a model in the format that the suffix names."""
    path = _array_path(file)
    arrays: dict[str, Any] = model.named()
    if path.suffix.lower() == ".npz":
        with path.open("wb") as stream:
            np.savez(stream, **arrays)
    else:
        path.write_bytes(safetensors.numpy.save(arrays))


def _array_path(file: str | PathLike[str]) -> Path:
    path = Path(file)
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} is not an array file: use .npz or .safetensors")
    return path


def _read_npz(path: Path) -> dict[str, NDArray[Any]]:
    try:
        with zipfile.ZipFile(path) as archive:
            _require_size(sum(member.file_size for member in archive.infolist()))
        with np.load(path, allow_pickle=False) as stored:
            return dict(stored)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, MemoryError) as error:
        raise InputError(f"not an .npz file of plain arrays ({error})") from None


def _read_safetensors(path: Path) -> dict[str, NDArray[Any]]:
    _require_size(path.stat().st_size)
    try:
        return dict(safetensors.numpy.load_file(path))
    except (safetensors.SafetensorError, TypeError, AttributeError) as error:
        raise InputError(f"not a .safetensors file of float16, 32 or 64 arrays ({error})") from None


def _require_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLargeError(f"{size:,} bytes of arrays are over the limit of {MAX_BYTES:,}")
