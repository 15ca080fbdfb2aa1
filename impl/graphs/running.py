"""Running a graph. Constants are computed once, and what depends on the letter alone is a table."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from neuralese.impl.graphs.graph import Depends, Graph, dependence
from neuralese.impl.graphs.operations import NUMPY, RUN, Library, Value
from neuralese.spec.errors import InputError
from neuralese.spec.graph import Node, Program

TABLE_NUMBERS = 2**24
FEW_LETTERS = 8
GATHERED_NUMBERS = 2**20
CALL_NUMBERS = 2**15
"""Gathering this many numbers costs about as much as one more call of a program."""


class Folded:
    """One program, ready to run on states `[dimension, 1, rows]`.

    `weights` replaces some of the graph's, as with tensors that carry gradients.
    """

    def __init__(
        self,
        graph: Graph,
        program: Program,
        lib: Library = NUMPY,
        dtype: DTypeLike | None = None,
        weights: Mapping[str, Value] = {},
    ) -> None:
        self.graph, self.program, self.lib, self._weights = graph, program, lib, weights
        self.dtype = np.dtype(dtype or graph.dtype)
        self.depends = dependence(program)
        self._rules = [self._rule(node) for node in program]
        self.constants: list[Value] = [None] * len(program)
        with np.errstate(all="ignore"):
            self._fill(self.constants, self._places(Depends.NOTHING))
        self._lettered = self._places(Depends.LETTER)
        self._stateful = [p for p, on in enumerate(self.depends) if Depends.STATE in on]
        read = {len(program) - 1, *(i for p in self._stateful for i in program[p].inputs)}
        self._tabled = [place for place in self._lettered if place in read]
        self.table_width = sum(program[place].size for place in self._tabled)

    def __call__(self, states: Value, letters: Any = None) -> Value:
        """`letters` is a slice, each of which follows every state, or one index per row."""
        return self.values(states, letters)[-1]

    def values(self, states: Value, letters: Any = None) -> list[Value]:
        """The value of each node. Of those that depend on the letter alone, only the tables'."""
        values = self.constants.copy()
        if self._tabled and self.table_width * self.graph.letters <= TABLE_NUMBERS:
            for place, table in self._tables.items():
                values[place] = (
                    table[:, letters] if isinstance(letters, slice) else _rows(table, letters)
                )
        elif self._tabled:
            every = isinstance(letters, slice)
            chosen = self._indices(letters)[:, None] if every else letters[None]
            self._fill(values, self._lettered, self._floats(chosen[None]))
        self._fill(values, self._stateful, states)
        return values

    def orbit(self, state: Value, letters: list[int]) -> list[Value]:
        """One state `[dimension, 1, 1]` after each letter in turn, with the least overhead."""
        rules = [(p, self._rules[p], self.program[p].inputs) for p in self._stateful]
        sources = [place for place, rule, _ in rules if rule is None]
        plan = [
            (p, rule, itemgetter(*inputs), len(inputs) > 1) for p, rule, inputs in rules if rule
        ]
        prepared: dict[int, list[Value]] = {}
        states = []
        for letter in letters:
            if (values := prepared.get(letter)) is None:
                if len(prepared) * self.table_width > TABLE_NUMBERS:
                    prepared.clear()
                values = prepared[letter] = self.values(state, slice(letter, letter + 1))
            for place in sources:
                values[place] = state
            for place, rule, inputs, several in plan:
                values[place] = rule(*inputs(values)) if several else rule(inputs(values))
            states.append(state := values[-1])
        return states

    @cached_property
    def _tables(self) -> dict[int, Value]:
        values = self.constants.copy()
        with np.errstate(all="ignore"):
            self._fill(
                values, self._lettered, self._floats(self._indices(slice(None))[None, :, None])
            )
        return {place: values[place] for place in self._tabled}

    def _indices(self, letters: slice) -> Value:
        return self.lib.array(np.arange(*letters.indices(self.graph.letters)))

    def _floats(self, letters: Value) -> Value:
        """Letters stay integers if the dtype cannot hold them: a builder only looks them up."""
        exact = self.graph.letters <= largest_integer(self.dtype)
        return self.lib.cast(letters, getattr(self.lib.xp, self.dtype.name)) if exact else letters

    def _places(self, on: Depends) -> list[int]:
        return [place for place, found in enumerate(self.depends) if found == on]

    def _fill(self, values: list[Value], places: list[int], given: Value = None) -> None:
        for place in places:
            rule = self._rules[place]
            inputs = self.program[place].inputs
            values[place] = given if rule is None else rule(*[values[i] for i in inputs])

    def _rule(self, node: Node) -> Callable[..., Value] | None:
        if node.operation == "state" or node.operation == "letter":
            return None
        if node.operation == "constant":
            return partial(self._constant, str(node.weight))
        rule = partial(RUN[node.operation], self.lib, node)
        if node.operation == "take":
            rule = partial(rule, self._positions(self.graph.weights[str(node.weight)]))
        elif node.operation == "number":
            rule = partial(rule, self.lib.array(np.zeros((1, 1, 1), self.dtype)))
        return (lambda *inputs: self._whole(rule(*inputs))) if node.whole else rule

    def _constant(self, name: str) -> Value:
        given = self._weights.get(name)
        if given is None:
            given = self.lib.array(self.graph.weights[name].astype(self.dtype, copy=False))
        return given.reshape(-1, 1, 1)

    def _positions(self, positions: Any) -> Any:
        if (np.diff(positions) == 1).all():
            return slice(int(positions[0]), int(positions[-1]) + 1)
        return self.lib.array(positions)

    def _whole(self, value: Value) -> Value:
        if abs(value).max() >= (limit := largest_integer(self.graph.dtype)):
            raise InputError(f"an integer of the model reaches {limit:,}, the limit of its graph")
        return self.lib.xp.round(value)


def largest_integer(dtype: np.dtype[Any]) -> int:
    """Up to here, the dtype holds every integer."""
    return int(2 ** (np.finfo(dtype).nmant + 1))


def _rows(table: Value, letters: Value) -> Value:
    columns = table[:, :, 0]
    return (columns.take(letters, 1) if isinstance(table, np.ndarray) else columns[:, letters])[
        :, None
    ]


class GraphModel:
    """A graph with `initial`, `step` and `readout`, on states `[rows, dimension]`."""

    def __init__(self, graph: Graph, lib: Library = NUMPY, dtype: DTypeLike | None = None) -> None:
        self.graph, self.lib = graph, lib
        self.stepping = Folded(graph, graph.programs.step, lib, dtype)
        self.reading = Folded(graph, graph.programs.readout, lib, dtype)
        self._wide = self.stepping.table_width > 8 * graph.dimension + 2**9
        # A matrix for each row costs more than every letter's product with every row.
        self._switches = graph.letters <= FEW_LETTERS and any(
            node.operation == "linear" and self.stepping.depends[node.inputs[0]] == Depends.LETTER
            for node in graph.programs.step
        )

    def initial(self) -> Value:
        return self.lib.array(self.graph.initial.astype(self.stepping.dtype))

    def step(self, state: Value, actions: Any) -> Value:
        return self.advance(state.T, self.lib.array(actions)).T

    def readout(self, state: Value) -> Value:
        return self.logits(state.T).T

    def children(self, columns: Value, letters: slice) -> Value:
        """States `[dimension, rows]` after the first of these letters, then after the second, …"""
        count = len(range(*letters.indices(self.graph.letters)))
        return self._flat(self.stepping(columns[:, None], letters), count, columns)

    def advance(self, columns: Value, letters: Value) -> Value:
        """States `[dimension, rows]`, each after its own letter."""
        rows, most = len(letters), max(1, GATHERED_NUMBERS // max(1, self.stepping.table_width))
        if rows == 1:
            return self.children(columns, slice(letter := int(letters[0]), letter + 1))
        if self._wide and isinstance(letters, np.ndarray):
            present = np.unique(letters)
            if rows * self.stepping.table_width > CALL_NUMBERS * len(present):
                return self._by_letter(columns, letters, present)
        if self._switches:
            every = self.children(columns, slice(None))
            return _rows(every[:, :, None], letters * rows + self.lib.array(np.arange(rows)))[:, 0]
        if rows <= most:
            return self._flat(self.stepping(columns[:, None], letters), 1, columns)
        parts = [slice(first, first + most) for first in range(0, rows, most)]
        return self.lib.xp.concatenate([self.advance(columns[:, p], letters[p]) for p in parts], 1)

    def _by_letter(self, columns: Value, letters: Value, present: Value) -> Value:
        """The rows of each letter together, which spares gathering a large table for each row."""
        if len(present) == 1:
            return self.children(columns, slice(present[0], present[0] + 1))
        order = letters.argsort()
        groups = np.split(columns.take(order, 1), np.searchsorted(letters[order], present[1:]), 1)
        parts = [self.children(g, slice(a, a + 1)) for g, a in zip(groups, present, strict=True)]
        return np.concatenate(parts, 1).take(order.argsort(), 1)

    def logits(self, columns: Value) -> Value:
        return self._flat(self.reading(columns[:, None]), 1, columns)

    def _flat(self, value: Value, letters: int, columns: Value) -> Value:
        shape = (len(value), letters, columns.shape[1])
        if value.shape != shape:
            value = self.lib.xp.broadcast_to(value, shape) + 0
        return value.reshape(len(value), -1)
