"""The tokens that a whole-sequence model reads for a word: a prefix, the letters and a query."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from neuralese.impl.machines.machine import Indices
from neuralese.spec.errors import InputError

_ABSENT = -1


class Spelling:
    def __init__(
        self,
        tokens: Sequence[int | Sequence[int]] | None,
        prefix: Sequence[int] | Sequence[Sequence[int]],
        query: Sequence[int],
    ) -> None:
        self.tokens = None if tokens is None else _table("tokens", _plain(tokens))
        given = _plain(prefix)
        several = isinstance(given, list) and given and not isinstance(given[0], Integral)
        self.prefixes = _table("prefix", given if several else [given])
        self.query: list[int] = _table("query", [_plain(query)])[0].tolist()
        if self.tokens is not None and not (self.tokens != _ABSENT).any(axis=1).all():
            raise InputError("every letter needs at least one token")

    @property
    def letters(self) -> int | None:
        return None if self.tokens is None else len(self.tokens)

    @property
    def may_be_empty(self) -> bool:
        """Whether some start has no token at all on the empty word."""
        return not self.query and not (self.prefixes != _ABSENT).any(axis=1).all()

    def most_tokens(self, letters: int) -> int:
        width = 1 if self.tokens is None else self.tokens.shape[1]
        return int(self.prefixes.shape[1] + letters * width + len(self.query))

    def longest_word(self, max_length: int) -> int:
        """The length up to which every word fits in so many tokens."""
        if not isinstance(max_length, Integral) or max_length < self.most_tokens(1):
            raise InputError(
                f"a word of one letter takes {self.most_tokens(1):,} tokens, "
                f"and max_length is {max_length!r}"
            )
        return int(max_length - self.most_tokens(0)) // (self.most_tokens(1) - self.most_tokens(0))

    def spell(self, starts: Indices, words: Indices, lengths: Indices) -> tuple[Indices, Indices]:
        """The ids for the first `lengths` letters of each row, and how many there are.

        Rows are padded on the right with the first letter's first token.
        """
        letters = words[..., None].astype(np.int32) if self.tokens is None else self.tokens[words]
        letters[np.arange(words.shape[1]) >= lengths[:, None]] = _ABSENT
        query = np.tile(np.array(self.query, np.int32), (len(words), 1))
        gapped = np.hstack([self.prefixes[starts], letters.reshape(len(words), -1), query])
        counts = (gapped != _ABSENT).sum(axis=1)
        padding = 0 if self.tokens is None else self.tokens[0, 0]
        ids = np.full((len(words), max(1, counts.max())), padding, np.int32)
        ids[np.arange(ids.shape[1]) < counts[:, None]] = gapped[gapped != _ABSENT]
        return ids, counts

    def ends(self, starts: Indices, words: Indices) -> Indices:
        """How many tokens there are after the prefix and after each letter."""
        sizes = np.ones((len(words), 1 + words.shape[1]), dtype=np.int64)
        sizes[:, 0] = (self.prefixes != _ABSENT).sum(axis=1)[starts]
        if self.tokens is not None:
            sizes[:, 1:] = (self.tokens != _ABSENT).sum(axis=1)[words]
        return sizes.cumsum(axis=1)


def _plain(values: Any) -> Any:
    """Arrays, tensors, tuples and ranges as lists."""
    values = values.tolist() if hasattr(values, "tolist") else values
    listed = isinstance(values, Sequence) and not isinstance(values, str)
    return [_plain(value) for value in values] if listed else values


def _table(name: str, rows: Any) -> Any:
    """Lists of ids, filled up to one length. A single id stands for a list of one."""
    lists = [row if isinstance(row, list) else [row] for row in rows]
    if not lists or not all(isinstance(i, int) and 0 <= i < 2**31 for ids in lists for i in ids):
        raise InputError(f"{name} must hold token ids; for text, use neuralese.from_huggingface")
    width = max(map(len, lists))
    return np.array([ids + [_ABSENT] * (width - len(ids)) for ids in lists], dtype=np.int32)
