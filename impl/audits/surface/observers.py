"""Suffix observers C·M_w of a linear or projective model, with an allowance for rounding.

Normalising a state does not change its decision, so C·M_w·z decides the word w from z under both
dynamics. Each observer is divided by its allowance: when one class leads by more than 1 on a unit
vector z, stepping in the model's dtype gives the same class and is no near tie. The allowance is
the worst case to first order in the machine epsilon.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.arrays.model import Floats, OperatorArrays
from neuralese.impl.audits.surface.decisions import tie_band
from neuralese.impl.machines.machine import Indices

Singles = NDArray[np.float32]


@dataclass(frozen=True)
class Observers:
    """All non-empty suffixes up to a length, shortest first, the last letter varying slowest."""

    table: Singles
    """`[classes, suffixes, dimension]`."""
    letters: int
    bounds: Indices
    """Suffixes of length k + 1 are numbered from `bounds[k]` up to `bounds[k + 1]`."""
    least_norm: float
    greatest_norm: float
    """From a state whose norm is outside these, stepping might underflow or overflow."""

    def spell(self, suffixes: Indices, length: int) -> Indices:
        """The letters of suffixes of one length, as `[suffixes, length]`."""
        ranks = suffixes - self.bounds[length - 1]
        return ranks[:, None] // self.letters ** np.arange(length) % self.letters

    def doubtful(self, points: Singles, suffixes: Indices, targets: Indices) -> Indices:
        """The suffixes whose target may fail to lead somewhere on an ellipsoid around `points`.

        The others are right for every point, by N7. `points` is `[dimension, rows]`.
        """
        centre, axes = _ellipsoid(points)
        observers = self.table.take(suffixes, axis=1)
        own = (targets, np.arange(len(suffixes)))
        observers -= observers[own]
        rivals = observers.reshape(-1, len(centre)).T
        spread = axes.T @ rivals
        threats = centre @ rivals + np.sqrt(np.einsum("ij,ij->j", spread, spread))
        threats = threats.reshape(len(observers), -1)
        threats[own] = -np.inf
        # The bar allows for the rounding of this very bound.
        return suffixes[~(threats.max(axis=0) < -2 * (1 + np.linalg.norm(axes)))]


def observers(arrays: OperatorArrays, height: int, longest: int) -> Observers | None:
    """For suffixes up to `height` that end words up to `longest`; None if magnitudes are unsafe."""
    limits, dimension = np.finfo(arrays.dtype), arrays.dimension
    epsilon, tiny, huge = float(limits.eps), float(limits.tiny), float(limits.max)
    matrices, readout = arrays.matrices().astype(np.float64), arrays.readout.astype(np.float64)
    sizes = np.linalg.norm(matrices, axis=(1, 2))
    reach = float(np.linalg.norm(np.abs(readout).max(axis=0)))
    if arrays.dynamics == "projective":
        # A word that clears its allowance has no image shorter than epsilon times its operator,
        # so within this range no squared norm overflows or underflows.
        magnitudes = np.append(sizes[sizes > 0], reach)
        if magnitudes.min() < 16 * tiny**0.5 / epsilon or magnitudes.max() > huge**0.5 / 16:
            return None
    products, norms = [np.eye(dimension)[None]], [np.ones(1)]
    for _ in range(height):
        products.append((matrices[:, None] @ products[-1]).reshape(-1, dimension, dimension))
        norms.append(_norm_bounds(products[-1]))
    gains = np.concatenate(norms[1:])
    drift = np.concatenate([_drift(norms, sizes, length) for length in range(1, height + 1)])
    step_error = (dimension + 2) * (epsilon / 2 + dimension**0.5 * 2.0**-52)
    allowance = (
        2
        * np.linalg.norm(readout, axis=1).max()
        * (step_error * drift + (dimension + 4) * 2.0**-23 * gains)
        + tie_band(epsilon, longest) * reach * gains
    )
    usable = allowance > 0
    if not (np.isfinite(allowance).all() and usable.any()):
        return None
    table = readout @ np.concatenate(products[1:]) / np.where(usable, allowance, 1)[:, None, None]
    if arrays.dynamics == "projective":
        least, greatest = 0.5, 2.0
    else:
        growth = max(1, gains.max()) * (1 + reach) * dimension
        least = 16 * tiny * height * growth / allowance[usable].min()
        greatest = huge / 16 / growth / max(1, sizes.max())
    bounds = np.cumsum([0, *map(len, norms[1:])])
    singles = np.array(table.transpose(1, 0, 2), dtype=np.float32, order="C")
    return Observers(singles, arrays.letters, bounds, float(least), float(greatest))


def _norm_bounds(matrices: Floats) -> Floats:
    """Upper bounds on spectral norms (Gershgorin on MᵀM), exact for orthogonal matrices."""
    scales = np.abs(matrices).max(axis=(1, 2))
    scaled = matrices / np.where(scales > 0, scales, 1)[:, None, None]
    grams = np.ascontiguousarray(scaled.transpose(0, 2, 1)) @ scaled
    bounds: Floats = scales * np.sqrt(np.einsum("wij->wi", np.abs(grams)).max(axis=1))
    return bounds


def _drift(norms: list[Floats], sizes: Floats, length: int) -> Floats:
    """Σ over positions of ‖rest of the word‖ ‖letter‖ ‖word so far‖, for each word."""
    total = np.zeros(len(norms[length]))
    for done in range(length):
        total += np.einsum("r,a,p->rap", norms[length - 1 - done], sizes, norms[done]).ravel()
    return total


def _ellipsoid(points: Singles) -> tuple[Singles, Singles]:
    """A centre and axes such that every point is centre + axes @ u with ‖u‖ ≤ 1."""
    centre = points.mean(axis=1)
    offsets = points.astype(np.float64) - centre[:, None]
    shape = offsets @ offsets.T / points.shape[1]
    axes = np.linalg.cholesky(shape + (1e-6 * shape.trace() + 1e-20) * np.eye(len(shape)))
    units = np.linalg.inv(axes) @ offsets
    radius = np.sqrt(np.einsum("ij,ij->j", units, units).max())
    return centre, (1.001 * radius * axes).astype(np.float32)
