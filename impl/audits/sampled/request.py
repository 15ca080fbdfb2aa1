"""What every sampled audit is asked, and the limits on it."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from neuralese.impl.audits.rollouts import Rollout, margins
from neuralese.impl.audits.words import Sample, draw
from neuralese.impl.machines.machine import Indices, Machine
from neuralese.impl.machines.quotient import minimal_quotient
from neuralese.impl.models.interface import Model
from neuralese.impl.models.states import row_numbers
from neuralese.impl.models.subject import Subject
from neuralese.impl.progress import progress
from neuralese.impl.runtime.sequences import Sequences
from neuralese.spec.errors import InputError, TooLargeError
from neuralese.spec.witness import LabelledWitness, Witness

LONGEST_WORD = 2**20
MOST_SAMPLES = 2**24
MOST_STEPS = 2**31
MOST_HELD = 2**27
"""Numbers held at once, by the audits that keep all their cases in memory."""

BUDGET = 3600.0
UNTIMED_STEPS = 2**20
PILOT_NUMBERS = 2**16


def whole(name: str, value: object, least: int, most: int) -> int:
    """`value`, if it is a whole number in that range."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    if int(value) < least:
        raise InputError(f"{name} must be at least {least}, not {value}")
    if int(value) > most:
        raise TooLargeError(f"{name} is {int(value):,}, over the limit of {most:,}")
    return int(value)


def ascending(name: str, values: Iterable[object] | int, least: int, most: int) -> list[int]:
    """The distinct whole numbers of `values`, in order. There must be one."""
    listed = values if isinstance(values, Iterable) else [values]
    if not (found := sorted({whole(name, value, least, most) for value in listed})):
        raise InputError(f"{name} is empty")
    return found


@dataclass(eq=False)
class Request:
    subject: Subject
    samples: int
    seed: int
    confidence: float
    budget: float = BUDGET
    notes: list[str] = field(default_factory=list)
    rng: np.random.Generator = field(init=False)
    advance: Callable[[float], object] = lambda steps: None

    def __post_init__(self) -> None:
        self.samples = whole("samples", self.samples, 1, MOST_SAMPLES)
        self.seed = whole("seed", self.seed, 0, 2**63 - 1)
        if not isinstance(self.confidence, Real) or not 0 < float(self.confidence) < 1:
            raise InputError(f"confidence must lie between 0 and 1, not {self.confidence!r}")
        if not isinstance(self.budget, Real) or not float(self.budget) > 0:
            raise InputError(
                f"the budget must be a positive number of seconds, not {self.budget!r}"
            )
        self.rng = np.random.default_rng(self.seed)

    @contextmanager
    def working(
        self, label: str, *, steps: int, decisions: int, held: int, longest: int
    ) -> Iterator[None]:
        """Refuse work past the limits before any of it is done, and show the rest's progress."""
        way_on = "ask for fewer samples or shorter words"
        for size, most, unit in (
            (steps, MOST_STEPS, "model steps"),
            (held, MOST_HELD, "numbers held"),
        ):
            if size > most:
                raise TooLargeError(
                    f"this takes {size:,} {unit}, over the limit of {most:,}; {way_on}"
                )
        if sequences := Sequences.of(self.subject):
            sequences.require_room(longest)
        if steps > UNTIMED_STEPS or self.budget < BUDGET:
            seconds = np.dot(self._costs(), [steps, decisions])
            if seconds > self.budget:
                raise TooLargeError(
                    f"this may take {seconds:,.2f} s, over the --budget of {self.budget:,g} s; "
                    + way_on
                )
        with progress(label, steps, "steps") as self.advance:
            yield

    def _costs(self) -> Any:
        """The CPU seconds of one step and of one decision."""
        start = Rollout.begin(self.subject.model, self.subject.machine, np.zeros(1, np.int64))
        width = max(row_numbers(start.state), len(start.machine.classes))
        pilot = start.take(np.zeros(max(8, min(self.samples, PILOT_NUMBERS // width)), np.int64))
        letters = np.arange(len(pilot))[:, None] % start.machine.letters
        marks = np.empty((2, 3))
        for trial in marks:
            trial[0] = time.thread_time()
            stepped = pilot.after(letters)
            trial[1] = time.thread_time()
            stepped.margins()
            trial[2] = time.thread_time()
        return np.diff(marks).min(axis=0) / len(pilot)

    @cached_property
    def minimal(self) -> Machine:
        """The task with equivalent states merged, so that different states differ in meaning."""
        return minimal_quotient(self.subject.machine).machine

    def draw(self, machine: Machine, length: int, count: int) -> Sample:
        """Words that end in each class equally often."""
        sample = draw(machine, length, count, self.rng, balanced=True)
        if sample is None:
            raise InputError(
                f"the task asks for no decision after {length} letters; "
                "choose another history or horizon"
            )
        return sample

    def begin(self, machine: Machine, starts: Indices, model: Model | None = None) -> Rollout:
        """Rows of the subject's model, or of another, that report their progress."""
        rollout = Rollout.begin(self.subject.model if model is None else model, machine, starts)
        return replace(rollout, report=self.advance)

    def witness(self, row: int, word: Indices) -> Witness:
        """A wrong word from that row of the initial state, labelled if it is wrong alone too."""
        machine = self.subject.machine
        start = int(machine.starts[row])
        plain = Witness(start=start, start_name=machine.state_name(start), word=machine.spell(word))
        end = Rollout.begin(self.subject.model, machine, np.array([row])).after(word)
        if end.margins()[0] > 0:
            return plain
        leader = end.decided()
        return LabelledWitness(
            **dict(plain),
            expected=machine.classes[end.targets[0]],
            decided=machine.classes[leader[0]] if margins(end.logits(), leader)[0] > 0 else None,
        )

    def common_fields(self, scope: str) -> dict[str, Any]:
        return {
            "subject": self.subject.about,
            "scope": scope,
            "letters": self.subject.machine.alphabet,
            "classes": self.subject.machine.classes,
            "seed": self.seed,
            "confidence": float(self.confidence),
            "notes": tuple(dict.fromkeys(self.notes)),
        }
