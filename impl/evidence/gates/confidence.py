"""One-sided confidence bounds. docs/reference/statistics.md gives the method and its coverage.

A stored verdict is replayed with this code, so no result of it may ever change: a better method
must come under a new name in the contract.
"""

from collections.abc import Mapping
from fractions import Fraction
from functools import reduce as fold
from typing import Literal, assert_never

import numpy as np

from neuralese.impl.evidence.gates.influence import (
    Draws,
    Influence,
    floats,
    mean_of,
    reach_of,
    share_unseen,
    with_unseen,
)
from neuralese.impl.evidence.gates.numerics import (
    MOST_FREEDOM,
    Floats,
    clopper_pearson,
    deviation_ratio,
    largest,
    student,
    students,
    sums,
)
from neuralese.impl.evidence.gates.quantities import combine, evaluate, regroup, sample_of
from neuralese.impl.evidence.gates.reductions import ranked, rationals, reduce, roots, share_below
from neuralese.impl.evidence.gates.samples import Rationals, Series
from neuralese.impl.evidence.gates.selection import MissingRowsError, NonFiniteError, rational
from neuralese.impl.evidence.gates.spans import FAR, span_of
from neuralese.impl.evidence.tables import Table
from neuralese.spec.contract import Contract
from neuralese.spec.quantities import Aggregate, ConfidenceBound, Pair, Quantity

Side = Literal[-1, 1]
"""-1 for a lower bound, and 1 for an upper."""
_FEW = 100
_OTHER: dict[Side, Side] = {-1: 1, 1: -1}


def confidence_bound(
    bound: ConfidenceBound, contract: Contract, tables: Mapping[str, Table]
) -> Series:
    draws, risk = Draws(bound, contract, tables), 1 - Fraction(bound.confidence)
    try:
        with np.errstate(all="raise", under="ignore"):
            return _bound(bound.value, draws, -1 if bound.lower_bound else 1, risk)
    except (FloatingPointError, OverflowError) as error:
        raise NonFiniteError("the values are too large for a confidence bound") from error


def _bound(quantity: Quantity, draws: Draws, side: Side, risk: Fraction) -> Series:
    """A bound that the true value passes with a chance of at most `risk`, in each group."""
    if not any(quantity.leaves()):
        return evaluate(quantity, draws.contract, draws.tables)
    if _is_smooth(quantity, draws.bound.units):
        found = _smooth(quantity, draws, side, risk)
    elif isinstance(quantity, Pair):
        found = _of_sides(quantity, draws, side, risk)
    else:
        assert isinstance(quantity, Aggregate)
        method = _quantile if quantity.reads_draws(draws.bound.units) else _of_groups
        found = method(quantity, draws, side, risk)
    span = span_of(quantity, draws.contract)
    low, high = (rational(str(end)) for end in (span.low, span.high))
    values = np.minimum(np.maximum(found.values, low), high)
    if (endless := np.abs(values) >= rational(str(FAR))).any():
        raise MissingRowsError(f"{found.label(int(endless.argmax()))}: too few units for a bound")
    return Series(found.keys, values)


def _is_smooth(quantity: Quantity, units: tuple[str, ...]) -> bool:
    if isinstance(quantity, Aggregate):
        if quantity.reads_draws(units):
            return not quantity.is_order_statistic
        if quantity.reduction not in ("sum", "mean"):
            return False
    return all(_is_smooth(part, units) for part in quantity.parts)


def _smooth(quantity: Quantity, draws: Draws, side: Side, risk: Fraction) -> Series:
    found = draws.influence(quantity, risk)
    span, values = span_of(quantity, draws.contract), floats(found.series.values)
    reach = reach_of(quantity, found.series, draws.contract)
    margins = _margins(found, side, risk, reach, is_share=span.low == 0 and span.high == 1)
    if isinstance(quantity, Aggregate) and quantity.reduction == "std":
        margins = _deviation_margins(found, values, margins, side, risk)
    return Series(found.series.keys, found.series.values + side * rationals(margins))


def _margins(
    found: Influence, side: Side, risk: Fraction, reach: Floats, *, is_share: bool
) -> Floats:
    """Student's margin, widened for skew and for rare units; exact for a plain proportion."""
    count, groups, toward = len(found.freedom), found.groups, max(0, side)
    scale = largest(found.effects, groups, count)
    effects = found.effects / np.where(scale > 0, scale, 1)[groups]
    squares = effects * effects
    second, third, fourth = (
        sums(power, groups, count) for power in (squares, squares * effects, squares * squares)
    )
    units, divisor = np.bincount(groups, minlength=count), np.maximum(second, 1)
    spread = scale * students(risk, found.freedom) * np.sqrt(second)
    z = student(risk, MOST_FREEDOM)
    skew = scale * np.maximum(0, side * third / divisor) * (2 * z * z + 1) / 6
    # 0 up to a normal kurtosis, and near 1 where a few units carry all the spread.
    rarity = np.maximum(0, 1 - 3 * second * second / (units * np.maximum(fourth, 1)))
    seen = scale * units * np.sqrt(rarity * fourth / divisor)
    possible = np.clip(4 * rarity - 2, 0, 1) * reach[toward]
    rare = np.maximum(seen, possible) * share_unseen(risk, units)
    rare = np.maximum(rare, with_unseen(found, risk, reach).unseen[toward])
    margins: Floats = np.sqrt(spread * spread + rare * rare) + skew
    if is_share:
        widest = reach[0] * reach[1] / (units - 1)  # reached only when each unit is 0 or 1
        binary = np.abs(scale * scale * second - widest) <= 1e-9 * widest
        for group in np.flatnonzero(binary & (units == found.freedom + 1)).tolist():
            share, n = reach[toward, group], int(units[group])
            margins[group] = share - clopper_pearson(risk, round(share * n), n)
    return margins


def _deviation_margins(
    found: Influence, values: Floats, margins: Floats, side: Side, risk: Fraction
) -> Floats:
    """At least the chi-squared margin, since a few values say little about their own tails."""
    tail = risk if side > 0 else 1 - risk
    ratios = np.array(
        [deviation_ratio(tail, n) if n <= _FEW else 1 for n in found.freedom.tolist()]
    )
    alike = margins / np.sqrt(share_unseen(risk, found.freedom + 1))
    return np.where(values > 0, np.maximum(margins, side * values * (ratios - 1)), alike)


def _away_from_zero(low: Series, high: Series) -> None:
    if (open_ := (low.values <= 0) & (high.values >= 0)).any():
        raise MissingRowsError(f"the divisor could be zero for {low.label(int(open_.argmax()))}")


def _interval(quantity: Quantity, draws: Draws, risk: Fraction) -> tuple[Series, Series]:
    return _bound(quantity, draws, -1, risk / 2), _bound(quantity, draws, 1, risk / 2)


def _of_sides(pair: Pair, draws: Draws, side: Side, risk: Fraction) -> Series:
    """Interval arithmetic, with the risk shared among the sides."""
    risk /= sum(any(part.leaves()) for part in pair.parts)
    match operation := pair.operation:
        case "sum":
            return combine("sum", [_bound(part, draws, side, risk) for part in pair.parts])
        case "difference":
            ends = zip(pair.parts, (side, _OTHER[side]), strict=True)
            return combine(operation, [_bound(part, draws, end, risk) for part, end in ends])
        case "ratio" | "product":
            found, *others = (_interval(part, draws, risk) for part in pair.parts)
            for other in others:
                if operation == "ratio":
                    _away_from_zero(*other)
                corners = [combine(operation, [left, right]) for left in found for right in other]
                keys, values = corners[0].keys, [corner.values for corner in corners]
                found = (
                    Series(keys, fold(np.minimum, values)),
                    Series(keys, fold(np.maximum, values)),
                )
            return found[max(0, side)]
        case _:
            assert_never(operation)


def _of_groups(aggregate: Aggregate, draws: Draws, side: Side, risk: Fraction) -> Series:
    """An aggregate over fixed groups, such as seeds or tasks, from a bound on each of them."""
    (part,) = aggregate.parts
    if (aggregate.reduction, side) not in (("min", -1), ("max", 1)):
        # Only the worst group's bound must hold there; otherwise all must hold at once.
        estimate = evaluate(part, draws.contract, draws.tables)
        sample = regroup(aggregate, estimate)
        risk /= int(sample.sizes.max())
        if aggregate.reduction == "std":
            low, high = (end.values for end in _interval(part, draws, risk))
            radii = np.maximum(high - estimate.values, estimate.values - low)
            squares = np.full(len(sample.sizes), rational(0), dtype=object)
            np.add.at(squares, sample.groups, radii * radii)
            centre = reduce(aggregate, sample).values
            slack = roots(squares / (sample.sizes - 1).astype(object))
            return Series(sample.keys, centre + side * slack)
    return reduce(aggregate, regroup(aggregate, _bound(part, draws, side, risk)))


def _quantile(aggregate: Aggregate, draws: Draws, side: Side, risk: Fraction) -> Series:
    """The value nearest the quantile beyond which there are demonstrably too few rows."""
    sample = sample_of(aggregate, draws.contract, draws.tables)
    series, groups, sizes = reduce(aggregate, sample), sample.kept_groups, sample.sizes
    q = share_below(aggregate)
    (allowed,) = floats(np.array([q if side < 0 else 1 - q], dtype=object))
    cells = draws.cells(sample, sample.rows[sample.kept], groups)
    weights = cells.totals(np.ones(len(groups), dtype=np.intp))
    ordered, starts = ranked(sample)

    def code_at(steps: np.ndarray) -> np.ndarray:
        found: np.ndarray = ordered[starts + (steps if side < 0 else sizes - 1 - steps)]
        return found

    good, bad = np.full(len(sizes), -1), sizes
    while (undecided := bad - good > 1).any():
        middle = np.maximum(0, (good + bad) // 2)
        beyond = side * (sample.codes - code_at(middle)[groups]) > 0
        counts = np.bincount(groups[beyond], minlength=len(sizes))
        if len(weights) == len(groups):  # one row per unit: the same bound, sooner
            within = zip((sizes - counts).tolist(), sizes.tolist(), strict=True)
            most = 1 - np.array([clopper_pearson(risk, k, n) for k, n in within])
        else:
            shares, found = counts / sizes, mean_of(series, cells, cells.totals(beyond), weights)
            most = shares + _margins(found, 1, risk, np.array([shares, 1 - shares]), is_share=True)
        few = most <= allowed
        good, bad = np.where(undecided & few, middle, good), np.where(undecided & ~few, middle, bad)
    values: Rationals = rationals(sample.levels[code_at(np.maximum(0, good))])
    values[good < 0] = side * rational(str(FAR))
    return Series(sample.keys, (np.minimum if side < 0 else np.maximum)(values, series.values))
