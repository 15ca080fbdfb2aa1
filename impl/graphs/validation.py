"""Whether a graph from a file is well formed, so that running and enclosing it mean the same."""

import math

import numpy as np

from neuralese.impl.graphs.graph import Depends, Graph, dependence
from neuralese.impl.graphs.model import GATES
from neuralese.impl.graphs.running import Folded, largest_integer
from neuralese.impl.graphs.writer import JOINED_TERMS
from neuralese.spec.errors import InputError
from neuralese.spec.graph import Node, Program


def validated(graph: Graph) -> Graph:
    initial = graph.weights.get("initial")
    if initial is None or initial.ndim != 2 or initial.dtype.kind != "f" or not initial.size:
        raise InputError("its graph needs the floating-point array initial[starts, dimension]")
    for name, array in graph.weights.items():
        if array.dtype not in (np.float16, np.float32, np.float64, np.int64):
            raise InputError(f"its array {name} is of {array.dtype}, which no graph holds")
        if not np.isfinite(array).all():
            raise InputError(f"its array {name} holds NaN or an infinite value")
    if graph.letters > largest_integer(graph.dtype):
        raise InputError(f"{graph.dtype} cannot number {graph.letters:,} letters")
    for name, program in (("step", graph.programs.step), ("readout", graph.programs.readout)):
        for place, node in enumerate(program):
            if not all(index < place for index in node.inputs) or not _fits(graph, program, node):
                raise InputError(f"node {place} ({node.operation}) of its {name} is malformed")
        try:
            with np.errstate(all="ignore"):
                Folded(graph, program)(initial[0, :, None, None], slice(0, 1))
        except (TypeError, ValueError, IndexError) as error:
            raise InputError(f"its {name} cannot be run: {error}") from None
    lettered = Depends.LETTER in dependence(graph.programs.readout)[-1]
    if lettered or graph.programs.step[-1].size != graph.dimension:
        raise InputError("its step must give a state, and its readout must not read the letter")
    return graph


def _fits(graph: Graph, program: Program, node: Node) -> bool:
    """Whether a node has the size that its inputs give it."""
    sizes, array = (
        [program[index].size for index in node.inputs],
        graph.weights.get(str(node.weight)),
    )
    match node.operation, node.shape:
        case "state", ():
            return not sizes and node.size == graph.dimension and not node.whole
        case ("letter" | "number", ()):
            return not sizes and node.size == 1 and not node.whole
        case "constant", ():
            fits = array is not None and (array.dtype, array.size) == (graph.dtype, node.size)
            return fits and not sizes and not node.whole
        case "take", ():
            if array is None or (array.dtype, array.shape) != (np.dtype(np.int64), (node.size,)):
                return False
            return bool(array.min() >= 0 and array.max() < sum(sizes))
        case "lookup", (rows, width):
            return sizes == [rows * width, node.size / width]
        case "linear", (g, m, k, n, terms):
            fits = sizes[:2] == [g * m * k, g * k * n] and sizes[2:] in ([], [node.size])
            return fits and node.size == g * m * n and terms >= k + len(sizes[2:])
        case ("sum" | "largest" | "argmax" | "centre", (groups, _)):
            size = math.prod(node.shape)
            return sizes == [size] and node.size == (size if node.operation == "centre" else groups)
        case ("rnn" | "rnn-relu" | "gru" | "lstm", ()):
            return _is_cell(node, [program[index] for index in node.inputs])
        case ("lookup" | "linear" | "sum" | "largest" | "argmax" | "centre", _):
            return False
        case _:
            return (
                not node.shape
                and node.size == max(sizes, default=0)
                and set(sizes) <= {1, node.size}
            )


def _is_cell(node: Node, inputs: list[Node]) -> bool:
    """A kernel may add its two products term by term, so each must pay for both."""
    halves, hidden = inputs[:2], node.size / (2 if node.operation == "lstm" else 1)
    gates = GATES[node.operation]
    sizes = [gates * hidden] * 2 + [hidden] * (gates > 1)
    if [n.size for n in inputs] != sizes or any(
        half.operation != "linear" or half.whole for half in halves
    ):
        return False
    terms = sum(half.shape[2] for half in halves) + JOINED_TERMS
    return all(half.shape[4] >= terms for half in halves)
