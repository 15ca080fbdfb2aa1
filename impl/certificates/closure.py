"""All depths, by induction on single letters.

Every letter takes every start and every box into a box of the next task state, and every box
decides rightly.
"""

from collections.abc import Iterator

import numpy as np

from neuralese.impl.certificates import switched
from neuralese.impl.certificates.boxes import Boxes
from neuralese.impl.certificates.operators import Operators
from neuralese.impl.certificates.programs import Bounds
from neuralese.impl.certificates.rounding import Mask, require
from neuralese.impl.certificates.zonotopes import Zonotope
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import OperatorArrays
from neuralese.impl.machines.machine import UNDEFINED, Machine
from neuralese.spec.certificate import Closure, Depth, Layers

NUMBERS_AT_ONCE = 2**18


class BoxMap:
    """What single letters do to boxes, by interval arithmetic."""

    def __init__(self, graph: Graph, machine: Machine) -> None:
        self.graph, self.machine, self.bounds = graph, machine, Bounds(graph)
        arrays = graph.arrays
        self._operators = Operators(arrays) if isinstance(arrays, OperatorArrays) else None
        self.rays = graph.dynamics == "projective"

    def origins(self) -> Boxes:
        """The starts, as boxes."""
        starts = Boxes.starts(self.graph, self.machine)
        if not self.rays:
            return starts
        require(switched.level(starts.low), "a start's ray is not exact")
        return Boxes(starts.states, np.sign(starts.low), np.sign(starts.low))

    def decide(self, boxes: Boxes) -> Mask:
        """Each bound on a lead is linear in the scale of a ray, so the two extremes suffice."""
        sets, classes = Zonotope.box(boxes.low, boxes.high), self.machine.observe(boxes.states)
        if not (self.rays and self._operators):
            return self.bounds.decides(sets, classes)
        least, most = map(sets.scale, switched.ray_scales(self._operators.model))
        return self.bounds.decides(least, classes) & self.bounds.decides(most, classes)

    def images(self, boxes: Boxes) -> Iterator[Boxes]:
        """Boxes around every state that one more letter can give, a few at a time."""
        if self._operators:
            yield from switched.images(self._operators, self.machine, boxes)
            return
        letters, rows = np.nonzero(self.machine.transitions[:, boxes.states] != UNDEFINED)
        count = max(1, NUMBERS_AT_ONCE // self.bounds.width)
        for first in range(0, len(rows), count):
            chosen, (states, low, high) = (
                letters[first : first + count],
                boxes.rows(rows[first : first + count]),
            )
            after = self.bounds.step(Zonotope.box(low, high), chosen)
            yield Boxes(self.machine.step(states, chosen), *after.bounds())


def check_closure(proof: Closure, graph: Graph, machine: Machine) -> None:
    boxes, step = Boxes.stated(proof.boxes, graph, machine), BoxMap(graph, machine)
    require(step.decide(boxes), "a box holds a state that may decide wrongly")
    starts = step.origins()
    for image in step.images(Boxes.joined([boxes, starts.rows(~boxes.hold(starts))])):
        require(boxes.hold(image), "a letter leads out of the boxes")


def check_layers(proof: Layers, depth: Depth, graph: Graph, machine: Machine) -> None:
    """The same induction, one layer for each length. Earlier boxes need no second look."""
    require(depth == len(proof.layers), "the proof is for another depth")
    step = BoxMap(graph, machine)
    sources = step.origins()
    known = sources.rows(slice(0))
    for layer in proof.layers:
        boxes = Boxes.stated(layer, graph, machine)
        require(step.decide(boxes), "a box holds a state that may decide wrongly")
        known = Boxes.joined([known, boxes])
        for image in step.images(sources):
            require(known.hold(image), "a letter leads out of the boxes")
        sources = boxes
