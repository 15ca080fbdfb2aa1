"""Affine recurrences to a finite depth, by a disc around each group of coordinates.

A group is one real coordinate of a diagonal recurrence, the two parts of a complex one, or a column
under reflections: its blocks of A[a] move a disc onto a disc, so nothing is lost to wrapping. After
each letter, the words that share a task state and their last few letters share one set.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from neuralese.impl.certificates.boxes import Boxes
from neuralese.impl.certificates.products import spectral
from neuralese.impl.certificates.programs import Bounds
from neuralese.impl.certificates.rounding import OWN, Mask, Reals, Rejected, require, up
from neuralese.impl.certificates.splitting import deciding
from neuralese.impl.certificates.zonotopes import Zonotope
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.spec.certificate import Depth, Discs

MAX_NUMBERS = 2**23
"""In the matrices of all letters, and in the sets of one length."""

MAX_WORK = 2**31
LENGTH_WORK = 2**12
HEADROOM = 1.1


class Sets(NamedTuple):
    """Row `i` holds the states whose every group is within its radius of the centre's."""

    states: Indices
    endings: Indices
    centres: Reals
    radii: Reals

    def rows(self, index: Indices | Mask) -> "Sets":
        return Sets(self.states[index], self.endings[index], self.centres[index], self.radii[index])


class Sweep:
    """The sets after 1, 2, … letters."""

    def __init__(self, proof: Discs, bounds: Bounds, machine: Machine) -> None:
        graph, self.groups = bounds.graph, np.array(proof.groups, dtype=np.int64)
        require(len(self.groups) == graph.dimension, "a coordinate has no group")
        require(
            graph.letters * graph.dimension**2 <= MAX_NUMBERS, "the matrices are over the limit"
        )
        self.endings = machine.letters**proof.memory
        require(self.endings <= MAX_NUMBERS, "the memory is over the limit")
        self.bounds, self.machine = bounds, machine
        self.members = (self.groups[:, None] == np.unique(self.groups)).astype(float)
        self.reach = np.zeros(graph.dimension)

    def __iter__(self) -> Iterator[Boxes]:
        starts, initial = self.machine.starts, self.bounds.graph.initial.astype(float)
        sets = Sets(starts, 0 * starts, initial, 0 * initial @ self.members)
        boxes = self._boxes(sets)
        while (self.machine.transitions[:, sets.states] != UNDEFINED).any():
            self._cover(np.maximum(-boxes.low, boxes.high).max(axis=0))
            sets = self._joined(self._images(sets))
            yield (boxes := self._boxes(sets))

    def _cover(self, size: Reals) -> None:
        """Make the step A z + b ± error on all states up to `size`, from its own enclosure."""
        if (size < self.reach).all():
            return
        require(np.isfinite(size), "the states overflow")
        self.reach = np.maximum(self.reach, HEADROOM * size + 2**-20 * size.max() + 2**-100)
        letters = np.arange(self.machine.letters)
        box = Zonotope.box(-self.reach[None], self.reach[None]).lifted(0)
        image = self.bounds.step(box.rows(0 * letters), letters)
        self.matrices = image.padded(box.order) / box.generators[0].diagonal()[:, None]
        self.offsets = image.centre
        self.errors = self._lengths(image.radius + OWN * image.size)
        self.gains = self._gains()

    def _gains(self) -> Reals:
        """`[letters, from, to]`: a bound on the norm of each block."""
        gains = up(np.sqrt(up(self.members.T @ self.matrices**2 @ self.members)))
        sizes = self.members.sum(axis=0)
        for size in np.unique(sizes[sizes > 1]).astype(int):
            alike = np.flatnonzero(sizes == size)
            places = np.nonzero(self.members.T[alike])[1].reshape(-1, size)
            letter, source, target = np.nonzero(gains[:, alike][:, :, alike] > 2**-200)
            rows, columns = places[source][:, :, None], places[target][:, None]
            gains[letter, alike[source], alike[target]] = spectral(
                self.matrices[letter[:, None, None], rows, columns]
            )
        return np.asarray(gains)

    def _lengths(self, vectors: Reals) -> Reals:
        return np.asarray(up(np.sqrt(up(vectors**2 @ self.members))))

    def _images(self, sets: Sets) -> Sets:
        count = self.machine.letters * sets.centres.size
        require(count <= MAX_NUMBERS, "the sets of one length are over the limit")
        letters = np.arange(self.machine.letters)[:, None]
        states = self.machine.transitions[:, sets.states]
        endings = (sets.endings * self.machine.letters + letters) % self.endings
        centres = sets.centres @ self.matrices + self.offsets[:, None]
        radii = up(sets.radii @ self.gains + self.errors[:, None])
        return Sets(states, endings, centres, radii).rows(states != UNDEFINED)

    def _joined(self, sets: Sets) -> Sets:
        """Any centre is sound. The middle of the bounding box is exact for intervals."""
        keys = sets.states * self.endings + sets.endings
        order = np.argsort(keys, kind="stable")
        _, first, which = np.unique(keys[order], return_index=True, return_inverse=True)
        states, endings, centres, radii = sets.rows(order)
        if len(first) == len(keys):
            return Sets(states, endings, centres, radii)
        reach = radii @ self.members.T
        middle = (
            np.minimum.reduceat(centres - reach, first)
            + np.maximum.reduceat(centres + reach, first)
        ) / 2
        radii = np.maximum.reduceat(up(self._lengths(centres - middle[which]) + radii), first)
        return Sets(states[first], endings[first], middle, radii)

    def _boxes(self, sets: Sets) -> Boxes:
        reach = up(sets.radii @ self.members.T + OWN * np.abs(sets.centres))
        return Boxes(sets.states, sets.centres - reach, sets.centres + reach)


def check_discs(proof: Discs, depth: Depth, graph: Graph, machine: Machine) -> None:
    if depth == "all":
        raise Rejected("discs hold to a finite depth only")
    bounds, parts = Bounds(graph), 0
    for boxes in _batches(islice(Sweep(proof, bounds, machine), depth)):
        for count in deciding(boxes, bounds, machine):
            require((parts := parts + count) <= proof.parts, "a decision may be wrong")


def _batches(lengths: Iterator[Boxes]) -> Iterator[Boxes]:
    waiting, numbers, work = list[Boxes](), 0, 0
    for boxes in lengths:
        waiting.append(boxes)
        numbers, work = numbers + boxes.low.size, work + LENGTH_WORK + boxes.low.size
        require(work <= MAX_WORK, "the proof needs more work than the checker's limit")
        if numbers > MAX_NUMBERS / 8:
            yield Boxes.joined(waiting)
            waiting, numbers = [], 0
    if waiting:
        yield Boxes.joined(waiting)
