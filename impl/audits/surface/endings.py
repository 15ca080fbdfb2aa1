"""Accounting for all the suffixes of a block at once, from a table of their decisions.

Suffixes are non-empty and numbered shortest first, with the last letter varying slowest.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.audits.surface.blocks import Block
from neuralese.impl.audits.surface.signatures import Tree
from neuralese.impl.audits.surface.walk import Walk
from neuralese.impl.machines.machine import UNDEFINED, Indices
from neuralese.impl.runtime.decisions import Codes, judge, tie_band


class Endings:
    def __init__(self, walk: Walk, height: int) -> None:
        self.walk, self.height, self.letters = walk, height, walk.machine.letters
        self.bounds = np.cumsum([0, *(self.letters**k for k in range(1, height + 1))])
        """Suffixes of length k + 1 are numbered from `bounds[k]` up to `bounds[k + 1]`."""

    def expected(self, task_states: Indices) -> Codes:
        """The right codes, as `[suffixes, rows]`."""
        states, levels, machine = task_states, [], self.walk.machine
        for _ in range(self.height):
            after = machine.transitions.take(states, axis=1)
            states = (after if machine.complete else np.where(states < 0, UNDEFINED, after)).ravel()
            levels.append(self.walk.expected.take(states))
        return np.concatenate(levels).reshape(-1, len(task_states))

    def asked(self, expected: Codes) -> Indices:
        """How many decisions there are of each length."""
        return np.array([np.count_nonzero(expected[a:b]) for a, b in pairwise(self.bounds)])

    def tree(self, codes: Codes) -> Tree:
        """Layers from 1 up, for `codes[suffixes, rows]`."""
        layers: Tree = []
        for level in reversed(np.split(codes, self.bounds[1:-1])):
            layers = self.walk.folder.lift([level.reshape(1, -1), *layers])
        return layers

    def step(self, block: Block, rows: Indices, suffixes: Indices, expected: Codes) -> Codes:
        """Decide one suffix for each row, by the walk's stepper. The suffixes must ascend."""
        stride = self.walk.stepper.rows
        parts = (slice(first, first + stride) for first in range(0, len(rows), stride))
        return np.concatenate([self._step(block, rows[p], suffixes[p], expected[p]) for p in parts])

    def _step(self, block: Block, rows: Indices, suffixes: Indices, expected: Codes) -> Codes:
        stepper, ends = self.walk.stepper, np.searchsorted(suffixes, self.bounds)
        ranks = suffixes - np.repeat(self.bounds[:-1], np.diff(ends))
        states, codes = stepper.take(block.states, rows), np.empty_like(expected)
        for length, (first, end) in enumerate(pairwise(ends), block.depth + 1):
            if first == len(suffixes):
                break
            ranks, letters = np.divmod(ranks, self.letters)
            states = stepper.step(states, letters)
            if done := end - first:
                logits, size = stepper.logits(stepper.take(states, slice(done)), length)
                verdicts = judge(
                    logits, size, tie_band(stepper.epsilon, length), expected[first:end]
                )
                self.walk.tally.note(length, verdicts)
                codes[first:end] = verdicts.codes
                states, ranks = stepper.take(states, slice(done, None)), ranks[done:]
        return codes

    def count(
        self, block: Block, rows: Indices, suffixes: Indices, wrong: NDArray[np.bool_]
    ) -> None:
        """Tally `wrong[suffixes, rows]`."""
        tally, ends = self.walk.tally, np.searchsorted(suffixes, self.bounds)
        for length in range(1, self.height + 1):
            part, depth = slice(ends[length - 1], ends[length]), block.depth + length
            if not (count := int(np.count_nonzero(level := wrong[part]))):
                continue
            if tally.by_start:
                tally.add_errors(depth, level.sum(axis=0), block.starts[rows])
            else:
                tally.add_errors(depth, count)
            if tally.wants_witness(depth):
                flawed = np.flatnonzero(level.any(axis=0))
                paths = block.paths(rows[flawed])
                first = np.lexsort(paths.T[::-1])[0]
                ranks = suffixes[part][level[:, flawed[first]]] - self.bounds[length - 1]
                endings = ranks[:, None] // self.letters ** np.arange(length) % self.letters
                tally.offer(np.hstack([np.tile(paths[first], (len(endings), 1)), endings]))
