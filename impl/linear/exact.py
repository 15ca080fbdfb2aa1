"""Subspaces and inverses over the rationals. A float counts as the fraction that it stores."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat
from numpy.typing import ArrayLike

from neuralese.impl.linear.matrices import Array, checked
from neuralese.spec.errors import InputError


def fractions(values: ArrayLike) -> Array:
    """The same numbers as an array of `Fraction`."""
    try:
        return np.asarray(np.frompyfunc(Fraction, 1, 1)(np.asarray(values).astype(object)))
    except (TypeError, ValueError, OverflowError):
        raise InputError("exact arithmetic needs finite integers, fractions or floats") from None


def rank(matrix: ArrayLike) -> int:
    """The exact rank."""
    return int(_to_flint(matrix).rank())


def pseudoinverse(matrix: ArrayLike) -> Array:
    """The exact Moore–Penrose inverse: the inverse itself when there is one."""
    given = _to_flint(matrix)
    rows = _reduced(given)
    image = given * rows.transpose()
    gram = image.transpose() * image
    return _to_array(rows.transpose() * gram.inv() * image.transpose())


@dataclass(frozen=True)
class Subspace:
    """A subspace of Q^d. Build one with `kernel` or `span`; compare with `==` and `<=`."""

    _constraints: Any
    """The reduced echelon form of the equations, which is the same for equal subspaces."""

    @classmethod
    def kernel(cls, matrix: ArrayLike) -> "Subspace":
        """The vectors that `matrix` sends to zero."""
        return cls(_reduced(_to_flint(matrix)))

    @classmethod
    def span(cls, vectors: ArrayLike) -> "Subspace":
        """The span of the rows of `vectors`."""
        return cls.kernel(vectors).complement()

    @property
    def ambient(self) -> int:
        return int(self._constraints.ncols())

    @property
    def dimension(self) -> int:
        return self.ambient - int(self._constraints.nrows())

    @property
    def constraints(self) -> Array:
        """Independent rows whose common kernel this is: a surjective quotient map by it."""
        return _to_array(self._constraints)

    @property
    def basis(self) -> Array:
        """Independent rows that span it."""
        equations = self.constraints
        pivots = [np.flatnonzero(row)[0] for row in equations]
        solutions = np.eye(self.ambient, dtype=object)
        solutions[:, pivots] = -equations.T
        return fractions(np.delete(solutions, pivots, axis=0))

    def complement(self) -> "Subspace":
        """The orthogonal complement."""
        return Subspace.kernel(self.basis)

    def preimage(self, matrix: ArrayLike) -> "Subspace":
        """The vectors that `matrix` sends into this subspace. The matrix may be singular."""
        mapping = _to_flint(checked("matrix", matrix, self.ambient, None))
        return Subspace(_reduced(self._constraints * mapping))

    def is_invariant(self, operator: ArrayLike) -> bool:
        """Whether `operator` maps this subspace into itself."""
        return self <= self.preimage(operator)

    def __contains__(self, vector: ArrayLike) -> bool:
        return not (self.constraints @ fractions(checked("vector", vector, self.ambient))).any()

    def __and__(self, other: "Subspace") -> "Subspace":
        if other.ambient != self.ambient:
            raise InputError(f"the subspaces lie in {self.ambient} and {other.ambient} dimensions")
        rows = self._constraints.nrows() + other._constraints.nrows()
        entries = self._constraints.entries() + other._constraints.entries()
        return Subspace(_reduced(fmpq_mat(rows, self.ambient, entries)))

    def __le__(self, other: "Subspace") -> bool:
        return (self & other) == self


def _reduced(matrix: Any) -> Any:
    echelon, rows = matrix.rref()
    return fmpq_mat(rows, matrix.ncols(), echelon.entries()[: rows * matrix.ncols()])


def _to_flint(matrix: ArrayLike) -> Any:
    array = fractions(checked("matrix", matrix, None, None))
    return fmpq_mat(*array.shape, [fmpq(int(x.numerator), int(x.denominator)) for x in array.flat])


def _to_array(matrix: Any) -> Array:
    entries = [Fraction(int(x.p), int(x.q)) for x in matrix.entries()]
    return np.array(entries, dtype=object).reshape(matrix.nrows(), matrix.ncols())
