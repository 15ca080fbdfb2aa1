"""From a first net to sets that close."""

import base64
from contextlib import suppress

import numpy as np

from neuralese.impl.certificates.ellipsoids import margins
from neuralese.impl.certificates.forms import FormStep, is_smooth
from neuralese.impl.certificates.programs import Bounds
from neuralese.impl.certificates.rounding import Reals, Rejected, require
from neuralese.impl.graphs.builders import graph_of
from neuralese.impl.graphs.folding import is_affine
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import ArrayModel, Floats
from neuralese.impl.machines.machine import Machine
from neuralese.impl.memory import keep_freed_memory
from neuralese.impl.provers.ellipsoids.cover import Cover
from neuralese.impl.provers.ellipsoids.growth import Growth
from neuralese.impl.provers.ellipsoids.metrics import metrics
from neuralese.impl.provers.ellipsoids.nets import build_net, fit_probes
from neuralese.impl.provers.ellipsoids.probes import Probes
from neuralese.impl.provers.ellipsoids.refinement import PATIENCE, reroute, split
from neuralese.impl.provers.work import is_small
from neuralese.impl.provers.writing import certificate_of
from neuralese.impl.runtime.budget import Budget
from neuralese.spec.certificate import Certificate, Ellipsoids

MAX_DIMENSION = 256
MAX_LETTERS = 64
MAX_NUMBERS = 2**24
"""In the matrices of all sets together, which keeps the certificate under its limit."""

SPACING = 0.35
SWEEPS_PER_SPLIT = 3
NEARLY = 0.6
"""An edge that has used this much of its tolerance is counted with the faulty ones."""


def applies(graph: Graph) -> bool:
    small = graph.dimension <= MAX_DIMENSION and graph.letters <= MAX_LETTERS and is_small(graph)
    return small and is_smooth(graph) and not is_affine(graph, graph.programs.step)


def prove_ellipsoids(
    model: Graph | ArrayModel, machine: Machine, budget: Budget | None = None
) -> Certificate | None:
    """A certificate for all depths, or None."""
    with np.errstate(all="ignore"), suppress(Rejected, np.linalg.LinAlgError):
        proof = _search(graph_of(model), machine, budget or Budget())
        return certificate_of(proof, "all", model, machine)
    return None


def _search(graph: Graph, machine: Machine, budget: Budget) -> Ellipsoids:
    """Sweep the sets towards a fixed point, and split nodes for as long as any edge is faulty."""
    keep_freed_memory()
    probes, bounds = Probes(graph, budget), Bounds(graph)
    most = 2 * MAX_NUMBERS // (max(2, machine.letters) * max(graph.dimension, 32) ** 2)
    fit_probes(probes, machine)
    net = build_net(probes, machine, SPACING, most // 2)
    cover = Cover(net, metrics(probes, net), machine, most)
    growth = Growth(cover, FormStep(graph), budget)
    while True:
        busy = all(growth.sweep() for _ in range(SWEEPS_PER_SPLIT - 1))
        faults = np.zeros(most)
        np.maximum.at(faults, cover.edges // cover.letters, cover.faults[cover.edges])
        if faults.max() > 1:
            cover.tolerances[faults > 1] *= PATIENCE
            cover.stale |= cover.faults > 1
            faults = np.minimum(faults, 1.5) ** 4 * (faults > NEARLY)
        elif busy:
            continue
        elif not (faults := _undecided(cover, bounds, machine)).any():
            budget.spend(growth.work * len(cover.edges))  # for the checker
            return _written(cover)
        budget.spend(5e-3 + 1e-4 * len(cover.edges))
        require(split(cover, faults) or cover.stale[cover.edges].any(), "a set is undecided")
        growth.sweep()
        reroute(cover)


def _undecided(cover: Cover, bounds: Bounds, machine: Machine) -> Reals:
    """1 for each node that may decide wrongly."""
    found, nodes = np.zeros(cover.most), cover.nodes[cover.nodes >= cover.starts]
    for part in np.array_split(nodes, 1 + len(nodes) // 64):
        sets = cover.sets.rows(part)
        sets = sets._replace(axes=sets.axes.astype(float))
        found[part] = ~(margins(bounds, sets, machine.observe(cover.states[part])) > 0)
    return found


def _written(cover: Cover) -> Ellipsoids:
    def table(values: Floats) -> str:
        return base64.b64encode(values.astype("<f4").tobytes()).decode()

    nodes, edges = np.sort(cover.nodes)[cover.starts :], np.sort(cover.edges)
    centres, axes, slow, rails, lows, highs = cover.sets.rows(nodes)
    return Ellipsoids(
        states=tuple(cover.states[nodes].tolist()),
        centres=table(centres),
        axes=table(axes[:, *np.tril_indices(centres.shape[1])]),
        slow=tuple(map(tuple, slow.tolist())),
        rails=table(rails),
        lows=table(lows),
        highs=table(highs),
        targets=tuple(np.searchsorted(nodes, cover.targets[edges]).tolist()),
        shares=table(cover.shares[edges]),
    )
