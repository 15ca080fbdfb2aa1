"""Writing a program node by node."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import ArrayModel, CellDynamics, Floats
from neuralese.spec.graph import Node, Operation, Program, Programs, Source

JOINED_TERMS = 4
"""What a cell adds to the terms of its two products: their biases, and joining them."""


class Writer:
    """Methods return the place of the node that they add. Equal nodes are added once."""

    def __init__(self, initial: Floats) -> None:
        self.dtype = initial.dtype
        self.weights: dict[str, NDArray[Any]] = {"initial": initial}
        self.nodes: list[Node] = []
        self._places: dict[Node, int] = {}
        self.state = self.node("state", size=initial.shape[1])
        self.letter = self.node("letter", size=1)

    def node(self, operation: Source | Operation, *inputs: int, **fields: Any) -> int:
        """By default, as large as its largest input."""
        if "size" not in fields:
            fields["size"] = max(map(self.size, inputs))
        node = Node(operation=operation, inputs=inputs, **fields)
        if node not in self._places:
            self._places[node] = len(self.nodes)
            self.nodes.append(node)
        return self._places[node]

    def size(self, place: int) -> int:
        return self.nodes[place].size

    def constant(self, values: ArrayLike, name: str | None = None) -> int:
        array = np.asarray(values, self.dtype)
        return self.node("constant", size=array.size, weight=self._stored(array, name))

    def take(self, positions: ArrayLike, *inputs: int, whole: bool = False) -> int:
        picked = np.asarray(positions, np.int64).ravel()
        if len(inputs) == 1 and not whole and np.array_equal(picked, np.arange(self.size(*inputs))):
            return inputs[0]
        name = self._stored(picked, None)
        return self.node("take", *inputs, size=len(picked), weight=name, whole=whole)

    def joined(self, *inputs: int) -> int:
        return self.take(np.arange(sum(map(self.size, inputs))), *inputs)

    def lookup(self, table: int, rows: int, positions: int) -> int:
        width = self.size(table) // rows
        size = width * self.size(positions)
        return self.node("lookup", table, positions, size=size, shape=(rows, width))

    def linear(self, weight: int, x: int, *bias: int, terms: int = 0) -> int:
        """A matrix times a vector."""
        columns = self.size(x)
        rows = self.size(weight) // columns
        shape = (1, rows, columns, 1, terms or columns + len(bias))
        return self.node("linear", weight, x, *bias, size=rows, shape=shape)

    def cell(self, kind: CellDynamics, x: int, state: list[int], weights: list[int]) -> list[int]:
        """One of torch's recurrent layers. Its state is h, or h and c; its weights are torch's."""
        terms = self.size(x) + self.size(state[0]) + JOINED_TERMS
        fed = self.linear(weights[0], x, *weights[2:3], terms=terms)
        held = self.linear(weights[1], state[0], *weights[3:], terms=terms)
        size = self.size(state[-1])
        if kind == "lstm":
            both = self.node(kind, fed, held, state[1], size=2 * size)
            return [self.take(half, both) for half in np.arange(2 * size).reshape(2, size)]
        return [self.node(kind, fed, held, *(state if kind == "gru" else ()), size=size)]

    def graph(
        self, letters: int, step: int, logits: int, arrays: ArrayModel | None = None
    ) -> Graph:
        programs = Programs(
            letters=letters, step=self._program(step), readout=self._program(logits)
        )
        used = {"initial", *(node.weight for node in (*programs.step, *programs.readout))}
        weights = {name: array for name, array in self.weights.items() if name in used}
        return Graph(programs, weights, arrays)

    def _program(self, last: int) -> Program:
        """The nodes that `last` needs."""
        needed = {last}
        for place in range(last, -1, -1):
            if place in needed:
                needed.update(self.nodes[place].inputs)
        moved = {old: new for new, old in enumerate(sorted(needed))}
        nodes = (self.nodes[place] for place in moved)
        return tuple(
            n.model_copy(update={"inputs": tuple(moved[i] for i in n.inputs)}) for n in nodes
        )

    def _stored(self, array: NDArray[Any], name: str | None) -> str:
        if name is None:
            content = hashlib.sha256(f"{array.dtype} {array.shape}".encode() + array.tobytes())
            name = f"#{content.hexdigest()[:24]}"
        self.weights[name] = array
        return name
