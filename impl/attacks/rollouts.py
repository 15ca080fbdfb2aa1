"""Attacks that run many chosen words side by side: random words, powers, and shrinking."""

from collections.abc import Callable
from itertools import chain, count, islice, product

import numpy as np

from neuralese.impl.attacks.target import Target
from neuralese.impl.machines.machine import UNDEFINED, Indices
from neuralese.impl.runtime.budget import Deadline

RANDOM_WORDS = 10_000
POWERS = 1024
CUTS = 256
HISTORY = 2**26
REDRAWS = 8

Letters = Callable[[int, Indices], Indices]
"""Each row's next letter, given the position and the task states."""


def random_words(target: Target, deadline: Deadline) -> None:
    """Uniform words, which try to stay inside a partial task."""
    machine = target.machine
    slow = target.stepper.seconds * RANDOM_WORDS > deadline.left / 8
    rows = np.arange(CUTS if slow else RANDOM_WORDS) % len(machine.starts)

    def draw(_: int, task_states: Indices) -> Indices:
        letters = target.rng.integers(machine.letters, size=len(rows))
        for _ in range(0 if machine.complete else REDRAWS):
            lost = machine.step(task_states, letters) == UNDEFINED
            letters[lost] = target.rng.integers(machine.letters, size=np.count_nonzero(lost))
        return letters

    _roll(target, rows, draw, "random words", deadline)


def short_loops(target: Target, most: int) -> tuple[Indices, list[Indices]]:
    """Some starts, and the shortest words that are not powers: `most` pairs in all."""
    rows = target.rng.permutation(len(target.machine.starts))[:8]
    letters = target.rng.permutation(target.machine.letters).tolist()
    lengths = count(1) if len(letters) > 1 else [1]
    words = chain.from_iterable(product(letters, repeat=length) for length in lengths)
    primitive = (w for w in words if all(w != w[k:] + w[:k] for k in range(1, len(w))))
    return rows, [np.array(word) for word in islice(primitive, most // len(rows))]


def powers(target: Target, deadline: Deadline) -> None:
    """Each short word, repeated from each start."""
    rows, words = short_loops(target, POWERS)
    lengths = np.array([len(word) for word in words]).repeat(len(rows))
    padded = np.array([np.resize(word, lengths.max()) for word in words]).repeat(len(rows), axis=0)
    index = np.arange(len(padded))
    starts = np.tile(rows, len(words))
    _roll(target, starts, lambda place, _: padded[index, place % lengths], "powers", deadline)


def shrink(target: Target, deadline: Deadline) -> None:
    """Cut pieces out of the witness for as long as some remainder still fails."""
    while target.best and 1 < len(target.best.word) <= HISTORY // CUTS and _cut(target, deadline):
        pass


def _cut(target: Target, deadline: Deadline) -> bool:
    """Try pieces of all sizes. Half are stretched until they are loops of the task."""
    assert target.best is not None
    row, word = target.best.row, target.best.word
    visited = [target.machine.starts[row]]
    for letter in word:
        visited.append(target.machine.transitions[letter, visited[-1]])
    path = np.array(visited)
    sizes = (len(word) ** target.rng.random(CUTS)).astype(np.int64)
    firsts = target.rng.integers(len(word) - sizes + 1)
    firsts[::8] = 0
    for cut in range(CUTS // 2):
        sizes[cut] += np.argmax(path[firsts[cut] + sizes[cut] :] == path[firsts[cut]])

    def remainder(place: int, _: Indices) -> Indices:
        return np.asarray(word[(place + sizes * (place >= firsts)) % len(word)])

    return _roll(target, np.full(CUTS, row), remainder, "shrinking", deadline)


def _roll(target: Target, rows: Indices, letters: Letters, attack: str, deadline: Deadline) -> bool:
    states, task_states = target.starts(rows)
    history, small = [], np.min_scalar_type(target.machine.letters)
    for place in range(min(target.longest, HISTORY // max(len(rows), 128))):
        if deadline.passed or (task_states == UNDEFINED).all():
            break
        chosen = letters(place, task_states)
        history.append(chosen.astype(small))
        states = target.stepper.step(states, chosen)
        task_states = target.machine.step(task_states, chosen)
        margins = target.margins(states, task_states)
        if margins[worst := margins.argmin()] <= 0:
            word = np.array([column[worst] for column in history], dtype=np.int64)
            return target.confirm(int(rows[worst]), word, attack)
    return False
