"""A deterministic finite machine with one observation per state."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]

UNDEFINED = -1
"""A transition that a partial machine lacks, or a state at which nothing is observed."""


@dataclass(frozen=True, eq=False)
class Machine:
    """A task. `transitions[a, s]` is the state after letter `a` in state `s`."""

    alphabet: tuple[str, ...]
    transitions: Indices
    observations: Indices
    starts: Indices

    def run(self, states: Indices, words: Indices) -> Indices:
        """The state after each row of `words[rows, length]`. The first letter acts first."""
        for letters in words.T:
            states = np.where(states == UNDEFINED, UNDEFINED, self.transitions[letters, states])
        return states
