"""Single words, replayed letter by letter on the model as it was given."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from neuralese.impl.graphs.model import Floats, OperatorArrays
from neuralese.impl.machines.machine import UNDEFINED, Indices
from neuralese.impl.models.subject import Subject
from neuralese.impl.runtime.budget import Budget
from neuralese.impl.runtime.costs import Costs
from neuralese.impl.runtime.decisions import (
    FIRST_CLASS,
    expected_codes,
    judge,
    margins,
)
from neuralese.impl.runtime.stepper import States, own_stepper
from neuralese.impl.runtime.stepping import GraphStepper

PIECE_WORK = 0.01
PIECE_NUMBERS = 2**20
ORBIT_CALL = 1.5e-6


class Decision(NamedTuple):
    state: int
    expected: str | None
    """None where the task asks for nothing."""
    decided: str | None
    """None for a tie, for non-finite logits, and where nothing is asked."""
    margin: float


class Replayer:
    def __init__(self, subject: Subject, longest: int = 1) -> None:
        self.stepper = own_stepper(subject, longest)
        self.costs = Costs(self.stepper)
        self.machine = subject.machine
        self.expected = expected_codes(subject.machine)
        self.names = [*[None] * FIRST_CLASS, *subject.machine.classes]
        self._linear = linear_arrays(subject) if isinstance(self.stepper, GraphStepper) else None

    def entries(self) -> list[Decision]:
        """The decision at each start, before any letter."""
        return self._decisions(self._logits(self.stepper.initial()), self.machine.starts)

    def trace(self, row: int, word: Sequence[int]) -> list[Decision]:
        """The decision at the start and after each letter."""
        start = self.stepper.take(self.stepper.initial(), np.array([row]))
        decisions = self._decisions(self._logits(start), self.machine.starts[[row]])
        for piece in self._pieces(row, np.array(word, dtype=np.int64), Budget()):
            decisions += self._decisions(*piece)
        return decisions

    def first_failure(
        self, row: int, word: Indices, budget: Budget
    ) -> tuple[Floats, Decision] | None:
        """The margins up to the first wrong decision, and that decision. Only the clock ends it."""
        trace = []
        for logits, task_states in self._pieces(row, word, budget):
            trace.append(margins(logits, self.expected[task_states]))
            if len(wrong := np.flatnonzero(trace[-1] <= 0)[:1]):
                trace[-1] = trace[-1][: wrong[0] + 1]
                decision = self._decisions(logits[:, wrong], task_states[wrong])[0]
                return np.concatenate(trace), decision
            if budget.late:
                break
        return None

    def letter_work(self, states: States) -> float:
        """The cost of replaying one letter from such a state."""
        cost = self.costs.at(states)
        return ORBIT_CALL + 3 * cost.row if self._linear else cost.of(1)

    def _pieces(self, row: int, word: Indices, budget: Budget) -> Iterator[tuple[Floats, Indices]]:
        """The logits and the task states after each letter, a few letters at a time."""
        state = self.stepper.take(self.stepper.initial(), np.array([row]))
        task_state, first = int(self.machine.starts[row]), 0
        while first < len(word):
            cost, orbit = self.letter_work(state), self._linear
            count = min(PIECE_WORK / cost, PIECE_NUMBERS / len(self.names), 8 + first)
            letters, task_states, columns = word[first : first + 1 + int(count)], [], []
            budget.spend(cost * len(letters))
            for letter in letters.tolist():
                if task_state != UNDEFINED:
                    task_state = self.machine.transitions.item(letter, task_state)
                task_states.append(task_state)
            with np.errstate(all="ignore"):
                if orbit:
                    states = _orbit(orbit, state[:, 0], letters).T
                    state, columns = states[:, -1:], [self._logits(states)]
                else:
                    for letter in letters[:, None]:
                        state = self.stepper.step(state, letter)
                        columns.append(self.stepper.logits(state, 0)[0].copy())
            first += len(letters)
            yield np.hstack(columns), np.array(task_states)

    def _logits(self, states: States) -> Floats:
        with np.errstate(all="ignore"):
            return self.stepper.logits(states, 0)[0]

    def _decisions(self, logits: Floats, task_states: Indices) -> list[Decision]:
        expected = self.expected[task_states]
        with np.errstate(all="ignore"):
            codes, gaps = judge(logits, 0.0, 0.0, expected).codes, margins(logits, expected)
        return [
            Decision(int(state), self.names[wanted], self.names[code], float(gap))
            for state, wanted, code, gap in zip(task_states, expected, codes, gaps, strict=True)
        ]


def linear_arrays(subject: Subject) -> OperatorArrays | None:
    """The model's arrays, if each letter only multiplies its state by a matrix and rescales it."""
    model = subject.arrays
    linear = isinstance(model, OperatorArrays) and model.dynamics in ("linear", "projective")
    return model if isinstance(model, OperatorArrays) and linear else None


def _orbit(model: OperatorArrays, state: Floats, letters: Indices) -> Floats:
    """One row's states in the model's dtype, without the overhead of a batch at each step."""
    states = np.empty((len(letters), model.dimension), model.dtype)
    distinct, order = np.unique(letters, return_inverse=True)
    matrices, projective = list(model.matrices(distinct)), model.dynamics == "projective"
    for index, after in zip(order.tolist(), states, strict=True):
        state = matrices[index].dot(state, out=after)
        if projective:
            state /= np.sqrt(state.dot(state))
    return states
