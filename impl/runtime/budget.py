"""Effort, counted in work so that a busy machine gives the same answer, under a cap on the clock.

Work is in nominal seconds: each search charges what a formula says that its steps cost.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from neuralese.spec.errors import InputError

DEFAULT_WORK = 5.0
WORK_PER_SECOND = 0.6
"""A longer cap buys this much work, so that an idle machine ends well before it."""

BACKSTOP = 300.0
"""The cap when none is given, for a model that is far slower than its operations suggest."""


@dataclass
class Meter:
    """What a budget and all its shares have in common."""

    spent: float = 0.0
    cut: bool = False
    """Whether the clock stopped or skipped anything, so that another run may differ."""
    began: float = field(default_factory=time.monotonic)
    watch: Callable[[float], object] | None = None
    """Told of each amount that is spent."""


class Budget:
    """An amount of work and a cap in seconds, both from now. By default neither is limited."""

    def __init__(
        self, work: float = math.inf, seconds: float = math.inf, meter: Meter | None = None
    ) -> None:
        self.meter = meter or Meter()
        self._work = self.meter.spent + work
        self._time = time.monotonic() + seconds

    @classmethod
    def of(cls, seconds: float | None) -> "Budget":
        """What a `--budget` option stands for."""
        if seconds is None:
            return cls(DEFAULT_WORK, BACKSTOP)
        if not 0 < seconds < math.inf:
            raise InputError(f"the budget must be a positive number of seconds, not {seconds}")
        return cls(max(DEFAULT_WORK, WORK_PER_SECOND * seconds), seconds)

    @property
    def left(self) -> float:
        """The work that remains. It does not depend on the clock."""
        return max(0.0, self._work - self.meter.spent)

    @property
    def seconds(self) -> float:
        return max(0.0, self._time - time.monotonic())

    @property
    def late(self) -> bool:
        """Whether the clock has run out. Ask only if you will then stop: it marks the cut."""
        return not self._in_time(0)

    @property
    def passed(self) -> bool:
        return self.left == 0 or self.late

    def spend(self, work: float) -> None:
        self.meter.spent += work
        if self.meter.watch:
            self.meter.watch(work)

    def affords(self, work: float) -> bool:
        """Whether to begin a step that cannot be interrupted, at the pace seen so far."""
        pace = (time.monotonic() - self.meter.began + 0.1) / (self.meter.spent + 0.1)
        return work <= self.left and self._in_time(work * pace)

    def share(self, fraction: float, most: float = math.inf) -> "Budget":
        """That fraction of the work and of the time that remain, and at most `most` work."""
        return Budget(min(fraction * self.left, most), fraction * self.seconds, self.meter)

    def further(self, work: float) -> "Budget":
        """This much work, whatever is left here, under the same cap."""
        return Budget(work, self.seconds, self.meter)

    def _in_time(self, seconds: float) -> bool:
        in_time = seconds < self.seconds
        self.meter.cut |= not in_time
        return in_time
