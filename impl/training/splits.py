"""A fixed split of the 40,320 tables on eight states, by the rank of each one's SHA-256."""

import hashlib
from functools import cache
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.machines.families import STATES
from neuralese.impl.machines.groups import all_permutations
from neuralese.impl.machines.machine import Indices
from neuralese.impl.training.curriculum import action

Part = Literal["train", "development", "test"]
SIZES = (24_192, 8_064, 8_064)

_PLACES = STATES ** np.arange(STATES)[::-1]


def belongs(tables: Indices, part: Part) -> NDArray[np.bool_]:
    """Whether each of `tables[..., 8]` is in that part."""
    codes, parts = _split()
    found: NDArray[np.bool_] = parts[codes.searchsorted(tables @ _PLACES)] == get_args(Part).index(
        part
    )
    return found


def stays_in_train(tables: Indices, word: Indices) -> NDArray[np.bool_]:
    """The episodes of `tables[P, 2, 8]` where every contiguous subword acts as a training table."""
    kept = np.arange(len(tables))
    for length in range(1, len(word) + 1):
        for subword in {tuple(word[at : at + length]) for at in range(len(word) - length + 1)}:
            kept = kept[belongs(action(tables[kept], subword), "train")]
    return np.isin(np.arange(len(tables)), kept)


@cache
def _split() -> tuple[Indices, Indices]:
    tables = all_permutations(STATES)
    digests = [hashlib.sha256(row.tobytes()).hexdigest() for row in tables.astype(np.uint8)]
    ranks = np.argsort(digests).argsort()
    return tables @ _PLACES, np.cumsum(SIZES).searchsorted(ranks, side="right")
