"""Looking for a short word on which a model departs from a hypothesis, by random words."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from neuralese.impl.learning.queries import Teacher, Word, padded
from neuralese.impl.learning.table import Hypothesis
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.spec.errors import InputError

FEWEST_WORDS = 96
MOST_WORDS = 2048
TAIL = 16


def sampled_departure(
    queries: Teacher, hypothesis: Hypothesis, rng: np.random.Generator, depth: int | None
) -> Word | None:
    """The earliest among words that take each transition by a shortest way, and then wander."""
    table = hypothesis.table
    transitions = rng.permutation(np.argwhere(table.transitions != UNDEFINED))
    chosen = np.resize(transitions, (np.clip(2 * len(transitions), FEWEST_WORDS, MOST_WORDS), 2))
    rows = np.array([hypothesis.access[state].row for state in chosen[:, 1]])
    openings = [(*hypothesis.access[state].letters, letter) for letter, state in chosen.tolist()]
    words = padded(openings, hypothesis.depth + 1 + TAIL)[:, :depth]
    for length, wrong in enumerate(_errors(queries, table, rows, words, rng), 1):
        if wrong.any():
            index = wrong.argmax()
            return Word(int(rows[index]), tuple(words[index, :length].tolist()))
    return None


def error_share(queries: Teacher, table: Machine, length: int, rng: np.random.Generator) -> float:
    """The share of random words of that length on which the model departs somewhere."""
    rows = rng.integers(len(table.starts), size=FEWEST_WORDS)
    departed = np.zeros(len(rows), dtype=np.bool_)
    for wrong in _errors(queries, table, rows, np.full((len(rows), length), UNDEFINED), rng):
        departed |= wrong
    return float(departed.mean())


def _errors(
    queries: Teacher, table: Machine, rows: Indices, words: Indices, rng: np.random.Generator
) -> Iterator[np.ndarray[tuple[int], np.dtype[np.bool_]]]:
    """Fill in `words` at random, and say after each letter which of them are decided otherwise.

    Half of the words often repeat a favourite letter, which finds counters and long runs.
    """
    random = rng.integers(table.letters, size=words.shape)
    repeats = rng.random(words.shape) < rng.uniform(-1, 1, size=(len(words), 1))
    np.copyto(words, np.where(repeats, random[:, -1:], random), where=words == UNDEFINED)
    batch, states = queries.take(queries.initial(), rows), rows
    with suppress(InputError):  # a model may refuse long words
        for letters in words.T:
            if not table.complete:
                stuck = table.transitions[letters, states] == UNDEFINED
                defined = table.transitions[:, states[stuck]] != UNDEFINED
                letters[stuck] = (defined + rng.random(defined.shape)).argmax(axis=0)
            batch, states = queries.step(batch, letters), table.step(states, letters)
            yield queries.decisions(batch) != table.observe(states)
