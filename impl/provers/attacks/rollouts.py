"""Attacks that run many chosen words side by side: random words, powers, and shrinking."""

from collections.abc import Callable
from itertools import chain, count, islice, product

import numpy as np

from neuralese.impl.machines.machine import UNDEFINED, Indices
from neuralese.impl.provers.attacks.hunt import Hunt
from neuralese.impl.provers.budget import Deadline

RANDOM_WORDS = 10_000
POWERS = 1024
CUTS = 256
HISTORY = 2**26
REDRAWS = 8

Letters = Callable[[int, Indices], Indices]
"""Each row's next letter, given the position and the task states."""


def random_words(hunt: Hunt, deadline: Deadline) -> None:
    """Uniform words, which try to stay inside a partial task."""
    machine = hunt.machine
    slow = hunt.stepper.seconds * RANDOM_WORDS > deadline.left / 8
    rows = np.arange(CUTS if slow else RANDOM_WORDS) % len(machine.starts)

    def draw(_: int, task_states: Indices) -> Indices:
        letters = hunt.rng.integers(machine.letters, size=len(rows))
        for _ in range(0 if machine.complete else REDRAWS):
            lost = machine.step(task_states, letters) == UNDEFINED
            letters[lost] = hunt.rng.integers(machine.letters, size=np.count_nonzero(lost))
        return letters

    _roll(hunt, rows, draw, "random words", deadline)


def short_loops(hunt: Hunt, most: int) -> tuple[Indices, list[Indices]]:
    """Some starts, and the shortest words that are not powers: `most` pairs in all."""
    rows = hunt.rng.permutation(len(hunt.machine.starts))[:8]
    letters = hunt.rng.permutation(hunt.machine.letters).tolist()
    lengths = count(1) if len(letters) > 1 else [1]
    words = chain.from_iterable(product(letters, repeat=length) for length in lengths)
    primitive = (w for w in words if all(w != w[k:] + w[:k] for k in range(1, len(w))))
    return rows, [np.array(word) for word in islice(primitive, most // len(rows))]


def powers(hunt: Hunt, deadline: Deadline) -> None:
    """Each short word, repeated from each start."""
    rows, words = short_loops(hunt, POWERS)
    lengths = np.array([len(word) for word in words]).repeat(len(rows))
    padded = np.array([np.resize(word, lengths.max()) for word in words]).repeat(len(rows), axis=0)
    index = np.arange(len(padded))
    starts = np.tile(rows, len(words))
    _roll(hunt, starts, lambda place, _: padded[index, place % lengths], "powers", deadline)


def shrink(hunt: Hunt, deadline: Deadline) -> None:
    """Cut pieces out of the witness for as long as some remainder still fails."""
    while hunt.best and 1 < len(hunt.best.word) <= HISTORY // CUTS and _cut(hunt, deadline):
        pass


def _cut(hunt: Hunt, deadline: Deadline) -> bool:
    """Try pieces of all sizes. Half are stretched until they are loops of the task."""
    assert hunt.best is not None
    row, word = hunt.best.row, hunt.best.word
    visited = [hunt.machine.starts[row]]
    for letter in word:
        visited.append(hunt.machine.transitions[letter, visited[-1]])
    path = np.array(visited)
    sizes = (len(word) ** hunt.rng.random(CUTS)).astype(np.int64)
    firsts = hunt.rng.integers(len(word) - sizes + 1)
    firsts[::8] = 0
    for cut in range(CUTS // 2):
        sizes[cut] += np.argmax(path[firsts[cut] + sizes[cut] :] == path[firsts[cut]])

    def remainder(place: int, _: Indices) -> Indices:
        return np.asarray(word[(place + sizes * (place >= firsts)) % len(word)])

    return _roll(hunt, np.full(CUTS, row), remainder, "shrinking", deadline)


def _roll(hunt: Hunt, rows: Indices, letters: Letters, attack: str, deadline: Deadline) -> bool:
    states, task_states = hunt.starts(rows)
    history, small = [], np.min_scalar_type(hunt.machine.letters)
    for place in range(min(hunt.longest, HISTORY // max(len(rows), 128))):
        if deadline.passed or (task_states == UNDEFINED).all():
            break
        chosen = letters(place, task_states)
        history.append(chosen.astype(small))
        states = hunt.stepper.step(states, chosen)
        task_states = hunt.machine.step(task_states, chosen)
        margins = hunt.margins(states, task_states)
        if margins[worst := margins.argmin()] <= 0:
            word = np.array([column[worst] for column in history], dtype=np.int64)
            return hunt.confirm(int(rows[worst]), word, attack)
    return False
