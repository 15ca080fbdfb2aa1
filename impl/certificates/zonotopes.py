"""Enclosures of sets of vectors, and the test that a whole set decides rightly (N7)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neuralese.impl.certificates.rounding import OWN, TANH_ERROR, Mask, Reals, Rounding, tanh, up
from neuralese.impl.graphs.model import ArrayModel, CellArrays, Floats
from neuralese.impl.machines.machine import UNDEFINED, Indices


@dataclass(frozen=True)
class Zonotope:
    """Row `i` is the set `centre[i] + e @ generators[i] ± radius[i]`, for all `e` in [-1, 1]^g.

    Zonotopes that meet in one operation share `e`, which keeps their correlation.
    """

    centre: Reals
    generators: Reals
    radius: Reals

    @classmethod
    def box(cls, low: Floats, high: Floats, generators: int = 0) -> "Zonotope":
        centre = (low.astype(float) + high) / 2
        none = np.zeros((len(low), generators, low.shape[1]))
        return cls(centre, none, up(np.maximum(high - centre, centre - low)))

    @cached_property
    def spread(self) -> Reals:
        """How far each coordinate can lie from the centre."""
        return np.asarray(up(np.abs(self.generators).sum(axis=1) + self.radius))

    @cached_property
    def size(self) -> Reals:
        """How far each coordinate can lie from zero."""
        return np.asarray(up(np.abs(self.centre) + self.spread))

    def bounds(self) -> tuple[Reals, Reals]:
        reach = self.spread + OWN * self.size
        return self.centre - reach, self.centre + reach

    def rows(self, index: Indices | Mask | slice) -> "Zonotope":
        return Zonotope(self.centre[index], self.generators[index], self.radius[index])

    def split(self, count: int) -> list["Zonotope"]:
        """The coordinates, in that many equal groups."""
        parts = (np.split(a, count, axis=-1) for a in (self.centre, self.generators, self.radius))
        return [Zonotope(*part) for part in zip(*parts, strict=True)]

    def widen(self, error: Reals | float) -> "Zonotope":
        return Zonotope(self.centre, self.generators, up(self.radius + error))

    def scale(self, factor: Reals | float, shift: Reals | float = 0.0) -> "Zonotope":
        """`factor * z + shift`. Its error also pays for one later addition."""
        factors = np.broadcast_to(factor, self.centre.shape)
        own = OWN * (np.abs(factors) * self.size + np.abs(shift))
        radius = up(np.abs(factors) * self.radius + own)
        return Zonotope(factors * self.centre + shift, factors[:, None] * self.generators, radius)

    def __add__(self, other: "Zonotope") -> "Zonotope":
        """The sum of two results of `scale` or `affine`, whose radii pay for its rounding."""
        generators = self.generators + other.generators
        return Zonotope(self.centre + other.centre, generators, up(self.radius + other.radius))

    def __mul__(self, other: "Zonotope") -> "Zonotope":
        """x y = x y₀ + x₀ y − x₀ y₀ + (x − x₀)(y − y₀)."""
        linear = self.scale(other.centre, -self.centre * other.centre) + other.scale(self.centre)
        return linear.widen(self.spread * other.spread)

    def affine(self, weight: Floats, bias: Floats | float, error: Reals) -> "Zonotope":
        """`weight @ z + bias ± error`, for one weight or one per row.

        `error` comes from `Rounding.error`, and so pays for the rounding here too.
        """
        across = np.swapaxes(weight, -1, -2).astype(float)
        centre = (self.centre[:, None] @ across)[:, 0] + bias
        radius = (self.radius[:, None] @ np.abs(across))[:, 0]
        return Zonotope(centre, self.generators @ across, up(radius + error))

    def tanh(self) -> "Zonotope":
        """The chord's slope, with the range of tanh(x) − slope·x as the error."""
        low, high = self.bounds()
        slope = np.clip((tanh(high) - tanh(low)) / (high - low), 0, 1)
        above, below = _excess(low, high, slope), _excess(-high, -low, slope)
        return self.scale(slope, (above - below) / 2).widen((above + below) / 2)

    def sigmoid(self) -> "Zonotope":
        return self.scale(0.5).tanh().scale(0.5, 0.5)

    def relu(self) -> "Zonotope":
        """For any slope in [0, 1], relu(x) − slope·x is convex and never negative."""
        low, high = self.bounds()
        slope = np.clip(high / (high - low), 0, 1)
        above = up(np.maximum(np.maximum(-slope * low, (1 - slope) * high), 0))
        return self.scale(slope, above / 2).widen(above / 2)

    def gathered(self, order: int) -> "Zonotope":
        """Keep the generators that a box would fit worst, and turn all else into one per axis."""
        dimension = self.centre.shape[1]
        if order == 0:
            return self
        sizes = np.abs(self.generators)
        ranked = np.argsort(sizes.max(axis=2) - sizes.sum(axis=2), axis=1)
        row, kept = np.arange(len(ranked))[:, None], (order - 1) * dimension
        radius = up(self.radius + sizes[row, ranked[:, kept:]].sum(axis=1))
        parts = [self.generators[row, ranked[:, :kept]], radius[:, None] * np.eye(dimension)]
        return Zonotope(self.centre, np.concatenate(parts, axis=1), np.zeros_like(radius))


def _excess(low: Reals, high: Reals, slope: Reals) -> Reals:
    """An upper bound on g(x) = tanh(x) − slope·x over [low, high].

    Left of zero g is convex, and so greatest at an end. Right of zero it is concave, and so lies
    under its tangent at any point: `touch` only has to be a good guess.
    """
    turn = np.clip(0, low, high)
    touch = np.clip(np.arctanh(np.sqrt(1 - np.maximum(slope, OWN))), turn, high)
    value = tanh(touch)
    tilt = 1 - value**2 - slope
    tangent = value - slope * touch + np.maximum(tilt * (high - touch), tilt * (turn - touch))
    errors = (4 * TANH_ERROR + OWN) * (1 + np.abs(low) + np.abs(high))
    return np.asarray(np.maximum(tanh(low) - slope * low, tangent) + errors)


def leads(model: ArrayModel, states: Zonotope, classes: Indices) -> Reals:
    """Lower bounds on the logit of each row's class minus every logit, as the model rounds them."""
    weight, bias = np.zeros((len(model.readout), model.dimension)), np.zeros(len(model.readout))
    if isinstance(model, CellArrays):
        weight[:, model.top], bias[:] = model.readout, model.readout_bias
    else:
        weight[:] = model.readout
    size = states.size @ np.abs(weight).T + np.abs(bias)
    error = Rounding(model.dtype).error(size, model.readout.shape[1] + 1)
    both = np.take_along_axis(error, classes[:, None], axis=1) + error
    gaps = states.affine(weight[classes, None] - weight, bias[classes, None] - bias, both)
    return gaps.bounds()[0]


def decides(model: ArrayModel, states: Zonotope, classes: Indices) -> Mask:
    """Whether every state of a row gives finite logits, with the row's class strictly ahead."""
    own = classes[:, None] == np.arange(len(model.readout))
    ahead = (leads(model, states, classes) > 0) | own
    return np.asarray(ahead.all(axis=1) | (classes == UNDEFINED))
