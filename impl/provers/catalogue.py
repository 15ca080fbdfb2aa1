"""Every prover that can give a certificate, in the order in which they are tried."""

from collections.abc import Callable
from typing import NamedTuple

from neuralese.impl.graphs.graph import Graph
from neuralese.impl.machines.machine import Machine
from neuralese.impl.provers import closure, cones, regions
from neuralese.impl.runtime.budget import Budget
from neuralese.spec.certificate import Certificate


class Prover(NamedTuple):
    applies: Callable[[Graph], bool]
    prove: Callable[[Graph, Machine, Budget], Certificate | None]
    share: float
    """Of the budget that is left at its turn."""


QUICK = (
    Prover(closure.applies, closure.prove_closure, 0.4),
    Prover(closure.layers_apply, closure.prove_layers, 0.3),
)
"""These succeed or give up early, and so come before the attacks."""

FINITE = (Prover(cones.applies, cones.prove_cones, 0.6),)
"""These raise the lower end of the bracket, even of a model that is refuted."""

ENDLESS = (Prover(regions.applies, regions.prove_regions, 0.5),)
"""These prove all depths or nothing, and so run only while there is no witness."""
