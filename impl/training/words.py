"""Short words in D4's generators R and F, and their matrices under a stack of models."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from neuralese.impl.machines.families import GENERATORS
from neuralese.impl.machines.machine import Indices
from neuralese.impl.training.curriculum import action, binary_words

LONGEST = 4
"""Of the words whose matrices `word_matrices` gives."""

IDENTITY, HALF_TURN = 0, 2

RELATIONS = ("RRRR", "FF", "FRFR")

EQUAL_WORDS = (
    *((relation, "") for relation in (*RELATIONS, "RFRF")),
    ("RFR", "F"),
    ("FRF", "RRR"),
    ("RF", "FRRR"),
    ("FR", "RRRF"),
    ("RRF", "FRR"),
)
"""Nine pairs of words that act alike."""


def letters(word: str) -> Indices:
    """R is letter 0, and F letter 1."""
    return np.array(["RF".index(letter) for letter in word], dtype=np.int64)


def element(word: Indices) -> int:
    """What a word does in D4, named by where it sends state 0."""
    return int(action(GENERATORS["d4"], word)[0])


def is_withheld(word: Indices) -> bool:
    """Packet Closure never trains on the answer to a word that acts as the identity or as R²."""
    return element(word) in (IDENTITY, HALF_TURN)


@cache
def words_through(length: int) -> tuple[Indices, ...]:
    """The empty word, then every word up to that length, in shortlex order."""
    return tuple(word for size in range(length + 1) for word in binary_words(size))


def position(word: str) -> int:
    """A word's place in shortlex order."""
    return int("1" + word.replace("R", "0").replace("F", "1"), 2) - 1


def word_matrices(generators: Tensor) -> Tensor:
    """From `generators[..., 2, d, d]` to the matrix of each of `words_through(LONGEST)`."""
    identity = torch.eye(generators.shape[-1]).to(generators)
    levels = [identity.expand_as(generators[..., :1, :, :]), generators]
    for _ in range(LONGEST - 1):
        levels.append((generators.unsqueeze(-4) @ levels[-1].unsqueeze(-3)).flatten(-4, -3))
    return torch.cat(levels, -3)


def relation_defects(matrices: Tensor, projection: Tensor | None = None) -> Tensor:
    """‖Q (M_u − M_v) Qᵀ‖² / 4d, for each of `EQUAL_WORDS`, from `word_matrices`.

    For orthogonal matrices it lies between 0 and 1.
    """
    first, second = ([position(word) for word in side] for side in zip(*EQUAL_WORDS, strict=True))
    difference = matrices[..., first, :, :] - matrices[..., second, :, :]
    if projection is not None:
        difference = projection @ difference @ projection.mT
    return difference.square().sum((-2, -1)) / (4 * difference.shape[-1])
