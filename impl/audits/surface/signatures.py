"""Signatures: the tree of decisions below a history, and how many different ones there are.

Layer k of a tree stands for the decisions on all suffixes of length k. Shallow layers are packed
exactly into one integer; deeper ones are 64-bit hashes. Where nothing is asked, every layer is 0.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.machines.machine import Indices, Machine
from neuralese.impl.runtime.decisions import FIRST_CLASS, Codes, code_type, expected_codes

Hashes = NDArray[np.uint64]
Tree = list[Codes]
"""Consecutive layers, each `[1, rows]`; all the hashed ones share a last item `[layers, rows]`."""

MOST_PACKED = 6
STORED_HASHES = 2**22


def _mix(values: NDArray[Any]) -> Hashes:
    """A bijection of 64-bit integers that spreads every bit and keeps 0."""
    mixed = values.astype(np.uint64)
    mixed ^= mixed >> np.uint64(32)
    mixed *= np.uint64(0xD6E8FEB86659FD93)
    mixed ^= mixed >> np.uint64(29)
    return mixed


def _multipliers(count: int, stream: int) -> Hashes:
    """A column of fixed, unrelated odd numbers."""
    return (_mix(_mix(_mix(np.arange(count) + (stream << 40)))) | np.uint64(1))[:, None]


class Folder:
    """Builds the trees of states from those of their children."""

    def __init__(self, machine: Machine, horizon: int) -> None:
        self.letters = machine.letters
        self.horizon = horizon
        self._multipliers = _multipliers(self.letters, stream=1)
        self._code_type = code_type(len(machine.classes))
        self._place_values: list[Codes] = []
        radix = len(machine.classes) + FIRST_CLASS
        while len(self._place_values) < MOST_PACKED and self.letters * np.log2(float(radix)) < 63.9:
            dtype = np.min_scalar_type(radix**self.letters)
            self._place_values.append(np.array([[radix**a] for a in range(self.letters)], dtype))
            radix **= self.letters

    def lift(self, children: Tree) -> Tree:
        """Layers 1 and up, from layers 0 and up of `letters * rows` children, letter by letter."""
        packed = min(len(self._place_values), self.horizon)
        layers = [
            self._fold(layer, places)
            for layer, places in zip(children[:packed], self._place_values, strict=False)
        ]
        if len(children) > packed < self.horizon:
            deep = np.concatenate(children[packed:], dtype=np.uint64)
            layers.append(self.hashed(deep[: self.horizon - packed]))
        return layers

    def blank(self, height: int, rows: int) -> Tree:
        """Layers 0 to `height` of trees in which nothing is asked."""
        height = min(height, self.horizon)
        dtypes = [self._code_type, *(places.dtype for places in self._place_values[:height])]
        tree = [np.zeros((1, rows), dtype) for dtype in dtypes]
        if hashed := height + 1 - len(tree):
            tree.append(np.zeros((hashed, rows), np.uint64))
        return tree

    def hashed(self, children: NDArray[Any]) -> Codes:
        return self._fold(_mix(children), self._multipliers)

    def _fold(self, children: Codes, weights: Codes) -> Codes:
        terms = children.reshape(len(children), self.letters, -1) * weights
        folded: Codes = terms.sum(axis=1, dtype=weights.dtype)
        return folded


def join(trees: Sequence[Tree]) -> Tree:
    """The rows of several trees, one after another."""
    if len(trees) == 1:
        return trees[0]
    return [np.concatenate(layers, axis=1) for layers in zip(*trees, strict=True)]


def place(tree: Tree, rows: Indices, part: Tree) -> None:
    """Write `part`, which may have a single row to repeat, into some rows of `tree`."""
    for layer, values in zip(tree, part, strict=True):
        layer[:, rows] = values


@dataclass(frozen=True)
class ClassCounts:
    """Each array is `[L + 1, H + 1]`, over histories up to l and suffixes up to h.

    It has fewer rows if the longer histories had too many different signatures to keep.
    """

    classes: Indices
    """Different signatures of the model: the size of Q(l, h)."""
    task_classes: Indices
    """Different signatures of the task."""
    splits: Indices
    """Extra pieces into which the model cuts the task's classes."""
    merges: Indices
    """Extra classes of the task that share one of the model's."""

    @property
    def diagonal(self) -> NDArray[np.bool_]:
        """Whether each letter's map Q(l, h + 1) → Q(l + 1, h) is the task's own, as `[L, H]`.

        The map is always well defined (N2). It is the task's when every class on both sides stands
        for a single class of the task.
        """
        return np.asarray((self.merges[:-1, 1:] == 0) & (self.merges[1:, :-1] == 0))


@dataclass
class Census:
    """The different pairs of signature and task state that histories of each length reach."""

    longest: int
    horizon: int
    _found: dict[int, list[Hashes]] = field(default_factory=dict)
    """By length, columns of a signature per horizon followed by the task state."""
    _size: int = 0

    def record(self, length: int, task_states: Indices, tree: Tree) -> None:
        layers = _mix(np.concatenate(tree, dtype=np.uint64))
        signatures = (layers * _multipliers(len(layers), stream=2)).cumsum(axis=0)
        self._add(length, _distinct(np.vstack([signatures, task_states.astype(np.uint64)])))

    def absorb(self, other: "Census") -> None:
        self.longest = min(self.longest, other.longest)
        for length, parts in other._found.items():
            self._add(length, np.hstack(parts))

    def counts(self, machine: Machine, folder: Folder) -> ClassCounts:
        known = [length for length in sorted(self._found) if length <= self.longest]
        parts = [np.hstack(self._found[length]) for length in known]
        if not parts:
            return tabulate([], np.zeros(0, np.int64), self.longest, self.horizon)
        found = np.hstack(parts)
        lengths = np.repeat(known, [part.shape[1] for part in parts])
        wanted = (ideal[found[-1].astype(np.int64)] for ideal in ideal_signatures(machine, folder))
        return tabulate(zip(found[:-1], wanted, strict=True), lengths, self.longest, self.horizon)

    def _add(self, length: int, columns: Hashes) -> None:
        if length > self.longest:
            return
        parts = self._found.setdefault(length, [])
        parts.append(columns)
        self._size += columns.size + 32  # an array's own overhead
        if self._size > 2 * STORED_HASHES:
            self._compact()

    def _compact(self) -> None:
        """Drop repeats, and then the longest histories until the rest fits."""
        found, self._found, self._size = self._found, {}, 0
        for length in sorted(found):
            columns = _distinct(np.hstack(found.pop(length)))
            if self._size + columns.size > STORED_HASHES:
                self.longest = min(self.longest, length - 1)
                break
            self._found[length] = [columns]
            self._size += columns.size


def ideal_signatures(machine: Machine, folder: Folder) -> Iterator[Hashes]:
    """The signature of each state of the task, for each horizon from 0."""
    expected = ideal = expected_codes(machine).astype(np.uint64)
    for _ in range(folder.horizon + 1):
        yield ideal
        below = folder.hashed(ideal[machine.transitions].reshape(1, -1))
        ideal = expected + np.append(below, np.uint64(0))


def tabulate(
    signatures: Iterable[tuple[Hashes, Hashes]], lengths: Indices, longest: int, horizon: int
) -> ClassCounts:
    """From the model's and the task's signatures at each horizon, of histories by rising length."""
    table = np.zeros((3, longest + 1, horizon + 1), dtype=np.int64)
    for column, (own, wanted) in enumerate(signatures):
        for index, keys in enumerate((own, wanted, own + _mix(wanted))):
            first = lengths[_first_of_each(keys)]
            table[index, :, column] = np.bincount(first, minlength=longest + 1)
    classes, task_classes, pairs = table.cumsum(axis=1)
    return ClassCounts(classes, task_classes, pairs - task_classes, pairs - classes)


def _distinct(columns: Hashes) -> Hashes:
    """The longest horizon's signature and the task state determine a column."""
    return columns[:, _first_of_each(columns[-2] + _mix(columns[-1]))]


def _first_of_each(keys: Hashes) -> Indices:
    """Where each value first occurs. Several times faster than the stable sort in `np.unique`."""
    order = keys.argsort()
    ranked = keys[order]
    return np.minimum.reduceat(order, np.flatnonzero(np.append(True, ranked[1:] != ranked[:-1])))
