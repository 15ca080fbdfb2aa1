"""When a linear map Q carries the dynamics to a smaller space (claim N4). All of it is exact."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from neuralese.impl.linear.exact import Subspace, fractions, pseudoinverse
from neuralese.impl.linear.intertwining import reduced_operator
from neuralese.impl.linear.matrices import Array, operator_stack, rows_for


@dataclass(frozen=True, eq=False)
class LinearQuotient:
    """Operators with Q·M_a = A_a·Q, and a readout with C = C̄·Q if one was asked for."""

    operators: Array
    readout: Array | None
    unique: bool
    """Whether Q is surjective. If not, the maps are free off its image, and zero is chosen."""


@dataclass(frozen=True, eq=False)
class Obstruction:
    """A direction that Q discards, although it matters."""

    direction: Array
    letter: int | None
    """The letter that moves it out of ker Q; None if it is the readout that sees it."""


def linear_quotient(
    quotient: ArrayLike, operators: ArrayLike, readout: ArrayLike | None = None
) -> LinearQuotient | Obstruction:
    """The reduced system, or the reason that there is none."""
    stack = fractions(operator_stack(operators))
    mapping = fractions(rows_for(stack, "quotient", quotient))
    kernel = Subspace.kernel(mapping)
    for letter, operator in enumerate(stack):
        if (direction := _seen_by(mapping @ operator, kernel)) is not None:
            return Obstruction(direction, letter)
    section = pseudoinverse(mapping)
    reduced_readout = None
    if readout is not None:
        rows = fractions(rows_for(stack, "readout", readout))
        if (direction := _seen_by(rows, kernel)) is not None:
            return Obstruction(direction, None)
        reduced_readout = rows @ section
    reduced = np.stack([reduced_operator(mapping, operator, section) for operator in stack])
    return LinearQuotient(reduced, reduced_readout, len(kernel.constraints) == len(mapping))


def _seen_by(matrix: Array, subspace: Subspace) -> Array | None:
    return next((vector for vector in subspace.basis if (matrix @ vector).any()), None)
