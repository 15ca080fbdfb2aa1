"""Uniform words, which try to stay inside a partial task."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neuralese.impl.attacks.rolling import Roll, inside
from neuralese.impl.attacks.target import Target
from neuralese.impl.machines.machine import Indices


@dataclass(frozen=True)
class RandomWords:
    width: int

    def applies(self, target: Target) -> bool:
        return target.machine.letters > 1

    def steps(self, target: Target) -> Iterator[None]:
        def draw(_: int, task_states: Indices) -> Indices:
            letters = target.rng.integers(target.machine.letters, size=len(task_states))
            return inside(target, task_states, letters)

        rows = np.arange(target.width(self.width)) % len(target.machine.starts)
        yield from Roll(target, rows, "random words").along(draw)
