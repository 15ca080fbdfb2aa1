"""Sums and quantiles that have the same bits on every machine, and in every NumPy.

Floats meet only +, -, *, / and the square root, which IEEE 754 rounds one way. No result depends
on the order of a sum, on a random stream or on the system's mathematical library.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

import numpy as np
from flint import arb, ctx
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MOST_FREEDOM = 10_000
"""More degrees of freedom count as this many, which widens a margin by under 0.1%."""

_LIMB = 2.0**26
_GRID = 2**32


def largest(values: Floats, groups: NDArray[np.intp], count: int) -> Floats:
    """The largest magnitude in each group."""
    found = np.zeros(count)
    np.maximum.at(found, groups, np.abs(values))
    return found


def sums(values: Floats, groups: NDArray[np.intp], count: int) -> Floats:
    """Each group's sum, to 78 bits below its largest term, in whatever order the terms come.

    The terms are cut into three whole numbers of 26 bits, whose sums a float holds exactly.
    """
    exponents = np.frexp(largest(values, groups, count))[1]
    rest, limbs = np.ldexp(values, -exponents[groups]), []
    for _ in range(3):
        rest *= _LIMB
        whole = np.trunc(rest)
        rest -= whole
        limbs.append(np.bincount(groups, weights=whole, minlength=count))
    total: Floats = ((limbs[2] / _LIMB + limbs[1]) / _LIMB + limbs[0]) / _LIMB
    return np.ldexp(total, exponents)


@lru_cache(maxsize=4096)
def student(risk: Fraction, freedom: int) -> float:
    """The value that Student's t exceeds with a chance of `risk`."""
    n = arb(min(freedom, MOST_FREEDOM))
    return _solve(lambda t: (n / (n + t * t)).beta_lower(n / 2, 0.5, regularized=True) / 2, risk)


def students(risk: Fraction, freedoms: NDArray[np.intp]) -> Floats:
    return np.array([student(risk, freedom) for freedom in freedoms.tolist()])


@lru_cache(maxsize=4096)
def deviation_ratio(risk: Fraction, freedom: int) -> float:
    """What the true standard deviation over a normal sample's exceeds with a chance of `risk`."""
    half = arb(freedom / 2)
    return _solve(lambda ratio: (half / (ratio * ratio)).gamma_lower(half, regularized=1), risk)


def _solve(tail: Callable[[arb], arb], risk: Fraction) -> float:
    """The least multiple of 2^-32 at which a falling function is at most `risk`.

    Ball arithmetic decides each step rigorously, so the answer is the same in any version of it.
    """

    def too_small(steps: int) -> bool:
        for bits in (256, 1024, 4096):
            with ctx.workprec(bits):
                excess = tail(arb(steps) / _GRID) * risk.denominator - risk.numerator
            if excess > 0 or excess <= 0 or excess.rad() < 2.0**-200:
                return bool(excess > 0)
        raise AssertionError("no precision decides the tail")

    low, high = 0, _GRID
    while too_small(high):
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if too_small(middle) else (low, middle)
    return high / _GRID


@lru_cache(maxsize=4096)
def clopper_pearson(risk: Fraction, successes: int, trials: int) -> float:
    """The exact lower confidence bound on a chance of success, rounded down to 40 bits."""
    low, high = 0.0, 1.0
    for _ in range(40 if successes else 0):
        middle = (low + high) / 2
        rare = _chance_of_at_least(successes, trials, middle) <= risk
        low, high = (middle, high) if rare else (low, middle)
    return low


def _chance_of_at_least(successes: int, trials: int, p: float) -> float:
    """From the ratios of neighbouring binomial terms, out to where they no longer matter."""
    mode = min(int(p * (trials + 1)), trials)
    reach = int(10 * math.sqrt(trials * p * (1 - p))) + 60
    first, last, odds = max(0, mode - reach), min(trials, mode + reach), p / (1 - p)
    if not first < successes <= last:
        return float(successes <= first)
    up, down = np.arange(mode, last), np.arange(mode, first, -1)
    above = np.cumprod((trials - up) / (up + 1) * odds).tolist()
    below = np.cumprod(down / (trials - down + 1) / odds).tolist()
    terms = [*reversed(below), 1.0, *above]
    return math.fsum(terms[successes - first :]) / math.fsum(terms)
