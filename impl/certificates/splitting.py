"""Deciding many boxes under a nonlinear head, by halving the space that they fill."""

from collections.abc import Iterator

import numpy as np

from neuralese.impl.certificates.boxes import Boxes
from neuralese.impl.certificates.programs import Bounds
from neuralese.impl.certificates.rounding import require
from neuralese.impl.certificates.zonotopes import Zonotope
from neuralese.impl.machines.machine import Machine

MAX_NUMBERS = 2**24


def deciding(boxes: Boxes, bounds: Bounds, machine: Machine) -> Iterator[int]:
    """Ends once every box decides rightly. Before each round, yields how many parts it will try.

    A part is the hull of some pieces of boxes. One that fails is cut across its widest coordinate.
    """
    classes = machine.observe(boxes.states)
    plain = bounds.margins(Zonotope.box(boxes.low, boxes.high), classes, intervals_only=True) > 0
    require(plain.all() or not bounds.linear_head, "a box holds a state that may decide wrongly")
    classes, pieces = classes[~plain], boxes._replace(states=classes).rows(~plain)
    while len(classes):
        require(pieces.low.size <= MAX_NUMBERS, "the pieces of the boxes are over the limit")
        _, first, part = np.unique(pieces.states, return_index=True, return_inverse=True)
        yield len(first)
        _, low, high = pieces.hull()
        failed = ~bounds.decides(Zonotope.box(low, high), classes[first])[part]
        axis = (high - low).argmax(axis=1)[part]
        middle = ((low + high) / 2)[part, axis][:, None]
        cut = np.arange(low.shape[1]) == axis[:, None]
        lower = Boxes(
            2 * part, pieces.low, np.where(cut, np.minimum(pieces.high, middle), pieces.high)
        )
        upper = Boxes(
            2 * part + 1, np.where(cut, np.maximum(pieces.low, middle), pieces.low), pieces.high
        )
        pieces = Boxes.joined([lower, upper])
        kept = np.tile(failed, 2) & ~(pieces.low > pieces.high).any(axis=1)
        classes, pieces = np.tile(classes, 2)[kept], pieces.rows(kept)
