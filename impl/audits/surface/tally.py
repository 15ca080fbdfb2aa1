"""Running totals by word length. A word is one decision in each cell whose sides add up to it."""

import numpy as np

from neuralese.impl.machines.machine import Indices
from neuralese.impl.runtime.decisions import Verdicts


class Tally:
    """Every array is indexed by length first. The last two have a column per start on request."""

    def __init__(self, longest: int, columns: int) -> None:
        self.decisions = np.zeros(longest + 1, dtype=np.int64)
        self.near_ties = np.zeros(longest + 1, dtype=np.int64)
        self.non_finite = np.zeros(longest + 1, dtype=np.int64)
        self.errors = np.zeros((longest + 1, columns), dtype=np.int64)
        self.least_margins = np.full((longest + 1, columns), np.inf)
        self.wrong = 0
        self.witness: tuple[int, ...] | None = None
        """The shortest wrong non-empty word after its start's index; the first of equals."""

    @property
    def by_start(self) -> bool:
        return bool(self.errors.shape[1] > 1)

    def note(self, length: int, verdicts: Verdicts) -> None:
        self.near_ties[length] += verdicts.near_ties
        self.non_finite[length] += verdicts.non_finite

    def add_errors(self, length: int, counts: Indices | int, starts: Indices | int = 0) -> None:
        np.add.at(self.errors[length], starts, counts)
        self.wrong += int(np.broadcast_to(counts, np.shape(starts)).sum())

    def wants_witness(self, length: int) -> bool:
        return length > 0 and (self.witness is None or length < len(self.witness))

    def offer(self, paths: Indices) -> None:
        """Consider wrong words of one length, given as `Block.paths` gives them."""
        for position in range(paths.shape[1]):
            if len(paths) > 1:
                paths = paths[paths[:, position] == paths[:, position].min()]
        found = tuple(paths[0].tolist())
        self.witness = min(found, self.witness or found, key=lambda path: (len(path), path))

    def absorb(self, other: "Tally") -> None:
        self.decisions += other.decisions
        self.near_ties += other.near_ties
        self.non_finite += other.non_finite
        self.errors += other.errors
        self.wrong += other.wrong
        np.minimum(self.least_margins, other.least_margins, out=self.least_margins)
        if other.witness is not None:
            self.offer(np.array([other.witness]))
