"""Many failing words that are unlike one another, for retraining.

Candidates come from the novelty search and from edits of known failures. Each word chosen is the
candidate furthest from those before it, by its runs of letters, its length and where it ends.
"""

from collections.abc import Iterator

import numpy as np

from neuralese.impl.attacks.novelty import Archive, Novelty
from neuralese.impl.attacks.rolling import HISTORY, inside
from neuralese.impl.attacks.target import Break, Target
from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import UNDEFINED, Indices
from neuralese.impl.runtime.budget import Budget

CANDIDATES = 8
"""For each word that is wanted."""

EDITS = 256
FEATURES = 128
RUN = 5

Pool = dict[tuple[int, bytes], tuple[int, Indices]]


def harvest(target: Target, count: int, budget: Budget) -> list[Break]:
    """The best witness and up to `count - 1` others. None of them begins another."""
    if (best := target.best) is None or count == 1:
        return [best] if best else []
    pool: Pool = {(best.row, best.word.tobytes()): (best.row, best.word)}
    with np.errstate(all="ignore"):
        search = budget.share(0.4)
        for _ in _candidates(target, pool, min(target.reach, 2 * len(best.word) + 24)):
            if len(pool) >= CANDIDATES * count + EDITS or search.passed:
                break
        found = {(best.row, best.word.tobytes()): best}
        for row, word in _spread(target, list(pool.values())):
            if len(found) == count or budget.passed:
                break
            if failure := target.replay(row, word, "harvest"):
                found.setdefault((row, failure.word.tobytes()), failure)
    shortest = sorted(found.values(), key=lambda failure: len(failure.word))
    target.best, target.longest = shortest[0], len(shortest[0].word) - 1
    return shortest


def _candidates(target: Target, pool: Pool, longest: int) -> Iterator[None]:
    def keep(row: int, word: Indices) -> None:
        pool[row, word.tobytes()] = row, word
        target.budget.spend(3e-5 + 1e-8 * len(word))

    archive = Archive(target) if Novelty().applies(target) else None
    while True:
        for _ in range(3):
            if archive and archive.open(longest):
                yield from archive.extend(longest, keep, every=True)
        for failure in _edited(target, list(pool.values()), longest):
            if failure:
                keep(*failure)
            yield


def _edited(
    target: Target, known: list[tuple[int, Indices]], longest: int
) -> Iterator[tuple[int, Indices] | None]:
    """Known failures with a piece replaced and their ends repeated, wherever they first fail."""
    rng, width = target.rng, min(target.width(EDITS), HISTORY // (8 * longest) + 1)
    rows, words = np.empty(width, np.int64), np.empty((longest, width), np.int64)
    for column, index in enumerate(rng.integers(len(known), size=width).tolist()):
        rows[column], word = known[index]
        first = int((len(word) + 1) * rng.random() ** 2)
        last = first + rng.integers(4)
        fresh = rng.integers(target.machine.letters, size=rng.integers(1, 9))
        ending = np.resize(word[-rng.choice([1, 12, len(word)]) :], longest)
        words[:, column] = np.concatenate([word[:first], fresh, word[last:], ending])[:longest]
    moved = rng.random(width) < 0.25
    rows[moved] = rng.integers(len(target.machine.starts), size=np.count_nonzero(moved))
    target.budget.spend(4e-5 * width + 5e-9 * words.size)
    states, task_states = target.starts(rows)
    for place, letters in enumerate(words):
        states, task_states = target.thinned(states, task_states)
        chosen = inside(target, task_states, letters[: len(task_states)])
        states, task_states, _, _, margins = target.step(states, task_states, chosen, place + 1)
        for column in np.flatnonzero(margins <= 0).tolist():
            task_states[column] = UNDEFINED
            yield int(rows[column]), words[: place + 1, column].copy()
        yield None
        if task_states.max() == UNDEFINED:
            return


def _spread(target: Target, words: list[tuple[int, Indices]]) -> Iterator[tuple[int, Indices]]:
    """The words after the first, each the furthest from all before it."""
    profiles = np.array([_profile(target, row, word) for row, word in words])
    squares, nearest, index = np.square(profiles).sum(axis=1), np.full(len(words), np.inf), 0
    for _ in words[1:]:
        nearest = np.minimum(nearest, squares + squares[index] - 2 * profiles @ profiles[index])
        nearest[index] = -np.inf
        target.budget.spend(2e-5 + 1e-9 * profiles.size)
        yield words[index := int(nearest.argmax())]


def _profile(target: Target, row: int, word: Indices) -> Floats:
    """Hashed counts of the word's runs of letters, with its start and its last letters."""
    runs = np.convolve(word + 1, 1_000_003 ** np.arange(RUN) % 65_521)[: len(word)]
    counts = np.sqrt(np.bincount(runs % FEATURES, minlength=FEATURES) / len(word))
    counts[(row + 31 * runs[-1]) % FEATURES] += 0.3
    target.budget.spend(2e-5 + 2e-8 * len(word))
    return np.append(counts, np.log(len(word)) / 2)
