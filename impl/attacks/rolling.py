"""Running many chosen words side by side."""

from collections.abc import Callable, Generator
from itertools import chain, count, islice, product

import numpy as np

from neuralese.impl.attacks.target import Target
from neuralese.impl.machines.machine import UNDEFINED, Indices

HISTORY = 2**25
REDRAWS = 8

Letters = Callable[[int, Indices], Indices]
"""The letters of the first rows, given the position and those rows' task states."""


def roll(
    target: Target, rows: Indices, letters: Letters, attack: str, longest: int = HISTORY
) -> Generator[None, None, bool]:
    """Follow words from these starts until one is confirmed to fail.

    If the states grow, as a cache does, the last rows are dropped to make room.
    """
    states, task_states = target.starts(rows)
    longest, small = min(longest, HISTORY // len(rows)), np.min_scalar_type(target.machine.letters)
    history = np.empty((min(longest, target.longest), len(rows)), small)
    for place in range(longest):
        if place >= target.longest or task_states.max() == UNDEFINED:
            break
        if not target.steady and (kept := target.width(len(rows), states)) < len(task_states):
            states, task_states = target.stepper.take(states, slice(kept)), task_states[:kept]
        history[place, : len(task_states)] = chosen = letters(place, task_states)
        states, task_states, _, _, margins = target.step(states, task_states, chosen, place + 1)
        if margins[worst := margins.argmin()] <= 0:
            word = history[: place + 1, worst].astype(np.int64)
            if target.confirm(int(rows[worst]), word, attack):
                return True
            task_states[worst] = UNDEFINED  # only the fast form fails on it
        yield
    return False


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
