"""The affine map that best explains pairs of states, in the states themselves or in a lift."""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from neuralese.impl.linear.matrices import Array
from neuralese.impl.trajectories.states import noise_floor
from neuralese.spec.errors import InputError, TooLargeError

MAX_FEATURES = 2000


@dataclass(frozen=True, eq=False)
class AffineFit:
    """z ↦ A·z + b. A is known only on the directions that the data excite, and is 0 elsewhere."""

    excited: Array
    """Orthonormal rows that span the differences between the states."""
    images: Array
    """A times each of those rows."""
    offset: Array
    pairs: int
    residual: float
    """The error of the fit over the spread of the successors, both as root mean squares."""

    @property
    def rank(self) -> int:
        return len(self.excited)

    @property
    def tested(self) -> bool:
        """Whether there were spare pairs. Without any, every map fits with residual 0."""
        return self.pairs > self.rank + 1

    @property
    def operator(self) -> Array:
        return np.asarray(self.images.T @ self.excited)

    @property
    def eigenvalues(self) -> Array:
        """Those of A within the excited directions."""
        return np.linalg.eigvals(self.excited @ self.images.T)

    @property
    def spectral_radius(self) -> float:
        return float(np.abs(self.eigenvalues).max(initial=0))

    @property
    def norm(self) -> float:
        """The most that one step stretches an excited direction, whatever the spectral radius."""
        return float(np.linalg.svdvals(self.images).max(initial=0))


def fit_affine(before: Array, after: Array, epsilon: float) -> AffineFit:
    """Least squares on rows. A direction whose spread is only rounding counts as not excited."""
    centre, target = before.mean(axis=0), after.mean(axis=0)
    weights, sizes, directions = np.linalg.svd(before - centre, full_matrices=False)
    rank = int((sizes > noise_floor(before, epsilon) * math.sqrt(len(before))).sum())
    explained = weights[:, :rank].T @ (after - target)
    images, excited = explained / sizes[:rank, None], directions[:rank]
    error = np.linalg.norm(after - target - weights[:, :rank] @ explained)
    spread = np.linalg.norm(after - target)
    flat = spread <= noise_floor(after, epsilon) * math.sqrt(len(after))
    offset = target - excited @ centre @ images
    return AffineFit(excited, images, offset, len(before), 0.0 if flat else float(error / spread))


def monomials(states: Array, degree: int) -> Array:
    """Every product of 1 to `degree` coordinates of each row. A fit supplies the constant."""
    if degree < 1:
        raise InputError(f"the degree must be at least 1, not {degree}")
    size = states.shape[1]
    if degree > MAX_FEATURES or math.comb(size + degree, degree) > MAX_FEATURES:
        raise TooLargeError(
            f"degree {degree} in {size} excited directions needs over {MAX_FEATURES:,} features"
        )
    products = (
        states[:, factors].prod(axis=1)
        for length in range(1, degree + 1)
        for factors in combinations_with_replacement(range(size), length)
    )
    return np.stack(list(products), axis=1)


def fit_lift(before: Array, after: Array, degree: int, epsilon: float) -> AffineFit:
    """The fit between monomials. A residual of 0 says that they are closed under the map.

    The coordinates are the excited directions of all the states, scaled into the unit ball. The
    span of the monomials does not depend on that choice.
    """
    states = np.concatenate([before, after])
    frame = fit_affine(states, states, epsilon)
    if frame.rank == 0:
        return fit_affine(before, after, epsilon)
    coordinates = (states - states.mean(axis=0)) @ frame.excited.T
    radius = np.linalg.norm(coordinates, axis=1).max()
    lifted = monomials(coordinates / radius, degree)
    noise = noise_floor(states, epsilon) / radius / 4
    return fit_affine(lifted[: len(before)], lifted[len(before) :], max(epsilon, float(noise)))
