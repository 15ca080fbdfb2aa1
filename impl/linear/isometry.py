"""An isometry cannot write into a subspace that it keeps hidden (claim N9)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neuralese.impl.linear.exact import pseudoinverse
from neuralese.impl.linear.matrices import Array, checked, converging, square


class Blocks(NamedTuple):
    """The four parts of an operator relative to V = K^⊥ ⊕ K. Each is d×d, and they sum to it."""

    visible: Array
    """K^⊥ to K^⊥."""
    write: Array
    """K^⊥ to K. For an isometry its Frobenius norm equals that of `leak`."""
    leak: Array
    """K to K^⊥. Zero exactly when K is invariant."""
    hidden: Array
    """K to K."""


def isometry_defect(operator: Array, metric: Array) -> Array:
    """Uᵀ·G·U − G: zero exactly when U preserves the norm that G defines."""
    defect: Array = operator.T @ metric @ operator - metric
    return defect


@converging()
def projector(vectors: ArrayLike) -> Array:
    """The orthogonal projector onto the span of the rows; exact unless they are floats."""
    rows = checked("vectors", vectors, None, None)
    if rows.dtype == object:
        return np.asarray(pseudoinverse(rows) @ rows)
    basis = np.linalg.svd(rows).Vh[: np.linalg.matrix_rank(rows)]
    return np.asarray(basis.T @ basis)


def blocks(operator: Array, onto_hidden: Array) -> Blocks:
    """Divide an operator by a projector onto K. N9 needs the orthogonal one."""
    from_hidden, into_hidden = operator @ onto_hidden, onto_hidden @ operator
    hidden = onto_hidden @ from_hidden
    write = into_hidden - hidden
    return Blocks(operator - from_hidden - write, write, from_hidden - hidden, hidden)


def split(operator: ArrayLike, hidden: ArrayLike) -> Blocks:
    """The blocks of an operator in the orthogonal splitting by the span K of the rows `hidden`."""
    matrix = square("operator", operator)
    return blocks(matrix, projector(checked("hidden", hidden, None, len(matrix))))
