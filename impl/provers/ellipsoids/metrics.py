"""A norm at each node of a net, which weighs a direction by how far it will move the gates."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import strtri

from neuralese.impl.certificates.rounding import Mask, require
from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import Indices
from neuralese.impl.provers.ellipsoids.nets import Net
from neuralese.impl.provers.ellipsoids.probes import Probes

NUMBERS_AT_ONCE = 2**17
FORESIGHT = 5
DISCOUNT = 1.3
MEMORY = 8
SLOW = 0.93
MAX_RAILS = 24


class Metrics(NamedTuple):
    factors: Floats
    """For each node, a lower triangular M such that ‖M x‖ is its norm of x."""
    inverses: Floats
    slow: Mask


def metrics(probes: Probes, net: Net) -> Metrics:
    count, size = net.points.shape
    parts = np.array_split(
        np.arange(len(net.sources)), 1 + len(net.sources) * size**2 // NUMBERS_AT_ONCE
    )
    steps = np.empty((len(net.sources), size, size), np.float32)
    local = np.zeros((count, size, size), np.float32)
    local[:, range(size), range(size)] = 0.02 / (1 + net.points**2) + 1e-5
    weights = (1 / np.bincount(net.sources)[net.sources]).astype(np.float32)

    def add(total: Floats, edges: Indices, forms: Floats) -> None:
        for edge, shape in zip(edges.tolist(), forms, strict=True):
            total[net.sources[edge]] += weights[edge] * shape

    for edges in parts:
        require(not probes.budget.passed, "the budget is spent")
        steps[edges], gates = probes.slopes(net.points[net.sources[edges]], net.letters[edges])
        add(local, edges, 2 * gates)
    metric = local
    for _ in range(FORESIGHT):
        later, metric = metric, local.copy()
        for edges in parts:
            add(
                metric, edges, DISCOUNT * steps[edges].mT @ later[net.targets[edges]] @ steps[edges]
            )
    probes.budget.spend(1.5e-9 * len(net.sources) * size**3)
    factors = np.linalg.cholesky(metric[:, ::-1, ::-1])[:, ::-1, ::-1].mT.copy()
    inverses = np.array([strtri(factor, lower=True)[0] for factor in factors])
    return Metrics(factors, inverses, _slow(net, np.abs(steps.diagonal(axis1=1, axis2=2))))


def _slow(net: Net, kept: Floats) -> Mask:
    """Coordinates that keep their own changes along some word, in most nodes of a task state."""
    lasting = np.ones(net.points.shape)
    for _ in range(MEMORY):
        later, lasting = lasting, np.zeros_like(lasting)
        np.maximum.at(lasting, net.sources, kept * later[net.targets])
    slow = np.zeros(lasting.shape, dtype=bool)
    for state in np.unique(net.states):
        usual = np.median(lasting[net.states == state], axis=0)
        slowest = np.argsort(-usual, kind="stable")[:MAX_RAILS]
        slow[np.ix_(net.states == state, slowest)] = usual[slowest] > SLOW**MEMORY
    return slow
