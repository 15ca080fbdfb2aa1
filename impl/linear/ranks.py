"""Observable and reachable rank by horizon, for weights that were rounded.

The system is balanced first. The span then grows one horizon at a time, and only its newest
orthonormal directions are multiplied again. Stacked powers of a matrix would lose every direction
but the dominant ones.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import qr

from neuralese.impl.linear.balancing import rescaled, restored, spread, unit_choices
from neuralese.impl.linear.matrices import Array, converging, operator_stack, rows_for
from neuralese.impl.linear.tolerance import Cut, gap, is_decided, precision, rounding_level
from neuralese.spec.errors import InputError

PROBES = 3
"""How many perturbed copies of the system measure the growth of rounding noise."""


class Source(NamedTuple):
    """Where a direction first shows: a row of the readout (or an initial state) and a word."""

    row: int
    word: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class RankProfile:
    """A growing span, from horizon 0 through the first repeat of its rank."""

    cuts: list[Cut]
    """Per horizon, the singular values of what its words add, balanced and at norm 1."""
    sources: list[Source]
    """One for each direction, shortest words first. Together they span `basis`."""
    basis: Array
    """Orthonormal rows. The first `ranks[h]` span what horizon `h` shows."""
    precision: str
    """The float type whose rounding the default tolerance allows for."""
    spread: float = 0
    """The base-2 logarithm of the largest factor by which balancing parted two coordinates."""
    disputed: bool = False
    """Whether other units showed more at some horizon."""

    @property
    def ranks(self) -> list[int]:
        return [int(rank) for rank in np.cumsum([cut.rank for cut in self.cuts])]

    @property
    def gap(self) -> float:
        return gap(self.cuts)

    @property
    def decided(self) -> bool:
        """False if the ranks depend on where exactly the tolerance lies."""
        return is_decided(self.cuts) and not self.disputed

    def rank_at(self, horizon: int) -> int:
        """The rank at any horizon, past the first repeat too."""
        return sum(cut.rank for cut in self.cuts[: horizon + 1])

    @converging()
    def complement(self, horizon: int) -> Array:
        """Orthonormal rows for what is still missing at a horizon: N_H, for an observer."""
        rank = self.rank_at(horizon)
        return np.linalg.svd(self.basis[:rank]).Vh[rank:]


def observable_ranks(
    operators: ArrayLike,
    readout: ArrayLike,
    *,
    centred: bool = False,
    tolerance: float | None = None,
    balance: bool = True,
) -> RankProfile:
    """The rank of all C·M_w with |w| ≤ H. `centred` observes the logits less their mean.

    Pass the weights in the dtype that they were stored in. `tolerance` replaces the default policy
    by a fixed threshold, relative to the spectral norm of each matrix. Without `balance`, the
    coordinates keep their units, and a coupling that is tiny in those units counts as none.
    """
    stack = operator_stack(operators)
    rows = rows_for(stack, "readout", readout)
    return _profile(stack, rows, centred, tolerance, balance)


def reachable_ranks(
    operators: ArrayLike,
    initial: ArrayLike,
    *,
    tolerance: float | None = None,
    balance: bool = True,
) -> RankProfile:
    """The rank of all M_w·z with |w| ≤ L, for the rows z of `initial`."""
    stack = operator_stack(operators)
    rows = rows_for(stack, "initial", initial)
    dual = _profile(stack.mT, rows, False, tolerance, balance)
    return replace(dual, sources=[Source(row, word[::-1]) for row, word in dual.sources])


class _Staircase:
    """An orthonormal basis of the rows seen so far, and the rows that might extend it."""

    def __init__(self, operators: Array, rows: Array) -> None:
        self.operators = operators
        self.candidates = rows
        self.rank = 0
        self._room: Array = np.empty_like(operators[0])

    @property
    def basis(self) -> Array:
        return self._room[: self.rank]

    def outside(self, rows: Array) -> Array:
        return np.asarray(rows - rows @ self.basis.T @ self.basis)

    def spectrum(self) -> Array:
        """The singular values of the part of the candidates that the basis lacks."""
        _, values, self._directions = np.linalg.svd(
            self.outside(self.candidates), full_matrices=False
        )
        return np.asarray(values[: len(self._room) - self.rank])

    def advance(self, count: int) -> Array:
        """Adopt the strongest new directions, and return the old candidates' coordinates there."""
        # A weak direction carries the rounding of the subtraction, so it is cleaned once more.
        fresh = np.linalg.qr(self.outside(self._directions[:count]).T).Q.T
        coordinates = self.candidates @ fresh.T
        self._room[self.rank : self.rank + count] = fresh
        self.rank += count
        self.candidates = np.concatenate(fresh @ self.operators)
        return np.asarray(coordinates)


class _Words:
    """Follows which rows and words span each new block of a staircase."""

    def __init__(self, rows: int, letters: int) -> None:
        self.letters = letters
        self.found: list[Source] = []
        self._candidates = [Source(row, ()) for row in range(rows)]
        self._previous: Array | None = None

    def advance(self, coordinates: Array) -> None:
        count = coordinates.shape[1]
        if self._previous is not None:
            per_letter = coordinates.reshape(self.letters, len(self._previous), count)
            coordinates = np.concatenate(self._previous @ per_letter)
        picks = np.sort(qr(coordinates.T, mode="r", pivoting=True)[1][:count])
        chosen = [self._candidates[pick] for pick in picks]
        self.found += chosen
        self._previous = _unit(coordinates[picks])
        self._candidates = [
            Source(row, (letter, *word)) for letter in range(self.letters) for row, word in chosen
        ]


@converging()
def _profile(
    operators: Array, rows: Array, centred: bool, tolerance: float | None, balance: bool
) -> RankProfile:
    """A direction that stands clear of rounding in any units is real, so the fuller answer wins."""
    if len(rows) == 0:
        raise InputError("a rank needs at least one row to start from")
    if tolerance is not None and not 0 < tolerance < 1:
        raise InputError(f"the tolerance is relative and must lie between 0 and 1, not {tolerance}")
    dtype = precision(operators, rows)
    operators, rows = operators.astype(float), rows.astype(float)

    def measured(units: Array) -> RankProfile:
        system = rescaled(operators, units, units), rescaled(rows, np.zeros(len(rows)), units)
        found = _climb(*system, centred, tolerance, dtype)
        return replace(found, basis=restored(found.basis, units), spread=spread(units))

    choices = unit_choices(operators, rows) if balance else [np.zeros(rows.shape[1])]
    found = [measured(units) for units in choices]
    horizons = range(max(len(profile.cuts) for profile in found))
    best = max(found, key=lambda profile: (sum(map(profile.rank_at, horizons)), profile.decided))
    disputed = any(other.rank_at(h) > best.rank_at(h) for other in found for h in horizons)
    return replace(best, disputed=disputed)


def _climb(
    operators: Array, rows: Array, centred: bool, tolerance: float | None, dtype: np.dtype[Any]
) -> RankProfile:
    level = tolerance or rounding_level(dtype, rows.shape[1])
    systems = [(_unit(operators), _unit(rows))]
    if tolerance is None:
        systems += [_perturbed(*systems[0], level, seed) for seed in range(PROBES)]
    stairs = [_Staircase(m, c - c.mean(axis=0) if centred else c) for m, c in systems]
    words = _Words(len(rows), len(operators))
    cuts = [_cut(stairs, level)]
    while count := cuts[-1].rank:
        coordinates = [stair.advance(count) for stair in stairs]
        words.advance(coordinates[0])
        cuts.append(_cut(stairs, level))
    if len(cuts) == 1:
        cuts.append(Cut((), level))
    return RankProfile(cuts, words.found, stairs[0].basis, dtype.name)


def _cut(stairs: list[_Staircase], level: float) -> Cut:
    """The tolerance is the noise level plus the most that such noise moved a singular value."""
    spectra = np.array([stair.spectrum() for stair in stairs])
    moved = np.abs(spectra - spectra[0]).max(initial=0)
    return Cut(tuple(spectra[0].tolist()), level + float(moved))


def _unit(matrices: Array) -> Array:
    """Each matrix at spectral norm 1, which changes no rank. Zero stays zero."""
    norms = np.linalg.matrix_norm(matrices, ord=2, keepdims=True)
    return np.asarray(matrices / np.where(norms > 0, norms, 1))


def _perturbed(operators: Array, rows: Array, level: float, seed: int) -> tuple[Array, Array]:
    """Each entry moved in proportion to its size, as rounding moves it."""
    rng = np.random.default_rng(seed)
    return (
        operators * rng.normal(1, level, operators.shape),
        rows * rng.normal(1, level, rows.shape),
    )
