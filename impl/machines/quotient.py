"""The minimal quotient of a machine, and the words that tell its states apart.

A missing transition is observably missing: a partial machine gains no sink.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.impl.machines.mealy import Mealy
from neuralese.impl.machines.refinement import coarsest_partition, rank_columns

VECTOR_ROUNDS = 64


@dataclass(frozen=True)
class Quotient:
    machine: Machine
    """Its states are numbered in the order of their first members. Every start is kept."""
    block_of: Indices
    """The quotient state of each original state, or `UNDEFINED` if that is unreachable."""
    members: Indices
    """The first original state in each quotient state."""


def minimal_quotient(machine: Machine, labels: Indices | None = None) -> Quotient:
    """Merge the reachable states that no word separates. `labels` overrides the observations."""
    kept = np.flatnonzero(reachable(machine))
    sink = len(kept)
    compact = np.full(machine.states + 1, sink)
    compact[kept] = np.arange(sink)
    transitions = compact[machine.transitions[:, kept]]
    transitions = np.hstack([transitions, np.full((machine.letters, 1), sink)])
    shown = (machine.observations if labels is None else labels)[kept]
    blocks = coarsest_partition(transitions, np.append(shown + 2, 0))[:sink]
    first = np.full(sink + 1, sink)
    np.minimum.at(first, blocks, np.arange(sink))
    leads = first[blocks] == np.arange(sink)
    block_of = np.full(machine.states + 1, UNDEFINED)
    block_of[kept] = (np.cumsum(leads) - 1)[first[blocks]]
    members, names = kept[leads], machine.state_names
    quotient = Machine(
        machine.alphabet,
        block_of[machine.transitions[:, members]],
        machine.observations[members],
        block_of[machine.starts],
        machine.class_names,
        names and tuple(names[state] for state in members.tolist()),
    )
    return Quotient(quotient, block_of[:-1], members)


def minimal_mealy(mealy: Mealy) -> tuple[Quotient, Mealy]:
    """The quotient of a Mealy machine's graph, and the Mealy machine on it."""
    quotient = minimal_quotient(mealy.graph, rank_columns(mealy.outputs + 1))
    return quotient, Mealy(quotient.machine, mealy.outputs[:, quotient.members])


def reachable(machine: Machine) -> np.ndarray[tuple[int], np.dtype[np.bool_]]:
    """Which states some word reaches from a start."""
    seen = np.zeros(machine.states + 1, dtype=np.bool_)
    seen[UNDEFINED] = True
    seen[machine.starts] = True
    frontier = machine.starts
    for _ in range(VECTOR_ROUNDS):
        if not len(frontier):
            return seen[:-1]
        fresh = np.zeros_like(seen)
        fresh[machine.transitions.take(frontier, axis=1)] = True
        frontier = np.flatnonzero(fresh & ~seen)
        seen[frontier] = True
    # A long chain would need a round per state, so the rest goes state by state.
    rows, visited, stack = machine.transitions.tolist(), seen.tolist(), frontier.tolist()
    while stack:
        state = stack.pop()
        for row in rows:
            if not visited[row[state]]:
                visited[row[state]] = True
                stack.append(row[state])
    return np.array(visited[:-1])


def separating_word(machine: Machine, first: int, second: int) -> tuple[int, ...] | None:
    """A shortest word after which two states differ in class or in being defined, if any.

    This is Hopcroft and Karp's search, breadth first. A pair that is linked by earlier pairs
    cannot be separated sooner than they are, so fewer pairs than states are ever expanded.
    """
    leader: dict[int, int] = {}

    def find(state: int) -> int:
        while state in leader:
            leader[state] = above = leader.get(leader[state], leader[state])
            state = above
        return state

    steps: list[tuple[int, int]] = []
    queue = deque([(first, second, UNDEFINED, UNDEFINED)])
    while queue:
        one, other, previous, letter = queue.popleft()
        if find(one) == find(other):
            continue
        if UNDEFINED in (one, other) or machine.observations[one] != machine.observations[other]:
            word = []
            while previous != UNDEFINED:
                word.append(letter)
                previous, letter = steps[previous]
            return tuple(reversed(word))
        leader[find(one)] = find(other)
        for action, (left, right) in enumerate(machine.transitions[:, [one, other]].tolist()):
            queue.append((left, right, len(steps), action))
        steps.append((previous, letter))
    return None
