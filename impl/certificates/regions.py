"""Nonlinear models, by following every word with a zonotope.

From every start and every box, each word decides rightly until its states lie in a box again, and
that takes at most `steps` letters. By induction, every word of any length decides rightly.
"""

from typing import NamedTuple

import numpy as np

from neuralese.impl.certificates.boxes import Boxes
from neuralese.impl.certificates.programs import Bounds
from neuralese.impl.certificates.rounding import MAX_TERMS, Mask, require
from neuralese.impl.certificates.zonotopes import Zonotope
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.spec.certificate import Depth, Regions

NUMBERS_AT_ONCE = 2**17
MAX_NUMBERS = 2**32


class Words(NamedTuple):
    """Words of one length: the box each began in, its task state and its latent states."""

    length: int
    sources: Indices
    states: Indices
    latents: Zonotope

    @classmethod
    def empty(cls, boxes: Boxes, order: int) -> "Words":
        latents = Zonotope.box(boxes.low, boxes.high).gathered(order)
        return cls(0, np.arange(len(boxes.states)), boxes.states, latents)

    def rows(self, index: Indices | Mask) -> "Words":
        return Words(self.length, self.sources[index], self.states[index], self.latents.rows(index))

    def boxes(self) -> Boxes:
        return Boxes(self.states, *self.latents.bounds())


class Frontier:
    """A depth-first walk over words, in batches of bounded size."""

    def __init__(self, model: Graph, machine: Machine, order: int) -> None:
        require(order * model.dimension <= MAX_TERMS, "there are too many generators")
        self.model, self.machine, self.order = model, machine, order
        self.bounds = Bounds(model)
        self.pending: list[tuple[Words, Indices, Indices]] = []
        self.numbers = 0

    def extend(self, words: Words) -> None:
        """Queue each word with each letter that the task allows next."""
        letters, rows = np.nonzero(self.machine.transitions[:, words.states] != UNDEFINED)
        count = max(1, NUMBERS_AT_ONCE // self._row_size())
        for first in range(0, len(rows), count):
            self.pending.append(
                (words, rows[first : first + count], letters[first : first + count])
            )

    def advance(self) -> Words:
        """The next batch of longer words."""
        words, rows, letters = self.pending.pop()
        self.numbers += NUMBERS_AT_ONCE // 16 + len(rows) * self._row_size()
        require(self.numbers <= MAX_NUMBERS, "the proof needs more work than the checker's limit")
        latents = self.bounds.step(
            words.latents.rows(rows), letters, tight=self.model.arrays is None
        ).gathered(self.order)
        states = self.machine.step(words.states[rows], letters)
        return Words(words.length + 1, words.sources[rows], states, latents)

    def decided(self, words: Words) -> Mask:
        return self.bounds.decides(words.latents, self.machine.observe(words.states))

    def _row_size(self) -> int:
        return self.model.dimension * (self.order * self.model.dimension + 16)


def check_regions(proof: Regions, depth: Depth, model: Graph, machine: Machine) -> None:
    boxes = Boxes.stated(proof.boxes, model, machine)
    if depth != "all":
        require(depth == proof.steps and not proof.boxes, "the proof is for another depth")
    walk = Frontier(model, machine, proof.order)
    walk.extend(Words.empty(Boxes.joined([boxes, Boxes.starts(model, machine)]), proof.order))
    while walk.pending:
        words = walk.advance()
        require(walk.decided(words), f"a decision after {words.length} letters may be wrong")
        outside = ~boxes.hold(words.boxes())
        if words.length < proof.steps:
            walk.extend(words.rows(outside))
        elif depth == "all":
            require(~outside, "a word does not return to the boxes")
