"""Products of operators along every short word, with the composition-error bound."""

from typing import NamedTuple

import numpy as np

from neuralese.impl.certificates.operators import Operators
from neuralese.impl.certificates.rounding import OWN, Reals, require, up


def length(vectors: Reals) -> Reals:
    """An upper bound on the Euclidean norm along the last axis."""
    return np.asarray(up(np.sqrt(np.einsum("...i,...i->...", vectors, vectors))))


def frobenius(matrices: Reals) -> Reals:
    return length(length(matrices))


def diagonalise(matrices: Reals) -> tuple[Reals, Reals]:
    """V and λ such that any e in the unit ball is V y with ‖y‖ ≤ 1 and ‖A V y‖² ≤ Σ λᵢ yᵢ².

    LAPACK only proposes V. It is stretched until VᵀV ⪰ I, and what is left off the diagonal of
    (A V)ᵀ(A V) is added to λ.
    """
    require(np.isfinite(frobenius(matrices)), "a product of operators overflows")
    identity = np.eye(matrices.shape[-1])
    own = OWN * (len(identity) + 1)
    turn = np.linalg.eigh(matrices.mT @ matrices).eigenvectors
    require(frobenius(turn.mT @ turn - identity) <= own, "the eigenvectors are not orthonormal")
    turn *= 1 + 2 * own
    turned = matrices @ turn
    gram = turned.mT @ turned
    rest = frobenius(gram * (1 - identity)) + own * frobenius(matrices) ** 2
    return turn, up(np.diagonal(gram, axis1=-2, axis2=-1) + rest[..., None])


def spectral(matrices: Reals) -> Reals:
    """An upper bound on the spectral norm."""
    return np.asarray(up(np.sqrt(diagonalise(matrices)[1].max(axis=-1, initial=0))))


class Products(NamedTuple):
    """Every word of one length. Its last letter is the most significant digit of its index.

    From z, and up to a positive factor, the model reaches a state within `error`·‖z‖ of
    `matrices @ z`. Both have a norm of at most `size`·‖z‖.
    """

    matrices: Reals
    size: Reals
    error: Reals


def products(operators: Operators, longest: int) -> list[Products]:
    """The words of each length from 0. Each step's rounding is carried by the rest of the word.

    Five extra terms pay for normalising, and for underflow in a state that is not too small.
    """
    letters = operators.matrices.astype(float)
    step = operators.rounding.relative(operators.terms + 5) * spectral(operators.sizes)
    step = np.broadcast_to(step, len(letters))
    found = [Products(np.eye(letters.shape[1])[None], np.ones(1), np.zeros(1))]
    for _ in range(longest):
        matrices = (letters[:, None] @ found[-1].matrices).reshape(-1, *letters.shape[1:])
        splits = zip(reversed(found), found, strict=True)
        error = up(sum(np.kron(after.size, np.kron(step, before.size)) for after, before in splits))
        found.append(Products(matrices, up(spectral(matrices) + error), error))
    return found
