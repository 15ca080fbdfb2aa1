"""A graph's programs on sets of states: the next states, and whether a set decides rightly (N7)."""

from dataclasses import replace
from functools import cached_property, reduce

import numpy as np

from neuralese.impl.certificates.enclosures import ENCLOSE
from neuralese.impl.certificates.rounding import OWN, Mask, Reals, Rounding, require, up
from neuralese.impl.certificates.zonotopes import Zonotope
from neuralese.impl.graphs.folding import last_matrix
from neuralese.impl.graphs.graph import Depends, Graph, dependence
from neuralese.impl.machines.machine import UNDEFINED, Indices
from neuralese.spec.graph import Node, Program

TABLE_NUMBERS = 2**22
NUMBERS_AT_ONCE = 2**21
MAX_GENERATORS = 1024

_MOVES = ("state", "take", "lookup", "linear", "sum", "centre", "add", "negate")
"""What leaves no error worth a generator of its own."""


class Enclosed:
    """One program. Constants and letters' tables are enclosed once, from the unfolded code."""

    def __init__(self, graph: Graph, program: Program) -> None:
        self.graph, self.program, self.rounding = graph, program, Rounding(graph.dtype)
        self.depends = dependence(program)
        self.width = max(
            (n.size for n, on in zip(program, self.depends, strict=True) if on), default=1
        )
        self._constants: dict[int, Zonotope] = {}
        require(self._fill(self._constants, Depends.NOTHING, None), "a constant has no bound")
        lettered = (
            n.size for n, on in zip(program, self.depends, strict=True) if on == Depends.LETTER
        )
        self._tabled = graph.letters * sum(lettered) <= TABLE_NUMBERS

    def __call__(
        self, states: Zonotope, letters: Indices | None, *, tight: bool = False, lift: bool = False
    ) -> tuple[dict[int, Zonotope], Mask]:
        """The value of each node, and the rows in which every one has a bound.

        `tight` also follows plain intervals, and keeps the better bounds. `lift` gives each
        nonlinear error generators of its own.
        """
        values = dict(self._constants)
        if letters is not None:
            tables = self._tables if self._tabled else self._lettered(letters)
            values |= {p: z.rows(letters) for p, z in tables.items()} if self._tabled else tables
        bounded = self._fill(values, Depends.STATE, states, tight=tight, lift=lift)
        return values, np.broadcast_to(bounded, len(states.centre))

    def tables(self) -> dict[int, Zonotope]:
        """The values that do not depend on the state, with one row, or one for each letter."""
        return self._constants | self._tables

    @cached_property
    def _tables(self) -> dict[int, Zonotope]:
        return self._lettered(np.arange(self.graph.letters))

    def _lettered(self, letters: Indices) -> dict[int, Zonotope]:
        values = dict(self._constants)
        bounded = self._fill(values, Depends.LETTER, Zonotope.point(letters[:, None]))
        require(bounded, "a value that depends on the letter has no bound")
        nodes = zip(self.program, self.depends, strict=True)
        read = {
            len(self.program) - 1,
            *(i for n, on in nodes if Depends.STATE in on for i in n.inputs),
        }
        return {place: values[place] for place in read if self.depends[place] == Depends.LETTER}

    def _fill(
        self,
        values: dict[int, Zonotope],
        stage: Depends,
        given: Zonotope | None,
        *,
        tight: bool = False,
        lift: bool = False,
    ) -> Mask:
        bounded, order = np.ones(1, bool), given.order if given else 0
        for place, (node, on) in enumerate(zip(self.program, self.depends, strict=True)):
            if (Depends.STATE if Depends.STATE in on else on) != stage:
                continue
            inputs = [values[index] for index in node.inputs]
            found = self._enclose(node, inputs, given)
            if tight and found.order and node.operation not in ("state", "take"):
                box = self._enclose(node, [z.boxed() for z in inputs], given)
                found = _either(found, box, self.rounding.huge)
            if (
                node.operation != "constant"
                and not (finite := _finite(found, self.rounding.huge)).all()
            ):
                bounded = bounded & finite
                found = _emptied(found, finite)
            if node.whole:
                found = Zonotope.box(*map(np.round, found.bounds()))
                bounded = bounded & (found.size < 1 / self.rounding.unit).all(axis=1)
            elif lift and node.operation not in _MOVES and order + node.size <= MAX_GENERATORS:
                found, order = found.lifted(order), order + node.size
            values[place] = found
        return bounded

    def _enclose(self, node: Node, inputs: list[Zonotope], given: Zonotope | None) -> Zonotope:
        if node.operation == "state" or node.operation == "letter":
            assert given is not None
            return given
        if node.operation == "constant":
            return Zonotope.point(self.graph.weights[str(node.weight)].reshape(1, -1))
        positions = [self.graph.weights[str(node.weight)]] if node.operation == "take" else []
        return ENCLOSE[node.operation](self.rounding, node, *positions, *inputs)


def _finite(z: Zonotope, huge: float) -> Mask:
    low, high = z.bounds()
    return np.asarray(((z.size < huge) & (low <= high)).all(axis=1))


def _either(found: Zonotope, box: Zonotope, huge: float) -> Zonotope:
    """Both enclosures, in the rows where both exist."""
    low, high = box.bounds()
    kept = _finite(box, huge)[:, None]
    return found.within(Zonotope.box(np.where(kept, low, -np.inf), np.where(kept, high, np.inf)))


def _emptied(z: Zonotope, kept: Mask) -> Zonotope:
    """Rows without a bound go on as the point 1. They are never used."""
    rows = kept[:, None]
    low, high = (np.where(rows, bound, 1) for bound in z.bounds())
    generators = np.where(rows[:, None], z.generators, 0)
    return Zonotope(
        np.where(rows, z.centre, 1), generators, np.where(rows, z.radius, 0), (low, high)
    )


class Bounds:
    """A graph, as the checker sees it."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._readout = Enclosed(graph, graph.programs.readout)
        self._last = last_matrix(graph)
        pairs = zip(graph.programs.readout, self._readout.depends, strict=True)
        nodes = [node for node, on in pairs if on]
        self.head_size = sum(node.size for node in nodes)
        kinds = [node.operation for node in nodes if node.operation not in ("state", "take")]
        self.linear_head = self._last is not None and kinds == ["linear"]

    @cached_property
    def _step(self) -> Enclosed:
        return Enclosed(self.graph, self.graph.programs.step)

    @property
    def width(self) -> int:
        """The largest value that a step computes for each row."""
        return self._step.width

    def step(self, states: Zonotope, letters: Indices, *, tight: bool = False) -> Zonotope:
        """Each row after its own letter."""
        values, bounded = self._step(states, letters, tight=tight)
        require(bounded, "a step may overflow, or leave the domain of a function")
        after = values[len(self._step.program) - 1]
        after = after.rows(np.arange(len(letters)) % len(after.centre))
        return after if tight or not after.order else replace(after, limits=None)

    def decides(self, states: Zonotope, classes: Indices) -> Mask:
        """Whether every state of a row gives finite logits, with the row's class strictly ahead."""
        return np.asarray(self.margins(states, classes) > 0)

    def margins(self, states: Zonotope, classes: Indices, *, intervals_only: bool = False) -> Reals:
        """A lower bound on each row's margin, as the model rounds it. Intervals are tried first."""
        plain, found = states if self.linear_head else states.boxed(), np.empty(len(classes))
        count = max(1, NUMBERS_AT_ONCE // 16 // self._readout.width)
        for first in range(0, len(classes), count):
            some = slice(first, first + count)
            found[some] = self._margins(plain.rows(some), classes[some], lift=False)
        doubtful = np.flatnonzero(~(found > 0) & (not (self.linear_head or intervals_only)))
        count = max(1, NUMBERS_AT_ONCE // (self._readout.width * MAX_GENERATORS))
        for first in range(0, len(doubtful), count):
            rows = doubtful[first : first + count]
            sets = states.rows(rows)
            sets = (
                sets.lifted(sets.order)
                if sets.order + self.graph.dimension <= MAX_GENERATORS
                else sets
            )
            found[rows] = np.fmax(found[rows], self._margins(sets, classes[rows], lift=True))
        return found

    def _margins(self, states: Zonotope, classes: Indices, *, lift: bool) -> Reals:
        values, bounded = self._readout(states, None, tight=lift, lift=lift)
        leads = self._leads(values, classes)
        rivals = classes[:, None] != np.arange(self.graph.classes)
        least = np.where(bounded, np.min(leads, axis=1, where=rivals, initial=np.inf), -np.inf)
        return np.where(classes == UNDEFINED, np.inf, least)

    def _leads(self, values: dict[int, Zonotope], classes: Indices) -> Reals:
        """Lower bounds on the logit of each row's class minus every logit."""
        logits = values[len(self._readout.program) - 1]
        logits = logits.rows(np.arange(len(classes)) % len(logits.centre))
        row, (low, high) = np.arange(len(classes)), logits.bounds()
        centre, generators, radius = (
            a[row, ..., classes, None] for a in (logits.centre, logits.generators, logits.radius)
        )
        own = Zonotope(centre, generators, radius)
        found = [low[row, classes, None] - high, (own.scale(1.0) + logits.scale(-1.0)).bounds()[0]]
        if self._last is not None and (self._last[1] >= 0).all():
            found.append(self._differences(values, classes, *self._last))
        return np.asarray(reduce(np.maximum, found))

    def _differences(
        self, values: dict[int, Zonotope], classes: Indices, place: int, rows: Indices
    ) -> Reals:
        """Through the last matrix, where two logits share the radius of what they are made from."""
        node = self._readout.program[place]
        weight, x, *bias = (values[index] for index in node.inputs)
        matrix, spread, sizes = (
            a.reshape(node.size, -1)[rows] for a in (weight.centre, weight.spread, weight.size)
        )
        size = sum((shift.size[:, rows] for shift in bias), x.size @ sizes.T)
        error = self._readout.rounding.error(size, node.shape[4]) + x.size @ spread.T
        error = sum((shift.spread[:, rows] for shift in bias), error)
        logits, row = values[place].columns(rows), np.arange(len(classes))
        moving = np.abs(logits.generators[row, :, classes, None] - logits.generators).sum(axis=1)
        reach = np.empty_like(error)
        for target in np.unique(classes):
            reach[classes == target] = (
                x.radius[classes == target] @ np.abs(matrix[target] - matrix).T
            )
        lost = up(moving + reach + error + error[row, classes, None])
        gaps = logits.centre[row, classes, None] - logits.centre
        return np.asarray(gaps - lost - OWN * (size + size[row, classes, None]))
