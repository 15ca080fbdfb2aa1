"""Random words that stay inside a task and end where a decision is asked for.

Each letter is uniform, or drawn by its weight, among those that can still finish that way.
On a complete task that observes every state, the words are therefore uniform.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.spec.errors import TooLargeError

Mask = NDArray[np.bool_]

MOST_BALANCED_CLASSES = 64
MOST_TABLE_ENTRIES = 2**28


@dataclass(frozen=True)
class Sample:
    starts: Indices
    """Rows of the initial state."""
    words: Indices
    """`[rows, length]`, in the smallest integer type that holds a letter."""


def is_unrestricted(machine: Machine) -> bool:
    """Whether every word asks for a decision."""
    return machine.complete and bool((machine.observations != UNDEFINED).all())


def draw(
    machine: Machine,
    length: int,
    count: int,
    rng: np.random.Generator,
    *,
    ends: Mask | None = None,
    balanced: bool = False,
    weights: Floats | None = None,
) -> Sample | None:
    """Words that end in `ends[states]`, by default an observed state. None if there is none.

    With `balanced`, each word first draws the class to end in, unless there are too many classes.
    """
    ends = machine.observations != UNDEFINED if ends is None else ends
    classes = np.unique(machine.observations[ends])
    goals = [ends]
    if balanced and len(classes) <= MOST_BALANCED_CLASSES:
        goals = [ends & (machine.observations == label) for label in classes]
    plans = [plan for goal in goals if len((plan := _Plan(machine, goal, length, weights)).starts)]
    if not plans:
        return None
    choice = rng.integers(len(plans), size=count)
    starts = np.empty(count, dtype=np.int64)
    words = np.empty((length, count), dtype=np.min_scalar_type(machine.letters))
    for index, plan in enumerate(plans):
        rows = np.flatnonzero(choice == index)
        starts[rows] = rng.choice(plan.starts, len(rows))
        plan.walk(machine.starts[starts[rows]], words, rows, rng)
    return Sample(starts, words.T)


def nearest_scored(
    machine: Machine, lengths: Sequence[int], longest: int, weights: Floats | None = None
) -> list[int]:
    """For each length, the nearest from 1 to `longest` at which some word asks for a decision."""
    plan = _Plan(machine, machine.observations != UNDEFINED, longest, weights)
    scored = [n for n in range(longest, 0, -1) if plan.can_finish(n)[machine.starts].any()]
    return sorted({min(scored, key=lambda n: abs(n - length)) for length in lengths if scored})


def letters_avoiding(
    machine: Machine, states: Indices, avoided: Indices, rng: np.random.Generator
) -> Indices:
    """For each state, a uniform letter that leads anywhere but `avoided`; else `UNDEFINED`."""
    return _letters(machine, states, lambda to, rows: (to != avoided[rows]) & (to >= 0), rng)


def _letters_into(
    machine: Machine,
    states: Indices,
    allowed: Mask,
    rng: np.random.Generator,
    weights: Floats | None,
) -> Indices:
    if weights is None:
        return _letters(machine, states, lambda to, _: allowed[to], rng)
    sums = (allowed[machine.transitions[:, states]] * weights[:, None]).cumsum(0)
    return np.asarray((sums >= (1 - rng.random(len(states))) * sums[-1]).argmax(0))


def _letters(
    machine: Machine,
    states: Indices,
    usable: Callable[[Indices, Indices], Mask],
    rng: np.random.Generator,
) -> Indices:
    """A uniform letter among those whose `usable(successors, rows)` holds, or `UNDEFINED`.

    In a large alphabet, guessing a few times is far cheaper than looking at every letter.
    """
    letters, rows = np.empty(len(states), dtype=np.int64), np.arange(len(states))
    for _ in range(machine.letters.bit_length() // 2):
        letters[rows] = rng.integers(machine.letters, size=len(rows))
        rows = rows[~usable(machine.transitions[letters[rows], states[rows]], rows)]
        if not len(rows):
            return letters
    counts = usable(machine.transitions[:, states[rows]], rows).cumsum(0)
    ranks = (rng.random(len(rows)) * counts[-1]).astype(np.int64)
    letters[rows] = np.where(counts[-1] > 0, (counts > ranks).argmax(0), UNDEFINED)
    return letters


class _Plan:
    """Which states can reach a goal in exactly k letters. The sets repeat, and are kept once."""

    def __init__(self, machine: Machine, goal: Mask, length: int, weights: Floats | None) -> None:
        self.free = machine.complete and bool(goal.all())
        if weights is not None and not weights.all():
            drawn = np.where(weights[:, None] > 0, machine.transitions, UNDEFINED)
            machine = replace(machine, transitions=drawn)
        self.machine, self.weights = machine, weights
        self.sets = [np.append(goal, False)]  # the extra entry answers for UNDEFINED
        self.cycle_start = 0
        seen = {self.sets[0].tobytes(): 0}
        while len(self.sets) <= length:
            earlier = np.append(self.sets[-1][machine.transitions].any(0), False)
            self.cycle_start = seen.setdefault(earlier.tobytes(), len(self.sets))
            if self.cycle_start < len(self.sets):
                break
            self.sets.append(earlier)
            if len(self.sets) * machine.states > MOST_TABLE_ENTRIES:
                raise TooLargeError(
                    f"steering words of {length:,} letters through {machine.states:,} states "
                    f"needs over {MOST_TABLE_ENTRIES:,} table entries; ask for shorter words"
                )
        self.starts = np.flatnonzero(self.can_finish(length)[machine.starts])

    def can_finish(self, remaining: int) -> Mask:
        if remaining >= len(self.sets):
            period = len(self.sets) - self.cycle_start
            remaining = self.cycle_start + (remaining - self.cycle_start) % period
        return self.sets[remaining]

    def walk(
        self, states: Indices, words: Indices, rows: Indices, rng: np.random.Generator
    ) -> None:
        """Fill the columns `rows` of `words[length, count]`."""
        if self.free and self.weights is not None:
            for part in np.array_split(words, 1 + words.size // 2**20):
                part[:] = rng.choice(len(self.weights), part.shape, p=self.weights)
            return
        if self.free:
            words[:] = rng.integers(self.machine.letters, size=words.shape, dtype=words.dtype)
            return
        for position in range(len(words)):
            allowed = self.can_finish(len(words) - position - 1)
            letters = _letters_into(self.machine, states, allowed, rng, self.weights)
            words[position, rows] = letters
            states = self.machine.transitions[letters, states]
