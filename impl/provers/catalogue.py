"""Every prover that can give a certificate, in the order in which they are tried."""

import math
from collections.abc import Callable
from typing import NamedTuple

from neuralese.impl.graphs.folding import is_affine
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.machines.machine import Machine
from neuralese.impl.provers import closure, cones, discs, regions, transitions
from neuralese.impl.provers.ellipsoids import search
from neuralese.impl.runtime.budget import Budget
from neuralese.spec.certificate import Certificate


class Prover(NamedTuple):
    applies: Callable[[Graph], bool]
    prove: Callable[[Graph, Machine, Budget, int], Certificate | None]
    """Its last argument is the greatest depth worth proving."""
    share: float
    """Of the budget that is left at its turn."""
    most: float = math.inf
    """Work beyond which it gains little."""


def _any_depth(
    prove: Callable[[Graph, Machine, Budget], Certificate | None],
) -> Callable[[Graph, Machine, Budget, int], Certificate | None]:
    return lambda graph, machine, budget, longest: prove(graph, machine, budget)


def _discs_apply(graph: Graph) -> bool:
    """Cones do better on a linear array file."""
    return discs.applies(graph) and not cones.applies(graph)


def is_curved(graph: Graph) -> bool:
    return regions.applies(graph) and not is_affine(graph, graph.programs.step)


QUICK = (
    Prover(closure.applies, _any_depth(closure.prove_closure), 0.4),
    Prover(closure.layers_apply, _any_depth(closure.prove_layers), 0.3),
)
"""These succeed or give up early, and so come before the attacks."""

FINITE = (
    Prover(cones.applies, _any_depth(cones.prove_cones), 0.6),
    Prover(_discs_apply, discs.prove_discs, 0.7),
)
"""These raise the lower end of the bracket, even of a model that is refuted."""

ENDLESS = (
    Prover(transitions.applies, _any_depth(transitions.prove_transitions), 0.7),
    Prover(is_curved, _any_depth(regions.prove_regions), 0.2, 1.5),
)
"""These prove all depths or nothing, and so run only while there is no witness."""

SLOW = (Prover(search.applies, _any_depth(search.prove_ellipsoids), 1.0),)
"""Likewise, but only after a longer attack, and with what enumeration can spare."""
