"""Each short word, repeated from each start. A few of them go deep at little cost."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neuralese.impl.attacks.rolling import Roll, short_loops
from neuralese.impl.attacks.target import Target
from neuralese.impl.machines.machine import Indices


@dataclass(frozen=True)
class Powers:
    width: int

    def applies(self, target: Target) -> bool:
        return True

    def steps(self, target: Target) -> Iterator[None]:
        rows, words = short_loops(target, target.width(self.width))
        lengths = np.array([len(word) for word in words]).repeat(len(rows))
        padded = np.array([np.resize(word, lengths.max()) for word in words]).repeat(len(rows), 0)
        index = np.arange(len(padded))

        def repeated(place: int, task_states: Indices) -> Indices:
            return np.asarray(padded[index, place % lengths][: len(task_states)])

        yield from Roll(target, np.tile(rows, len(words)), "powers").along(repeated)
