"""A finite machine that follows the model: each letter leads to the nearest of some states."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from neuralese.impl.certificates.rounding import require
from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.impl.provers.ellipsoids.probes import Probes

APART = 1e3
"""The distance between states of different task states or kinds."""

SETTLING = 14
"""Letters that are counted after a trap of the task is entered, while its gates close."""

SAMPLES = 256
SAMPLE_LENGTH = 24


class Net(NamedTuple):
    """Nodes in breadth-first order, the starts first. Edges are in the order of their sources."""

    points: Floats
    states: Indices
    kinds: Indices
    """Only nodes of one task state and one kind may stand in for each other."""
    sources: Indices
    letters: Indices
    targets: Indices


def moves(machine: Machine, states: Indices) -> tuple[Indices, Indices]:
    """Rows, and the letters that the task allows them."""
    rows, letters = np.nonzero(machine.transitions[:, states].T != UNDEFINED)
    return rows, letters


def fit_probes(probes: Probes, machine: Machine) -> None:
    """On the ends of words that often repeat themselves."""
    rng, index = np.random.default_rng(0), np.arange(SAMPLES)
    rows = index % len(machine.starts)
    points, states = probes.graph.initial[rows].astype(float), machine.starts[rows]
    words = rng.integers(machine.letters, size=(SAMPLE_LENGTH, SAMPLES))
    periods, ends = rng.choice([1, 2, 3, SAMPLE_LENGTH], SAMPLES), rng.integers(12, size=SAMPLES)
    for place in range(SAMPLE_LENGTH):
        letters = words[np.where(SAMPLE_LENGTH - place > ends, place % periods, place), index]
        points, states = probes.step(points, letters), machine.step(states, letters)
    probes.fit(points, states * machine.letters + letters)


def build_net(probes: Probes, machine: Machine, spacing: float, most: int) -> Net:
    """A state becomes a node unless one lies within `spacing` of it.

    Its kind is its last letter and, in a trap, how long it has been there.
    """
    points, states = probes.graph.initial.astype(float), machine.starts
    kinds = np.full(len(states), -1)
    places = keyed(probes.places(points), states, kinds)
    traps = (machine.transitions == np.arange(machine.states)).all(axis=0)
    traps[machine.starts] = False
    sources, letters, arrivals, done = [], [], [], 0
    while done < len(points):
        require(len(points) <= most and not probes.budget.passed, "there are too many sets")
        rows, chosen = moves(machine, states[done:])
        rows, done = rows + done, len(points)
        if not len(rows):
            break
        after, ends = probes.step(points[rows], chosen), machine.step(states[rows], chosen)
        ages = traps[states[rows]] * np.minimum(kinds[rows] // machine.letters + 1, SETTLING)
        sorts = ages * machine.letters + chosen
        found = keyed(probes.places(after), ends, sorts)
        require(np.isfinite(found), "a state is not finite")
        new = np.flatnonzero(KDTree(places).query(found)[0] > spacing)
        new = new[_thinned(found[new], spacing)]
        probes.budget.spend(1e-3 + 2e-6 * len(places) + 5e-5 * len(found))
        points, states = np.vstack([points, after[new]]), np.append(states, ends[new])
        places, kinds = np.vstack([places, found[new]]), np.append(kinds, sorts[new])
        sources.append(rows)
        letters.append(chosen)
        arrivals.append(found)
    require(len(arrivals) > 0, "the task has no word")
    targets = KDTree(places).query(np.vstack(arrivals))[1]
    return Net(points, states, kinds, np.concatenate(sources), np.concatenate(letters), targets)


def keyed(places: Floats, states: Indices, kinds: Indices) -> Floats:
    return np.column_stack([places, APART * states, APART * kinds])


def _thinned(places: Floats, near: float) -> list[int]:
    """Rows that leave no other row further away than `near`."""
    kept, covered = [], np.zeros(len(places), dtype=bool)
    for row, neighbours in enumerate(KDTree(places).query_ball_point(places, near)):
        if not covered[row]:
            kept.append(row)
            covered[neighbours] = True
    return kept
