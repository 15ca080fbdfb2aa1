"""A depth-first walk over blocks of words, which holds one block per length in memory."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass

import numpy as np

from neuralese.impl.audits.surface.blocks import Block, Descent
from neuralese.impl.audits.surface.signatures import Census, Folder, Tree, join, place
from neuralese.impl.audits.surface.tally import Tally
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.impl.runtime.decisions import (
    Codes,
    expected_codes,
    judge,
    margins,
    tie_band,
)
from neuralese.impl.runtime.stepper import Stepper

Descending = Generator[Block, Tree, Tree]
"""Yields each block that must be visited, and is sent its tree."""

PLAIN_DEPTH = 64
"""Blocks shrink in proportion when a walk is deeper than this."""


@dataclass(frozen=True)
class Extent:
    history: int
    horizon: int
    margins: bool = False
    columns: int = 1
    """The number of starts if totals are kept for each, else 1."""

    @property
    def longest(self) -> int:
        return self.history + self.horizon


@dataclass(frozen=True)
class Handover:
    """At `depth`, something else accounts for all that lies below a block of up to `rows`."""

    depth: int
    rows: int
    below: Callable[[Block], Tree]


@dataclass(frozen=True)
class Method:
    """A way to decide everything below `depth` that is quicker than stepping."""

    name: str
    depth: int
    handover: Callable[["Walk"], Handover]


class Walk:
    """Decides every word once, filling `tally` and `census`."""

    def __init__(self, stepper: Stepper, machine: Machine, scope: Extent) -> None:
        self.stepper = stepper
        self.machine = machine
        self.scope = scope
        self.expected = expected_codes(machine)
        self.folder = Folder(machine, scope.horizon)
        self.tally = Tally(scope.longest, scope.columns)
        self.census = Census(scope.history, scope.horizon)
        self.handover: Handover | None = None
        self.advance: Callable[[float], object] = lambda words: None

    def run(self, roots: Block) -> None:
        rows = self.rows(0)
        for first in range(0, len(roots), rows):
            chosen = np.arange(first, min(first + rows, len(roots)))
            self._drive(self._visit(self.select(roots, chosen)))

    def step_below(self, block: Block) -> Tree:
        """Account for everything below a block by stepping; returns its layers from 1 up."""
        return self._drive(self._descend(block))

    def select(self, block: Block, rows: Indices) -> Block:
        states = self.stepper.take(block.states, rows)
        return Block(block.depth, states, block.task_states[rows], block.paths(rows))

    def _drive(self, first: Descending) -> Tree:
        """Recursion on an explicit stack: a one-letter task can be thousands of steps deep."""
        stack = [first]
        tree: Tree | None = None
        while stack:
            try:
                block = next(stack[-1]) if tree is None else stack[-1].send(tree)
            except StopIteration as finished:
                stack.pop()
                tree = finished.value
            else:
                stack.append(self._visit(block))
                tree = None
        assert tree is not None
        return tree

    def _visit(self, block: Block) -> Descending:
        wrong_before = self.tally.wrong
        tree = [self._decide(block)[None]]
        if self.handover is not None and block.depth == self.handover.depth:
            tree += self.handover.below(block)
        elif block.depth < self.scope.longest:
            tree += yield from self._descend(block)
        if block.depth <= self.census.longest:
            self._record(block, tree, flawless=self.tally.wrong == wrong_before)
        return tree

    def _decide(self, block: Block) -> Codes:
        tally, depth = self.tally, block.depth
        expected = self.expected.take(block.task_states)
        logits, size = self.stepper.logits(block.states, depth)
        verdicts = judge(logits, size, tie_band(self.stepper.epsilon, depth), expected)
        tally.decisions[depth] += np.count_nonzero(expected)
        tally.note(depth, verdicts)
        wrong = verdicts.codes != expected
        starts = block.starts if tally.by_start else None
        if count := int(np.count_nonzero(wrong)):
            if starts is not None:
                tally.add_errors(depth, 1, starts[wrong])
            else:
                tally.add_errors(depth, count)
            if tally.wants_witness(depth):
                tally.offer(block.paths(np.flatnonzero(wrong)))
        if self.scope.margins:
            gaps, least = margins(logits, expected), tally.least_margins[depth]
            if starts is not None:
                np.minimum.at(least, starts, gaps.astype(least.dtype))
            else:
                least[0] = min(least[0], gaps.min())
        self.advance(len(block))
        return verdicts.codes

    def _descend(self, block: Block) -> Descending:
        letters, rows = self.machine.letters, self.rows(block.depth + 1)
        stride = max(1, rows // letters)
        parts = []
        for first in range(0, len(block), stride):
            parents = slice(first, min(first + stride, len(block)))
            after = self.machine.transitions.take(block.task_states[parents], axis=1).ravel()
            defined = None if self.machine.complete else np.flatnonzero(after != UNDEFINED)
            trees = []
            for child in self._children(block, parents, after, defined, rows):
                trees.append((yield child))
            if defined is None:
                children = join(trees)
            else:
                children = self.folder.blank(self.scope.longest - block.depth - 1, len(after))
                if trees:
                    place(children, defined, join(trees))
            parts.append(self.folder.lift(children))
        return join(parts)

    def _children(
        self, block: Block, parents: slice, after: Indices, defined: Indices | None, rows: int
    ) -> Iterator[Block]:
        stepper, count = self.stepper, parents.stop - parents.start
        states = stepper.take(block.states, parents)
        numbers: Indices | range
        for first in range(0, len(after if defined is None else defined), rows):
            if defined is None:  # more than one round only if there is a single parent
                numbers = range(first, min(first + rows, len(after)))
                reached = stepper.children(states, slice(first, numbers.stop // count))
                task_states = after[first : numbers.stop]
            else:
                numbers = defined[first : first + rows]
                reached = stepper.step(stepper.take(states, numbers % count), numbers // count)
                task_states = after[numbers]
            descent = Descent(block, parents.start, count, numbers)
            yield Block(block.depth + 1, reached, task_states, descent)

    def _record(self, block: Block, tree: Tree, *, flawless: bool) -> None:
        task_states = block.task_states
        if flawless and self.machine.states < len(block):
            example = np.full(self.machine.states, UNDEFINED)
            example[task_states] = np.arange(len(block))
            rows = example[example != UNDEFINED]
            task_states, tree = task_states[rows], [layer[:, rows] for layer in tree]
        self.census.record(block.depth, task_states, tree)

    def rows(self, depth: int) -> int:
        """The most words in one block of this length."""
        if self.handover is not None and depth <= self.handover.depth:
            return self.handover.rows
        return max(1, self.stepper.rows * PLAIN_DEPTH // max(PLAIN_DEPTH, self.scope.longest))
