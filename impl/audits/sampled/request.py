"""What every sampled audit is asked, and the limits on it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from neuralese.impl.audits.rollouts import Rollout
from neuralese.impl.audits.words import Sample, draw
from neuralese.impl.machines.machine import Machine
from neuralese.impl.machines.quotient import minimal_quotient
from neuralese.impl.models.subject import Subject
from neuralese.spec.errors import InputError, TooLargeError

LONGEST_WORD = 2**20
MOST_SAMPLES = 2**24
MOST_STEPS = 2**33
MOST_HELD = 2**27
"""Numbers held at once, by the audits that keep all their cases in memory."""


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


def require_room(*, steps: int, held: int = 0) -> None:
    """Refuse work past the limits before any of it is done."""
    for size, most, unit in ((steps, MOST_STEPS, "model steps"), (held, MOST_HELD, "numbers held")):
        if size > most:
            raise TooLargeError(
                f"this takes {size:,} {unit}, over the limit of {most:,}; "
                "ask for fewer samples or shorter words"
            )


@dataclass(eq=False)
class Request:
    subject: Subject
    samples: int
    seed: int
    confidence: float
    notes: list[str] = field(default_factory=list)
    rng: np.random.Generator = field(init=False)

    def __post_init__(self) -> None:
        self.samples = whole("samples", self.samples, 1, MOST_SAMPLES)
        self.seed = whole("seed", self.seed, 0, 2**63 - 1)
        if not isinstance(self.confidence, Real) or not 0 < float(self.confidence) < 1:
            raise InputError(f"confidence must lie between 0 and 1, not {self.confidence!r}")
        self.rng = np.random.default_rng(self.seed)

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

    def begin(self, machine: Machine, sample: Sample) -> Rollout:
        return Rollout.begin(self.subject.model, machine, sample.starts)

    def common_fields(self, scope: str) -> dict[str, Any]:
        return {
            "scope": scope,
            "letters": self.subject.machine.alphabet,
            "classes": self.subject.machine.classes,
            "seed": self.seed,
            "confidence": float(self.confidence),
            "notes": tuple(dict.fromkeys(self.notes)),
        }
