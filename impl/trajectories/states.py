"""Checked trajectories, from arrays and files."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from neuralese.impl.graphs.files import MAX_BYTES, SUFFIXES, read_arrays
from neuralese.impl.linear.matrices import Array
from neuralese.impl.linear.tolerance import precision
from neuralese.impl.machines.machine import listing
from neuralese.spec.errors import InputError, TooLargeError

MIN_STATES = 4
LARGEST_ENTRY = 1e100
"""Squares of sums of such numbers still fit in float64."""


@dataclass(frozen=True, eq=False)
class Trajectories:
    """`states[runs, steps + 1, d]` in float64. Build one with `of`."""

    states: Array
    epsilon: float
    """The machine epsilon of the type that the states were rounded to."""

    @classmethod
    def of(cls, values: ArrayLike) -> "Trajectories":
        """From `[runs, steps + 1, d]`, or `[steps + 1, d]` for one run."""
        try:
            given = np.asarray(values)
        except ValueError:
            raise InputError("the trajectories differ in length or dimension") from None
        if given.dtype.kind not in "fiu" or given.ndim not in (2, 3) or given.size == 0:
            raise InputError(
                f"trajectories are real numbers of shape [runs, steps, d] or [steps, d], "
                f"not {given.dtype} of shape {list(given.shape)}"
            )
        if given.shape[-2] < MIN_STATES:
            raise InputError(
                f"a trajectory needs at least {MIN_STATES} states, and the shape "
                f"{list(given.shape)} gives {given.shape[-2]}; time is the last axis but one"
            )
        states = given.astype(float, copy=False)
        if not -LARGEST_ENTRY <= states.min() <= states.max() <= LARGEST_ENTRY:
            place = np.argwhere(~(np.abs(states) <= LARGEST_ENTRY))[0]
            raise InputError(
                f"the state at {place.tolist()} is {states[tuple(place)]}; "
                f"cut the trajectory before it leaves ±{LARGEST_ENTRY:g}"
            )
        epsilon = max(np.finfo(precision(given)).eps, np.finfo(float).eps)
        return cls(states.reshape(-1, *states.shape[-2:]), float(epsilon))

    @property
    def pairs(self) -> tuple[Array, Array]:
        """Every state but the last of its run, and its successor, as rows."""
        return np.concatenate(self.states[:, :-1]), np.concatenate(self.states[:, 1:])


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
        raise InputError(f"{path}: {error}") from None


def _read_npy(path: Path) -> Array:
    if not path.is_file():
        raise InputError(f"the file {path} does not exist")
    if path.stat().st_size > MAX_BYTES:
        raise TooLargeError(f"{path} is over the limit of {MAX_BYTES:,} bytes")
    try:
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is not an .npy file of plain numbers ({error})") from None


def _pick(arrays: dict[str, Array], name: str | None) -> Array:
    if name is None and len(arrays) == 1:
        return next(iter(arrays.values()))
    if name not in arrays:
        raise InputError(
            f"name one of its arrays with --array: {listing(sorted(arrays)) or 'none'}"
        )
    return arrays[name]
