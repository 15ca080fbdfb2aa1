"""Permutations compiled into operators on anchors (claim N8): a control, never a learned result."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from neuralese.impl.linear.exact import pseudoinverse, rank
from neuralese.impl.linear.matrices import Array, converging, square
from neuralese.spec.errors import InputError


def permutation_matrix(images: Sequence[int] | Array) -> Array:
    """The integer matrix P with P·e_i = e_images[i]."""
    if sorted(images) != list(range(len(images))):
        shown = np.asarray(images).tolist()
        raise InputError(f"{shown} is not a permutation of 0..{len(images) - 1}")
    return np.eye(len(images), dtype=np.int8)[:, list(images)]


@dataclass(frozen=True, eq=False)
class AnchorChart:
    """B, whose columns are the anchors, and its inverse. `AnchorChart.of` checks and inverts."""

    anchors: Array
    inverse: Array

    @classmethod
    @converging()
    def of(cls, anchors: ArrayLike) -> "AnchorChart":
        """Integers and fractions give an exact chart. Floats give one in their own dtype."""
        matrix = square("anchors", anchors)
        exact = matrix.dtype == object
        found = rank(matrix) if exact else np.linalg.matrix_rank(matrix)
        if found < len(matrix):
            raise InputError(f"the {len(matrix)} anchors span only {found} dimensions")
        return cls(matrix, pseudoinverse(matrix) if exact else np.linalg.inv(matrix))

    @property
    def metric(self) -> Array:
        """G = B⁻ᵀ·B⁻¹, in which the anchors are orthonormal."""
        metric: Array = self.inverse.T @ self.inverse
        return metric

    def conjugate(self, action: Array) -> Array:
        """B·P·B⁻¹: the operator that acts on the anchors as `action` does on unit vectors."""
        operator: Array = self.anchors @ action @ self.inverse
        return operator

    def operator(self, images: Sequence[int] | Array) -> Array:
        """M_g, which sends anchor i to anchor `images[i]` and preserves the metric."""
        if len(images) != len(self.inverse):
            raise InputError(f"{len(images)} images for {len(self.inverse)} anchors")
        return self.conjugate(permutation_matrix(images))
