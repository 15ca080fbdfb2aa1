"""The user's own words, from a text file or a list, and the probabilities of letters."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import Indices, Machine, listing
from neuralese.spec.errors import InputError, TooLargeError

MOST_BYTES = 2**26


def load_words(words: str | os.PathLike[str] | Iterable[Any], machine: Machine) -> list[Indices]:
    """Each word as the indices of its letters. A file has one word on each line."""
    if isinstance(words, str | os.PathLike):
        lines = enumerate(_read(Path(words)).splitlines(), 1)
        listed = [(f"{words}, line {n}", line) for n, line in lines if line.strip(" \t,;")]
    else:
        listed = [(f"word {number}", word) for number, word in enumerate(words, 1)]
    if not listed:
        raise InputError("no word was given")
    speller = _Speller(machine)
    return [speller.encode(word, where) for where, word in listed]


def letter_weights(given: Sequence[float] | Mapping[str, float], machine: Machine) -> Floats:
    """The probability of each letter. A letter that a mapping leaves out has none."""
    values: Any = given
    if isinstance(given, Mapping):
        values = [0.0] * machine.letters
        for letter, value in zip(machine.encode(map(str, given)), given.values(), strict=True):
            values[letter] = value
    try:
        weights = np.array(values, dtype=float)
    except (ValueError, TypeError):
        raise InputError(f"probabilities must be numbers, not {given!r}") from None
    if weights.shape != (machine.letters,):
        raise InputError(f"give one probability for each letter: {listing(machine.alphabet)}")
    if not ((weights >= 0).all() and 0 < weights.sum() < np.inf):
        raise InputError("probabilities must be finite and not negative, and one must be positive")
    return np.asarray(weights / weights.sum())


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise TooLargeError(f"{path} is over the limit of {MOST_BYTES:,} bytes")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read the words in {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text; save it so, with a word on each line"
        ) from None


class _Speller:
    """Letters are separated by any space, comma or semicolon that no letter's name contains.

    If every name is one character, they need no separator.
    """

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.index = {name: letter for letter, name in enumerate(machine.alphabet)}
        separators = re.escape("".join(set(" \t,;") - set("".join(machine.alphabet))) + "\n")
        single = all(len(name) == 1 for name in machine.alphabet)
        self.pattern = re.compile(f"[^{separators}]{'' if single else '+'}")
        self.dtype = np.min_scalar_type(machine.letters)

    def encode(self, word: Any, where: str) -> Indices:
        letters = word.tolist() if hasattr(word, "tolist") else word
        if isinstance(letters, str):
            letters = (found[0].strip() or found[0] for found in self.pattern.finditer(letters))
        if not isinstance(letters, Iterable):
            raise InputError(f"{where} is {word!r}, not text or a list of letters")
        return np.fromiter((self._letter(letter, where) for letter in letters), self.dtype)

    def _letter(self, letter: Any, where: str) -> int:
        if isinstance(letter, str) and letter in self.index:
            return self.index[letter]
        if isinstance(letter, Integral) and 0 <= int(letter) < self.machine.letters:
            return int(letter)
        raise InputError(f"{where}: {letter!r:.60} is not one of {listing(self.machine.alphabet)}")
