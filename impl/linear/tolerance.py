"""The tolerance policy for numerical ranks: what rounding alone could have produced."""

import math
from dataclasses import dataclass

import numpy as np

from neuralese.impl.linear.matrices import Array

MIN_GAP = 100
"""The least ratio of the smallest kept singular value to the largest dropped one."""

MIN_CLEARANCE = 10
"""The least ratio of a kept singular value to its tolerance."""


@dataclass(frozen=True)
class Cut:
    """Singular values, largest first, divided at a tolerance into signal and rounding."""

    values: tuple[float, ...]
    tolerance: float

    @property
    def rank(self) -> int:
        return sum(value > self.tolerance for value in self.values)

    @property
    def smallest_kept(self) -> float:
        """Infinite when nothing is kept."""
        return min(self.values[: self.rank], default=math.inf)

    @property
    def largest_dropped(self) -> float:
        """Zero when nothing is dropped."""
        return max(self.values[self.rank :], default=0.0)


def gap(cuts: list[Cut]) -> float:
    """The smallest value kept by any cut, over the largest dropped by any. May be infinite."""
    dropped = max(cut.largest_dropped for cut in cuts)
    return min(cut.smallest_kept for cut in cuts) / dropped if dropped else math.inf


def is_decided(cuts: list[Cut]) -> bool:
    """Whether a clear gap parts what the cuts keep from what they drop."""
    clear = all(cut.smallest_kept >= MIN_CLEARANCE * cut.tolerance for cut in cuts)
    return clear and gap(cuts) >= MIN_GAP


def precision(*arrays: Array) -> np.dtype[np.floating]:
    """The coarsest float type that any of the arrays was rounded to.

    A float64 array counts as float32 if its values fit 24 bits and need more than 16, and are not
    all integers: such an array was widened after it was rounded.
    """
    return min((_precision(array) for array in arrays), key=lambda dtype: dtype.itemsize)


def rounding_level(dtype: np.dtype[np.floating], dimension: int) -> float:
    """The relative size of noise in a matrix: 2√d·ε for its dtype, plus 32·d·ε for float64 work.

    Rounding each entry moves a d×d matrix by at most √d·ε/2 of its spectral norm.
    """
    stored = 2 * math.sqrt(dimension) * float(np.finfo(dtype).eps)
    return stored + 32 * dimension * math.ulp(1.0)


def _precision(array: Array) -> np.dtype[np.floating]:
    if array.dtype.kind != "f":
        return np.dtype(np.float64)
    widened = _fits(array, 24) and not _fits(array, 16) and (array % 1).any()
    return np.dtype(np.float32) if widened else array.dtype


def _fits(array: Array, bits: int) -> bool:
    return not (np.ldexp(np.frexp(array.astype(float))[0], bits) % 1).any()
