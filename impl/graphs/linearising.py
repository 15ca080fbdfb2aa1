"""A graph that is affine in its state, as the matrices whose ranks `kernel` measures."""

from typing import NamedTuple

import numpy as np

from neuralese.impl.graphs.folding import MAX_NUMBERS, Affine, affine_form, is_affine
from neuralese.impl.graphs.graph import Depends, Graph, dependence
from neuralese.impl.graphs.model import Floats, OperatorArrays
from neuralese.spec.errors import InputError, TooLargeError
from neuralese.spec.graph import Node, Program

_NOTHING = Node(operation="number", size=1)


class Switched(NamedTuple):
    """z ← operators[a]·z + offsets[a], observed through `readout`, all in the model's dtype."""

    operators: Floats
    readout: Floats
    offsets: Floats | None = None
    before_head: bool = False
    """The logits are not affine, so `readout` gives everything that they are computed from."""


def require_affine(graph: Graph) -> None:
    step = graph.programs.step
    if bent := _bent(graph, step):
        message = (
            "the step is not linear or affine in the state, so it has no observable kernel: "
            f"it applies {step[min(bent)].operation}"
        )
        if isinstance(graph.arrays, OperatorArrays):
            message += "; --dynamics linear gives the ranks of the matrices alone"
        raise InputError(message)


def switched(graph: Graph) -> Switched:
    """The step must be affine. A head that is not is observed at its inputs."""
    matrices, offsets = _form(graph, graph.programs.step)
    readout = graph.programs.readout
    bent = _bent(graph, readout)
    straight = tuple(_NOTHING if place in bent else node for place, node in enumerate(readout))
    varies = dependence(straight)
    inputs = {i for place in bent for i in readout[place].inputs if Depends.STATE in varies[i]}
    ends = inputs if len(readout) - 1 in bent else {len(readout) - 1}
    rows = [_form(graph, straight[: end + 1]).matrices[0] for end in sorted(ends)]
    return Switched(
        matrices.astype(graph.dtype),
        np.concatenate(rows).astype(graph.dtype),
        offsets.astype(graph.dtype) if offsets.any() else None,
        before_head=len(readout) - 1 in bent,
    )


def with_constant(operators: Floats, offsets: Floats, states: Floats) -> tuple[Floats, Floats]:
    """An affine system and its states as linear ones, with one more coordinate that stays 1."""
    letters, size = offsets.shape
    wider = np.zeros((letters, size + 1, size + 1), operators.dtype)
    wider[:, :size, :size], wider[:, :size, size], wider[:, size, size] = operators, offsets, 1
    return wider, np.pad(states, [(0, 0), (0, 1)], constant_values=1)


def _bent(graph: Graph, program: Program) -> set[int]:
    """The places of the values that are not affine in the state."""
    bent: set[int] = set()
    straight: Program = ()
    for place, node in enumerate(program):
        if bent.intersection(node.inputs) or not is_affine(graph, (*straight, node)):
            bent.add(place)
        straight += (_NOTHING if place in bent else node,)
    return bent


def _form(graph: Graph, program: Program) -> Affine:
    if (form := affine_form(graph, program)) is None:
        raise TooLargeError(f"the model's matrices would hold over {MAX_NUMBERS:,} numbers")
    return form
