"""What each state of a rollout decides after every word of a set of suffixes.

A state belongs to its packet, the cone of states that stand for its task state, when all of those
decisions are right.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np

from neuralese.impl.audits.rollouts import LOGIT_NUMBERS, Rollout, actions, margins
from neuralese.impl.machines.machine import UNDEFINED, Indices
from neuralese.impl.models.interface import Array
from neuralese.impl.models.libraries import library, on_host, quietly
from neuralese.impl.models.states import leaves, row_numbers, take

Word = tuple[int, ...]

NO_WINNER = -2
"""The decision of tied or non-finite logits."""

BATCH_NUMBERS = 2**18
"""The size of the widest level of one batch of states: small enough to stay in cache."""


def every_word(letters: int, length: int) -> Indices:
    """All words of one length in lexicographic order, as `[letters ** length, length]`."""
    return np.array(list(product(range(letters), repeat=length)), dtype=np.int64)


@dataclass(frozen=True)
class _Level:
    """The prefixes of one length: each extends a node of the level above by one letter."""

    parents: Indices
    letters: Indices
    wanted: Indices
    """The nodes that are themselves suffixes of the set."""


class Suffixes:
    """A set of words in shortlex order, run as a tree so that each prefix is stepped once."""

    def __init__(self, words: Iterable[Sequence[int]]) -> None:
        distinct = {tuple(map(int, word)) for word in words}
        self.words: list[Word] = sorted(distinct, key=lambda word: (len(word), word))
        self.lengths = np.array([len(word) for word in self.words])
        self.levels: list[_Level] = []
        above: dict[Word, int] = {(): 0}
        for length in range(1, len(self.words[-1]) + 1):
            nodes = sorted({word[:length] for word in self.words if len(word) >= length})
            parents = np.array([above[node[:-1]] for node in nodes])
            wanted = np.flatnonzero([node in distinct for node in nodes])
            self.levels.append(_Level(parents, np.array([node[-1] for node in nodes]), wanted))
            above = {node: index for index, node in enumerate(nodes)}

    @classmethod
    def every(cls, letters: int, horizon: int) -> Self:
        """All words of length 0 to `horizon`."""
        return cls(word for length in range(horizon + 1) for word in every_word(letters, length))

    @classmethod
    def sampled(cls, letters: int, horizon: int, width: int, rng: np.random.Generator) -> Self:
        """Of each length all words, or `width` random ones if there are more."""
        words: list[Word] = [()]
        level = words[:]
        for _ in range(horizon):
            total = len(level) * letters
            picks = rng.choice(total, min(total, width), replace=False)
            level = [(*level[pick // letters], pick % letters) for pick in picks.tolist()]
            words.extend(level)
        return cls(words)

    def __len__(self) -> int:
        return len(self.words)

    def targets(self, rollout: Rollout) -> Indices:
        """The class that the task gives each row after each suffix, as `[rows, suffixes]`."""
        own = () if rollout.alphabets is None else rollout.alphabets.T
        keys = np.column_stack([rollout.truth, *own])
        keys, inverse = np.unique(keys, axis=0, return_inverse=True)
        states = keys[:, :1]
        found = [] if self.words[0] else [states]
        for level in self.levels:
            letters = level.letters if rollout.alphabets is None else keys[:, 1 + level.letters]
            states = rollout.machine.step(states[:, level.parents], letters)
            found.append(states[:, level.wanted])
        return rollout.machine.observe(np.hstack(found))[inverse.ravel()]

    def logits(self, rollout: Rollout) -> Iterator[tuple[Indices, Array]]:
        """Batches of row indices, each with its logits as `[rows, suffixes, classes]`."""
        width = max((len(level.parents) for level in self.levels), default=1)
        by_states = BATCH_NUMBERS // (max(row_numbers(rollout.state), 8) * width)
        batch = max(1, min(by_states, LOGIT_NUMBERS // (len(rollout.machine.classes) * len(self))))
        for first in range(0, len(rollout), batch):
            rows = np.arange(first, min(first + batch, len(rollout)))
            with quietly(leaves(rollout.state)[0]):
                logits = self._batch_logits(rollout.take(rows))
            rollout.report(len(rows) * len(self))
            yield rows, logits

    def _batch_logits(self, rollout: Rollout) -> Array:
        model, state, rows, width = rollout.model, rollout.state, len(rollout), 1
        found = [] if self.words[0] else [model.readout(state)[:, None]]
        for level in self.levels:
            parents = np.add.outer(np.arange(rows) * width, level.parents).ravel()
            (letters,) = actions(rollout.spelled(level.letters).reshape(-1, 1), state)
            state = model.step(take(state, parents), letters)
            width = len(level.parents)
            if len(level.wanted):
                logits = model.readout(state).reshape(rows, width, -1)
                found.append(logits if len(level.wanted) == width else logits[:, level.wanted])
        return library(found[0]).concatenate(found, axis=1)


@dataclass(frozen=True, eq=False)
class Continuations:
    """The decisions of some states after each suffix. Both arrays are `[rows, suffixes]`."""

    margins: Array
    """Positive when right, and +inf where the task asks for no decision."""
    decisions: Array
    """The winning class, `NO_WINNER`, or `UNDEFINED` where the task asks for no decision."""

    @cached_property
    def wrong(self) -> Array:
        return self.margins <= 0

    @property
    def asked(self) -> int:
        """How many decisions the task asked for."""
        return int((self.decisions != UNDEFINED).sum())

    @property
    def members(self) -> Array:
        """Whether each state is in its packet: right after every suffix."""
        return ~self.wrong.any(1)

    @property
    def worst(self) -> Array:
        """Each state's least margin."""
        return library(self.margins).amin(self.margins, 1)

    @property
    def first_wrong(self) -> Array:
        """The index of each state's first wrong suffix, which is a shortest one; or -1."""
        return library(self.wrong).where(self.members, -1, (1 * self.wrong).argmax(1))

    def agree(self, other: "Continuations") -> Array:
        """Where both made the same decision, right or wrong. `NO_WINNER` agrees with nothing."""
        return (self.decisions == other.decisions) & (self.decisions != NO_WINNER)


def explore(rollout: Rollout, suffixes: Suffixes) -> Continuations:
    """Run every suffix from every row. A winner is sought only where the target lost."""
    decisions, parts = suffixes.targets(rollout), []
    for rows, batch in suffixes.logits(rollout):
        logits = on_host(batch)
        parts.append(gaps := on_host(margins(logits, decisions[rows])))
        row, suffix = np.nonzero(gaps <= 0)
        losers = logits[row, suffix]
        winners = losers.argmax(-1)
        decisions[rows[row], suffix] = np.where(margins(losers, winners) > 0, winners, NO_WINNER)
    return Continuations(rollout.result(np.concatenate(parts)), rollout.result(decisions))
