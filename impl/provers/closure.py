"""Searching for boxes that single letters map into one another."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from neuralese.impl.certificates.boxes import Boxes
from neuralese.impl.certificates.closure import BoxMap
from neuralese.impl.certificates.rounding import Rejected
from neuralese.impl.graphs.builders import graph_of
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import ArrayModel
from neuralese.impl.machines.machine import Machine
from neuralese.impl.provers.writing import certificate_of, written
from neuralese.impl.runtime.budget import NEVER, Deadline
from neuralese.spec.certificate import Certificate, Closure, Layers

MAX_POINTS = 5_000
ROUNDS = 200
"""Rounds of growth that may follow the last round in which a new task state was reached."""

PADDINGS = (1e-2, 1e-4)
"""How far a face moves past an image that crossed it, relative to the largest coordinate."""


def prove_closure(
    model: Graph | ArrayModel, machine: Machine, deadline: Deadline = NEVER
) -> Certificate | None:
    """A certificate for all depths, or None. Without a deadline the search is deterministic."""
    with np.errstate(all="ignore"), suppress(Rejected):
        if (boxes := _search(BoxMap(graph_of(model), machine), deadline)) is not None:
            return certificate_of(Closure(boxes=written(boxes)), "all", model, machine)
    return None


def prove_layers(
    model: Graph | ArrayModel, machine: Machine, deadline: Deadline = NEVER
) -> Certificate | None:
    """For exact steps, a certificate up to the letter before the first doubtful decision."""
    layers, nothing = [], Boxes.starts(model, machine).rows(slice(0))
    with np.errstate(all="ignore"), suppress(Rejected):
        for layer in _layers(BoxMap(graph_of(model), machine), nothing, deadline):
            layers.append(written(layer))
    if not layers:
        return None
    return certificate_of(Layers(layers=tuple(layers)), len(layers), model, machine)


def _search(step: BoxMap, deadline: Deadline) -> Boxes | None:
    model = step.graph
    starts = step.origins()
    sound = starts.rows(step.decide(starts))
    if model.dynamics in ("projective", "retract"):
        return _points(step, sound, deadline)
    # Boxes that hold the starts say more, but a start may lie too far from the later states.
    for seeds in (sound, sound.rows(slice(0))):
        for padding in PADDINGS if model.dynamics == "tanh" else (0, *PADDINGS):
            if boxes := _grow(step, seeds, padding, deadline):
                return boxes
    return None if model.dynamics == "tanh" else _points(step, sound, deadline)


def _grow(step: BoxMap, seeds: Boxes, padding: float, deadline: Deadline) -> Boxes | None:
    """One box per task state, grown until it holds its images or no longer decides."""
    boxes, sources, rounds = seeds.hull(), step.origins(), 0
    while rounds < ROUNDS and not deadline.passed:
        image = Boxes.joined([part.hull() for part in step.images(sources)]).hull()
        image = image.rows(~boxes.hold(image))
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


def _points(step: BoxMap, seeds: Boxes, deadline: Deadline) -> Boxes | None:
    layers = [seeds, *_layers(step, seeds, deadline)]
    return Boxes.joined(layers) if len(layers) > 1 and not len(layers[-1].states) else None


def _layers(step: BoxMap, seeds: Boxes, deadline: Deadline) -> Iterator[Boxes]:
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
            if not right or len(seen) > MAX_POINTS or deadline.passed:
                return
        yield (sources := Boxes.joined(found))
