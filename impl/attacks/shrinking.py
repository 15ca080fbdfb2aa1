"""Cutting pieces out of the witness, for as long as some remainder still fails."""

from collections.abc import Iterator

import numpy as np

from neuralese.impl.attacks.rolling import HISTORY, Roll
from neuralese.impl.attacks.target import Break, Target
from neuralese.impl.machines.machine import Indices

CUTS = 128


class Shrinking:
    def applies(self, target: Target) -> bool:
        return target.best is not None and 1 < len(target.best.word) <= HISTORY // CUTS

    def steps(self, target: Target) -> Iterator[None]:
        tried = None
        while target.best and target.best is not tried and self.applies(target):
            tried = target.best
            yield from _cut(target, tried)


def _cut(target: Target, found: Break) -> Iterator[None]:
    """Try pieces of all sizes. Half are stretched until they are loops of the task."""
    word, cuts = found.word, target.width(CUTS)
    visited = [int(target.machine.starts[found.row])]
    for letter in word.tolist():
        visited.append(target.machine.transitions.item(letter, visited[-1]))
    path = np.array(visited)
    sizes = (len(word) ** target.rng.random(cuts)).astype(np.int64)
    firsts = target.rng.integers(len(word) - sizes + 1)
    firsts[::8] = 0
    for cut in range(0, cuts, 2):
        sizes[cut] += np.argmax(path[firsts[cut] + sizes[cut] :] == path[firsts[cut]])

    def remainder(place: int, task_states: Indices) -> Indices:
        letters = word[(place + sizes * (place >= firsts)) % len(word)]
        return np.asarray(letters[: len(task_states)])

    return Roll(target, np.full(cuts, found.row), "shrinking").along(remainder)
