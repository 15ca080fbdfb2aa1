"""The hard audit of a whole-sequence model: all the words below a block are read in one go."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from neuralese.impl.audits.surface.blocks import Block
from neuralese.impl.audits.surface.signatures import Tree
from neuralese.impl.audits.surface.walk import Handover, Method, Walk
from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import UNDEFINED, Indices
from neuralese.impl.runtime.sequences import Sequences

TABLE_WORDS = 2**15
TABLE_LOGITS = 2**22


def tabulated(model: Sequences, classes: int, longest: int, words: Sequence[float]) -> Method:
    """Hand over at the least depth at which the words below one row fit a table."""
    most = min(TABLE_WORDS, TABLE_LOGITS // classes)
    below = [sum(words[depth : longest + 1]) / max(1, words[depth]) for depth in range(longest)]
    depth = next((depth for depth, count in enumerate(below) if count <= most), longest - 1)
    rows = max(1, int(most / max(1, below[depth])))
    return Method(
        "shared passes", depth, lambda walk: Handover(depth, rows, partial(_below, walk, model))
    )


def _below(walk: Walk, model: Sequences, block: Block) -> Tree:
    """Words are numbered in the order of their keys: parent × letters + letter."""
    machine, paths, states = walk.machine, block.paths(np.arange(len(block))), block.task_states
    keys, ends, first = [np.full(len(block), -1)], [], 0
    for _ in range(block.depth, walk.scope.longest):
        parents, letters = np.nonzero(machine.transitions[:, states].T != UNDEFINED)
        keys.append((first + parents) * machine.letters + letters)
        first += len(paths)
        states = machine.transitions[letters, states[parents]]
        paths = np.column_stack([paths[parents], letters])
        ends.append((paths, walk.expected[states] > 0))
    asked = np.concatenate([np.zeros(len(block), bool), *(wanted for _, wanted in ends)])
    logits = np.zeros((len(machine.classes), len(asked)))
    if asked.any():
        found = _read(walk, model, [level[wanted] for level, wanted in ends])
        logits = logits.astype(found.dtype)
        logits[:, asked] = found.T
    lookup = copy.copy(walk)
    lookup.handover, lookup.advance = None, lambda words: None
    lookup.stepper = _Table(np.concatenate(keys), logits, machine.letters, walk.stepper.epsilon)
    return lookup.step_below(replace(block, states=np.arange(len(block))))


def _read(walk: Walk, model: Sequences, levels: list[Indices]) -> Floats:
    width = levels[-1].shape[1]
    paths = np.vstack([np.pad(level, ((0, 0), (0, width - level.shape[1]))) for level in levels])
    lengths = np.concatenate([np.full(len(level), level.shape[1] - 1) for level in levels])
    return model.along(
        paths[:, 0], paths[:, 1:], np.arange(width) == lengths[:, None], walk.advance
    )


@dataclass
class _Table:
    """A stepper whose state is a word's number."""

    keys: Indices
    planes: Floats
    letters: int
    epsilon: float
    rows: int = TABLE_WORDS
    seconds: float = 0.0

    def initial(self) -> Indices:
        return np.flatnonzero(self.keys < 0)

    def adopt(self, state: Any) -> Indices:
        return np.asarray(state)

    def take(self, states: Indices, rows: Indices | slice) -> Indices:
        return states[rows]

    def children(self, states: Indices, letters: slice) -> Indices:
        return self.step(states, np.arange(self.letters)[letters, None]).ravel()

    def step(self, states: Indices, letters: Indices) -> Indices:
        return np.searchsorted(self.keys, states * self.letters + letters)

    def logits(self, states: Indices, depth: int) -> tuple[Floats, float]:
        return self.planes.take(states, axis=1), 0.0
