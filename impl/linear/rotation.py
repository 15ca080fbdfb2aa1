"""A norm-preserving failure (claim N6): the identity, implemented as a small rotation.

The state starts at (1, 0), and its class is the sign of the first coordinate.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from flint import arb, ctx, fmpq

from neuralese.impl.linear.matrices import Array
from neuralese.spec.errors import InputError

PI_BITS = 1300
"""Enough to tell π/2ε from an integer for every float ε, down to 2⁻¹⁰⁷⁴."""


class Flip(NamedTuple):
    """When the class first fails."""

    step: int
    """The first step with a negative first coordinate."""
    tied_before: bool
    """Whether the step before it lands exactly on zero, as it does for ε = π/2k."""


def planar(cosine: float | Fraction, sine: float | Fraction) -> Array:
    """The anticlockwise rotation with that cosine and sine, which may be exact or symbolic."""
    return np.array([[cosine, -sine], [sine, cosine]])


def rotation(angle: float) -> Array:
    """R_ε, for an angle in radians."""
    return planar(math.cos(angle), math.sin(angle))


def drifted(angle: float, steps: int) -> Array:
    """The state after that many steps: (cos kε, sin kε)."""
    return rotation(angle * steps)[:, 0]


def first_flip(angle: float) -> int:
    """⌊π/2ε⌋ + 1, exactly, for 0 < ε < π/2 in radians. A float angle never lands on zero."""
    if not 0 < angle <= math.pi / 2:  # the float π/2 lies just below the real one
        raise InputError(f"the angle must lie strictly between 0 and π/2, not {angle}")
    with ctx.workprec(PI_BITS):
        steps = arb.pi() / (2 * fmpq(*angle.as_integer_ratio()))
        return int(steps.floor().unique_fmpz()) + 1


def first_flip_of_turns(turns: Fraction) -> Flip:
    """The same for ε = 2π·turns, with 0 < turns < 1/4, where a step can land on zero."""
    if not 0 < 4 * turns < 1:
        raise InputError(f"the angle must lie strictly between 0 and 1/4 turn, not {turns}")
    whole, rest = divmod(1, 4 * turns)
    return Flip(whole + 1, rest == 0)
