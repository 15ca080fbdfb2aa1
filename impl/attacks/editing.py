"""Evolving words that are shorter than the witness, towards a lower margin."""

from collections.abc import Iterator

import numpy as np

from neuralese.impl.attacks.rolling import Roll
from neuralese.impl.attacks.target import Target
from neuralese.impl.machines.machine import Indices

WIDTH = 192
PARENTS = 16
LONGEST = 512
STALE_ROUNDS = 12
GAIN = 0.01


class Editing:
    def applies(self, target: Target) -> bool:
        return target.best is not None and target.machine.letters > 1 and target.longest <= LONGEST

    def steps(self, target: Target) -> Iterator[None]:
        seed = None
        while target.best is not seed and target.longest:
            assert target.best is not None
            seed, parents, record, stale = target.best, target.best.word[None], np.inf, 0
            while target.best is seed and stale < STALE_ROUNDS:
                words = _edited(target, parents, target.width(WIDTH))
                roll = Roll(target, np.full(len(words), seed.row), "editing")
                yield from roll.through(words)
                least, distinct = np.unique(roll.least, return_index=True)
                stale = 0 if least[0] < record * (1 - GAIN) else stale + 1
                parents, record = words[distinct[:PARENTS]], min(record, least[0])


def _edited(target: Target, parents: Indices, count: int) -> Indices:
    """The parents, and copies with a few letters put in, taken out or changed at one place."""
    rng, places = target.rng, np.arange(target.longest)
    chosen = (len(parents) * rng.random((count, 1)) ** 2).astype(np.int64)
    first = rng.integers(target.longest, size=(count, 1))
    shift = rng.choice([-2, -1, 0, 0, 0, 1, 1, 2, 3], (count, 1))
    fresh = (places >= first) & (places < first + rng.integers(4, size=(count, 1)))
    words = parents[chosen, (places + shift * (places >= first)) % parents.shape[1]]
    words[fresh] = rng.integers(target.machine.letters, size=np.count_nonzero(fresh))
    kept = min(len(parents), count // 2)
    words[:kept] = parents[:kept, : target.longest]
    target.budget.spend(2e-4 + 3e-8 * words.size)
    return np.asarray(words)
