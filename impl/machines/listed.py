"""A machine as a file lists it, by names, and the tables that follow from that."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine, listing
from neuralese.impl.machines.mealy import Mealy
from neuralese.spec.errors import InputError, TooLargeError

MAX_TRANSITIONS = 2**25
BINARY_CLASSES = ("reject", "accept")

Labels = Literal["whole", "split"]


class FileOptions(NamedTuple):
    """What the user has said about a file."""

    start: str | int | None = None
    labels: Labels | None = None
    letters: Sequence[str] | None = None


class Edge(NamedTuple):
    source: str
    letter: str
    target: str
    output: str | None = None


@dataclass(frozen=True)
class Listed:
    states: Sequence[str]
    edges: Sequence[Edge]
    starts: Sequence[str]
    shown: Sequence[bool | str | None] | None
    """Whether each state accepts, or its output, or None if nothing is asked. None for Mealy."""
    alphabet: Sequence[str] = ()
    classes: Sequence[str] = ()
    """The first letters and classes, in order, where the file states them."""

    def tabulated(self, start: str | int | None) -> Machine | Mealy:
        """Letters and outputs are sorted by name, with numbers by value."""
        if start is None and not self.starts:
            raise InputError(
                "no start state; name it with --start, or mark it with an edge such as "
                f"__start0 -> s0. The states are {listing(self.states)}"
            )
        if not self.edges:
            raise InputError("the machine has no transitions")
        sources, letters, targets, outputs = zip(*_deterministic(self.edges), strict=True)
        alphabet = tuple(dict.fromkeys([*self.alphabet, *ordered(letters)]))
        require_tabulable(len(alphabet), len(self.states))
        where = (_numbered(letters, alphabet), _numbered(sources, self.states))
        transitions = np.full((len(alphabet), len(self.states)), UNDEFINED)
        transitions[where] = _numbered(targets, self.states)
        if self.shown is None:
            classes, observations = ordered(outputs), np.full(len(self.states), UNDEFINED)
        else:
            named = ordered(shown for shown in self.shown if isinstance(shown, str))
            classes = tuple(dict.fromkeys([*self.classes, *named])) or BINARY_CLASSES
            index: dict[object, int] = {None: UNDEFINED, False: 0, True: 1}
            index |= {name: number for number, name in enumerate(classes)}
            observations = np.array([index[shown] for shown in self.shown])
        first = _numbered(self.starts or self.states[:1], self.states)
        machine = Machine(alphabet, transitions, observations, first, classes, tuple(self.states))
        machine = started(machine, start)
        if self.shown is not None:
            return machine
        table = np.full_like(transitions, UNDEFINED)
        table[where] = _numbered(outputs, classes)
        return Mealy(machine, table)


def started(machine: Machine, start: str | int | None) -> Machine:
    """The machine with that state as its only start, if one is named."""
    if start is None:
        return machine
    return replace(machine, starts=np.array([machine.state_number(start)]))


def require_tabulable(letters: int, states: int) -> None:
    if letters * states > MAX_TRANSITIONS:
        raise TooLargeError(f"letters times states is over the limit of {MAX_TRANSITIONS:,}")


def ordered(names: Iterable[str]) -> tuple[str, ...]:
    def key(name: str) -> tuple[list[str], str]:
        parts = re.split(r"([0-9]+)", name)
        return [part.zfill(20) if odd % 2 else part for odd, part in enumerate(parts)], name

    return tuple(sorted(set(names), key=key))


def _deterministic(edges: Iterable[Edge]) -> Iterable[Edge]:
    distinct: dict[tuple[str, str], Edge] = {}
    for edge in edges:
        other = distinct.setdefault((edge.source, edge.letter), edge)
        if other != edge:
            both = f"leads to both {other.target} and {edge.target}"
            if other.target == edge.target:
                both = f"gives both {other.output!r} and {edge.output!r}"
            raise InputError(
                f"nondeterministic: in state {edge.source}, letter {edge.letter!r} {both}"
            )
    return distinct.values()


def _numbered(names: Iterable[str], order: Sequence[str]) -> Indices:
    index = {name: number for number, name in enumerate(order)}
    return np.array([index[name] for name in names], dtype=np.int64)
