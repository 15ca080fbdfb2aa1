"""Models in `.npz` and `.safetensors` files. No pickle is ever loaded.

An array file holds only arrays, and is run as `--dynamics` says. A graph file also holds its
programs, as the UTF-8 bytes of their JSON in the array `#programs`.
"""

import io
import zipfile
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import ValidationError

from neuralese.impl.files import replace_file
from neuralese.impl.graphs.builders import graph_of
from neuralese.impl.graphs.graph import CAPTURED, Graph
from neuralese.impl.graphs.model import DYNAMICS, ArrayModel, array_model
from neuralese.impl.graphs.validation import validated
from neuralese.impl.machines.machine import listing
from neuralese.spec.errors import InputError, TooLargeError, first_problem
from neuralese.spec.graph import Programs

SUFFIXES = (".npz", ".safetensors")
MAX_BYTES = 2**30
PROGRAMS = "#programs"


def load_graph(file: str | PathLike[str], dynamics: str | None) -> Graph:
    """Read and check a model. The dynamics of an array file are never guessed."""
    arrays = read_arrays(file)
    if dynamics is None and PROGRAMS not in arrays:
        raise InputError(f"an array model needs --dynamics: one of {listing(DYNAMICS)}")
    try:
        return stored_graph(arrays, dynamics or CAPTURED)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def stored_graph(arrays: dict[str, NDArray[Any]], dynamics: str) -> Graph:
    if PROGRAMS not in arrays:
        return graph_of(array_model(dynamics, arrays))
    if dynamics != CAPTURED:
        raise InputError(f"it holds a graph with its own step, not {dynamics} dynamics")
    try:
        programs = Programs.model_validate_json(arrays[PROGRAMS].tobytes())
    except ValidationError as error:
        raise InputError(f"its graph cannot be read: {first_problem(error)}") from None
    return validated(Graph(programs, {n: array for n, array in arrays.items() if n != PROGRAMS}))


def read_arrays(file: str | PathLike[str]) -> dict[str, NDArray[Any]]:
    """The named arrays of a file, unchecked."""
    path = _array_path(file)
    if not path.is_file():
        raise InputError(f"the file {path} does not exist")
    try:
        return _read_npz(path) if path.suffix.lower() == ".npz" else _read_safetensors(path)
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


def stored_arrays(model: Graph | ArrayModel) -> dict[str, Any]:
    """What a file of this model holds."""
    if not isinstance(model, Graph):
        return {name: np.ascontiguousarray(array) for name, array in model.named().items()}
    if model.arrays is not None:
        return stored_arrays(model.arrays)
    programs = model.programs.model_dump_json().encode()
    weights = {name: np.array(array, order="C") for name, array in model.weights.items()}
    return weights | {PROGRAMS: np.frombuffer(programs, np.uint8)}


def save_arrays(model: Graph | ArrayModel, file: str | PathLike[str]) -> None:
    """Write a model whole, in the format that the suffix names."""
    path, arrays = _array_path(file), stored_arrays(model)
    if path.suffix.lower() == ".npz":
        np.savez(stream := io.BytesIO(), **arrays)
        replace_file(path, stream.getvalue())
    else:
        replace_file(path, safetensors.numpy.save(arrays))


def _array_path(file: str | PathLike[str]) -> Path:
    path = Path(file)
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} is not an array file: use .npz or .safetensors")
    return path


def _read_npz(path: Path) -> dict[str, NDArray[Any]]:
    """zipfile and NumPy's header parser raise a dozen unrelated types on a damaged file."""
    try:
        with zipfile.ZipFile(path) as archive:
            _require_size(sum(member.file_size for member in archive.infolist()))
        with np.load(path, allow_pickle=False) as stored:
            arrays = dict(stored)
    except (TooLargeError, PermissionError):
        raise
    except Exception as error:
        raise InputError(f"not an .npz file of plain arrays ({error})") from None
    if others := [name for name, array in arrays.items() if not isinstance(array, np.ndarray)]:
        raise InputError(f"not an .npz file of plain arrays: it holds {listing(others)}")
    return arrays


def _read_safetensors(path: Path) -> dict[str, NDArray[Any]]:
    _require_size(path.stat().st_size)
    try:
        return dict(safetensors.numpy.load_file(path))
    except (safetensors.SafetensorError, TypeError, AttributeError) as error:
        raise InputError(f"not a .safetensors file of float16, 32 or 64 arrays ({error})") from None


def _require_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLargeError(f"{size:,} bytes of arrays are over the limit of {MAX_BYTES:,}")
