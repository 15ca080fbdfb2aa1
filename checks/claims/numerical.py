"""N3 for rounded weights: numerical ranks against exact ones, in any units, and their policy."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from hypothesis import strategies as st

from neuralese.checks.claims.building import (
    Linear,
    Matrix,
    exact,
    linear_systems,
    lists,
    reference_rank,
)
from neuralese.checks.claims.comparison import (
    comparing,
    expect,
    expect_close,
    expect_equal,
    expect_refusal,
)
from neuralese.impl.linear.matrices import Array, word_product
from neuralese.impl.linear.ranks import RankProfile, observable_ranks, reachable_ranks
from neuralese.impl.linear.tolerance import Cut, gap, is_decided, precision, rounding_level


@dataclass(frozen=True)
class Scaled:
    """A system whose coordinates and letters are each scaled by a power of ten."""

    system: Linear
    coordinates: list[int]
    letters: list[int]
    centred: bool

    @property
    def units(self) -> Array:
        return np.asarray(10.0 ** np.array(self.coordinates))

    def arrays(self, units: Array) -> tuple[Array, Array]:
        """Thirds, so that no entry is stored exactly."""
        sizes = 10.0 ** np.array(self.letters)[:, None, None] / 3
        operators = np.array(self.system.operators, float) * sizes
        return units[:, None] * operators / units, np.array(self.system.readout, float) / 3 / units

    def ranks(self) -> list[int]:
        """The exact observable ranks, through the first repeat."""
        readout = exact(self.system.readout)
        return exact_ranks(
            exact(self.system.operators), np.diff(readout, axis=0) if self.centred else readout
        )


@st.composite
def scaled_systems(draw: st.DrawFn) -> Scaled:
    system, powers = draw(linear_systems()), st.sampled_from([0, 3, -3, 6, -6])
    size, letters = len(system.rows[0]), len(system.operators)
    return Scaled(
        system, draw(lists(powers, size)), draw(lists(powers, letters)), draw(st.booleans())
    )


def exact_ranks(operators: Matrix, rows: Matrix) -> list[int]:
    """The rank of the rows after every word up to each length, through the first repeat."""
    ranks, shell = [reference_rank(rows)], rows
    while len(ranks) < 2 or ranks[-1] > ranks[-2]:
        shell = np.concatenate(shell @ operators)
        rows = np.concatenate([rows, shell])
        ranks.append(reference_rank(rows))
    return ranks


@comparing(
    "ranks of rounded weights are the exact ones", Scaled, scaled_systems(), "full", "hiding"
)
def numerical_ranks(case: Scaled) -> str:
    operators, readout = exact(case.system.operators), exact(case.system.readout)
    rounded = [array.astype(np.float32) for array in case.arrays(case.units)]
    seen, wanted = observable_ranks(*rounded, centred=case.centred), case.ranks()
    if not seen.decided:
        return "undecided"
    expect("the observable ranks", seen.ranks == wanted and seen.rank_at(9) == wanted[-1])
    rows = 2 * readout - readout.sum(axis=0) if case.centred else readout
    seen = observable_ranks(operators, readout, centred=case.centred)
    _spans(seen, [rows[row] @ word_product(operators, word) for row, word in seen.sources])
    reached = reachable_ranks(operators, readout)
    expect("the reachable ranks", reached.ranks == exact_ranks(operators.mT, readout))
    _spans(reached, [word_product(operators, word) @ readout[row] for row, word in reached.sources])
    least = observable_ranks(*rounded, tolerance=1e-300)
    expect("the rank at a tiny tolerance", least.ranks[-1] <= len(case.units))
    expect_refusal(
        "a bad tolerance, or no rows",
        *(partial(observable_ranks, operators, readout, tolerance=bad) for bad in (0, 1)),
        partial(reachable_ranks, operators, readout[:0]),
    )
    return "full" if wanted[-1] == len(case.units) else "hiding"


def _spans(profile: RankProfile, named: list[Matrix]) -> None:
    """The words that a profile names span its basis, horizon by horizon."""
    size = profile.basis.shape[1]
    vectors = exact(named).reshape(-1, size)
    expect("the words' span", reference_rank(vectors) == len(vectors) == profile.ranks[-1])
    for horizon, rank in enumerate(profile.ranks):
        expect("a word's length", sum(len(word) <= horizon for _, word in profile.sources) == rank)
        frame = np.concatenate([profile.basis[:rank], profile.complement(horizon)])
        expect_close("the basis", frame @ frame.T, np.eye(size))
        outside = vectors[:rank].astype(float) @ frame[rank:].T
        expect_close("the complement", outside / np.abs(vectors).max(initial=1), 0 * outside, 1e-6)


@dataclass(frozen=True)
class Spectrum:
    """Two singular values below a third of size 1, and a tolerance."""

    values: list[float]
    tolerance: float
    bits: int


_SIZES = st.sampled_from([2.0**-14 * size for size in (100, 1, 10, 99.5, 9.5, 0.25, 0)])


@comparing(
    "the tolerance policy, as documented",
    Spectrum,
    st.builds(Spectrum, lists(_SIZES, 2), st.just(2.0**-14), st.sampled_from([16, 17, 24, 25])),
    "decided",
    "undecided",
)
def policy(case: Spectrum) -> str:
    values, tolerance = sorted([1.0, *case.values], reverse=True), case.tolerance
    kept = [value for value in values if value > tolerance]
    dropped = max(values[len(kept) :], default=0)
    decided = kept[-1] >= max(10 * tolerance, 100 * dropped)
    cuts = [Cut((1.0,), tolerance), Cut(tuple(values), tolerance), Cut((), tolerance)]
    expect("the gap", gap(cuts) == (kept[-1] / dropped if dropped else math.inf))
    expect("`is_decided`", is_decided(cuts) == decided)

    readout = np.diag(values) * 3
    fixed = observable_ranks([np.eye(3)], readout, tolerance=tolerance, balance=False)
    expect_close("the singular values", fixed.cuts[0].values, values)
    expect("a fixed tolerance", all(cut.tolerance == tolerance for cut in fixed.cuts))
    if dropped == 0:
        expect("the verdict", fixed.decided == decided)

    level = rounding_level(np.dtype(np.float32), 3)
    expect_equal("the noise level", level, 2 * math.sqrt(3) * 2.0**-23 + 96 * 2.0**-52)
    noisy = observable_ranks([np.eye(3)], readout.astype(np.float32), balance=False)
    expect(
        "the tolerance", noisy.precision == "float32" and 1 < noisy.cuts[0].tolerance / level < 5
    )
    widened = np.array([1, 1 + 2.0 ** (1 - case.bits)])
    wanted = "float32" if 16 < case.bits <= 24 else "float64"
    expect("`precision`", precision(widened, np.array([2.0**20 + 1]), np.arange(2)).name == wanted)
    return "decided" if decided else "undecided"
