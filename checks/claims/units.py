"""N3 in any units: balancing against its definition, and chains on which one choice would fail."""

from dataclasses import dataclass
from itertools import permutations
from typing import Annotated, Literal, get_args

import numpy as np
from hypothesis import strategies as st
from pydantic import Field

from neuralese.checks.claims.comparison import comparing, expect, expect_close
from neuralese.checks.claims.numerical import Scaled, scaled_systems
from neuralese.impl.linear.balancing import ALIKE, rescaled, unit_choices
from neuralese.impl.linear.matrices import Array
from neuralese.impl.linear.ranks import observable_ranks


@comparing("balancing gives the same system from any units", Scaled, scaled_systems(), "rescaled")
def units(case: Scaled) -> str:
    operators, readout = case.arrays(np.ones_like(case.units))
    choices = unit_choices(operators, readout)
    for ours, theirs in zip(choices, unit_choices(*case.arrays(case.units)), strict=True):
        seen, weights = np.isfinite(ours), np.exp2(ours)
        expect_close("the units", (ours - np.log2(case.units))[seen], theirs[seen])
        wanted = weights[:, None] * operators / np.where(seen, weights, np.inf)
        for found, matrix in zip(rescaled(operators, ours, ours), wanted, strict=True):
            size, scale = np.abs(found).max(), np.abs(matrix).max()
            expect_close("a balanced letter", found, matrix * size / (scale or 1))
            expect("a balanced letter's size", not scale or 1 / 4 <= size <= 2)
    if not (seen := np.isfinite(choices[0])).any():
        return "blind"
    sizes, direct = np.abs(operators), np.abs(readout).max(axis=0)[seen]
    _strongest(np.exp2(choices[0][seen]), sizes.max(axis=0)[np.ix_(seen, seen)], direct)
    cycles = np.sqrt(sizes * sizes.mT).max(axis=(1, 2))
    unlike = cycles.max() > 2**ALIKE * cycles.min(where=cycles > 0, initial=np.inf)
    for letters in [sizes, sizes / np.where(cycles, cycles, 1)[:, None, None]][: 1 + unlike]:
        shortest = np.log2(_shortest(letters.max(axis=0)[np.ix_(seen, seen)], direct))
        nearest = min(np.ptp(choice[seen] - shortest) for choice in choices)
        expect("the units by shortest paths", nearest <= ALIKE)
    return "rescaled" if np.ptp(case.units) else "unchanged"


def _strongest(weights: Array, couplings: Array, direct: Array) -> None:
    """Each coordinate is somewhere at full strength, and the rate is the largest cycle mean."""
    balanced, size = weights[:, None] * couplings / weights, len(weights)
    cycles = (cycle for n in range(size) for cycle in permutations(range(size), n + 1))
    if mean := max(balanced[c, np.roll(c, 1)].prod() ** (1 / len(c)) for c in cycles):
        fullest = np.maximum(balanced.max(axis=0) / balanced.max(), direct / weights)
        expect_close("the strengths", fullest, np.ones(size))
        expect_close("the rate", balanced.max() / mean, 1)


def _shortest(couplings: Array, direct: Array) -> Array:
    weights, depths = direct, np.zeros(len(direct))
    while not weights.all():
        depths += weights == 0
        weights = np.where(weights, weights, (weights[:, None] * couplings).max(axis=0))
    rates = (
        (weights[i] * coupling / weights[j]) ** (1 / (depths[i] + 1 - depths[j]))
        for (i, j), coupling in np.ndenumerate(couplings)
        if coupling and depths[j] <= depths[i]
    )
    return np.asarray(weights / max(rates, default=1) ** depths)


Obstacle = Literal["none", "specks", "wide readout", "turned", "hidden part"]


@dataclass(frozen=True)
class Chain:
    """Each coordinate feeds the one before it, at a power of ten, and something may obscure it."""

    length: Annotated[int, Field(ge=3, le=64)]
    power: Annotated[int, Field(ge=-9, le=9)]
    obstacle: Obstacle


@comparing(
    "weak and strong couplings are told from rounding",
    Chain,
    st.builds(
        Chain,
        st.sampled_from([3, 5, 40]),
        st.sampled_from([-9, -1, 9]),
        st.sampled_from(get_args(Obstacle)),
    ),
    "decided",
)
def chains(case: Chain) -> str:
    size, rng = case.length, np.random.default_rng(case.length)
    operator = np.diag(np.linspace(-1, 1, size)) + 10.0**case.power * np.eye(size, k=1)
    readout, wanted = np.eye(1, size), [*range(1, size + 1), size]
    frame = np.linalg.qr(rng.normal(size=(size, size))).Q
    if case.obstacle == "specks":
        operator, readout = operator + 1e-100, readout + 1e-100
    elif case.obstacle == "wide readout":
        readout, wanted = frame, [size, size]
    elif case.obstacle == "turned":
        operator[range(1, size - 1), range(2, size)], operator[0, 1] = 1, 10.0 ** -abs(case.power)
        operator, readout = frame @ operator @ frame.T, readout @ frame.T
    elif case.obstacle == "hidden part":
        operator[range(size - 1), range(1, size)] = 0.02 * (np.arange(size - 1) != size // 2)
        operator, readout = (
            m.astype(np.float32) for m in (frame @ operator @ frame.T, readout @ frame.T)
        )
        wanted = [*range(1, size // 2 + 2), size // 2 + 1]
    found = observable_ranks([operator], readout)
    expect_close("the basis", found.basis @ found.basis.T, np.eye(found.ranks[-1]), 1e-12)
    clear = case.obstacle in ("none", "specks", "wide readout") or size < 10
    expect("the ranks of a chain", found.ranks == wanted or not (found.decided or clear))
    return "decided" if found.decided else "undecided"
