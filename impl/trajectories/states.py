"""Checked trajectories, from arrays and files."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from neuralese.impl.graphs.files import MAX_BYTES, SUFFIXES, read_arrays
from neuralese.impl.linear.matrices import Array
from neuralese.impl.linear.tolerance import precision
from neuralese.impl.machines.machine import listing
from neuralese.impl.models.libraries import is_continuous, is_tensor, library, on_host
from neuralese.spec.errors import InputError, TooLargeError

MIN_STATES = 4
MOST_STATES = 2**23
MOST_RUNS = 2**19
LARGEST_ENTRY = 1e100
"""Squares of sums of such numbers still fit in float64."""

BLOCK_NUMBERS = 2**18
"""How many numbers are widened to float64 at once."""


@dataclass(frozen=True, eq=False)
class Trajectories:
    """`states[runs, steps + 1, d]`, as real numbers in their own dtype. Build one with `of`."""

    states: Array
    epsilon: float
    """The machine epsilon of the type that the states were rounded to."""

    @classmethod
    def of(cls, values: ArrayLike) -> "Trajectories":
        """From `[runs, steps + 1, d]`, or `[steps + 1, d]` for one run."""
        given = _numbers(values)
        if given.dtype.kind == "c":
            given = np.ascontiguousarray(given).view(given.real.dtype)
        _require_range(given)
        states = given.reshape(-1, *given.shape[-2:])
        stride = max(1, states.size // BLOCK_NUMBERS) | 1
        epsilons = [np.finfo(precision(states.flat[::stride])).eps, np.finfo(float).eps]
        if is_tensor(values) and is_continuous(values):
            epsilons.append(library(values).finfo(cast(Any, values).dtype).eps)
        return cls(states, float(max(epsilons)))

    @property
    def pairs(self) -> tuple[Array, Array]:
        """Every state but the last of its run, and its successor, as rows."""
        return np.concatenate(self.states[:, :-1]), np.concatenate(self.states[:, 1:])


def _numbers(values: ArrayLike) -> Array:
    try:
        given = on_host(values) if is_tensor(values) else np.asarray(values)
    except ValueError:
        raise InputError("the trajectories differ in length or dimension") from None
    if given.dtype.kind not in "fiuc" or given.ndim not in (2, 3) or given.size == 0:
        raise InputError(
            f"trajectories are numbers of shape [runs, steps, d] or [steps, d], "
            f"not {given.dtype} of shape {list(given.shape)}"
        )
    if given.shape[-2] < MIN_STATES:
        raise InputError(
            f"a trajectory needs at least {MIN_STATES} states, and the shape "
            f"{list(given.shape)} gives {given.shape[-2]}; time is the last axis but one"
        )
    if given.shape[-2] > MOST_STATES or math.prod(given.shape[:-2]) > MOST_RUNS:
        raise TooLargeError(
            f"the shape {list(given.shape)} is over the limit of {MOST_RUNS:,} runs of "
            f"{MOST_STATES:,} states; give some of the runs, or the end of each"
        )
    return given


def _require_range(states: Array) -> None:
    if not -LARGEST_ENTRY <= float(states.min()) <= float(states.max()) <= LARGEST_ENTRY:
        bound = np.float64(LARGEST_ENTRY)
        place = np.unravel_index(((states >= -bound) & (states <= bound)).argmin(), states.shape)
        raise InputError(
            f"the state at {list(map(int, place))} is {states[place]}; "
            f"cut the trajectory before it leaves ±{LARGEST_ENTRY:g}"
        )


def distances(first: Array, second: Array | float, less: Array | float = 0.0) -> Array:
    """‖first − second − less‖ in float64, for arrays that broadcast to `[runs, steps, d]`."""
    first, other = np.broadcast_arrays(first, second)
    found = np.empty(first.shape[:2])
    stride = max(1, BLOCK_NUMBERS // max(1, len(first) * first.shape[2]))
    for start in range(0, first.shape[1], stride):
        part = np.s_[:, start : start + stride]
        gaps = np.subtract(first[part], other[part], dtype=float)
        gaps -= less
        found[part] = np.einsum("rsd,rsd->rs", gaps, gaps)
    return np.sqrt(found, out=found)


def blocks_of_runs(states: Array) -> Iterator[Array]:
    stride = max(1, BLOCK_NUMBERS // states[0].size)
    return (states[first : first + stride] for first in range(0, len(states), stride))


def noise_floor(states: Array, epsilon: float) -> float:
    """The distance below which two of these states differ by rounding alone."""
    return 4 * epsilon * float(np.linalg.norm(states, axis=-1).max())


def load_trajectories(file: str | PathLike[str], array: str | None = None) -> Trajectories:
    """Read a `.npy`, `.npz` or `.safetensors` file. `array` picks one of several arrays."""
    path = Path(file)
    if path.suffix.lower() not in (".npy", *SUFFIXES):
        raise InputError(f"{path}: save the trajectories as .npy, .npz or .safetensors")
    arrays = read_arrays(path) if path.suffix.lower() in SUFFIXES else {path.stem: _read_npy(path)}
    try:
        return Trajectories.of(_pick(arrays, array))
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


def _read_npy(path: Path) -> Array:
    if not path.is_file():
        raise InputError(f"the file {path} does not exist")
    if path.stat().st_size > MAX_BYTES:
        raise TooLargeError(f"{path} is over the limit of {MAX_BYTES:,} bytes")
    try:
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except Exception as error:  # NumPy's parser of headers lets errors of many types through
        raise InputError(f"{path} is not an .npy file of plain numbers ({error})") from None


def _pick(arrays: dict[str, Array], name: str | None) -> Array:
    if name is None and len(arrays) == 1:
        return next(iter(arrays.values()))
    if name not in arrays:
        raise InputError(
            f"name one of its arrays with --array: {listing(sorted(arrays)) or 'none'}"
        )
    return arrays[name]
