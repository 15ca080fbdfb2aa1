"""What a state's future depends on: where its gates stand, now and along a few words."""

import numpy as np

from neuralese.impl.graphs.graph import Depends, Graph
from neuralese.impl.graphs.model import Floats
from neuralese.impl.graphs.operations import Value
from neuralese.impl.graphs.running import Folded
from neuralese.impl.machines.machine import Indices
from neuralese.impl.runtime.budget import Budget
from neuralese.impl.runtime.stepping import GraphStepper

LOOKS = {0: 1.0, 1: 1.0, 3: 1.4, 5: 2.0}
"""The places along a word at which its gates are compared, each with its weight."""

COMPONENTS = 14
NUDGE = 1e-3
ROWS_AT_ONCE = 1024


class Probes:
    """States are `[rows, dimension]`, in float64."""

    def __init__(self, graph: Graph, budget: Budget) -> None:
        self.graph, self.budget = graph, budget
        self._exact = Folded(graph, graph.programs.step, dtype=np.float64)
        self._quick = Folded(graph, graph.programs.step, dtype=np.float32)
        self._work = 2 * GraphStepper(graph).seconds
        self._gates = [
            node.inputs[:2]
            for node, on in zip(graph.programs.step, self._exact.depends, strict=True)
            if node.operation in ("tanh", "sigmoid", "rnn", "gru", "lstm") and Depends.STATE in on
        ]
        rng, length = np.random.default_rng(0), max(LOOKS) + 1
        first, second = np.resize(rng.permutation(graph.letters), 2)
        pairs = [first], [second], [first, second], rng.integers(graph.letters, size=length)
        self._words = np.array([np.resize(word, length) for word in pairs])
        self._axes: Floats = np.zeros(0)

    def step(self, states: Floats, letters: Indices) -> Floats:
        return np.asarray(self._values(self._exact, states.T, letters)[-1].T)

    def slopes(self, states: Floats, letters: Indices) -> tuple[Floats, Floats]:
        """The Jacobian of each step, and the form that says how fast it moves the gates."""
        rows, size = states.shape
        steps = NUDGE * (1 + np.abs(states))
        nudged = (states[:, None] + steps[:, None] * np.eye(size + 1, size)).astype(np.float32)
        values = self._values(self._quick, nudged.reshape(-1, size).T, letters.repeat(size + 1))
        after, gates = (
            part.T.reshape(rows, size + 1, -1) for part in (values[-1], self._squashed(values))
        )
        scale = steps.astype(np.float32)[..., None]
        after, gates = ((part[:, :-1] - part[:, -1:]) / scale for part in (after, gates))
        return after.mT, gates @ gates.mT

    def fit(self, states: Floats, groups: Indices) -> None:
        """Keep the few directions in which the futures of one group's states differ most."""
        futures = self._futures(states)
        for group in np.unique(groups):
            futures[groups == group] -= futures[groups == group].mean(axis=0)
        axes = futures.T @ np.linalg.eigh(futures @ futures.T).eigenvectors[:, -COMPONENTS:]
        self._axes = axes / (np.linalg.norm(axes, axis=0) + 1e-9)

    def places(self, states: Floats) -> Floats:
        """Coordinates in which near states have like futures."""
        parts = np.array_split(states, 1 + len(states) // ROWS_AT_ONCE)
        return np.vstack([self._futures(part) @ self._axes for part in parts])

    def _futures(self, states: Floats) -> Floats:
        columns: Floats = np.tile(states.T.astype(np.float32), len(self._words))
        seen = []
        for place, letters in enumerate(self._words.T):
            values = self._values(self._quick, columns, letters.repeat(len(states)))
            columns = values[-1]
            if place in LOOKS:
                seen.append(LOOKS[place] * self._squashed(values).reshape(-1, len(states)))
        return np.vstack(seen).T

    def _values(self, program: Folded, columns: Floats, letters: Indices) -> list[Value]:
        self.budget.spend(1e-4 + self._work * len(letters) * program.dtype.itemsize / 4)
        values = program.values(np.ascontiguousarray(columns)[:, None], letters)
        return [None if value is None else value[:, 0] for value in values]

    def _squashed(self, values: list[Floats]) -> Floats:
        """Gentler than the gates themselves, since a set reaches further than its centre."""
        drives = [sum(values[place] for place in inputs) / 3 for inputs in self._gates]
        return np.asarray(np.tanh(np.vstack([*drives, values[-1] / 1.5])))
