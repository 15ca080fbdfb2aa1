"""All depths, by induction on single letters over ellipsoids that are cut by boxes.

Every letter takes every start and every set into the set that the proof names, which stands for
the next task state, and every set decides rightly.
"""

import base64
import binascii
from typing import NamedTuple

import numpy as np

from neuralese.impl.certificates.forms import Form, FormStep, form
from neuralese.impl.certificates.products import frobenius, length, spectral
from neuralese.impl.certificates.programs import Bounds
from neuralese.impl.certificates.rounding import MAX_TERMS, OWN, Mask, Reals, Rejected, require, up
from neuralese.impl.certificates.zonotopes import Zonotope
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.spec.certificate import Ellipsoids

NUMBERS_AT_ONCE = 2**16
MAX_DIMENSION = MAX_TERMS // 32
MAX_NUMBERS = 2**28


class Sets(NamedTuple):
    """Row `i` holds each x within `low[i]` and `high[i]` for which, with d = x − `centre[i]`,
    d − `rails[i] @ d[slow[i]]` is `axes[i] @ e` for some ‖e‖ ≤ 1.

    So the ellipsoid slides along one rail for each slow coordinate, which only the box confines.
    """

    centre: Reals
    axes: Reals
    slow: Indices
    rails: Reals
    low: Reals
    high: Reals

    @classmethod
    def points(cls, values: Floats, rails: int) -> "Sets":
        (count, size), centre = values.shape, values.astype(float)
        none = np.zeros((count, size, size)), np.zeros((count, rails), np.int64)
        return cls(centre, *none, np.zeros((count, size, rails)), centre, centre)

    def rows(self, index: Indices | slice) -> "Sets":
        return Sets._make(field[index] for field in self)

    def form(self) -> Form:
        low, high = (
            np.take_along_axis(end - self.centre, self.slow, 1)[:, None]
            for end in (self.low, self.high)
        )
        centre = self.centre + (self.rails * (low + high) / 2).sum(axis=2)
        sizes = (np.abs(self.rails) * (np.abs(low) + np.abs(high))).sum(axis=2)
        error = up(OWN * (np.abs(self.centre) + sizes))
        return form(
            centre, (self.axes, self.rails * (high - low) / 2), error, (self.low, self.high)
        )

    def sliding(self) -> Reals:
        """The matrices that take d to `rails @ d[slow]`."""
        return np.asarray(self.rails @ (self.slow[..., None] == np.arange(self.centre.shape[1])))


def check_ellipsoids(proof: Ellipsoids, graph: Graph, machine: Machine) -> None:
    size, starts = graph.dimension, len(machine.starts)
    states = np.concatenate([machine.starts, np.array(proof.states, dtype=np.int64)])
    require(states < machine.states, "a set names no state of the task")
    require(size <= MAX_DIMENSION, "the state has too many coordinates")
    sources, letters = np.nonzero(machine.transitions[:, states].T != UNDEFINED)
    require(len(proof.targets) == len(sources), "a letter has no target")
    require(len(sources) * size**2 <= MAX_NUMBERS, "the proof is over the checker's limit")
    targets = np.array(proof.targets, dtype=np.int64) + starts
    require(targets < len(states), "a target names no set")
    require(states[targets] == machine.transitions[letters, states[sources]], "a target is amiss")
    sets = _stated(proof, graph)
    shares = _numbers(proof.shares, len(sources), size + sets.slow.shape[1] + 2)
    step, bounds, count = FormStep(graph), Bounds(graph), 1 + NUMBERS_AT_ONCE // size**2
    for first in range(starts, len(states), count):
        part = slice(first, first + count)
        right = margins(bounds, sets.rows(part), machine.observe(states[part])) > 0
        require(right, "a set holds a state that may decide wrongly")
    for first in range(0, len(sources), count):
        part = slice(first, first + count)
        image = step(sets.rows(sources[part]).form(), letters[part])
        inside = holds(sets.rows(targets[part]), image, shares[part])
        require(inside, "a letter leads out of its target")


def _stated(proof: Ellipsoids, graph: Graph) -> Sets:
    """The starts, and then the proof's sets."""
    count, size = len(proof.states), graph.dimension
    centre, low, high = (_numbers(t, count, size) for t in (proof.centres, proof.lows, proof.highs))
    entries = _numbers(proof.axes, count, size * (size + 1) // 2)
    axes = np.zeros((count, size, size))
    axes[:, *np.tril_indices(size)] = entries
    width = len(proof.slow[0]) if proof.slow else 0
    require(len(proof.slow) == count and width <= size, "a table has the wrong size")
    require([len(row) == width for row in proof.slow], "a table has the wrong size")
    slow = np.array(proof.slow, dtype=np.int64).reshape(count, width)
    require(slow < size, "a rail names no coordinate")
    rails = _numbers(proof.rails, count, size * width).reshape(count, size, width)
    stated = Sets(centre, axes, slow, rails, low, high)
    return Sets._make(
        map(np.concatenate, zip(Sets.points(graph.initial, width), stated, strict=True))
    )


def _numbers(text: str, rows: int, columns: int) -> Reals:
    try:
        content = base64.b64decode(text, validate=True)
    except (binascii.Error, ValueError):
        raise Rejected("a table is not in base64") from None
    require(len(content) == 4 * rows * columns, "a table has the wrong size")
    values = np.frombuffer(content, "<f4").astype(float).reshape(rows, columns)
    require(np.isfinite(values), "a table holds a number that is not finite")
    return values


def _spanned(image: Form, centre: Reals, shares: Reals) -> Reals:
    """A matrix that maps the unit ball onto a superset of the image less `centre`.

    The image is its axes' ball, plus one segment for each error, each rail and the offset. If
    part j is stretched by 1/√w_j and the shares w sum to at most 1, they fit one ball together.
    """
    stretch = up(np.sqrt(shares.sum(axis=1, keepdims=True) / shares))[:, None]
    offset = image.centre - centre
    errors = up(image.error + OWN * np.abs(offset))[:, None] * np.eye(centre.shape[1])
    segments = np.concatenate([errors, image.rails, offset[..., None]], axis=2)
    return np.concatenate([image.axes * stretch[..., :1], segments * stretch[..., 1:]], axis=2)


def holds(outer: Sets, image: Form, shares: Reals) -> Mask:
    """For any Z, ‖F⁻¹A‖ ≤ ‖Z A‖ / (1 − ‖I − Z F‖). LAPACK only proposes Z."""
    require(shares > 0, "a share is not positive")
    require(np.diagonal(outer.axes, axis1=1, axis2=2) > 0, "an ellipsoid is flat")
    try:
        inverse = np.linalg.inv(outer.axes)
    except np.linalg.LinAlgError:
        raise Rejected("an ellipsoid is flat") from None
    whole = _spanned(image, outer.centre, shares)
    span = whole - outer.sliding() @ whole
    terms = np.abs(whole) + outer._replace(rails=np.abs(outer.rails)).sliding() @ np.abs(whole)
    own = OWN * frobenius(np.abs(inverse) @ np.concatenate([terms, np.abs(outer.axes)], axis=2))
    residual = frobenius(inverse @ outer.axes - np.eye(inverse.shape[1]))
    within = up(spectral((inverse @ span).mT) + residual + own) < 1
    return np.asarray(within & ((outer.low <= image.low) & (image.high <= outer.high)).all(axis=1))


def margins(bounds: Bounds, sets: Sets, classes: Indices) -> Reals:
    """A lower bound for each set: from its box, or else from a zonotope on its principal axes.

    For any U, e = U Uᵀe + (I − U Uᵀ) e, and coordinate j of Uᵀe is at most the length of column j.
    """
    whole = sets.form()
    found = bounds.margins(Zonotope.box(whole.low, whole.high), classes)
    if len(rows := np.flatnonzero(~(found > 0))):
        axes, size = sets.axes[rows], sets.centre.shape[1]
        turn = np.linalg.eigh(axes.mT @ axes).eigenvectors
        lost = frobenius(turn @ turn.mT - np.eye(size)) + 2 * OWN * size * frobenius(turn) ** 2
        generators = (axes @ turn).mT * up(length(turn.mT))[..., None]
        generators = np.concatenate([generators, whole.rails[rows].mT], axis=1)
        radius = up(lost[:, None] * whole.reach[rows] + whole.error[rows])
        around = Zonotope(
            whole.centre[rows], generators, radius, (whole.low[rows], whole.high[rows])
        )
        found[rows] = bounds.margins(around, classes[rows])
    return found
