"""Words that look as much as possible like a given one, and act as a chosen element of D4."""

from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cache
from itertools import groupby, pairwise

import numpy as np

from neuralese.impl.studies.frozen.episodes import elements, spell
from neuralese.impl.training.words import letters


@cache
def matched_word(text: str, acts_as: str) -> str:
    """The other word of that length nearest in letter counts, then bigrams, then run lengths.

    Candidates have one block of letters flipped, or two single letters. Remaining ties go to the
    fewest flips, and then to the first in alphabetical order.
    """
    spelled, position = letters(text), np.arange(len(text))
    first, last = (index[:, None] for index in np.triu_indices(len(text)))
    blocks = (first <= position) & (position <= last)
    candidates = spelled ^ np.vstack([blocks, (position == first) | (position == last)])
    candidates = candidates[elements(candidates) == elements(letters(acts_as)[None])]
    imbalance = abs(candidates.sum(axis=1) - spelled.sum())

    def mismatch(other: str) -> tuple[int, int, int, str]:
        flips = sum(one != two for one, two in zip(text, other, strict=True))
        bigrams = _distance(pairwise(text), pairwise(other))
        return bigrams, _distance(_runs(text), _runs(other)), flips, other

    return min(map(spell, candidates[imbalance == imbalance.min()].tolist()), key=mismatch)


def _runs(text: str) -> list[tuple[str, int]]:
    return [(letter, len(list(run))) for letter, run in groupby(text)]


def _distance(first: Iterable[Hashable], second: Iterable[Hashable]) -> int:
    counts = Counter(first)
    counts.subtract(second)
    return sum(map(abs, counts.values()))
