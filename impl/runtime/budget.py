"""Sharing a time budget between searches."""

import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Deadline:
    """A moment on the monotonic clock. Searches look at it between steps."""

    at: float = float("inf")

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(time.monotonic() + seconds)

    @property
    def left(self) -> float:
        return max(0.0, self.at - time.monotonic())

    @property
    def passed(self) -> bool:
        return self.left == 0

    def share(self, fraction: float) -> "Deadline":
        """The moment at which that fraction of the remaining time is spent."""
        return Deadline.after(fraction * self.left)


NEVER = Deadline()
