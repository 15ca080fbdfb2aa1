"""Suffix observers C·M_w of a linear or projective model, with an allowance for rounding.

Normalising a state does not change its decision, so C·M_w·z decides the word w from z under both
dynamics. Each observer is divided by its allowance: when one class leads by more than 1 on a unit
vector z, stepping in the model's dtype gives the same class and is no near tie. The allowance is
the worst case to first order in the machine epsilon.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.graphs.model import Floats, OperatorArrays
from neuralese.impl.machines.machine import Indices
from neuralese.impl.runtime.decisions import (
    FIRST_CLASS,
    Codes,
    code_type,
    sole_leaders,
    tie_band,
)

Singles = NDArray[np.float32]

TILE_NUMBERS = 2**18


class Doubts(NamedTuple):
    """Suffixes in ascending order, and `rivals[classes, suffixes]` that may beat their targets."""

    suffixes: Indices
    rivals: NDArray[np.bool_]


@dataclass(frozen=True)
class Observers:
    """All non-empty suffixes up to a length, shortest first, the last letter varying slowest."""

    table: Singles
    """`[classes, suffixes, dimension]`."""
    bounds: Indices
    """Suffixes of length k + 1 are numbered from `bounds[k]` up to `bounds[k + 1]`."""
    least_norm: float
    greatest_norm: float
    """From a state whose norm is outside these, stepping might underflow or overflow."""

    def narrow(self, doubts: Doubts, points: Singles, targets: Indices) -> Doubts:
        """Drop the rivals that the target beats everywhere on an ellipsoid around `points` (N7).

        A suffix with no rival left is right for every point. `points` is `[dimension, rows]`.
        """
        centre, axes = _ellipsoid(points)
        classes, which = np.nonzero(doubts.rivals)
        rivals = self.pick(classes, doubts.suffixes[which])
        rivals -= self.pick(targets, doubts.suffixes).take(which, axis=0)
        spread = axes.T @ rivals.T
        threats = rivals @ centre + np.sqrt(np.einsum("ij,ij->j", spread, spread))
        remaining = np.zeros_like(doubts.rivals)
        # The bar allows for the rounding of this very bound.
        remaining[doubts.rivals] = ~(threats < -2 * (1 + np.linalg.norm(axes)))
        kept = remaining.any(axis=0)
        return Doubts(doubts.suffixes[kept], remaining[:, kept])

    def leaders(self, doubts: Doubts, points: Singles, targets: Indices) -> Codes:
        """The code of the class that leads by more than the allowance, or 0: `[suffixes, rows]`."""
        dtype, rows = code_type(len(self.table)), points.shape[1]
        codes = np.empty((len(targets), rows), dtype)
        counts = doubts.rivals.sum(axis=0)
        for count in np.unique(counts):
            alike = np.flatnonzero(counts == count)
            rivals = np.nonzero(doubts.rivals[:, alike].T)[1].reshape(-1, count).T
            names = (np.vstack([rivals, targets[alike]]) + FIRST_CLASS).astype(dtype)[:, :, None]
            gaps = self.pick(rivals, doubts.suffixes[alike])
            gaps -= self.pick(targets[alike], doubts.suffixes[alike])
            stride = max(1, TILE_NUMBERS // (rows * (count + 1)))
            logits = np.zeros((count + 1, stride, rows), np.float32)  # the target's stay 0
            for first in range(0, len(alike), stride):
                part = slice(first, first + stride)
                tile = logits[:, : len(alike[part])]
                np.matmul(gaps[:, part], points, out=tile[:count])
                bar = tile.max(axis=0)
                bar -= 1
                codes[alike[part]] = sole_leaders(tile, bar, names[:, part])
        return codes

    def pick(self, classes: Indices, suffixes: Indices) -> Singles:
        """A copy of `table[classes, suffixes]`, which this makes several times faster."""
        _, count, dimension = self.table.shape
        rows: Singles = self.table.reshape(-1, dimension).take(classes * count + suffixes, axis=0)
        return rows


def observers(arrays: OperatorArrays, height: int, longest: int) -> Observers | None:
    """For suffixes up to `height` that end words up to `longest`; None if magnitudes are unsafe."""
    limits, dimension = np.finfo(arrays.dtype), arrays.dimension
    epsilon, tiny, huge = float(limits.eps), float(limits.tiny), float(limits.max)
    matrices, readout = arrays.matrices().astype(np.float64), arrays.readout.astype(np.float64)
    sizes = _norm_bounds(np.abs(matrices))
    reach = float(np.linalg.norm(np.abs(readout).max(axis=0)))
    if arrays.dynamics == "projective":
        # A word that clears its allowance has no image shorter than epsilon times its operator,
        # so within this range no squared norm overflows or underflows.
        magnitudes = np.append(sizes[sizes > 0], reach)
        if magnitudes.min() < 16 * tiny**0.5 / epsilon or magnitudes.max() > huge**0.5 / 16:
            return None
    products = [np.eye(dimension)[None]]
    norms: list[Floats] = [np.ones(1)]
    for _ in range(height):
        products.append((matrices[:, None] @ products[-1]).reshape(-1, dimension, dimension))
        norms.append(_norm_bounds(products[-1]))
    gains = np.concatenate(norms[1:])
    drift = np.concatenate([_drift(norms, sizes, length) for length in range(1, height + 1)])
    step_error = (dimension + 2) * (epsilon / 2 + dimension**0.5 * 2.0**-52)
    contrast = 2 * np.linalg.norm(readout - readout.mean(axis=0), axis=1).max()  # ≥ ‖cᵢ - cⱼ‖
    final_error = reach * (2 * (dimension + 4) * 2.0**-23 + tie_band(epsilon, longest))
    allowance = contrast * step_error * drift + final_error * gains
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
    return Observers(singles, bounds, float(least), float(greatest))


def _norm_bounds(matrices: Floats) -> Floats:
    """Upper bounds on spectral norms, exact for orthogonal matrices and for those of rank one."""
    scales = np.abs(matrices).max(axis=(1, 2))
    scaled = matrices / np.where(scales > 0, scales, 1)[:, None, None]
    grams = np.ascontiguousarray(scaled.transpose(0, 2, 1)) @ scaled
    row_sums = np.einsum("wij->iw", np.abs(grams)).max(axis=0)
    frobenius = np.sqrt(np.einsum("wij,wij->w", grams, grams))
    bounds: Floats = scales * np.sqrt(np.minimum(row_sums, frobenius))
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
