"""A model's decisions on many words at once."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.impl.runtime.stepper import States, Stepper


class Word(NamedTuple):
    row: int
    """Which of the model's initial states it starts from."""
    letters: tuple[int, ...]


class Reached(NamedTuple):
    """Model states after words of one length, and where those words end in the domain."""

    states: States
    places: Indices
    depth: int


class Teacher:
    """`domain` says which words are asked about. The decision on any other is `UNDEFINED`."""

    def __init__(self, stepper: Stepper, domain: Machine) -> None:
        self.stepper = stepper
        self.domain = domain
        self.steps = 0
        self._moves = np.pad(domain.transitions, ((0, 0), (0, 1)), constant_values=UNDEFINED)
        self._asked = np.append(domain.observations != UNDEFINED, False)

    def initial(self) -> Reached:
        return Reached(self.stepper.initial(), self.domain.starts, 0)

    def take(self, batch: Reached, rows: Indices | slice) -> Reached:
        return Reached(self.stepper.take(batch.states, rows), batch.places[rows], batch.depth)

    def step(self, batch: Reached, letters: Indices) -> Reached:
        self.steps += len(letters)
        states = self.stepper.step(batch.states, np.ascontiguousarray(letters))
        return Reached(states, self._moves[letters, batch.places], batch.depth + 1)

    def decisions(self, batch: Reached) -> Indices:
        leaders = self.stepper.logits(batch.states, 0)[0].argmax(axis=0)
        return np.where(self._asked[batch.places], leaders, UNDEFINED)

    def along(self, batch: Reached, words: Indices) -> Iterator[Indices]:
        """The decisions after each column of `words`, for the rows that have not ended.

        Longer words come first, and shorter ones are padded with `UNDEFINED`.
        """
        for letters, running in zip(words.T, (words != UNDEFINED).sum(axis=0), strict=True):
            if running < len(batch.places):
                batch = self.take(batch, slice(0, running))
            batch = self.step(batch, letters[:running])
            yield self.decisions(batch)

    def answers(self, words: Sequence[Word]) -> Indices:
        """The decision at the end of each word. None may be empty."""
        order = np.argsort([-len(word.letters) for word in words], kind="stable")
        batch = self.take(self.initial(), np.array([word.row for word in words])[order])
        answers = np.empty(len(words), dtype=np.int64)
        for decided in self.along(batch, padded([words[i].letters for i in order])):
            answers[order[: len(decided)]] = decided
        return answers


def padded(words: Sequence[Sequence[int]], width: int = 0) -> Indices:
    table = np.full((len(words), max(width, max(map(len, words), default=0))), UNDEFINED)
    for row, word in zip(table, words, strict=True):
        row[: len(word)] = word
    return table
