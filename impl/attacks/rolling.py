"""Running many chosen words side by side."""

from collections.abc import Callable, Iterator
from itertools import chain, count, islice, product

import numpy as np

from neuralese.impl.attacks.target import Target
from neuralese.impl.machines.machine import UNDEFINED, Indices

HISTORY = 2**25
REDRAWS = 8

Letters = Callable[[int, Indices], Indices]
"""The letters of the first rows, given the position and those rows' task states."""


class Roll:
    """Words from these starts, followed until one is confirmed to fail."""

    def __init__(self, target: Target, rows: Indices, attack: str) -> None:
        self.target, self.rows, self.attack = target, rows, attack
        self.least = np.full(len(rows), np.inf)
        """Each word's least margin."""

    def through(self, words: Indices) -> Iterator[None]:
        return self.along(lambda place, states: words[: len(states), place], words.shape[1])

    def along(self, letters: Letters, longest: int = HISTORY) -> Iterator[None]:
        """If the states grow, as a cache does, the last rows are dropped to make room."""
        target, rows = self.target, self.rows
        states, task_states = target.starts(rows)
        longest = min(longest, HISTORY // len(rows), target.longest)
        history = np.empty((longest, len(rows)), np.min_scalar_type(target.machine.letters))
        for place in range(longest):
            if place >= target.longest or task_states.max() == UNDEFINED:
                break
            states, task_states = target.thinned(states, task_states)
            history[place, : len(task_states)] = chosen = letters(place, task_states)
            states, task_states, _, _, margins = target.step(states, task_states, chosen, place + 1)
            np.minimum(self.least[: len(margins)], margins, out=self.least[: len(margins)])
            if margins[worst := margins.argmin()] <= target.alarm:
                word = history[: place + 1, worst].astype(np.int64)
                if target.offer(int(rows[worst]), word, margins[worst], self.attack):
                    break
                if margins[worst] <= 0:  # only the fast form fails on it
                    task_states[worst] = UNDEFINED
            yield


def inside(target: Target, task_states: Indices, letters: Indices) -> Indices:
    """The letters, with those that would leave a partial task drawn again."""
    for _ in range(0 if target.machine.complete else REDRAWS):
        lost = (target.machine.step(task_states, letters) == UNDEFINED) & (task_states != UNDEFINED)
        if not lost.any():
            break
        letters[lost] = target.rng.integers(target.machine.letters, size=np.count_nonzero(lost))
    return letters


def short_loops(target: Target, most: int) -> tuple[Indices, list[Indices]]:
    """Some starts, and the shortest words that are not powers: `most` pairs in all."""
    rows = target.rng.permutation(len(target.machine.starts))[: max(1, min(8, most // 8))]
    letters = target.rng.permutation(target.machine.letters)[:most].tolist()
    lengths = count(1) if len(letters) > 1 else [1]
    words = chain.from_iterable(product(letters, repeat=length) for length in lengths)
    primitive = (w for w in words if all(w != w[k:] + w[:k] for k in range(1, len(w))))
    return rows, [np.array(word) for word in islice(primitive, most // len(rows))]
