"""A graph run in NumPy, in its own dtype.

A batch of states is `[dimension, rows]`, so that every operation runs along long contiguous lines.
"""

from typing import Any

import numpy as np

from neuralese.impl.graphs.folding import last_matrix
from neuralese.impl.graphs.graph import Depends, Graph
from neuralese.impl.graphs.model import Floats
from neuralese.impl.graphs.running import TABLE_NUMBERS, GraphModel
from neuralese.impl.machines.machine import Indices
from neuralese.spec.errors import InputError

BLOCK_BYTES = 2**20


class GraphStepper:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.model = graph, GraphModel(graph)
        self.dimension, self.dtype = graph.dimension, graph.dtype
        self.epsilon = float(np.finfo(self.dtype).eps)
        nodes = [
            node
            for folded in (self.model.stepping, self.model.reading)
            for node, on in zip(folded.program, folded.depends, strict=True)
            if Depends.STATE in on
        ]
        products = sum(node.size * node.shape[2] for node in nodes if node.operation == "linear")
        self.seconds = 1e-9 * (10 + sum(node.size for node in nodes) / 3 + products / 30)
        # Narrow models get blocks that fit the cache, wide ones enough rows for a fast product.
        fitting = BLOCK_BYTES / (max(self.dimension, graph.classes) * self.dtype.itemsize)
        self.rows = int(max(fitting, min(512, 8 * fitting), 16))
        width = max(1, self.model.stepping.table_width)
        if graph.letters > self.rows or graph.letters * width > TABLE_NUMBERS:
            self.rows = min(self.rows, max(1, TABLE_NUMBERS // 4 // width))
        self._terms = self._last_terms()

    def initial(self) -> Floats:
        return self.adopt(self.graph.initial)

    def adopt(self, state: Any) -> Floats:
        vectors = np.asarray(state.detach().cpu() if hasattr(state, "detach") else state)
        if vectors.shape[1:] != (self.dimension,):
            raise InputError(f"states of shape {list(vectors.shape)} are not of this model")
        return np.array(vectors.T, dtype=self.dtype, order="C")

    def take(self, states: Floats, rows: Indices | slice) -> Floats:
        return states[:, rows] if isinstance(rows, slice) else states.take(rows, axis=1)

    def children(self, states: Floats, letters: slice) -> Floats:
        after: Floats = self.model.children(states, letters)
        return after

    def step(self, states: Floats, letters: Indices) -> Floats:
        after: Floats = self.model.advance(states, letters)
        return after

    def logits(self, states: Floats, depth: int) -> tuple[Floats, Floats]:
        if self._terms is None:
            logits = self.model.logits(states)
            size = np.abs(logits).max(axis=0)
        else:
            place, reach, least = self._terms
            values = self.model.reading.values(states[:, None])
            logits, size = values[-1][:, 0], reach @ np.abs(values[place][:, 0]) + least
        return logits, np.fmin(size, np.finfo(self.dtype).max, out=size)

    def _last_terms(self) -> tuple[int, Floats, float] | None:
        """What the last matrix reads, the most that it makes of each, and the size of its bias."""
        if (found := last_matrix(self.graph)) is None:
            return None
        node, constants = self.graph.programs.readout[found[0]], self.model.reading.constants
        weight, x, *bias = node.inputs
        reach = np.abs(constants[weight]).reshape(node.size, -1).max(axis=0)
        least = np.finfo(self.dtype).tiny * (1 + reach.sum())
        return x, reach, float(least + sum(np.abs(constants[index]).max() for index in bias))
