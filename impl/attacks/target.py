"""What the attacks share: the model, the shortest witness so far, and its confirmation."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neuralese.impl.graphs.model import Floats, OperatorArrays
from neuralese.impl.machines.machine import Indices
from neuralese.impl.models.subject import Subject
from neuralese.impl.runtime.budget import NEVER, Deadline
from neuralese.impl.runtime.decisions import expected_codes, margins
from neuralese.impl.runtime.stepper import States, own_stepper
from neuralese.impl.runtime.stepping import OperatorStepper

LONGEST = 2**21
CHUNK = 1024


@dataclass(frozen=True)
class Break:
    """A word that the model, run alone on it, first gets wrong at its last letter."""

    row: int
    word: Indices
    margins: Floats
    """After each letter."""
    attack: str


class Target:
    """Runs the model as it was given, and only looks for words shorter than the best so far."""

    def __init__(self, subject: Subject, longest: int | None = None) -> None:
        self.machine, self.arrays = subject.machine, subject.arrays
        self.longest = min(longest or LONGEST, LONGEST)
        self.stepper = own_stepper(subject, self.longest)
        self.rng = np.random.default_rng(0)
        self.best: Break | None = None
        self._expected = expected_codes(self.machine)

    def starts(self, rows: Indices) -> tuple[States, Indices]:
        return self.stepper.take(self.stepper.initial(), rows), self.machine.starts[rows]

    def margins(self, states: States, task_states: Indices) -> Floats:
        return self.margins_of(self.stepper.logits(states, 0)[0], task_states)

    def margins_of(self, logits: Floats, task_states: Indices) -> Floats:
        return margins(logits, self._expected[task_states])

    def entry_errors(self) -> int:
        return int(np.count_nonzero(self.margins(self.stepper.initial(), self.machine.starts) <= 0))

    def confirm(self, row: int, word: Indices, attack: str, deadline: Deadline = NEVER) -> bool:
        """Replay a word, and keep it up to its first wrong decision if that is the earliest yet."""
        word, trace = word[: self.longest], []
        state = int(self.machine.starts[row])
        for letters, logits in self._replay(row, word):
            task_states = []
            for letter in letters.tolist():
                state = self.machine.transitions.item(letter, state) if state >= 0 else state
                task_states.append(state)
            trace.append(self.margins_of(logits, np.array(task_states)))
            if (trace[-1] <= 0).any():
                gaps = np.concatenate(trace)
                self.longest = int(np.argmax(gaps <= 0))
                kept = slice(self.longest + 1)
                self.best = Break(row, word[kept], gaps[kept], attack)
                return True
            if deadline.passed:
                break
        return False

    def _replay(self, row: int, word: Indices) -> Iterator[tuple[Indices, Floats]]:
        """Pieces of the word, each with the logits after each of its letters."""
        state = self.starts(np.array([row]))[0]
        for first in range(0, len(word), CHUNK):
            letters = word[first : first + CHUNK]
            if isinstance(self.stepper, OperatorStepper) and is_linear(self.stepper.arrays):
                states = _orbit(self.stepper.arrays, state[:, 0], letters).T
                state = states[:, -1:]
                yield letters, self.stepper.logits(states, 0)[0]
                continue
            columns = []
            for letter in letters[:, None]:
                state = self.stepper.step(state, letter)
                columns.append(self.stepper.logits(state, 0)[0].copy())
            yield letters, np.hstack(columns)


def is_linear(model: OperatorArrays) -> bool:
    return model.dynamics in ("linear", "projective")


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
