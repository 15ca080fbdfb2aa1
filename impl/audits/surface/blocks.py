"""A batch of words of one length, which can tell how each was reached."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neuralese.impl.machines.machine import Indices
from neuralese.impl.runtime.stepper import States


@dataclass(frozen=True)
class Descent:
    """Row r is child number `children[r]` of the parent's rows `first` to `first + count`.

    Children are numbered letter by letter: child c is letter c // count after row c % count.
    """

    parent: "Block"
    first: int
    count: int
    children: Indices | range


@dataclass(frozen=True)
class Block:
    depth: int
    states: States
    task_states: Indices
    source: Descent | Indices
    """How the rows follow from another block's, or else their `paths`."""

    def __len__(self) -> int:
        return len(self.task_states)

    @cached_property
    def starts(self) -> Indices:
        """The index of each row's start."""
        source = self.source
        if not isinstance(source, Descent):
            return source[:, 0]
        parents = source.parent.starts[source.first : source.first + source.count]
        if isinstance(source.children, range):
            return np.tile(parents, len(self) // source.count)
        return parents[source.children % source.count]

    def paths(self, rows: Indices) -> Indices:
        """For each of these rows, the index of its start followed by its letters."""
        letters: list[Indices] = []
        source = self.source
        while isinstance(source, Descent):
            numbers = source.children
            children = rows + numbers.start if isinstance(numbers, range) else numbers[rows]
            letter, rows = np.divmod(children, source.count)
            letters.append(letter)
            rows, source = rows + source.first, source.parent.source
        return np.column_stack([source[rows], *reversed(letters)])
