"""What the attacks share: the model, the shortest witness so far, and its confirmation."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import Indices
from neuralese.impl.models.subject import Subject
from neuralese.impl.runtime.batches import row_bytes
from neuralese.impl.runtime.budget import Budget
from neuralese.impl.runtime.costs import Costs
from neuralese.impl.runtime.decisions import margins
from neuralese.impl.runtime.replay import Decision, Replayer
from neuralese.impl.runtime.sequences import Sequences
from neuralese.impl.runtime.stepper import States, fastest_stepper

LONGEST = 2**21
BATCH_BYTES = 2**24
STEP_WORK = 0.01
"""No batch costs more, so that a slow model is still followed to some depth."""

SUSPECTS = 3
GRACE = 0.3
"""Seconds past the cap in which a failure that is already predicted may be confirmed."""


@dataclass(frozen=True)
class Break:
    """A word that the model, run alone on it, first gets wrong at its last letter."""

    row: int
    word: Indices
    margins: Floats
    """After each letter."""
    decision: Decision
    attack: str


class Batch(NamedTuple):
    states: States
    task_states: Indices
    logits: Floats
    size: Floats | float
    margins: Floats


class Attack(Protocol):
    """A search that hands its worst words to `Target.offer`."""

    def applies(self, target: "Target") -> bool:
        """Whether it can run on this model and task."""

    def steps(self, target: "Target") -> Iterator[object]:
        """Yields after each short piece of work, and ends when it has nothing more to try."""


class Target:
    """Attacks run on the fastest form of the model, for words shorter than the best so far."""

    def __init__(
        self,
        subject: Subject,
        budget: Budget | None = None,
        longest: int | None = None,
        seed: int = 0,
    ) -> None:
        self.subject, self.machine, self.budget = subject, subject.machine, budget or Budget()
        sequences = Sequences.of(subject)
        most = min(sequences.longest_word, LONGEST) if sequences else LONGEST
        self.longest = self.reach = min(longest or most, most)
        """`reach` is the longest word that may be run, and `longest` the longest worth running."""
        self.replayer = Replayer(subject, self.longest)
        self.stepper = fastest_stepper(subject, self.longest)
        self.costs = Costs(self.stepper)
        self.rng = np.random.default_rng(seed)
        self.best: Break | None = None
        self.depth = self.deepest = 0
        """Of the latest step, and of any."""
        self.least_margin = np.inf
        self.alarm = float(np.finfo(np.float32).max)
        """Attacks offer any word whose margin is at most this."""
        self.suspects: deque[tuple[int, Indices]] = deque(maxlen=SUSPECTS)
        """The starts and words of the lowest margins that are still right."""
        self.notes: dict[str, str] = {}
        self._confirming = Budget(seconds=self.budget.seconds + GRACE, meter=self.budget.meter)

    @cached_property
    def initial(self) -> States:
        return self.stepper.initial()

    @property
    def exact(self) -> bool:
        """Whether the fastest form is the model as it was given."""
        return type(self.stepper) is type(self.replayer.stepper)

    @cached_property
    def steady(self) -> bool:
        """Whether states keep their size, so that those of different depths can share a batch."""
        states, zero = self.starts(np.array([0]))[0], np.array([0])
        return row_bytes(self.stepper.step(states, zero)) == row_bytes(states)

    def starts(self, rows: Indices) -> tuple[States, Indices]:
        return self.stepper.take(self.initial, rows), self.machine.starts[rows]

    def width(self, wanted: int, states: States | None = None) -> int:
        """As many rows as are wanted, or as one step can afford in memory and in work."""
        states = self.initial if states is None else states
        size = row_bytes(states) + 8 * len(self.machine.classes)
        cost = self.costs.at(states)
        work = max(STEP_WORK, cost.call) / (cost.row + self._judging)
        return int(max(2, min(wanted, BATCH_BYTES // size, work)))

    def thinned(self, states: States, task_states: Indices) -> tuple[States, Indices]:
        """The first rows, as many as there is still room for if the states have grown."""
        if self.steady:
            return states, task_states
        kept = slice(self.width(len(task_states), states))
        return self.stepper.take(states, kept), task_states[kept]

    def step(self, states: States, task_states: Indices, letters: Indices, depth: int) -> Batch:
        """Each row after its own letter. `depth` is the length of the longest word that results."""
        self.depth, rows = depth, len(letters)
        self.budget.spend(self.costs.at(states).of(rows) + 4e-5 + self._judging * rows)
        states, task_states = (
            self.stepper.step(states, letters),
            self.machine.step(task_states, letters),
        )
        logits, size = self.stepper.logits(states, 0)
        gaps = self.margins(logits, task_states)
        self.deepest = max(self.deepest, depth)
        self.least_margin = min(self.least_margin, float(gaps.min()))
        return Batch(states, task_states, logits, size, gaps)

    def margins(self, logits: Floats, task_states: Indices) -> Floats:
        return margins(logits, self.replayer.expected[task_states])

    def replay(self, row: int, word: Indices, attack: str) -> Break | None:
        """The word up to its first wrong decision on the model as it was given, if there is one."""
        self.depth = len(word)
        failure = self.replayer.first_failure(row, word, self._confirming)
        return failure and Break(row, word[: len(failure[0])], *failure, attack)

    def offer(self, row: int, word: Indices, margin: float, attack: str) -> bool:
        """Confirm a word that seems to fail, or note one that comes nearer to it than any yet."""
        if margin <= 0:
            return self.confirm(row, word, attack)
        self.suspects.append((row, word))
        self.alarm = 0.9 * float(margin)
        return False

    def confirm(self, row: int, word: Indices, attack: str) -> bool:
        """Replay a word, and keep it if it fails earlier than any so far."""
        if found := self.replay(row, word[: self.longest], attack):
            self.best, self.longest = found, len(found.word) - 1
        return found is not None

    @property
    def _judging(self) -> float:
        return 3e-8 + 2e-9 * len(self.machine.classes)
