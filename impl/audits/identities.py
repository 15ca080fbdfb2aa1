"""Words that return a task to the state that it was in, found from its transition table alone.

Candidates are the shortest simple cycles through a few states. If every letter is a permutation,
each is raised to its order, which makes it a relation: an identity at every state.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import lcm
from typing import Any

import numpy as np
from scipy.sparse import csgraph, csr_array

from neuralese.impl.audits.words import Mask
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine

LONGEST_LOOP = 4096
MOST_ANCHORS = 32
EDGE_BUDGET = 2**21
"""Anchors times edges: a large task is searched from fewer states."""
EDGES_TRIED = 1024


@dataclass(frozen=True)
class Loop:
    word: tuple[int, ...]
    fixed: Mask
    """The states that the word leads back to themselves."""

    @classmethod
    def of(cls, machine: Machine, word: Sequence[int]) -> "Loop":
        return cls(tuple(word), _action(machine, word) == np.arange(machine.states))

    @property
    def everywhere(self) -> bool:
        return bool(self.fixed.all())


def derive_loops(machine: Machine, count: int) -> list[Loop]:
    """Up to `count` loops of a machine whose states are all reachable.

    Relations come first, loops that only idle in a sink last, and shorter before longer.
    """
    graph = _graph(machine.transitions)
    words: set[tuple[int, ...]] = set()
    for anchor in _anchors(machine, graph):
        words.update(islice(_cycles_through(machine, graph, anchor), 2 * count))
    candidates = sorted(words, key=lambda word: (len(word), word))[: 8 * count]
    if (np.sort(machine.transitions) == np.arange(machine.states)).all():
        orders = {word: _order(_action(machine, word)) for word in candidates}
        relations = {w * order for w, order in orders.items() if len(w) * order <= LONGEST_LOOP}
        candidates = list(relations) or candidates
    moving = (machine.transitions != np.arange(machine.states)).any(0)

    def rank(loop: Loop) -> tuple[bool, bool, int, tuple[int, ...]]:
        return not loop.everywhere, not moving[loop.fixed].any(), len(loop.word), loop.word

    return sorted((Loop.of(machine, word) for word in candidates), key=rank)[:count]


def _action(machine: Machine, word: Sequence[int]) -> Indices:
    return machine.run(np.arange(machine.states), np.array([word]))


def _graph(transitions: Indices) -> Any:
    letters, sources = np.nonzero(transitions != UNDEFINED)
    edges = (sources, transitions[letters, sources])
    return csr_array((np.ones(len(sources)), edges), shape=(transitions.shape[1],) * 2)


def _order(permutation: Indices) -> int:
    _, cycles = csgraph.connected_components(_graph(permutation[None]), connection="weak")
    return lcm(*np.unique(np.bincount(cycles)).tolist())


def _anchors(machine: Machine, graph: Any) -> list[int]:
    """States on cycles, spread over the numbering."""
    _, component = csgraph.connected_components(graph, connection="strong")
    on_cycle = np.flatnonzero((np.bincount(component)[component] > 1) | (graph.diagonal() > 0))
    most = min(MOST_ANCHORS, max(1, EDGE_BUDGET // machine.transitions.size), len(on_cycle))
    return [int(on_cycle[index * len(on_cycle) // most]) for index in range(most)]


def _cycles_through(machine: Machine, graph: Any, anchor: int) -> Iterator[tuple[int, ...]]:
    """The shortest way round through each edge off the search tree, if no state repeats."""
    options = {"unweighted": True, "return_predecessors": True, "limit": LONGEST_LOOP}
    out, previous = csgraph.dijkstra(graph, indices=anchor, **options)
    back, following = csgraph.dijkstra(graph.T, indices=anchor, **options)
    lengths = out + 1 + np.append(back, np.inf)[machine.transitions]
    tree = np.flatnonzero(previous >= 0)
    lengths[_joining(machine, previous[tree], tree), previous[tree]] = np.inf
    edges = np.flatnonzero(lengths <= LONGEST_LOOP)
    edges = edges[np.argsort(lengths.flat[edges], kind="stable")][:EDGES_TRIED]
    found = set()
    for letter, source in zip(*(part.tolist() for part in np.divmod(edges, len(out))), strict=True):
        there = _chain(previous, source)[::-1]
        path = there + _chain(following, int(machine.transitions[letter, source]))
        word = _joining(machine, np.array(path[:-1]), np.array(path[1:])).tolist()
        word[len(there) - 1] = letter
        if len(set(path)) == len(word) and tuple(word) not in found:
            found.add(tuple(word))
            yield tuple(word)


def _joining(machine: Machine, sources: Indices, targets: Indices) -> Indices:
    """The first letter that leads from each source to its target."""
    return np.asarray((machine.transitions[:, sources] == targets).argmax(0))


def _chain(links: Indices, state: int) -> list[int]:
    """The states from `state` to the root of a search tree."""
    states = [state]
    while links[states[-1]] >= 0:
        states.append(int(links[states[-1]]))
    return states
