"""The two kinds of rounding that every bound allows for: the model's, and the checker's own.

Each test is written as `require(good)`, so that a NaN rejects.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Reals = NDArray[np.float64]
Mask = NDArray[np.bool_]

ASSUMPTIONS = (
    "The model computes its stated equations in the dtype of its arrays, or a wider one, with "
    "IEEE 754 rounding to nearest and gradual underflow: no autocast or flush to zero.",
    "TF32 is off wherever the model is deployed. On a GPU, torch turns it on by default for "
    "recurrent layers: set torch.backends.cudnn.allow_tf32 = False.",
    "Each start is exactly what initial() gave.",
    "A word's answer does not depend on the other words of its batch. A discrete choice among "
    "the weights alone, such as an argmax, falls as it did when the model was captured.",
    "Sums may be taken in any order, with or without fused multiply-add.",
    "The model's tanh, sigmoid and other functions err by at most 8 epsilons (1 epsilon in "
    "float16), and its norms and softmax by no more than their formulas would.",
    "In NumPy's float64, +, -, *, / and sqrt round to nearest, matmul is a sum of products, a "
    "power errs by less than 1%, and exp, log, sin, cos and SciPy's ndtr by less than 2^-40.",
)

MAX_TERMS = 2**14
OWN = 2.0**-36
"""Bounds the checker's error in a sum of `MAX_TERMS` products, relative to their absolute sum.

The true bound is about 2**-39. The rest pays for the few operations around each sum.
"""

FLOOR = 2.0**-500
"""Bounds whatever the checker loses to underflow, even under a square root."""

TANH_ERROR = 2.0**-36


class Rejected(Exception):
    """A step of a proof that does not hold. The message says which."""


def require(good: ArrayLike, otherwise: str) -> None:
    if not np.all(good):
        raise Rejected(otherwise)


def up(size: Any) -> Any:
    """An upper bound on a quantity that was computed from non-negative terms."""
    return size * (1 + OWN) + FLOOR


class Rounding:
    """The arithmetic of one floating-point dtype."""

    def __init__(self, dtype: np.dtype[np.floating[Any]]) -> None:
        limits = np.finfo(dtype)
        self.dtype = dtype
        self.unit = float(limits.eps) / 2
        self.least = float(limits.smallest_normal)
        self.tiny = float(limits.smallest_subnormal)
        self.huge = float(limits.max) / 4
        self.activation = (2 if dtype.itemsize == 2 else 16) * self.unit

    def relative(self, terms: int) -> float:
        """Higham's γ for a sum of products in any order, plus the checker's error in that sum."""
        require(terms <= MAX_TERMS and terms * self.unit < 1 / 4, "a sum has too many terms")
        return terms * self.unit / (1 - terms * self.unit) + OWN

    def error(self, size: Reals, terms: int) -> Reals:
        """The error of a sum of products whose absolute values add up to `size`."""
        require(size < self.huge, "a sum may overflow")
        return self.slack(size, terms)

    def slack(self, size: Reals, terms: int) -> Reals:
        """The same, but infinite where the sum may overflow."""
        bound = up(self.relative(terms) * size + terms * self.tiny)
        return np.where(size < self.huge, bound, np.inf)

    def normalises(self, least: ArrayLike, most: ArrayLike, dimension: int) -> bool:
        """Whether a vector with a norm in that range is scaled to a norm between 1/2 and 2."""
        self.relative(dimension + 2)
        safe = np.greater(least, np.sqrt(8 * dimension * self.tiny))
        return bool(np.all(safe) and np.all(np.less(most, np.sqrt(self.huge))))


def tanh(x: Reals) -> Reals:
    """tanh within `TANH_ERROR`, from the four basic operations alone.

    exp(2|x| / 1024) comes from ten positive Taylor terms, with a relative error below 2**-48.
    Ten squarings raise that to 2**-37, which the last line at least halves. Beyond 20, tanh is
    within 2**-56 of 1.
    """
    small = np.minimum(np.abs(x), 20.0) / 512
    growth = np.ones_like(small)
    for term in range(9, 0, -1):
        growth = 1 + growth * small / term
    for _ in range(10):
        growth = growth * growth
    return np.copysign(1 - 2 / (growth + 1), x)
