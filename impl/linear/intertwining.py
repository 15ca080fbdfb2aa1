"""Approximate quotients, Q·M = A·Q + E, and how fast the defect E can add up."""

from collections.abc import Iterable
from fractions import Fraction
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from neuralese.impl.linear.matrices import Array, checked, operator_stack, word_product
from neuralese.spec.errors import InputError

Number = TypeVar("Number", float, Fraction)


def reduced_operator(quotient: Array, operator: Array, section: Array) -> Array:
    """A = Q·M·R, for a section R with Q·R·Q = Q. The pseudoinverse makes the defect least."""
    reduced: Array = quotient @ operator @ section
    return reduced


def intertwining_defect(quotient: Array, operator: Array, reduced: Array) -> Array:
    """E = Q·M − A·Q."""
    defect: Array = quotient @ operator - reduced @ quotient
    return defect


def discrepancies(
    quotient: ArrayLike,
    operators: ArrayLike,
    reduced: ArrayLike,
    state: ArrayLike,
    word: Iterable[int],
) -> Array:
    """Q·z_t − s_t after each prefix of a word, where s starts at Q·z and follows `reduced`."""
    stack, small = operator_stack(operators), operator_stack(reduced)
    mapping = checked("quotient", quotient, small.shape[1], stack.shape[1])
    latent = checked("state", state, stack.shape[1])
    semantic = mapping @ latent
    errors = [mapping @ latent - semantic]
    for letter in word:
        latent = word_product(stack, [letter]) @ latent
        semantic = word_product(small, [letter]) @ semantic
        errors.append(mapping @ latent - semantic)
    return np.stack(errors)


def error_bound(
    steps: int, *, gain: Number, defect: Number, radius: Number, initial: Number | int = 0
) -> Number | int:
    """e_t ≤ aᵗ·e_0 + ε·R·Σ_{j<t} aʲ, given ‖A‖ ≤ a (`gain`), ‖E‖ ≤ ε and ‖z‖ ≤ R throughout.

    The sum is built by doubling, since (aᵗ − 1)/(a − 1) cancels badly for the usual a ≈ 1.
    """
    if not all(value >= 0 for value in (steps, gain, defect, radius, initial)):
        raise InputError("steps, gain, defect, radius and initial error must be at least 0")
    total: Number | int = 0
    power: Number | int = 1
    for bit in f"{steps:b}":
        total, power = total + total * power, power * power
        if bit == "1":
            total, power = total + power, power * gain
    # A zero term stays zero when its factor has overflowed.
    terms = ((power, initial), (total, defect * radius))
    return sum(factor * size for factor, size in terms if size)
