"""Normalised dynamics z ← Mz/‖Mz‖ on positive rays (claim N5).

Every function takes leading batch axes, which broadcast: `operator[..., d, d]`, `state[..., d]`.
"""

from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from neuralese.impl.linear.matrices import Array, converging
from neuralese.spec.errors import InputError


def normalise(state: ArrayLike) -> Array:
    """The unit vector on the same positive ray. z and −z stay apart."""
    vector = np.asarray(state)
    return np.asarray(vector / _length(vector))


def projective_step(operator: ArrayLike, state: ArrayLike) -> Array:
    """F_M(z) = Mz/‖Mz‖."""
    return normalise(_image(operator, state))


def projective_derivative(operator: ArrayLike, state: ArrayLike) -> Array:
    """DF_M(z) = (I − u·uᵀ)·M/‖Mz‖, where u = F_M(z). For a word, pass its product M_w."""
    matrix, image = np.asarray(operator), _image(operator, state)
    unit = normalise(image)[..., None]
    return np.asarray((matrix - unit @ (unit.mT @ matrix)) / _length(image)[..., None])


@converging()
def tangent_gain(operator: ArrayLike, state: ArrayLike) -> Array:
    """The most that F_M stretches a small angle at the ray of z, over all tangent directions."""
    derivative = projective_derivative(operator, normalise(state))
    return np.asarray(np.linalg.matrix_norm(derivative, ord=2))


def ray_angle(first: ArrayLike, second: ArrayLike) -> Array:
    """The angle between two positive rays, in [0, π]. Unlike arccos, it is accurate near 0."""
    one, other = normalise(first), normalise(second)
    apart, together = np.linalg.norm([one - other, one + other], axis=-1)
    return np.asarray(2 * np.arctan2(apart, together))


def _image(operator: ArrayLike, state: ArrayLike) -> Array:
    matrix, vector = np.asarray(operator), np.asarray(state)
    if matrix.ndim < 2 or matrix.shape[-1:] != vector.shape[-1:]:
        raise InputError(f"an operator {list(matrix.shape)} misfits a state {list(vector.shape)}")
    return np.asarray((matrix @ vector[..., None])[..., 0])


def _length(vector: Array) -> Array:
    if vector.dtype == object:
        length = (vector * vector).sum(axis=-1, keepdims=True) ** Fraction(1, 2)
    else:  # hypot does not overflow where the squares would
        length = np.hypot.reduce(vector, axis=-1, keepdims=True)
    if (length == 0).any():
        raise InputError("the zero vector lies on no ray, so normalising it is undefined")
    return np.asarray(length)
