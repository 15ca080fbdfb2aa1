"""Exact semantics beside a hidden block that remembers the path: U_g = diag(P_g, V_g)."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neuralese.impl.linear.anchors import permutation_matrix
from neuralese.impl.linear.matrices import Array, checked, operator_stack, word_product
from neuralese.impl.linear.rotation import planar


class BlockSystem(NamedTuple):
    """`operators[letters, d, d]` and a readout that sees the first block only."""

    operators: Array
    readout: Array


def block_system(permutations: Sequence[Sequence[int]] | Array, hidden: ArrayLike) -> BlockSystem:
    """Letter g permutes the visible coordinates and applies `hidden[g]` to the rest."""
    fibre = operator_stack(hidden)
    tables = checked("permutations", permutations, len(fibre), None)
    points = tables.shape[1]
    size = points + fibre.shape[1]
    operators = np.zeros((len(fibre), size, size), dtype=fibre.dtype)
    operators[:, :points, :points] = [permutation_matrix(images) for images in tables]
    operators[:, points:, points:] = fibre
    return BlockSystem(operators, np.eye(points, size, dtype=fibre.dtype))


def holonomy(operators: ArrayLike, loop: Iterable[int]) -> Array:
    """M_w − I: how far a word that should act as the identity is from returning."""
    product = word_product(operators, loop)
    return np.asarray(product - np.eye(len(product), dtype=product.dtype))


def curved_example() -> BlockSystem:
    """One letter swaps two labels and turns a hidden plane by an angle that never comes round."""
    return block_system([[1, 0]], [planar(Fraction(3, 5), Fraction(4, 5))])
