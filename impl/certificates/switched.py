"""The images of boxes under an array file's operators, for all letters in one product.

For projective dynamics a box is one vector of signs, and stands for its ray.
"""

from collections.abc import Iterator
from typing import assert_never

import numpy as np

from neuralese.impl.certificates.boxes import Boxes
from neuralese.impl.certificates.operators import Operators
from neuralese.impl.certificates.rounding import TANH_ERROR, Mask, Reals, Rejected, require, tanh
from neuralese.impl.certificates.zonotopes import Zonotope
from neuralese.impl.graphs.model import OperatorArrays
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine

NUMBERS_AT_ONCE = 2**18


def images(operators: Operators, machine: Machine, boxes: Boxes) -> Iterator[Boxes]:
    """Boxes around every state that one more letter can give, a few letters at a time."""
    model, rounding = operators.model, operators.rounding
    if not len(boxes.states):
        return
    error = rounding.error(operators.sizes @ np.maximum(-boxes.low, boxes.high).T, operators.terms)
    errors = np.broadcast_to(error, (machine.letters, *error.shape[1:])).transpose(2, 0, 1)
    count = max(1, NUMBERS_AT_ONCE // (model.dimension * max(model.dimension, len(boxes.states))))
    for first in range(0, machine.letters, count):
        letters = slice(first, first + count)
        matrices, slack = operators.matrices[letters].astype(float), errors[:, letters]
        targets = machine.transitions[letters, boxes.states].T
        if model.dynamics == "projective":
            yield _rays(operators, matrices, boxes, targets)
            continue
        if model.dynamics == "linear" and operators.exact_entries:
            slack = np.where(_exact(operators, matrices, boxes), 0, slack)
        rising, falling = np.maximum(matrices, 0), np.minimum(matrices, 0)
        low = _apply(rising, boxes.low) + _apply(falling, boxes.high) - slack
        high = _apply(rising, boxes.high) + _apply(falling, boxes.low) + slack
        yield _settle(operators, _defined(targets, low, high))


def _apply(matrices: Reals, vectors: Reals) -> Reals:
    """Every matrix on every vector, as `[vectors, matrices, dimension]`."""
    return np.tensordot(vectors, matrices, axes=(1, 2))


def _defined(targets: Indices, low: Reals, high: Reals) -> Boxes:
    every = Boxes(targets.ravel(), low.reshape(targets.size, -1), high.reshape(targets.size, -1))
    return every.rows(every.states != UNDEFINED) if (targets == UNDEFINED).any() else every


def _settle(operators: Operators, image: Boxes) -> Boxes:
    """From M z to the next state."""
    match operators.model.dynamics:
        case "linear":
            return image
        case "tanh":
            states, low, high = image.hull()
            slack = operators.rounding.activation + 2 * TANH_ERROR
            return Boxes(states, tanh(low) - slack, tanh(high) + slack)
        case "retract":
            return _anchors(operators, image)
        case "projective":
            raise Rejected("a box is not a set of rays")
        case other:
            assert_never(other)


def _anchors(operators: Operators, image: Boxes) -> Boxes:
    """The anchor of every class that may tie for the largest logit, or win."""
    model = operators.model
    assert model.anchors is not None
    readout, sets = model.readout.astype(float), Zonotope.box(image.low, image.high)
    error = operators.rounding.error(sets.size @ np.abs(readout).T, model.dimension)
    radius = sets.radius @ np.abs(readout).T + error
    low, high = Zonotope.point(sets.centre @ readout.T).widen(radius).bounds()
    rows, winners = np.nonzero(high >= low.max(axis=1, keepdims=True))
    states, winners = np.divmod(
        np.unique(image.states[rows] * len(readout) + winners), len(readout)
    )
    return Boxes(states, model.anchors[winners].astype(float), model.anchors[winners].astype(float))


def _exact(operators: Operators, matrices: Reals, boxes: Boxes) -> Mask:
    """The coordinates of M z that are exact at a box's corners: copies, and small integers.

    Rounding is monotone, so the corners' images then bound the rounded image of the whole box.
    """
    copies = (np.count_nonzero(matrices, axis=2) <= 1) & np.isin(matrices, (-1, 0, 1)).all(axis=2)
    whole = ((boxes.low % 1 == 0) & (boxes.high % 1 == 0)).all(axis=1)[:, None, None]
    size = _apply(np.abs(matrices), np.maximum(-boxes.low, boxes.high))
    small = size < 1 / operators.rounding.unit
    return np.asarray(copies | (whole & (matrices % 1 == 0).all(axis=2) & small))


def _rays(operators: Operators, matrices: Reals, boxes: Boxes, targets: Indices) -> Boxes:
    """If each coordinate of M z has one term, and all are equally large, they round alike."""
    model, signs = operators.model, boxes.low
    require((signs == boxes.high) & np.isin(signs, (-1, 0, 1)), "a ray is not a vector of signs")
    image = _apply(matrices, signs)
    terms = _apply(np.abs(np.sign(matrices)), np.abs(signs))
    states, image, terms = _defined(targets, image, terms)
    require(operators.exact_entries and (terms <= 1).all(), "a step is not exact")
    require(level(image), "a step is not exact")
    least, most = np.multiply.outer(ray_scales(model), np.abs(image).max(axis=1))
    safe = operators.rounding.normalises(least / 2, 2 * most * model.dimension, model.dimension)
    require(safe, "a norm may overflow or vanish")
    return Boxes(states, np.sign(image), np.sign(image))


def level(vectors: Reals) -> Mask:
    """Whether each coordinate is zero or as large as any of its row."""
    sizes = np.abs(vectors)
    return np.asarray((sizes == 0) | (sizes == sizes.max(axis=1, keepdims=True)))


def ray_scales(model: OperatorArrays) -> tuple[float, float]:
    """The range of a non-zero coordinate, at a start or after normalising."""
    sizes = np.abs(model.initial.astype(float)).max(axis=1)
    return float(sizes.min(initial=0.5 / model.dimension**0.5)), float(sizes.max(initial=2))
