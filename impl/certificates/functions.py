"""Enclosures of smooth functions of one number, from their values and a bound on curvature."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neuralese.impl.certificates.rounding import OWN, Reals, up
from neuralese.impl.certificates.zonotopes import Zonotope, hull
from neuralese.impl.graphs.operations import NUMPY

PIECES = 8


class Smooth(NamedTuple):
    """Outside its domain `value` must give NaN or an infinity, which no bound survives."""

    value: Callable[[Reals], Reals]
    curvature: Callable[[Reals, Reals], Reals]
    """An upper bound on |f''| between two points."""
    turn: float | None
    """Where f is least, if it is monotone on each side; None if it is not so simple."""
    scale: Callable[[Reals, Reals], Reals]
    """From bounds on |x| and |f(x)|: what a library's error in f is relative to."""

    def enclose(self, z: Zonotope, epsilon: float, underflow: float = 0) -> Zonotope:
        """f − slope·x is within M·w²/8 of its values at the ends of each piece of width w.

        The model errs by `epsilon` times the scale, plus `underflow`.
        """
        low, high = z.bounds()
        ends, size = [self.value(low), self.value(high)], np.maximum(-low, high)
        if not z.order and self.turn is not None:
            found = hull([*ends, self.value(np.clip(self.turn, low, high))])
            return found.widen(up((epsilon + OWN) * self.scale(size, found.size) + underflow))
        slope = (ends[1] - ends[0]) / np.where(high > low, high - low, 1) * bool(z.order)
        shares = np.linspace(0, 1, PIECES + 1)[:, None, None]
        points = np.clip(low + shares * (high - low), low, high)
        points[-1] = high
        values = self.value(points)
        bend = up(
            1.01 * self.curvature(points[:-1], points[1:]) * np.diff(points, axis=0) ** 2 / 8
        ).max(axis=0)
        rest, scale = values - slope * points, self.scale(size, np.abs(values).max(axis=0) + bend)
        least, most = rest.min(axis=0), rest.max(axis=0)
        error = bend + (epsilon + 2 * OWN) * scale + 2 * OWN * np.abs(slope) * size
        return z.scale(slope, (least + most) / 2).widen(up((most - least) / 2 + error + underflow))


def _nearest(low: Reals, high: Reals) -> Reals:
    return np.asarray(np.abs(np.clip(0, low, high)))


def _gelu_curvature(low: Reals, high: Reals) -> Reals:
    """gelu'' = φ(x)(2 − x²), and φ(x)(2 + x²) falls as |x| grows."""
    squares = _nearest(low, high) ** 2
    return 0.4 * np.exp(-squares / 2) * (2 + squares)


def _relative(x: Reals, value: Reals) -> Reals:
    return value


def _absolute(x: Reals, value: Reals) -> Reals:
    return 1 + value


def _one(low: Reals, high: Reals) -> Reals:
    return np.ones_like(low)


EXP = Smooth(np.exp, lambda low, high: np.exp(high), 0, _relative)
LOG = Smooth(np.log, lambda low, high: low**-2, 1, _absolute)
SQRT = Smooth(np.sqrt, lambda low, high: low**-1.5 / 4, 0, _relative)
SQUARE = Smooth(np.square, lambda low, high: 2 * _one(low, high), 0, _relative)
RECIPROCAL = Smooth(np.reciprocal, lambda low, high: 2 * _nearest(low, high) ** -3, 0, _relative)
SIN = Smooth(np.sin, _one, None, _absolute)
COS = Smooth(np.cos, _one, None, _absolute)
GELU = Smooth(
    lambda x: x * NUMPY.normal_cdf(x), _gelu_curvature, -0.7517915246935645, lambda x, value: x
)
SOFTPLUS = Smooth(
    lambda x: np.logaddexp(x, 0),
    lambda low, high: np.minimum(0.25, np.exp(-_nearest(low, high))),
    0,
    _absolute,
)
