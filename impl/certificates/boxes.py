"""Boxes of latent states, each standing for one state of the task."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neuralese.impl.certificates.rounding import Mask, Reals, require
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import ArrayModel
from neuralese.impl.machines.machine import Indices, Machine
from neuralese.spec.certificate import Box

NUMBERS_AT_ONCE = 2**20


class Boxes(NamedTuple):
    states: Indices
    low: Reals
    high: Reals

    @classmethod
    def stated(cls, boxes: Sequence[Box], model: Graph | ArrayModel, machine: Machine) -> "Boxes":
        """A certificate's boxes, if they are well formed."""
        require([box.state < machine.states for box in boxes], "a box names no state of the task")
        sized = [len(box.low) == len(box.high) == model.dimension for box in boxes]
        require(sized, "a box has the wrong dimension")
        low = np.array([box.low for box in boxes]).reshape(-1, model.dimension)
        high = np.array([box.high for box in boxes]).reshape(-1, model.dimension)
        require(low <= high, "a box is empty")
        return cls(np.array([box.state for box in boxes], dtype=np.int64), low, high)

    @classmethod
    def starts(cls, model: Graph | ArrayModel, machine: Machine) -> "Boxes":
        return cls(machine.starts, model.initial.astype(float), model.initial.astype(float))

    @classmethod
    def joined(cls, parts: Sequence["Boxes"]) -> "Boxes":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def rows(self, index: Indices | Mask | slice) -> "Boxes":
        return Boxes(self.states[index], self.low[index], self.high[index])

    def hull(self) -> "Boxes":
        """The smallest box around each task state's boxes."""
        order = np.argsort(self.states, kind="stable")
        states, first = np.unique(self.states[order], return_index=True)
        low = np.minimum.reduceat(self.low[order], first)
        return Boxes(states, low, np.maximum.reduceat(self.high[order], first))

    def holders(self, inner: "Boxes") -> Indices:
        """For each inner box, one of these that has its task state and contains it, or -1."""
        found = np.full(len(inner.states), -1)
        count = max(1, NUMBERS_AT_ONCE // max(inner.low.size, 1))
        for first in range(0, len(self.states), count):
            boxes, rows = np.nonzero(self.states[first : first + count, None] == inner.states)
            boxes += first
            within = (self.low[boxes] <= inner.low[rows]) & (inner.high[rows] <= self.high[boxes])
            held = within.all(axis=1)
            found[rows[held]] = boxes[held]
        return found

    def hold(self, inner: "Boxes") -> Mask:
        return self.holders(inner) >= 0
