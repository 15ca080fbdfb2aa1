"""The drawings that `mona -gw` makes."""

import re
from itertools import product

from neuralese.impl.machines.labels import Meaning, expanded, text_of
from neuralese.impl.machines.listed import Edge
from neuralese.spec.errors import InputError, TooLargeError

MAX_EXPANDED = 2**21


def mona_edges(drawn: list[Edge]) -> list[Edge]:
    """A label has a line per track and a column per pattern, in which X is either bit.

    A letter is one bit from each track, the top track first.
    """
    patterns = {edge.letter: _patterns(edge.letter) for edge in drawn}
    if len({len(pattern) for columns in patterns.values() for pattern in columns}) > 1:
        raise InputError("the labels of this MONA automaton differ in their number of tracks")
    if sum(2 ** p.count("X") for edge in drawn for p in patterns[edge.letter]) > MAX_EXPANDED:
        raise TooLargeError(f"the tracks make over {MAX_EXPANDED:,} transitions")
    meanings: dict[str, Meaning] = {
        label: [
            ("".join(bits), None)
            for pattern in columns
            for bits in product(*(bit.replace("X", "01") for bit in pattern))
        ]
        for label, columns in patterns.items()
    }
    return expanded(drawn, meanings)


def _patterns(label: str) -> list[str]:
    tracks = [re.split("[ ,]+", line.strip()) for line in text_of(label).split("\n")]
    bits = {bit for track in tracks for bit in track}
    if not bits <= {"0", "1", "X"} or len(set(map(len, tracks))) > 1:
        raise InputError(
            f"the label {text_of(label)!r} is not MONA's columns of 0, 1 and X; "
            "give --labels whole if each label is one letter"
        )
    return ["".join(column) for column in zip(*tracks, strict=True)]
