"""One exact value for each group of a sample. Only a square root rounds."""

import decimal
import math
from typing import Any, Literal, assert_never

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from neuralese.impl.evidence.gates.samples import Grouped, Rationals, Rows, Series, label
from neuralese.impl.evidence.gates.selection import MissingRowsError, NonFiniteError, rational
from neuralese.spec.quantities import Aggregate

_WITHOUT_ROUNDING = decimal.Context(prec=decimal.MAX_PREC)
_ROOT_SCALE = 10**100


def reduce(aggregate: Aggregate, sample: Grouped) -> Series:
    return Series(sample.keys, _values(aggregate, sample))


def _values(aggregate: Aggregate, sample: Grouped) -> Rationals:
    match reduction := aggregate.reduction:
        case "count":
            return rationals(sample.sizes.astype(object))
        case "sum":
            return _totals(sample, sample.levels)
        case "mean" | "pass_at_k":  # the sample of pass@k holds one value per problem
            return _over(_totals(sample, sample.levels), sample.sizes)
        case "std":
            return _deviations(sample)
        case "min" | "max" | "quantile":
            return _quantiles(sample, share_below(aggregate))
        case "precision" | "recall" | "f1":
            hits, cases = (_counts(sample, part) for part in confusion(reduction, sample))
            return _shares(sample, hits, cases, f"no row counts towards the {reduction}")
        case "auc":
            assert sample.truth is not None
            pairs = 2 * _counts(sample, sample.truth) * _counts(sample, ~sample.truth)
            wins = _counts(sample, placements(sample) * sample.truth)
            return _shares(sample, wins, pairs, "the AUC needs rows of both classes")
        case _:
            assert_never(reduction)


def share_below(aggregate: Aggregate) -> fmpq:
    """Which quantile an order statistic is."""
    if aggregate.q is not None:
        return rational(aggregate.q)
    return rational({"min": 0, "max": 1}[aggregate.reduction])


def confusion(score: Literal["precision", "recall", "f1"], sample: Grouped) -> tuple[Rows, Rows]:
    """What each row adds to the score's numerator, and to its denominator."""
    assert sample.truth is not None
    predicted, truth = sample.codes, sample.truth.astype(np.intp)
    hits = predicted * truth
    return {
        "precision": (hits, predicted),
        "recall": (hits, truth),
        "f1": (2 * hits, predicted + truth),
    }[score]


def placements(sample: Grouped) -> Rows:
    """For each row, twice the number of rows of the other class that it is rightly ranked against.

    A tie counts half.
    """
    assert sample.truth is not None
    width = len(sample.levels)
    floors = sample.kept_groups * width
    scores, truth = floors + sample.codes, sample.truth
    positives, negatives = np.sort(scores[truth]), np.sort(scores[~truth])

    def twice_before(others: Rows, marks: Rows) -> Rows:
        return others.searchsorted(marks) + others.searchsorted(marks, side="right")

    placed = np.empty(len(scores), dtype=np.intp)
    placed[truth] = twice_before(negatives, scores[truth]) - 2 * negatives.searchsorted(
        floors[truth]
    )
    placed[~truth] = 2 * positives.searchsorted(floors[~truth] + width) - twice_before(
        positives, scores[~truth]
    )
    return placed


def solved_within(k: int, problems: Grouped) -> Series:
    """The chance that k of a problem's samples, drawn without replacement, hold a right one."""
    sizes = problems.sizes
    if sizes.min() < k:
        short = label(problems.keys, int(sizes.argmin()))
        raise MissingRowsError(f"pass@{k} needs {k} samples, and {short} has {sizes.min()}")
    right = _counts(problems, problems.levels.astype(np.intp)[problems.codes])
    width = int(sizes.max()) + 1
    kinds, kind = np.unique(sizes * width + right, return_inverse=True)
    chances = [
        1 - fmpq(math.comb(n - c, k), math.comb(n, k))
        for n, c in (divmod(code, width) for code in kinds.tolist())
    ]
    return Series(problems.keys, np.array(chances, dtype=object)[kind])


def rationals(numbers: NDArray[Any]) -> Rationals:
    converted = (
        fmpq(*number.as_integer_ratio())
        if isinstance(number, decimal.Decimal | float)
        else fmpq(number)
        for number in numbers
    )
    return np.fromiter(converted, dtype=object, count=len(numbers))


def ranked(sample: Grouped) -> tuple[Rows, Rows]:
    """The codes in rising order within each group, and where each group starts."""
    width, sizes = len(sample.levels), sample.sizes
    return np.sort(sample.kept_groups * width + sample.codes) % width, sizes.cumsum() - sizes


def _totals(sample: Grouped, levels: NDArray[Any]) -> Rationals:
    ordered, starts = ranked(sample)
    with decimal.localcontext(_WITHOUT_ROUNDING):
        return rationals(np.add.reduceat(levels[ordered], starts))


def _counts(sample: Grouped, whole: NDArray[Any]) -> Rows:
    counts = np.zeros(len(sample.sizes), dtype=np.intp)
    np.add.at(counts, sample.kept_groups, whole.astype(np.intp))
    return counts


def _shares(sample: Grouped, parts: Rows, wholes: Rows, problem: str) -> Rationals:
    if not wholes.all():
        raise NonFiniteError(f"{problem} for {label(sample.keys, int(wholes.argmin()))}")
    return _over(rationals(parts.astype(object)), wholes)


def _over(values: Rationals, divisors: Rows) -> Rationals:
    quotients: Rationals = values / divisors.astype(object)
    return quotients


def _quantiles(sample: Grouped, q: fmpq) -> Rationals:
    (ordered, starts), sizes = ranked(sample), sample.sizes
    position = (sizes - 1).astype(object) * int(q.p)
    rank, remainder = (position // int(q.q)).astype(np.intp), position % int(q.q)
    low = rationals(sample.levels[ordered[starts + rank]])
    high = rationals(sample.levels[ordered[starts + np.minimum(rank + 1, sizes - 1)]])
    between: Rationals = low + (high - low) * remainder / int(q.q)
    return between


def _deviations(sample: Grouped) -> Rationals:
    """With n - 1 as the divisor."""
    sizes = sample.sizes
    if sizes.min() < 2:
        alone = label(sample.keys, int(sizes.argmin()))
        raise MissingRowsError(f"a standard deviation needs two values, and {alone} has one")
    with decimal.localcontext(_WITHOUT_ROUNDING):
        squares = sample.levels * sample.levels
    totals, n = _totals(sample, sample.levels), sizes.astype(object)
    return roots((_totals(sample, squares) - totals * totals / n) / (n - 1))


def roots(values: Rationals) -> Rationals:
    """Exact where the root is rational, and otherwise cut off after at least 100 digits."""
    found = (fmpq((v.p * v.q * _ROOT_SCALE**2).isqrt(), v.q * _ROOT_SCALE) for v in values)
    return np.fromiter(found, dtype=object, count=len(values))
