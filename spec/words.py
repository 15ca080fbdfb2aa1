"""A word for people to read: repeats are compressed, and nothing is cut without saying so."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_LONGEST_PERIOD = 64
_LAST_LETTERS = 8


class Piece(NamedTuple):
    """Letters and how often they repeat. With no letters, `times` letters are left out here."""

    letters: tuple[str, ...]
    times: int

    def __str__(self) -> str:
        if not self.letters:
            return f"… {self.times:,} letters left out …"
        text = " ".join(map(_spelt, self.letters))
        return text if self.times == 1 else f"({text})×{self.times}"


def word_text(word: Sequence[str], most: int = 96) -> str:
    """One line such as `b (a b)×127 a`, which spells out about `most` letters at most."""
    return " ".join(map(str, pieces(word, most))) or "the empty word"


def pieces(word: Sequence[str], most: int) -> Iterator[Piece]:
    """If the word is cut, its start and its last letters are shown."""
    symbols = {letter: chr(index) for index, letter in enumerate(dict.fromkeys(word))}
    text, at, spelt = "".join(map(symbols.__getitem__, word)), 0, 0
    while at < len(word):
        if spelt >= most - _LAST_LETTERS and len(word) - at > 2 * _LAST_LETTERS:
            yield Piece((), len(word) - at - _LAST_LETTERS)
            at = len(word) - _LAST_LETTERS
        period, times = _repeat_at(text, at)
        yield Piece(tuple(word[at : at + period]), times)
        at, spelt = at + period * times, spelt + period


def _repeat_at(text: str, at: int) -> tuple[int, int]:
    """The block that saves the most letters here, if any saves enough to be worth reading."""
    best, saved = (1, 1), 3
    for period in range(1, _LONGEST_PERIOD + 1):
        block = text[at : at + period]
        multiple = best[1] > 1 and block == text[at : at + best[0]] * (period // best[0])
        if len(block) == period and not multiple and text.startswith(block, at + period):
            times, stride = 1, 1
            while stride:  # galloping, so that a million repeats take twenty comparisons
                found = text.startswith(block * stride, at + times * period)
                times, stride = (times + stride, 2 * stride) if found else (times, stride // 2)
            if period * (times - 1) > saved:
                best, saved = (period, times), period * (times - 1)
    return best


def _spelt(letter: str) -> str:
    """In quotes, if it could be taken for several letters, for a repeat or for a new line."""
    plain = letter.isprintable() and re.fullmatch(r'[^\s"×…]+', letter)
    return letter if plain else json.dumps(letter, ensure_ascii=not letter.isprintable())
