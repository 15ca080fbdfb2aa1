"""Checked arrays and products along words."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuralese.spec.errors import InputError

Array = NDArray[Any]
"""Floats, or objects: integers, fractions and solver terms pass through the formulas exactly."""


def checked(name: str, values: ArrayLike, *shape: int | None) -> Array:
    """A finite real array of that shape, where None is any size. Integers become unbounded."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"the rows of {name} differ in length") from None
    fits = (size in (None, found) for size, found in zip(shape, array.shape, strict=True))
    if array.ndim != len(shape) or not all(fits):
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise InputError(f"{name} has shape {list(array.shape)}; expected [{wanted}]")
    if array.dtype.kind == "f" and np.isfinite(array).all():
        return array
    if array.dtype.kind in "iuO":
        return array.astype(object)
    raise InputError(f"{name} must hold finite real numbers")


@contextmanager
def converging() -> Iterator[None]:
    """Turn a decomposition that fails into an error that says so. It also decorates a function."""
    try:
        yield
    except np.linalg.LinAlgError as error:
        raise InputError(
            f"the matrices could not be decomposed ({error}); look for entries that are not "
            "finite, or near the limits of their type"
        ) from None


def square(name: str, values: ArrayLike) -> Array:
    """A checked square matrix."""
    matrix = checked(name, values, None, None)
    return checked(name, matrix, len(matrix), len(matrix))


def operator_stack(operators: ArrayLike) -> Array:
    """Checked `operators[letters, d, d]`, with at least one letter and one dimension."""
    stack = checked("operators", operators, None, None, None)
    if stack.size == 0:
        raise InputError("operators is empty")
    return checked("operators", stack, None, stack.shape[1], stack.shape[1])


def rows_for(stack: Array, name: str, values: ArrayLike) -> Array:
    """Checked rows, each as long as the states that a stack of operators acts on."""
    return checked(name, values, None, stack.shape[1])


def word_product(operators: ArrayLike, word: Iterable[int]) -> Array:
    """M_w = M_ak … M_a1; the identity for the empty word."""
    stack = operator_stack(operators)
    product = np.eye(stack.shape[1], dtype=stack.dtype)
    for letter in word:
        if not 0 <= letter < len(stack):
            raise InputError(f"letter {letter} is outside 0..{len(stack) - 1}")
        product = stack[letter] @ product
    return product
