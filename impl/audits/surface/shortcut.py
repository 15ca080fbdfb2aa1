"""The hard audit of a linear or projective model, without stepping through most suffixes.

States that share a task state are bounded together, and the bound is split until few suffixes
remain in doubt. Those are decided by one matrix product. Whatever that leaves within rounding of
a tie, and every state that might overflow or underflow, is stepped in the model's own dtype.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from neuralese.impl.audits.surface.blocks import Block
from neuralese.impl.audits.surface.endings import Endings
from neuralese.impl.audits.surface.observers import Doubts, Observers, Singles, observers
from neuralese.impl.audits.surface.signatures import Tree, place
from neuralese.impl.audits.surface.walk import Extent, Handover, Method, Walk
from neuralese.impl.graphs.model import OperatorArrays
from neuralese.impl.machines.machine import Indices, Machine
from neuralese.impl.runtime.decisions import (
    FIRST_CLASS,
    Codes,
)
from neuralese.impl.runtime.stepper import Stepper
from neuralese.impl.runtime.stepping import GraphStepper

TABLE_NUMBERS = 2**22
BLOCK_NUMBERS = 2**21
LEAF_WORDS = 2**20
LEAF_ROWS = 512
GROUP_ROWS = 64
GROUP_WORDS = 2**15


def choose_cut(
    stepper: Stepper, machine: Machine, scope: Extent, words: Sequence[float]
) -> int | None:
    """The length at which observers take over, or None if they cannot or would not pay.

    `words[n]` is the number of words of length n. Histories are always stepped.
    """
    arrays = stepper.graph.arrays if isinstance(stepper, GraphStepper) else None
    if not isinstance(arrays, OperatorArrays) or scope.margins:
        return None
    trivial = min(arrays.letters, len(arrays.readout)) == 1
    if trivial or arrays.dynamics not in ("linear", "projective"):
        return None
    per_suffix = arrays.dimension * max(arrays.dimension, len(arrays.readout))
    for cut in range(max(1, scope.history, scope.longest - 24), scope.longest):
        suffixes = sum(machine.letters**k for k in range(1, scope.longest - cut + 1))
        group = min(words[cut], _block_rows(arrays)) / machine.states
        if suffixes * per_suffix <= TABLE_NUMBERS and group >= GROUP_ROWS:
            dense = 4 * sum(words[cut + 1 : scope.longest + 1]) >= words[cut] * suffixes
            return cut if dense and suffixes > 2 and group * suffixes >= GROUP_WORDS else None
    return None


def shortcut(stepper: Stepper, cut: int, longest: int) -> Method | None:
    assert isinstance(stepper, GraphStepper)
    arrays = stepper.graph.arrays
    assert isinstance(arrays, OperatorArrays)
    if (table := observers(arrays, longest - cut, longest)) is None:
        return None
    rows = _block_rows(arrays)
    return Method(
        "suffix observers", cut, lambda walk: Handover(cut, rows, _Shortcut(walk, table).below)
    )


def _block_rows(arrays: OperatorArrays) -> int:
    return BLOCK_NUMBERS // max(arrays.dimension, len(arrays.readout), 12)


@dataclass(frozen=True)
class _Ideal:
    """What a flawless model does after one task state."""

    codes: Codes
    decisions: Indices
    tree: Tree

    def targets(self, doubts: Doubts) -> Indices:
        return self.codes[doubts.suffixes].astype(np.int64) - FIRST_CLASS

    def doubts(self, classes: int) -> Doubts:
        """Every rival of every suffix that asks for a decision."""
        asked = np.flatnonzero(self.codes)
        return Doubts(asked, np.arange(classes)[:, None] + FIRST_CLASS != self.codes[asked])


class _Shortcut:
    def __init__(self, walk: Walk, table: Observers) -> None:
        self.walk = walk
        self.observers = table
        self.height = len(table.bounds) - 1
        self.endings = Endings(walk, self.height)
        self._ideal = lru_cache(maxsize=256)(self._find_ideal)

    def below(self, block: Block) -> Tree:
        """Account for everything below a block; returns its layers from 1 up."""
        tree = self.walk.folder.blank(self.height, len(block))[1:]
        # Any further row marks the states that only stepping can follow: see `extremes`.
        vectors, marks = np.split(block.states.astype(np.float64), [self.observers.table.shape[2]])
        peaks = np.abs(vectors).max(axis=0)
        vectors /= peaks
        lengths = np.sqrt(np.einsum("ir,ir->r", vectors, vectors))
        points, norms = (vectors / lengths).astype(np.float32), peaks * lengths
        safe = (norms > self.observers.least_norm) & (norms < self.observers.greatest_norm)
        safe &= ~marks.any(axis=0)
        if not safe.all():
            unsafe = np.flatnonzero(~safe)
            place(tree, unsafe, self.walk.step_below(self.walk.select(block, unsafe)))
        for group in _groups(block.task_states, np.flatnonzero(safe)):
            ideal = self._ideal(int(block.task_states[group[0]]))
            place(tree, group, ideal.tree)
            doubts = ideal.doubts(len(self.observers.table))
            for rows, left in self._leaves(points, group, doubts, ideal):
                codes = self.observers.leaders(left, points.take(rows, axis=1), ideal.targets(left))
                self._settle(block, tree, rows, left.suffixes, codes, ideal)
        return tree

    def _find_ideal(self, task_state: int) -> _Ideal:
        codes = self.endings.expected(np.array([task_state]))
        return _Ideal(codes[:, 0], self.endings.asked(codes), self.endings.tree(codes))

    def _leaves(
        self, points: Singles, rows: Indices, doubts: Doubts, ideal: _Ideal, *, bound: bool = True
    ) -> Iterator[tuple[Indices, Doubts]]:
        """Split rows into parts, each with what its bound leaves in doubt."""
        cloud = points.take(rows, axis=1)
        if bound and min(len(doubts.suffixes), len(rows) // 2) > len(cloud):
            doubts = self.observers.narrow(doubts, cloud, ideal.targets(doubts))
            # Where a bound clears next to nothing, the halves' bounds seldom repay their cost.
            every = int(ideal.decisions.sum()) * (len(doubts.rivals) - 1)
            bound = int(doubts.rivals.sum()) < 0.98 * every
        if len(rows) <= LEAF_ROWS or len(rows) * len(doubts.suffixes) <= LEAF_WORDS:
            yield rows, doubts
            return
        order = cloud[cloud.var(axis=1).argmax()].argpartition(len(rows) // 2)
        for half in np.array_split(rows[order], 2):
            yield from self._leaves(points, half, doubts, ideal, bound=bound)

    def _settle(
        self,
        block: Block,
        tree: Tree,
        rows: Indices,
        suffixes: Indices,
        codes: Codes,
        ideal: _Ideal,
    ) -> None:
        """Step what `codes[suffixes, rows]` leaves open, count, and correct the rows' trees."""
        unsure = np.flatnonzero(codes == 0)
        if len(unsure) * self.height > len(rows) * ideal.decisions.sum():
            place(tree, rows, self.walk.step_below(self.walk.select(block, rows)))
            return
        if len(unsure):
            which, row = np.divmod(unsure, len(rows))
            codes[which, row] = self.endings.step(
                block, rows[row], suffixes[which], ideal.codes[suffixes[which]]
            )
        self.walk.tally.decisions[block.depth + 1 :] += len(rows) * ideal.decisions
        self.walk.advance(len(rows) * int(ideal.decisions.sum()))
        wrong = codes != ideal.codes[suffixes, None]
        flawed = np.flatnonzero(wrong.any(axis=0))
        if not len(flawed):
            return
        self.endings.count(block, rows, suffixes, wrong)
        if 2 * len(flawed) < len(rows):
            rows, codes = rows[flawed], codes.take(flawed, axis=1)
        stride = max(LEAF_ROWS, LEAF_WORDS // len(ideal.codes))
        for first in range(0, len(rows), stride):
            part = slice(first, first + stride)
            every = np.empty((len(ideal.codes), len(rows[part])), codes.dtype)
            every[:] = ideal.codes[:, None]
            every[suffixes] = codes[:, part]
            place(tree, rows[part], self.endings.tree(every))


def _groups(task_states: Indices, rows: Indices) -> list[Indices]:
    """These rows, by task state."""
    ranked = rows[task_states[rows].argsort()]
    return np.split(ranked, np.flatnonzero(np.diff(task_states[ranked])) + 1) if len(rows) else []
