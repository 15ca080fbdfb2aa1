"""Reasons, known before any training, why it will not give a proof."""

import math

import numpy as np

from neuralese.impl.graphs.folding import is_affine
from neuralese.impl.graphs.graph import Depends, Graph, dependence
from neuralese.impl.machines.machine import Machine
from neuralese.impl.machines.quotient import minimal_quotient
from neuralese.impl.provers import transitions
from neuralese.impl.repair.gates import gates_of
from neuralese.impl.repair.weights import Weights

MAX_NUMBERS = 2**24
"""In one value of a training step: transitions times letters times the step's width."""

JUMPS = ("argmax", "floor", "remainder")
DRIFT = (
    "cannot forget an error while it keeps the task's states apart, so it is right at every "
    "depth only if its arithmetic is exact, which training does not give"
)


def obstacle(weights: Weights, dynamics: str, machine: Machine) -> str | None:
    graph, minimal = weights.graph, minimal_quotient(machine).machine
    if not weights.trainable:
        return "the model holds no weights that can be trained"
    if is_affine(graph, graph.programs.step) and _must_remember(minimal):
        return f"an affine recurrence {DRIFT}"
    if dynamics == "projective" and _must_remember(minimal):
        return f"a linear recurrence, even if normalised, {DRIFT}"
    if jump := _jump(graph):
        return f"the state passes through {jump}, which has no gradient to train by"
    count, width = transitions.transition_count(machine), _width(graph)
    boxed = count * max(graph.dimension, machine.letters)
    if boxed > transitions.MAX_NUMBERS or count * machine.letters * width > MAX_NUMBERS:
        return (
            f"the task is too large: repair needs a box for each of {count:,} transitions, and "
            f"follows each under {machine.letters:,} letters. For a group, try its generators"
        )
    if gates_of(graph.programs.step) and graph.dimension < math.log2(minimal.states):
        return (
            f"too few units: {graph.dimension} saturated ones cannot tell apart the task's "
            f"{minimal.states:,} states"
        )
    return None


def _must_remember(minimal: Machine) -> bool:
    """Whether no number of last letters settles the state. Of a partial task this is not asked."""
    blocks, count = np.arange(minimal.states), minimal.states + 1
    while minimal.complete and blocks.max() + 1 < count:
        count = blocks.max() + 1
        blocks = np.unique(blocks[minimal.transitions], axis=1, return_inverse=True)[1].ravel()
    return minimal.complete and bool(count > 1)


def _jump(graph: Graph) -> str | None:
    for program in (graph.programs.step, graph.programs.readout):
        for node, on in zip(program, dependence(program), strict=True):
            if Depends.STATE in on and (node.whole or node.operation in JUMPS):
                return node.operation if node.operation in JUMPS else "an integer"
    return None


def _width(graph: Graph) -> int:
    nodes = zip(graph.programs.step, dependence(graph.programs.step), strict=True)
    return max((node.size for node, on in nodes if Depends.STATE in on), default=1)
