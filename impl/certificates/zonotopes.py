"""Enclosures of sets of vectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neuralese.impl.certificates.rounding import OWN, TANH_ERROR, Mask, Reals, tanh, up
from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import Indices

Curve = Callable[[Reals], Reals]
"""A way to compute tanh within `TANH_ERROR`."""


@dataclass(frozen=True)
class Zonotope:
    """Row `i` is the set `centre[i] + e @ generators[i] ± radius[i]`, for all `e` in [-1, 1]^g.

    Zonotopes that meet in one operation share `e`, which keeps their correlation; one with fewer
    generators has zeros for the rest. Without generators it is a box. A single row stands for
    every row. `limits` are further bounds that the values are known to keep.
    """

    centre: Reals
    generators: Reals
    radius: Reals
    limits: tuple[Reals, Reals] | None = None

    @classmethod
    def box(cls, least: Floats, most: Floats) -> "Zonotope":
        low, high = np.asarray(least, float), np.asarray(most, float)
        centre = np.where(low == high, low, (low + high) / 2)
        radius = np.where(low == high, 0, up(np.maximum(high - centre, centre - low)))
        return cls(centre, np.zeros((len(low), 0, low.shape[1])), radius, (low, high))

    @classmethod
    def point(cls, values: Floats | Indices) -> "Zonotope":
        centre, none = values.astype(float), np.zeros((len(values), 0, values.shape[1]))
        return cls(centre, none, np.broadcast_to(0.0, values.shape), (centre, centre))

    @classmethod
    def joined(cls, parts: Sequence["Zonotope"]) -> "Zonotope":
        """Their coordinates, end to end."""
        if len(parts) == 1:
            return parts[0]
        rows, count = max(len(p.centre) for p in parts), max(p.order for p in parts)

        def join(arrays: Sequence[Reals]) -> Reals:
            return np.concatenate([np.broadcast_to(a, (rows, *a.shape[1:])) for a in arrays], -1)

        low, high = zip(*(part.bounds() for part in parts), strict=True)
        fields = zip(*((p.centre, p.padded(count), p.radius) for p in parts), strict=True)
        centre, generators, radius = map(join, fields)
        return cls(centre, generators, radius, (join(low), join(high)))

    @property
    def order(self) -> int:
        """The number of generators."""
        return int(self.generators.shape[1])

    @cached_property
    def spread(self) -> Reals:
        """How far each coordinate can lie from the centre."""
        return np.asarray(up(np.abs(self.generators).sum(axis=1) + self.radius))

    @cached_property
    def size(self) -> Reals:
        """How far each coordinate can lie from zero."""
        return np.asarray(up(np.abs(self.centre) + self.spread))

    @cached_property
    def _bounds(self) -> tuple[Reals, Reals]:
        if self.limits is not None and not self.order:
            return self.limits
        reach = self.spread + OWN * self.size
        low, high = self.centre - reach, self.centre + reach
        if self.limits is None:
            return low, high
        return np.maximum(low, self.limits[0]), np.minimum(high, self.limits[1])

    def bounds(self) -> tuple[Reals, Reals]:
        return self._bounds

    def boxed(self) -> "Zonotope":
        return Zonotope.box(*self.bounds()) if self.order else self

    def within(self, other: "Zonotope") -> "Zonotope":
        """The same, given a second enclosure of the same values."""
        (low, high), (least, most) = self.bounds(), other.bounds()
        return replace(self, limits=(np.maximum(low, least), np.minimum(high, most)))

    def padded(self, order: int) -> Reals:
        if order == self.order:
            return self.generators
        zeros = np.zeros((len(self.generators), order - self.order, self.centre.shape[1]))
        return np.concatenate([self.generators, zeros], axis=1)

    def rows(self, index: Indices | Mask | slice) -> "Zonotope":
        limits = self.limits and (self.limits[0][index], self.limits[1][index])
        return Zonotope(self.centre[index], self.generators[index], self.radius[index], limits)

    def columns(self, index: Indices | slice) -> "Zonotope":
        limits = self.limits and (self.limits[0][:, index], self.limits[1][:, index])
        generators = self.generators[..., index]
        return Zonotope(self.centre[:, index], generators, self.radius[:, index], limits)

    def split(self, count: int) -> list["Zonotope"]:
        """The coordinates, in that many equal groups."""
        size = self.centre.shape[1] // count
        return [self.columns(slice(part * size, (part + 1) * size)) for part in range(count)]

    def widen(self, error: Reals | float) -> "Zonotope":
        return _shaped(self.centre, self.generators, up(self.radius + error))

    def scale(self, factor: Reals | Mask | float, shift: Reals | float = 0.0) -> "Zonotope":
        """`factor * z + shift`. Its error also pays for one later addition."""
        factors = np.atleast_2d(np.asarray(factor, float))
        own = OWN * (np.abs(factors) * self.size + np.abs(shift))
        radius = up(np.abs(factors) * self.radius + own)
        return _shaped(factors * self.centre + shift, factors[:, None] * self.generators, radius)

    def __add__(self, other: "Zonotope") -> "Zonotope":
        """The sum of two results of `scale` or of a product, whose radii pay for its rounding."""
        order = max(self.order, other.order)
        generators = self.padded(order) + other.padded(order)
        return _shaped(self.centre + other.centre, generators, up(self.radius + other.radius))

    def __mul__(self, other: "Zonotope") -> "Zonotope":
        """x y = x y₀ + x₀ y − x₀ y₀ + (x − x₀)(y − y₀). Of boxes, the range over their corners."""
        if not (self.order or other.order):
            return hull([x * y for x in self.bounds() for y in other.bounds()]).widen(
                OWN * self.size * other.size
            )
        linear = self.scale(other.centre, -self.centre * other.centre) + other.scale(self.centre)
        return linear.widen(self.spread * other.spread)

    def tanh(self) -> "Zonotope":
        """The chord's slope, with the range of tanh(x) − slope·x as the error."""
        low, high = self.bounds()
        if not self.order:
            return Zonotope.box(tanh(low) - 2 * TANH_ERROR, tanh(high) + 2 * TANH_ERROR)
        slope, shift, error = chord(low, high)
        return self.scale(slope, shift).widen(error)

    def sigmoid(self) -> "Zonotope":
        halved = self.scale(0.5)
        if self.limits is not None:
            halved = replace(halved, limits=(self.limits[0] / 2, self.limits[1] / 2))
        return halved.tanh().scale(0.5, 0.5)

    def relu(self) -> "Zonotope":
        """For any slope in [0, 1], relu(x) − slope·x is convex and never negative."""
        low, high = self.bounds()
        if not self.order:
            return Zonotope.box(np.maximum(low, 0), np.maximum(high, 0))
        slope = np.where(low >= 0, 1, np.clip(high / _width(low, high), 0, 1))
        above = up(np.maximum(np.maximum(-slope * low, (1 - slope) * high), 0))
        return self.scale(slope, above / 2).widen(above / 2)

    def lifted(self, first: int) -> "Zonotope":
        """The radius as one new generator for each coordinate, after the `first` that exist."""
        new = self.radius[:, None] * np.eye(self.centre.shape[1])
        generators = np.concatenate([self.padded(first), new], axis=1)
        return Zonotope(self.centre, generators, np.zeros_like(self.centre), self.bounds())

    def gathered(self, order: int) -> "Zonotope":
        """Keep the generators that a box would fit worst, and turn all else into one per axis."""
        if order == 0:
            return self
        sizes = np.abs(self.generators)
        ranked = np.argsort(sizes.max(axis=2) - sizes.sum(axis=2), axis=1)
        row, kept = np.arange(len(ranked))[:, None], (order - 1) * self.centre.shape[1]
        radius = up(self.radius + sizes[row, ranked[:, kept:]].sum(axis=1))
        fewer = Zonotope(self.centre, self.generators[row, ranked[:, :kept]], radius, self.bounds())
        return fewer.lifted(fewer.order)


def hull(values: Sequence[Reals]) -> Zonotope:
    """The smallest box around some points."""
    return Zonotope.box(np.min(values, axis=0), np.max(values, axis=0))


def _shaped(centre: Reals, generators: Reals, radius: Reals) -> Zonotope:
    """With the same rows and coordinates in every field."""
    if not centre.shape == radius.shape == generators.shape[::2]:
        centre, radius = np.broadcast_arrays(centre, radius)
        generators = np.broadcast_to(
            generators, (len(centre), generators.shape[1], centre.shape[1])
        )
    return Zonotope(centre, generators, radius)


def _width(low: Reals, high: Reals) -> Reals:
    """For the slope of a chord, which need not be exact."""
    return np.where(high > low, high - low, 1)


def chord(low: Reals, high: Reals, tanh: Curve = tanh) -> tuple[Reals, Reals, Reals]:
    """On [low, high], tanh(x) is `slope`·x + `shift` ± `error`."""
    least, most = tanh(low), tanh(high)
    slope = np.clip((most - least) / _width(low, high), 0, 1)
    above, below = _excess(low, high, slope, least, tanh), _excess(-high, -low, slope, -most, tanh)
    return slope, (above - below) / 2, (above + below) / 2


def _excess(low: Reals, high: Reals, slope: Reals, first: Reals, tanh: Curve) -> Reals:
    """An upper bound on g(x) = tanh(x) − slope·x over [low, high], given `first` = tanh(low).

    Left of zero g is convex, and so greatest at an end. Right of zero it is concave, and so lies
    under its tangent at any point: `touch` only has to be a good guess.
    """
    turn = np.clip(0, low, high)
    touch = np.clip(np.arctanh(np.sqrt(1 - np.maximum(slope, OWN))), turn, high)
    value = tanh(touch)
    tilt = 1 - value**2 - slope
    tangent = value - slope * touch + np.maximum(tilt * (high - touch), tilt * (turn - touch))
    errors = (4 * TANH_ERROR + OWN) * (1 + np.abs(low) + np.abs(high))
    return np.asarray(np.maximum(first - slope * low, tangent) + errors)
