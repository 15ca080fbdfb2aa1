"""Strategies and a reference rank that the claims share. None of it uses the library under test."""

from typing import Annotated, Any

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


def reference_rank(*blocks: object) -> int:
    """The exact rank of the stacked blocks, by sympy."""
    rows = np.concatenate([exact(block) for block in blocks])
    entries = [[QQ(entry.numerator, entry.denominator) for entry in row] for row in rows]
    return int(DomainMatrix(entries, rows.shape, QQ).to_sparse().rank())
