"""Searching for boxes that single letters map into one another."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from neuralese.impl.certificates.boxes import Boxes
from neuralese.impl.certificates.closure import BoxMap
from neuralese.impl.certificates.rounding import Mask, Rejected, require
from neuralese.impl.graphs.builders import graph_of
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import ArrayModel
from neuralese.impl.machines.machine import Machine
from neuralese.impl.provers.work import SetWork, is_small
from neuralese.impl.provers.writing import certificate_of, written
from neuralese.impl.runtime.budget import Budget
from neuralese.spec.certificate import Certificate, Closure, Layers

ROUND_WORK = 5e-4
DECIDED_NUMBERS = 2**19
MAX_POINTS = 5_000
ROUNDS = 200
"""Rounds of growth that may follow the last round in which a new task state was reached."""

PADDINGS = (1e-2, 1e-4)
"""How far a face moves past an image that crossed it, relative to the largest coordinate."""


class _Charged(BoxMap):
    """Pays for each step, and gives up when the budget does not cover one."""

    def __init__(self, graph: Graph, machine: Machine, budget: Budget) -> None:
        super().__init__(graph, machine)
        self.budget, self._work = budget, SetWork(graph)

    def images(self, boxes: Boxes) -> Iterator[Boxes]:
        for image in super().images(boxes):
            self.budget.spend(self._work.of(len(image.states)) / 4)
            require(not self.budget.passed, "the budget is spent")
            yield image

    def decide(self, boxes: Boxes) -> Mask:
        count = max(1, DECIDED_NUMBERS // (self.graph.classes + self.graph.dimension))
        found = [np.zeros(0, dtype=bool)]
        for first in range(0, len(boxes.states), count):
            part = boxes.rows(slice(first, first + count))
            self.budget.spend(self._work.of(len(part.states)) / 4)
            require(not self.budget.passed, "the budget is spent")
            found.append(super().decide(part))
        return np.concatenate(found)


def applies(graph: Graph) -> bool:
    return is_small(graph)


def layers_apply(graph: Graph) -> bool:
    return is_small(graph) and graph.dynamics in ("linear", "projective", "retract")


def prove_closure(
    model: Graph | ArrayModel, machine: Machine, budget: Budget | None = None
) -> Certificate | None:
    """A certificate for all depths, or None."""
    with np.errstate(all="ignore"), suppress(Rejected):
        if (boxes := _search(_Charged(graph_of(model), machine, budget or Budget()))) is not None:
            return certificate_of(Closure(boxes=written(boxes)), "all", model, machine)
    return None


def prove_layers(
    model: Graph | ArrayModel, machine: Machine, budget: Budget | None = None
) -> Certificate | None:
    """For exact steps, a certificate up to the letter before the first doubtful decision."""
    layers, nothing = [], Boxes.starts(model, machine).rows(slice(0))
    with np.errstate(all="ignore"), suppress(Rejected):
        for layer in _layers(_Charged(graph_of(model), machine, budget or Budget()), nothing):
            layers.append(written(layer))
    if not layers:
        return None
    return certificate_of(Layers(layers=tuple(layers)), len(layers), model, machine)


def _search(step: _Charged) -> Boxes | None:
    model = step.graph
    starts = step.origins()
    sound = starts.rows(step.decide(starts))
    if model.dynamics in ("projective", "retract"):
        return _points(step, sound)
    # Boxes that hold the starts say more, but a start may lie too far from the later states.
    for seeds in (sound, sound.rows(slice(0))):
        for padding in PADDINGS if model.dynamics == "tanh" else (0, *PADDINGS):
            if boxes := _grow(step, seeds, padding):
                return boxes
    return None if model.dynamics == "tanh" else _points(step, sound)


def _grow(step: _Charged, seeds: Boxes, padding: float) -> Boxes | None:
    """One box per task state, grown until it holds its images or no longer decides."""
    boxes, sources, rounds = seeds.hull(), step.origins(), 0
    while rounds < ROUNDS:
        image = Boxes.joined([part.hull() for part in step.images(sources)]).hull()
        image = image.rows(~_held(boxes, image))
        step.budget.spend(ROUND_WORK + 4e-8 * boxes.low.size + 3e-7 * len(boxes.states))
        if not len(image.states):
            return boxes
        grown = Boxes.joined([boxes, _with_room(image, step.graph)]).hull()
        known = np.isin(grown.states, boxes.states)
        rounds = rounds + 1 if known.all() else 0
        stride = padding * np.maximum(-image.low, image.high).max()
        grown.low[known] -= stride * (grown.low[known] < boxes.low)
        grown.high[known] += stride * (grown.high[known] > boxes.high)
        boxes, sources = grown, grown.rows(np.isin(grown.states, image.states))
        if not step.decide(sources).all():
            return None
    return None


def _held(boxes: Boxes, image: Boxes) -> Mask:
    """`Boxes.hold`, for one box per task state in the order of the states."""
    if not len(boxes.states):
        return np.zeros(len(image.states), dtype=bool)
    states, low, high = boxes.rows(np.searchsorted(boxes.states[:-1], image.states))
    return np.asarray((states == image.states) & ((low <= image.low) & (image.high <= high)).all(1))


def _with_room(image: Boxes, model: Graph) -> Boxes:
    """Move each rounded face out a little: the checker may take the same sums in another order.

    Exact steps give only integers and copies of the starts' coordinates, and those faces stay.
    """
    room = (image.high - image.low) / 1024
    low, high = (
        np.where((face % 1 == 0) | np.isin(np.abs(face), np.abs(model.initial)), face, moved)
        for face, moved in ((image.low, image.low - room), (image.high, image.high + room))
    )
    return Boxes(image.states, low, high)


def _points(step: _Charged, seeds: Boxes) -> Boxes | None:
    layers = [seeds, *_layers(step, seeds)]
    return Boxes.joined(layers) if len(layers) > 1 and not len(layers[-1].states) else None


def _layers(step: _Charged, seeds: Boxes) -> Iterator[Boxes]:
    """The product of task and model, breadth first, for as long as it is exact and right.

    If it closes, the last layer is empty.
    """
    seen = set()

    def unseen(points: Boxes) -> Boxes:
        fresh = []
        for row, (state, point) in enumerate(zip(points.states.tolist(), points.low, strict=True)):
            if (key := (state, point.tobytes())) not in seen:
                seen.add(key)
                fresh.append(row)
        return points.rows(np.array(fresh, dtype=np.int64))

    unseen(seeds)
    sources = step.origins()
    while len(sources.states):
        found = []
        for image in step.images(sources):
            found.append(new := unseen(image))
            right = (image.low == image.high).all() and step.decide(new).all()
            if not right or len(seen) > MAX_POINTS:
                return
        yield (sources := Boxes.joined(found))
