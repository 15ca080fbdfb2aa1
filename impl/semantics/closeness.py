"""Why "within ε" defines no quotient, and a quantisation that does."""

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from itertools import combinations
from typing import TypeVar

from neuralese.spec.errors import InputError

Point = TypeVar("Point")


def intransitive_triple(
    points: Sequence[Point], close: Callable[[Point, Point], bool]
) -> tuple[Point, Point, Point] | None:
    """Points x, y, z with x close to y and y to z, but not x to z; None if there are none.

    `close` must be reflexive and symmetric. None then means that it is an equivalence on `points`.
    """
    near = [{j for j, other in enumerate(points) if close(point, other)} for point in points]
    for first, last in combinations(range(len(points)), 2):
        if last not in near[first] and (between := near[first] & near[last]):
            return points[first], points[min(between)], points[last]
    return None


def tolerance_chain(tolerance: float | Fraction) -> tuple[Fraction, Fraction, Fraction]:
    """0, 0.75ε and 1.5ε: neighbours are within ε of each other, and the ends are not."""
    step = Fraction(3, 4) * _width(tolerance)
    return Fraction(), step, 2 * step


def quantise(point: Iterable[float | Fraction], width: float | Fraction) -> tuple[int, ...]:
    """The cell of a grid that holds the point. Sharing a cell is a true equivalence."""
    size = _width(width)
    return tuple(Fraction(*coordinate.as_integer_ratio()) // size for coordinate in point)


def _width(value: float | Fraction) -> Fraction:
    if not 0 < value < math.inf:
        raise InputError(f"a tolerance must be positive and finite, not {value}")
    return Fraction(*value.as_integer_ratio())
