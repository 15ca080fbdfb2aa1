"""What an exhaustive audit found."""

from dataclasses import dataclass, field

import numpy as np

from neuralese.impl.audits.surface.capacity import splits
from neuralese.impl.audits.surface.signatures import ClassCounts
from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import Indices


@dataclass(frozen=True)
class Failure:
    """A shortest wrong word with at least one letter: the first by start, then by letters."""

    row: int
    """The index of its start, or of its row in the origin."""
    word: tuple[int, ...]


@dataclass(frozen=True)
class Surface:
    """Counts are over distinct words, by length from 0 to L + H. See `cells` and `total`."""

    history: int
    horizon: int
    method: str
    decisions: Indices
    errors: Indices
    near_ties: Indices
    non_finite: Indices
    counts: ClassCounts
    failure: Failure | None
    least_margins: Floats | None = None
    """By length, with the estimand "margins"."""
    ranges: dict[str, Floats] = field(default_factory=dict)
    """`[L + 1, H + 1]` for each soft estimand: see `SoftRanges.measure`."""
    errors_by_start: Indices | None = None
    """`[starts, length]`, with `by_start`."""
    least_margins_by_start: Floats | None = None
    """`[starts, length]`, with `by_start` and the estimand "margins"."""

    def cells(self, by_length: Indices) -> Indices:
        """A count for histories of exactly l and suffixes of exactly h, as `[L + 1, H + 1]`."""
        return by_length[np.add.outer(np.arange(self.history + 1), np.arange(self.horizon + 1))]

    def total(self, by_length: Indices) -> int:
        """A count over the whole rectangle."""
        ways = splits(self.history, self.horizon)
        return sum(count * way for count, way in zip(by_length.tolist(), ways, strict=True))

    @property
    def entry_errors(self) -> int:
        return int(self.errors[0])

    @property
    def down_set(self) -> bool:
        """Whether no cell without errors lies beyond one with errors, entry defects apart."""
        failing = self.errors[1:][self.decisions[1:] > 0] > 0
        return bool((failing[:-1] <= failing[1:]).all())
