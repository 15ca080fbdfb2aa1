"""Units for a state's coordinates that do not depend on the units it came in.

A change of units is M ↦ D·M·D⁻¹ and C ↦ C·D⁻¹ for a diagonal D. It changes no rank, but it can
push a coupling below any tolerance. So each coordinate is measured by how strongly the readout sees
it. These strengths change with D, and the system in those units does not.

All sizes here are logarithms to base 2, so that long chains of couplings cannot underflow.
"""

import numpy as np
from scipy.linalg import lu

from neuralese.impl.linear.matrices import Array

SPARE_STEPS = 32
"""How far paths are followed once they find no new coordinate."""
ALIKE = 4.3
"""Units within about 20 times each other are not both tried. No round ratio lies on this edge."""
LEAST_EXPONENT = -900


def unit_choices(operators: Array, rows: Array) -> list[Array]:
    """Each coordinate's strength by its strongest path to the rows, and by its shortest.

    No one choice suits every system: a shortest path may run through a speck of noise, and a
    strongest one may dwarf what shows earlier. A large letter would also dwarf the others, so paths
    are followed again with the letters at one size. A coordinate with no path has strength −∞.
    """
    sizes, direct = _size(np.abs(operators)), _size(np.abs(rows).max(axis=0))
    cycles = (sizes + sizes.mT).max(axis=(1, 2), keepdims=True) / 2
    levelled = sizes - np.where(np.isfinite(cycles), cycles, 0)
    choices: list[Array] = []
    for letters in [sizes, levelled][: 1 + (spread(cycles) > ALIKE)]:
        couplings = letters.max(axis=0)
        paths = _paths(couplings, direct)
        for units in (_strongest(paths), _shortest(paths, couplings)):
            if all(spread(units - np.nan_to_num(other)) > ALIKE for other in choices):
                choices.append(units)
    return choices


def spread(sizes: Array) -> float:
    """How far apart the finite sizes lie."""
    finite = sizes[np.isfinite(sizes)]
    return float(np.ptp(finite)) if len(finite) else 0


def rescaled(matrices: Array, left: Array, right: Array) -> Array:
    """diag(2^left)·M·diag(2^−right) for each M, up to a factor that brings its entries near 1.

    A row or column of strength −∞ becomes zero.
    """
    (up, up_exponents), (down, down_exponents) = _powers(left), _powers(right)
    kept = np.outer(np.isfinite(left), np.isfinite(right))
    mantissas, exponents = np.frexp(np.where(kept, matrices, 0))
    exponents += np.subtract.outer(up_exponents, down_exponents)
    largest = exponents.max((-2, -1), keepdims=True, where=mantissas != 0, initial=exponents.min())
    return np.asarray(np.ldexp(mantissas * np.divide.outer(up, down), exponents - largest))


def restored(basis: Array, strength: Array) -> Array:
    """Balanced rows as orthonormal rows in the given units. Leading rows keep their span."""
    if len(basis) == 0:
        return basis
    weights = np.exp2(np.maximum(strength - strength.max(), LEAST_EXPONENT))
    # Pivoting keeps the small coordinates, which a reflection would round away.
    lower, _ = lu((basis * weights * np.isfinite(strength)).T, permute_l=True)
    return np.asarray(np.linalg.qr(lower).Q.T)


def _size(values: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log2(values))


def _powers(sizes: Array) -> tuple[Array, Array]:
    whole, rest = np.divmod(np.where(np.isfinite(sizes), sizes, 0), 1)
    return np.exp2(rest), whole.astype(np.int32)


def _paths(couplings: Array, direct: Array) -> Array:
    """`paths[k, j]` is the strongest path of exactly k couplings from coordinate j to the rows."""
    paths, seen, spare = [direct], np.isfinite(direct), SPARE_STEPS
    while spare:
        live = np.isfinite(paths[-1])
        paths.append((paths[-1][live, None] + couplings[live]).max(axis=0, initial=-np.inf))
        spare -= not (np.isfinite(paths[-1]) & ~seen).any()
        seen |= np.isfinite(paths[-1])
    return np.array(paths)


def _strongest(paths: Array) -> Array:
    """The rate is Karp's bound on the mean of a cycle: at it, the longest paths gain nothing."""
    steps = np.arange(len(paths))[:, None]
    cycling = paths[:, np.isfinite(paths[-1])]
    means = ((cycling[-1] - cycling[:-1]) / steps[:0:-1]).min(axis=0)
    return np.asarray((paths - steps * max(means, default=0)).max(axis=0))


def _shortest(paths: Array, couplings: Array) -> Array:
    """The rate is the least at which no coupling outgrows those that first show a coordinate."""
    depth = np.isfinite(paths).argmax(axis=0)
    first = paths[depth, np.arange(len(depth))]
    detours = np.subtract.outer(depth + 1, depth)
    i, j = np.nonzero((detours > 0) & np.isfinite(couplings + first[:, None]))
    means = (first[i] + couplings[i, j] - first[j]) / detours[i, j]
    return np.asarray(first - depth * (means.max() if len(means) else 0))
