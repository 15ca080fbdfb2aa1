"""The graph of each `--dynamics`."""

from collections.abc import Callable

import numpy as np

from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import (
    ArrayModel,
    CellArrays,
    Layer,
    OperatorArrays,
    OperatorDynamics,
)
from neuralese.impl.graphs.writer import Writer
from neuralese.impl.machines.groups import all_permutations


def graph_of(arrays: ArrayModel | Graph) -> Graph:
    if isinstance(arrays, Graph):
        return arrays
    writer = Writer(arrays.initial)
    if isinstance(arrays, CellArrays):
        step, logits = _cells(writer, arrays)
    else:
        image = writer.linear(_operator(writer, arrays), writer.state)
        step = _SETTLE[arrays.dynamics](writer, arrays, image)
        logits = _logits(writer, arrays, writer.state)
    return writer.graph(arrays.letters, step, logits, arrays)


def _operator(writer: Writer, arrays: OperatorArrays) -> int:
    if arrays.entries is None:
        operators = writer.constant(arrays.matrices(), "operators")
        return writer.lookup(operators, arrays.letters, writer.letter)
    points, entries = len(arrays.entries), writer.constant(arrays.entries, "entries")
    places = writer.constant(all_permutations(points) + points * np.arange(points), "#entries")
    chosen = writer.lookup(places, arrays.letters, writer.letter)
    total, *rest = (
        writer.lookup(entries, points**2, writer.take([i], chosen)) for i in range(points)
    )
    for entry in rest:
        total = writer.node("add", total, entry)
    return total


def _normalised(writer: Writer, arrays: OperatorArrays, image: int) -> int:
    squares = writer.node("sum", writer.node("square", image), size=1, shape=(1, arrays.dimension))
    return writer.node("divide", image, writer.node("sqrt", squares))


def _retracted(writer: Writer, arrays: OperatorArrays, image: int) -> int:
    assert arrays.anchors is not None
    classes = len(arrays.readout)
    winner = writer.node("argmax", _logits(writer, arrays, image), size=1, shape=(1, classes))
    return writer.lookup(writer.constant(arrays.anchors, "anchors"), classes, winner)


_SETTLE: dict[OperatorDynamics, Callable[[Writer, OperatorArrays, int], int]] = {
    "linear": lambda writer, arrays, image: image,
    "projective": _normalised,
    "tanh": lambda writer, arrays, image: writer.node("tanh", image),
    "retract": _retracted,
}


def _cells(writer: Writer, arrays: CellArrays) -> tuple[int, int]:
    places = np.arange(arrays.dimension).reshape(-1, arrays.hidden)
    parts, depth = [writer.take(part, writer.state) for part in places], len(arrays.layers)
    logits = _logits(writer, arrays, parts[depth - 1])
    signal = writer.lookup(writer.constant(arrays.inputs, "inputs"), arrays.letters, writer.letter)
    for index, layer in enumerate(arrays.layers):
        named = zip(Layer._fields, layer, strict=True)
        weights = [writer.constant(weight, f"{name}_l{index}") for name, weight in named]
        parts[index::depth] = writer.cell(arrays.dynamics, signal, parts[index::depth], weights)
        signal = parts[index]
    return writer.joined(*parts), logits


def _logits(writer: Writer, arrays: ArrayModel, x: int) -> int:
    """Equal rows are computed once: BLAS may sum them in different orders, and break their tie."""
    parts, rows = [writer.constant(arrays.readout, "readout")], arrays.readout
    if isinstance(arrays, CellArrays):
        parts.append(writer.constant(arrays.readout_bias, "readout_bias"))
        rows = np.column_stack([rows, arrays.readout_bias])
    _, first, copies = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    if len(first) == len(rows):
        return writer.linear(parts[0], x, *parts[1:], terms=writer.size(x) + 1)
    parts = [writer.take(np.arange(writer.size(p)).reshape(len(rows), -1)[first], p) for p in parts]
    return writer.take(copies, writer.linear(parts[0], x, *parts[1:], terms=writer.size(x) + 1))
