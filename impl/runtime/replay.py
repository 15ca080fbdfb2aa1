"""Single words, replayed letter by letter on the model as it was given."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neuralese.impl.machines.machine import Indices
from neuralese.impl.models.subject import Subject
from neuralese.impl.runtime.decisions import (
    FIRST_CLASS,
    expected_codes,
    judge,
    margins,
)
from neuralese.impl.runtime.stepper import States, own_stepper


class Decision(NamedTuple):
    state: int
    expected: str | None
    """None where the task asks for nothing."""
    decided: str | None
    """None for a tie, for non-finite logits, and where nothing is asked."""
    margin: float


class Replayer:
    def __init__(self, subject: Subject) -> None:
        self.stepper = own_stepper(subject)
        self.machine = subject.machine
        self.expected = expected_codes(subject.machine)
        self.names = [*[None] * FIRST_CLASS, *subject.machine.classes]

    def entries(self) -> list[Decision]:
        """The decision at each start, before any letter."""
        return self._decisions(self.stepper.initial(), self.machine.starts, 0)

    def trace(self, row: int, word: Sequence[int]) -> list[Decision]:
        """The decision at the start and after each letter."""
        rows = np.array([row])
        states, task_states = (
            self.stepper.take(self.stepper.initial(), rows),
            self.machine.starts[rows],
        )
        decisions = self._decisions(states, task_states, 0)
        for depth, letter in enumerate(word, 1):
            with np.errstate(all="ignore"):
                states = self.stepper.step(states, np.array([letter]))
            task_states = self.machine.step(task_states, letter)
            decisions += self._decisions(states, task_states, depth)
        return decisions

    def _decisions(self, states: States, task_states: Indices, depth: int) -> list[Decision]:
        expected = self.expected[task_states]
        with np.errstate(all="ignore"):
            logits = self.stepper.logits(states, depth)[0]
            codes, gaps = judge(logits, 0.0, 0.0, expected).codes, margins(logits, expected)
        return [
            Decision(int(state), self.names[wanted], self.names[code], float(gap))
            for state, wanted, code, gap in zip(task_states, expected, codes, gaps, strict=True)
        ]
