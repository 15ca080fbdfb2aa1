"""How much each independent unit moves a smooth quantity: the delta method, by clusters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, assert_never

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.evidence.gates.numerics import Floats, clopper_pearson, largest, students, sums
from neuralese.impl.evidence.gates.quantities import combine, evaluate, regroup, sample_of
from neuralese.impl.evidence.gates.reductions import confusion, placements, reduce
from neuralese.impl.evidence.gates.samples import Grouped, Rows, Series, label
from neuralese.impl.evidence.gates.selection import MissingRowsError, require_finite, table_name
from neuralese.impl.evidence.gates.spans import span_of
from neuralese.impl.evidence.shape import dtype_of
from neuralese.impl.evidence.tables import Column, Table, group_codes
from neuralese.spec.contract import Contract
from neuralese.spec.quantities import Aggregate, ConfidenceBound, Constant, Pair, Quantity

_ROUNDING = 2.0**-40
"""Effects that cancel to this share of their size have cancelled altogether."""
_MOST_EFFECTS = 50_000_000


@dataclass(frozen=True)
class Influence:
    """A value errs by about the sum of its effects. Their squares add up to its variance."""

    series: Series
    groups: Rows
    units: tuple[Rows, ...]
    effects: Floats
    """One for each pair of a group and a unit."""
    freedom: Rows
    unseen: Floats
    """How far down (row 0) and up (row 1) each value may lie, for parts that showed no spread."""


@dataclass(frozen=True)
class Clusters:
    """Rows, gathered by group and unit."""

    of_rows: Rows
    groups: Rows
    units: tuple[Rows, ...]

    def totals(self, values: NDArray[Any]) -> Floats:
        if values.dtype.kind in "bi":
            return np.bincount(self.of_rows, values, len(self.groups)).astype(np.float64)
        return sums(values, self.of_rows, len(self.groups))


class Draws:
    """A study's tables, seen as independent draws of the bound's units."""

    def __init__(
        self, bound: ConfidenceBound, contract: Contract, tables: Mapping[str, Table]
    ) -> None:
        self.bound, self.contract, self.tables = bound, contract, tables

    def influence(self, quantity: Quantity, risk: Fraction) -> Influence:
        match quantity:
            case Constant():
                none = np.zeros(0, dtype=np.intp)
                series, units = evaluate(quantity, self.contract, {}), (none,) * len(self._levels)
                return Influence(series, none, units, np.zeros(0), _ANY, np.zeros((2, 1)))
            case Pair():
                sides = [self.influence(side, risk) for side in quantity.parts]
                series = combine(quantity.operation, [side.series for side in sides])
                sides = [_spread_over(side, len(series.values)) for side in sides]
                return _linear(
                    series, sides, _slopes(quantity, sides, risk), np.arange(len(series.values))
                )
            case Aggregate() if quantity.reads_draws(self.bound.units):
                return self._of_draws(quantity, risk)
            case Aggregate():
                inner = self.influence(quantity.parts[0], risk)
                sample = regroup(quantity, inner.series)
                slope = {"sum": 1 + 0.0 * sample.sizes, "mean": 1 / sample.sizes}[
                    quantity.reduction
                ]
                series = reduce(quantity, sample)
                return _linear(series, [inner], [slope[sample.groups]], sample.groups)
            case ConfidenceBound():
                raise AssertionError("the schema refuses a bound inside a bound")
            case _:
                assert_never(quantity)

    def cells(self, sample: Grouped, rows: Rows, groups: Rows) -> Clusters:
        units = []
        for name, levels in self._levels.items():
            column = sample.source[name]
            require_finite(name, column, rows)
            codes = column.codes[rows]
            shared = len(levels) == len(column.levels)
            units.append(codes if shared else levels.searchsorted(column.levels)[codes])
        return _gather(groups, units)

    @cached_property
    def _levels(self) -> dict[str, NDArray[Any]]:
        """The values of each unit column, over all the tables read."""
        read = [self.tables[n] for n in {table_name(x, self.contract) for x in self.bound.leaves()}]
        return {
            name: read[0][name].levels
            if len(read) == 1
            else np.unique(np.concatenate([table[name].levels for table in read]))
            for name in self.bound.units
        }

    def _of_draws(self, aggregate: Aggregate, risk: Fraction) -> Influence:
        sample = sample_of(aggregate, self.contract, self.tables)
        series, ones = reduce(aggregate, sample), np.ones(len(sample.codes), dtype=np.intp)
        if aggregate.reduction in ("count", "sum"):
            cells = self.cells(sample, sample.rows, sample.groups)
        else:
            cells = self.cells(sample, sample.rows[sample.kept], sample.kept_groups)
        match reduction := aggregate.reduction:
            case "count" | "sum":
                values = np.zeros(len(sample.rows))
                values[sample.kept] = _values(sample)
                found = mean_of(series, cells, cells.totals(values), np.ones(len(cells.groups)))
                found = _scaled(found, np.bincount(cells.groups).astype(np.float64))
            case "mean" | "pass_at_k":
                found = mean_of(series, cells, cells.totals(_values(sample)), cells.totals(ones))
            case "std":
                found = _deviation(series, sample, cells)
            case "precision" | "recall" | "f1":
                found = mean_of(series, cells, *map(cells.totals, confusion(reduction, sample)))
            case "auc":
                found = _area(series, sample, cells)
            case "min" | "max" | "quantile":
                raise AssertionError("an order statistic is not smooth")
            case _:
                assert_never(reduction)
        step = self._step(aggregate) * (sample.sizes if reduction == "sum" else 1)
        return with_unseen(found, risk, reach_of(aggregate, series, self.contract, step))

    def _step(self, aggregate: Aggregate) -> float:
        """The least by which another row could differ: 1 for whole numbers."""
        if aggregate.count or aggregate.parts:
            return 0
        columns = self.contract.tables[table_name(aggregate, self.contract)].columns
        return dtype_of(columns[str(aggregate.operand)]).kind == "i"


_ANY = np.array([2**62], dtype=np.intp)


def floats(values: NDArray[Any]) -> Floats:
    """Exact numbers, each rounded to the nearest float."""
    if len(values) and hasattr(values[0], "q"):
        return np.array([int(value.p) / int(value.q) for value in values])
    return values.astype(np.float64)


def mean_of(series: Series, cells: Clusters, totals: Floats, weights: Floats) -> Influence:
    """The influence on a ratio of sums, with Bell and McCaffrey's allowance for large clusters."""
    count, used = len(series.values), weights > 0
    groups, totals, weights = cells.groups[used], totals[used], weights[used]
    if (few := np.bincount(groups, minlength=count) < 2).any():
        lonely = label(series.keys, int(few.argmax()))
        raise MissingRowsError(f"a confidence bound needs two units, and {lonely} has fewer")
    whole = sums(weights, groups, count)
    shares = weights / whole[groups]
    residuals = totals - (sums(totals, groups, count) / whole)[groups] * weights
    effects = _unless_cancelled(residuals, totals, groups, count) / whole[groups]
    effective = whole * whole / sums(weights * weights, groups, count)
    freedom = np.maximum(1, (effective + 2.0**-20).astype(np.intp) - 1)
    units = tuple(unit[used] for unit in cells.units)
    effects /= np.sqrt(1 - shares)
    return Influence(series, groups, units, effects, freedom, np.zeros((2, count)))


def reach_of(quantity: Quantity, series: Series, contract: Contract, step: Any = 0) -> Floats:
    """How far down and up each value could lie; `step` where the column types set no limit."""
    span, values = span_of(quantity, contract), floats(series.values)
    return np.array(
        [
            np.abs(float(end) - values) if abs(end) < 10**300 else 0 * values + step
            for end in (span.low, span.high)
        ]
    )


def with_unseen(found: Influence, risk: Fraction, reach: Floats) -> Influence:
    """Where all n units agree, a share of about 3/n could still lie anywhere within reach."""
    alike = largest(found.effects, found.groups, len(found.freedom)) == 0
    unseen = alike * reach * share_unseen(risk, found.freedom + 1)
    return replace(found, unseen=np.maximum(found.unseen, unseen))


def share_unseen(risk: Fraction, units: Rows) -> Floats:
    """The largest share of a population that so many draws may all have missed."""
    return np.array([1 - clopper_pearson(risk, n, n) for n in units.tolist()])


def _values(sample: Grouped) -> Floats:
    return floats(sample.levels)[sample.codes]


def _deviation(series: Series, sample: Grouped, cells: Clusters) -> Influence:
    groups, sizes, values = sample.kept_groups, sample.sizes, _values(sample)
    centred = values - (sums(values, groups, len(sizes)) / sizes)[groups]
    rows = cells.totals(np.ones(len(groups), dtype=np.intp))
    variance = mean_of(series, cells, cells.totals(centred * centred), rows)
    twice = 2 * floats(series.values)
    return _scaled(variance, np.divide(1, twice, out=0 * twice, where=twice > 0))


def _area(series: Series, sample: Grouped, cells: Clusters) -> Influence:
    """DeLong's two means of placements, which Obuchowski extended to clusters."""
    assert sample.truth is not None
    placed, classes, count = placements(sample), [], len(series.values)
    for members in (sample.truth, ~sample.truth):
        others = np.bincount(sample.kept_groups[~members], minlength=count)
        totals = cells.totals(placed * members) / (2 * others[cells.groups])
        classes.append(mean_of(series, cells, totals, cells.totals(members)))
    return _linear(series, classes, [np.ones(count)] * 2, np.arange(count))


def _slopes(pair: Pair, sides: Sequence[Influence], risk: Fraction) -> list[Floats]:
    values = [floats(side.series.values) + 0 * side.freedom for side in sides]
    one = np.ones(len(values[0]))
    match operation := pair.operation:
        case "difference":
            return [one, -one]
        case "sum":
            return [one] * len(sides)
        case "ratio":
            least = _nearest_zero(sides[1], values[1], risk)
            return [1 / least, -values[0] / values[1] / least]
        case "product":
            slopes = [one] * len(sides)
            for index, value in enumerate(values):
                slopes = [s if other == index else s * value for other, s in enumerate(slopes)]
            return slopes
        case _:
            assert_never(operation)


def _nearest_zero(divisor: Influence, values: Floats, risk: Fraction) -> Floats:
    """The divisor's own bound. Slopes taken there give a margin no narrower than Fieller's."""
    errors = np.sqrt(sums(divisor.effects * divisor.effects, divisor.groups, len(values)))
    least = np.abs(values) - students(risk, divisor.freedom) * errors
    if (least <= 0).any():
        raise MissingRowsError("the divisor could be zero, so the ratio has no bound")
    nearest: Floats = np.sign(values) * least
    return nearest


def _scaled(found: Influence, factors: Floats) -> Influence:
    return replace(found, effects=found.effects * factors[found.groups])


def _spread_over(found: Influence, count: int) -> Influence:
    """An ungrouped side, repeated for each group of its partner."""
    if len(found.freedom) == count:
        return found
    if count * len(found.effects) > _MOST_EFFECTS:
        raise MissingRowsError(f"the bound has over {_MOST_EFFECTS:,} pairs of group and unit")
    return Influence(
        found.series,
        np.arange(count).repeat(len(found.effects)),
        tuple(np.tile(unit, count) for unit in found.units),
        np.tile(found.effects, count),
        found.freedom.repeat(count),
        np.tile(found.unseen, count),
    )


def _linear(
    series: Series, parts: Sequence[Influence], slopes: Sequence[Floats], outer: Rows
) -> Influence:
    """Group g of each part adds its slope times its value to group `outer[g]`.

    A unit's effects are added before they are squared, which is what pairs two arms.
    """
    count = len(series.values)
    units = [np.concatenate(codes) for codes in zip(*(part.units for part in parts), strict=True)]
    cells = _gather(np.concatenate([outer[part.groups] for part in parts]), units)
    scaled = (_scaled(part, slope).effects for part, slope in zip(parts, slopes, strict=True))
    terms = np.concatenate(list(scaled))
    sizes = largest(terms, cells.of_rows, len(cells.groups))
    effects = _unless_cancelled(cells.totals(terms), sizes, cells.groups, count)
    freedom, unseen = _ANY.repeat(count), np.zeros((2, count))
    for part, slope in zip(parts, slopes, strict=True):
        np.minimum.at(freedom, outer, part.freedom)
        moved = np.where(slope < 0, part.unseen[::-1], part.unseen) * np.abs(slope)
        unseen += [sums(side, outer, count) for side in moved]
    return Influence(series, cells.groups, cells.units, effects, freedom, unseen)


def _gather(groups: Rows, units: Sequence[Rows]) -> Clusters:
    columns = [Column(np.empty(c.max(initial=0) + 1, dtype=bool), c) for c in (groups, *units)]
    codes = group_codes(columns, len(groups))
    _, firsts, cells = np.unique(codes, return_index=True, return_inverse=True)
    return Clusters(cells, groups[firsts], tuple(unit[firsts] for unit in units))


def _unless_cancelled(effects: Floats, terms: Floats, groups: Rows, count: int) -> Floats:
    real = largest(effects, groups, count) > _ROUNDING * largest(terms, groups, count)
    return effects * real[groups]
