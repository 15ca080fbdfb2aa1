"""What the checker's enclosures cost, in nominal seconds."""

from neuralese.impl.graphs.graph import Depends, Graph, dependence

MAX_WEIGHTS = 2**24
"""The checker holds several copies of the weights in float64."""

_CELLS = {"gru": 14, "lstm": 8, "rnn": 4}
"""A cell is worth this many other operations."""


class SetWork:
    """One step and one decision of a graph, on sets of states."""

    def __init__(self, graph: Graph) -> None:
        nodes = [
            node
            for program in (graph.programs.step, graph.programs.readout)
            for node, on in zip(program, dependence(program), strict=True)
            if Depends.STATE in on
        ]
        self._products = sum(n.size * n.shape[2] for n in nodes if n.operation == "linear")
        self._numbers = sum(n.size * _CELLS.get(n.operation, 1) for n in nodes)
        self._call = 1.2e-4 * sum(_CELLS.get(n.operation, 1) for n in nodes)

    def of(self, rows: int, generators: int = 0) -> float:
        each = self._numbers * (1e-7 + 6e-9 * generators) + 1e-10 * self._products * (
            6 + generators
        )
        return self._call + 1e-8 * self._products + rows * each


def is_small(graph: Graph) -> bool:
    return sum(array.size for array in graph.weights.values()) <= MAX_WEIGHTS
