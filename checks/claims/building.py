"""Strategies and a reference rank that the claims share. None of it uses the library under test."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from hypothesis import strategies as st
from pydantic import Field
from sympy import QQ
from sympy.polys.matrices import DomainMatrix

Rows = list[list[int]]
Matrix = np.ndarray[Any, np.dtype[np.object_]]
Depth = Annotated[int, Field(ge=0, le=8)]


def exact(values: object) -> Matrix:
    """An array of unbounded integers, fractions or solver terms."""
    return np.array(values, dtype=object)


def lists(elements: st.SearchStrategy[Any], size: int) -> st.SearchStrategy[list[Any]]:
    return st.lists(elements, min_size=size, max_size=size)


def indices(size: int, bound: int) -> st.SearchStrategy[list[int]]:
    """`size` numbers below `bound`."""
    return lists(st.integers(0, bound - 1), size)


def words(letters: int) -> st.SearchStrategy[list[int]]:
    """Up to six letters. Short words are drawn least, since Hypothesis favours early choices."""
    return st.sampled_from([2, 3, 4, 5, 6, 1, 0]).flatmap(lambda length: indices(length, letters))


def integers(*shape: int) -> st.SearchStrategy[Matrix]:
    """Arrays of small integers, often zero, so that singular matrices are common.

    One byte string is drawn for the whole array, which is far quicker than a draw per entry.
    """
    size, values = int(np.prod(shape)), exact([0, 1, -1, 0, 2, -2, 0, 3])
    return st.binary(min_size=size, max_size=size).map(
        lambda drawn: values[np.frombuffer(drawn, np.uint8) % len(values)].reshape(shape)
    )


@st.composite
def charts(draw: st.DrawFn, size: int) -> tuple[Matrix, Matrix]:
    """An integer matrix and its integer inverse, built together from shears."""
    forward, backward = np.eye(size, dtype=object), np.eye(size, dtype=object)
    for (row, column), amount in np.ndenumerate(draw(integers(size, size))):
        if row != column:
            forward[row] += amount * forward[column]
            backward[:, column] -= amount * backward[:, row]
    return forward, backward


@dataclass(frozen=True)
class Linear:
    """A switched linear system with no premise on it, more rows of its width, and a word."""

    operators: list[Rows]
    readout: Rows
    rows: Rows
    word: list[int]


@st.composite
def linear_systems(draw: st.DrawFn) -> Linear:
    """The rows hide a subspace, which one letter or the readout may expose. Charts may be skew."""
    size, letters = draw(st.sampled_from([3, 4, 2])), draw(st.sampled_from([2, 1, 3]))
    seen = size - draw(st.integers(1, size - 1))
    operators = draw(integers(letters, size, size))
    readout, rows = draw(integers(2, size)), draw(integers(seen + draw(st.integers(0, 1)), size))
    rows[range(seen), range(seen)] += 4
    readout[0, 0] += 1
    operators[:, :seen, seen:] = readout[:, seen:] = rows[:, seen:] = 0
    exposing = draw(st.sampled_from([operators[-1], None, readout, operators[0], None]))
    if exposing is not None:
        exposing[0, -1] = 1
    plain = np.eye(size, dtype=object)
    chart, inverse = draw(charts(size) | st.just((plain, plain)))
    skewed = (inverse @ operators @ chart).tolist()
    return Linear(skewed, (readout @ chart).tolist(), (rows @ chart).tolist(), draw(words(letters)))


@dataclass(frozen=True)
class Logits:
    values: list[float]
    dtype: Literal["float32", "float64"]
    label: int

    @property
    def array(self) -> np.ndarray[Any, np.dtype[Any]]:
        return np.array(self.values, self.dtype)


@st.composite
def close_logits(draw: st.DrawFn) -> Logits:
    """Logits that tie, lie a few floats apart, or lie far apart."""
    dtype: Literal["float32", "float64"] = draw(st.sampled_from(["float32", "float64"]))
    base = draw(st.sampled_from([1.0, 0.0, -3.0, 2.0**20]))
    unit = draw(st.sampled_from([1, 2 * float(np.finfo(dtype).eps) * (abs(base) or 1)]))
    levels = draw(st.lists(st.sampled_from([0, 1, -1, 2, 5, 9]), min_size=2, max_size=4))
    values = np.array([base + unit * level for level in levels], dtype)
    return Logits(values.tolist(), dtype, draw(st.integers(0, len(levels) - 1)))


def reference_rank(*blocks: object) -> int:
    """The exact rank of the stacked blocks, by sympy."""
    rows = np.concatenate([exact(block) for block in blocks])
    entries = [[QQ(entry.numerator, entry.denominator) for entry in row] for row in rows]
    return int(DomainMatrix(entries, rows.shape, QQ).to_sparse().rank())
