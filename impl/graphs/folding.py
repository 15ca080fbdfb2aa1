"""Recognising a step of the form h ← A[a]·h + b[a], and a readout that ends in a matrix."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.graphs.graph import Depends, Graph, dependence
from neuralese.impl.graphs.running import Folded
from neuralese.impl.machines.machine import Indices
from neuralese.spec.graph import Program

MAX_NUMBERS = 2**26

_ADDITIVE = ("state", "take", "sum", "centre", "add", "negate")
_MUST_BE_FIXED = {"divide": (1,), "where": (0,), "lookup": (1,)}
"""For an operation that is linear in its other inputs, those that may not depend on the state."""


class Affine(NamedTuple):
    """In float64, without the model's rounding: a proof must still run the graph's enclosure."""

    matrices: NDArray[np.float64]
    offsets: NDArray[np.float64]


def is_affine(graph: Graph, program: Program) -> bool:
    """Whether, for each letter, the program is an affine function of the state."""
    varies = [Depends.STATE in on for on in dependence(program)]
    for place, node in enumerate(program):
        inputs = [varies[index] for index in node.inputs]
        if not varies[place] or node.operation in _ADDITIVE:
            continue
        if node.operation in ("multiply", "linear"):
            linear = not all(inputs[:2])
        else:
            fixed = _MUST_BE_FIXED.get(node.operation, range(len(inputs)))
            linear = not any(inputs[index] for index in fixed)
        if not linear:
            return False
    return True


def affine_form(graph: Graph, program: Program) -> Affine | None:
    """`matrices[letters, size, dimension]` and `offsets[letters, size]`; None if there are none."""
    letters = graph.letters if program is graph.programs.step else 1
    shape = (program[-1].size, letters, graph.dimension + 1)
    if not is_affine(graph, program) or np.prod(shape) > MAX_NUMBERS:
        return None
    basis = np.eye(graph.dimension, graph.dimension + 1)[:, None]
    images = Folded(graph, program, dtype=np.float64)(basis, slice(None))
    images = np.broadcast_to(images, shape).transpose(1, 0, 2)
    return Affine(images[..., :-1] - images[..., -1:], images[..., -1].copy())


def origins(graph: Graph, program: Program, place: int) -> tuple[Indices, Indices]:
    """For each coordinate of a value, the node that computes it and its position there."""
    node = program[place]
    if node.operation != "take" or node.whole:
        return np.full(node.size, place), np.arange(node.size)
    parts = zip(*(origins(graph, program, index) for index in node.inputs), strict=True)
    places, positions = (np.concatenate(part)[graph.weights[str(node.weight)]] for part in parts)
    return places, positions


def last_matrix(graph: Graph) -> tuple[int, Indices] | None:
    """The product with a fixed matrix that gives the logits, and the row of each.

    A logit that is a constant has the row -1.
    """
    program = graph.programs.readout
    places, positions = origins(graph, program, len(program) - 1)
    fixed = np.array([on == Depends.NOTHING for on in dependence(program)])
    computed = np.unique(places[~fixed[places]])
    if len(computed) != 1:
        return None
    node = program[computed[0]]
    if node.operation != "linear" or node.shape[0] * node.shape[3] != 1 or node.whole:
        return None
    if not fixed[[node.inputs[0], *node.inputs[2:]]].all():
        return None
    return int(computed[0]), np.where(fixed[places], -1, positions)
