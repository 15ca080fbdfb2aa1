"""Recognising a captured graph that an array file can hold: like cells under one linear head.

This reads the graph, and runs nothing of the model. Every coordinate is followed to its origin.
"""

from contextlib import suppress

import numpy as np

from neuralese.impl.graphs.folding import last_matrix, origins
from neuralese.impl.graphs.graph import Depends, Graph, dependence
from neuralese.impl.graphs.model import GATES, ArrayModel, Floats, array_model
from neuralese.impl.graphs.running import TABLE_NUMBERS, Folded
from neuralese.impl.machines.machine import Indices
from neuralese.spec.graph import Program

_EXACT = ("letter", "constant", "take", "lookup", "equal")


class _Other(Exception):
    """The graph does something else."""


def stock_arrays(graph: Graph) -> ArrayModel | None:
    """The same model as arrays, with its state in their order; None if it has no such form."""
    with suppress(_Other):
        return _arrays(graph)
    return None


def _arrays(graph: Graph) -> ArrayModel:
    step = graph.programs.step
    cells = [place for place, node in enumerate(step) if node.operation in GATES]
    _require(len({(step[place].operation, step[place].size) for place in cells}) == 1)
    kind = step[cells[0]].operation
    hidden = step[cells[0]].size // (2 if kind == "lstm" else 1)
    arrays, held_at, memory_at = {}, [], []
    for index, place in enumerate(cells):
        fed, held, *old = step[place].inputs
        signal = step[fed].inputs[1]
        if index == 0:
            _require(graph.letters * step[signal].size <= TABLE_NUMBERS)
            arrays["inputs"] = _exact(graph, step, signal, Depends.LETTER).T
        else:
            _require(_is(origins(graph, step, signal), cells[index - 1], np.arange(hidden)))
        for side, half in (("ih", fed), ("hh", held)):
            arrays[f"weight_{side}_l{index}"], arrays[f"bias_{side}_l{index}"] = _weights(
                graph, step, half
            )
        held_at.append(_in_state(graph, step, step[held].inputs[1]))
        if kind == "lstm":
            memory_at.append(_in_state(graph, step, *old))
        elif old:
            _require(np.array_equal(_in_state(graph, step, *old), held_at[-1]))
    order = np.concatenate(held_at + memory_at)
    _require({len(part) for part in held_at + memory_at} == {hidden})
    _require(np.array_equal(np.sort(order), np.arange(graph.dimension)))
    places, positions = origins(graph, step, len(step) - 1)
    for index, at in enumerate(held_at + memory_at):
        half, layer = divmod(index, len(cells))
        _require(_is((places[at], positions[at]), cells[layer], half * hidden + np.arange(hidden)))
    arrays |= _head(graph, held_at[-1]) | {"initial": graph.initial[:, order]}
    return array_model(kind, arrays)


def _head(graph: Graph, top: Indices) -> dict[str, Floats]:
    readout = graph.programs.readout
    if (found := last_matrix(graph)) is None:
        raise _Other
    place, rows = found
    _require(np.array_equal(_in_state(graph, readout, readout[place].inputs[1]), top))
    weight, bias = _weights(graph, readout, place)
    weight, bias = weight[rows], bias[rows]
    places, positions = origins(graph, readout, len(readout) - 1)
    for row in np.flatnonzero(rows < 0):
        weight[row] = 0 * weight[row]
        bias[row] = _exact(graph, readout, places[row])[positions[row], 0] or 0 * bias[row]
    return {"readout": weight, "readout_bias": bias}


def _weights(graph: Graph, program: Program, place: int) -> tuple[Floats, Floats]:
    weight, _, *bias = program[place].inputs
    matrix = _exact(graph, program, weight).reshape(program[place].size, -1)
    shift = _exact(graph, program, bias[0])[:, 0] if bias else 0
    return matrix, np.full(len(matrix), shift, matrix.dtype)


def _exact(graph: Graph, program: Program, place: int, on: Depends = Depends.NOTHING) -> Floats:
    """A value that no rounding touches, as `[size, letters]` if it may depend on the letter."""
    _require(dependence(program)[place] in on)
    pending, seen = [place], set[int]()
    while pending:
        node = program[pending.pop()]
        _require(node.operation in _EXACT)
        pending.extend(set(node.inputs) - seen)
        seen.update(node.inputs)
    value = Folded(graph, program[: place + 1])(graph.initial[0, :, None, None], slice(None))
    return np.broadcast_to(value[..., 0], (len(value), graph.letters if on else 1))


def _in_state(graph: Graph, program: Program, place: int) -> Indices:
    places, positions = origins(graph, program, place)
    _require(all(program[index].operation == "state" for index in np.unique(places)))
    return positions


def _is(found: tuple[Indices, Indices], place: int, positions: Indices) -> bool:
    return bool((found[0] == place).all()) and np.array_equal(found[1], positions)


def _require(condition: bool) -> None:
    if not condition:
        raise _Other
