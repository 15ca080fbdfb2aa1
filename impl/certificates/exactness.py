"""Arithmetic that no rounding touches, in any order. It lets a finite set of states close."""

from dataclasses import replace

import numpy as np

from neuralese.impl.certificates.rounding import Mask, Reals, Rounding
from neuralese.impl.certificates.zonotopes import Zonotope


def fixed(z: Zonotope) -> Mask:
    """The coordinates that have one value."""
    low, high = z.bounds()
    return np.asarray(low == high)


def grain(z: Zonotope) -> Reals:
    """The greatest power of two that divides a coordinate: infinite for 0, and 0 if not `fixed`."""
    if not fixed(z).any():
        return np.zeros_like(z.centre)
    fraction, exponent = np.frexp(values := z.bounds()[0])
    bits = np.ldexp(np.abs(np.nan_to_num(fraction, posinf=0, neginf=0)), 53).astype(np.int64)
    lowest = np.ldexp((bits & -bits).astype(float), exponent - 53)
    return np.where(fixed(z), np.where(values == 0, np.inf, lowest), 0)


def fits(size: Reals, grains: Reals, rounding: Rounding) -> Mask:
    """Whether the dtype holds every multiple of the grain up to `size`."""
    in_range = (grains >= rounding.tiny) & (size < rounding.huge)
    return np.asarray(in_range & (size * rounding.unit < grains))


def settled(found: Zonotope, exact: Mask, value: Reals) -> Zonotope:
    """`value` where the operation is exact, and `found` elsewhere."""
    if not exact.any():
        return found
    low, high = (np.where(exact, value, bound) for bound in found.bounds())
    return Zonotope.box(low, high) if not found.order else replace(found, limits=(low, high))
