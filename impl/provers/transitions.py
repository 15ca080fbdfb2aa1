"""Searching for a closure with one box for each transition of the task.

A recurrent cell's state tells of the last letter as well as of the task's state, so one box for
each task state would take in much that is never reached.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from neuralese.impl.certificates.boxes import Boxes
from neuralese.impl.certificates.closure import NUMBERS_AT_ONCE, BoxMap
from neuralese.impl.certificates.rounding import Rejected
from neuralese.impl.certificates.zonotopes import Zonotope
from neuralese.impl.graphs.folding import is_affine
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.impl.machines.quotient import reachable
from neuralese.impl.provers.work import is_small
from neuralese.impl.provers.writing import certificate_of, written
from neuralese.impl.runtime.budget import Budget
from neuralese.spec.certificate import Certificate, Closure

MAX_NUMBERS = 2**20
"""Boxes times coordinates, which keeps a certificate within the size that is read."""

ROUNDS = 60
"""Rounds of growth that may follow the last round in which a new transition was reached."""

PADDING, GROWTH = 1e-3, 1 / 32
"""How far a face moves past an image that crossed it: a constant, and a part of the box's width."""

WORK_PER_ROUND, WORK_PER_NUMBER = 2e-3, 4e-7


class Transitions(NamedTuple):
    """The starts, then the transitions that are a word's first, then those that come later."""

    states: Indices
    """The task state that each ends in."""
    letters: Indices
    """The letter that each reads; `UNDEFINED` for a start."""
    successors: Indices
    """`[letters, transitions]`, or `UNDEFINED` where the task has none."""
    starts: int
    early: int
    """The starts and the first transitions together."""

    @classmethod
    def of(cls, machine: Machine) -> "Transitions":
        starts, seen = len(machine.starts), np.flatnonzero(reachable(machine))
        entered = np.setdiff1d(machine.transitions[:, seen], UNDEFINED)
        ends = machine.transitions[:, np.concatenate([machine.starts, entered])].T
        defined = ends != UNDEFINED
        numbers = np.where(defined, starts - 1 + defined.cumsum().reshape(ends.shape), UNDEFINED)
        sources = np.append(np.arange(starts), starts + np.searchsorted(entered, ends[defined]))
        return cls(
            np.append(machine.starts, ends[defined]),
            np.append(np.full(starts, UNDEFINED), np.nonzero(defined)[1]),
            numbers[sources].T,
            starts,
            starts + int(defined[:starts].sum()),
        )


def transition_count(machine: Machine) -> int:
    """An upper bound on the size of `Transitions`, without building them."""
    return (int(reachable(machine).sum()) + len(machine.starts)) * machine.letters


def applies(graph: Graph) -> bool:
    switching = graph.dynamics in ("projective", "retract")
    return is_small(graph) and not switching and not is_affine(graph, graph.programs.step)


def prove_transitions(graph: Graph, machine: Machine, budget: Budget) -> Certificate | None:
    """A certificate for all depths, or None. The checker has yet to see it."""
    count = transition_count(machine)
    if count * max(graph.dimension, machine.letters) > MAX_NUMBERS:
        return None
    with np.errstate(all="ignore"), suppress(Rejected):
        if (boxes := _grow(BoxMap(graph, machine), Transitions.of(machine), budget)) is not None:
            return certificate_of(Closure(boxes=written(boxes)), "all", graph, machine)
    return None


def _grow(step: BoxMap, transitions: Transitions, budget: Budget) -> Boxes | None:
    """From the starts, until every box holds its images or one no longer decides."""
    low = np.full((len(transitions.states), step.graph.dimension), np.inf)
    boxes, starts = Boxes(transitions.states, low, -low), transitions.starts
    boxes.low[:starts] = boxes.high[:starts] = step.graph.initial
    changed, rounds = np.arange(starts), 0
    while len(changed):
        image = _images(step, transitions, boxes, changed, budget)
        if image is None or rounds > ROUNDS:
            return None
        # Room is kept at every face, since the checker may take the same sums in another order.
        below, above = image.low - PADDING / 8 < boxes.low, image.high + PADDING / 8 > boxes.high
        changed = np.flatnonzero((below | above).any(axis=1))
        rounds = rounds + 1 if np.isfinite(boxes.low[changed]).all() else 0
        stride = PADDING + GROWTH * (image.high - image.low)
        boxes.low[below] = (image.low - stride)[below]
        boxes.high[above] = (image.high + stride)[above]
        if not step.decide(boxes.rows(changed)).all():
            return None
    return boxes.rows(slice(starts, None))


def _images(
    step: BoxMap, transitions: Transitions, boxes: Boxes, sources: Indices, budget: Budget
) -> Boxes | None:
    """For each transition, a box around whatever these sources send to it."""
    letters, rows = np.nonzero(transitions.successors[:, sources] != UNDEFINED)
    low, high = np.full_like(boxes.low, np.inf), np.full_like(boxes.high, -np.inf)
    count = max(1, NUMBERS_AT_ONCE // step.bounds.width)
    for first in range(0, len(rows), count):
        if budget.passed:
            return None
        read, chosen = letters[first : first + count], sources[rows[first : first + count]]
        budget.spend(WORK_PER_ROUND + WORK_PER_NUMBER * len(read) * step.bounds.width)
        after = step.bounds.step(Zonotope.box(boxes.low[chosen], boxes.high[chosen]), read)
        least, most = after.bounds()
        np.minimum.at(low, transitions.successors[read, chosen], least)
        np.maximum.at(high, transitions.successors[read, chosen], most)
    return Boxes(boxes.states, low, high)
