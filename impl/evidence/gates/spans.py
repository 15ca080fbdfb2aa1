"""An interval that holds every value that a quantity can take, from the column types alone."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import assert_never

from neuralese.impl.evidence.gates.selection import listed, table_name
from neuralese.impl.evidence.shape import dtype_of, levels_of, range_of
from neuralese.spec.contract import Contract
from neuralese.spec.quantities import Aggregate, ConfidenceBound, Constant, Limits, Pair, Quantity

FAR = Fraction(10) ** 400
"""Stands for infinity: beyond every float, and every limit that a gate can state."""


@dataclass(frozen=True)
class Span:
    low: Fraction
    high: Fraction
    whole: bool = False

    def __add__(self, other: "Span") -> "Span":
        return Span(self.low + other.low, self.high + other.high, self.whole and other.whole)

    def __mul__(self, other: "Span") -> "Span":
        ends = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        return Span(min(ends), max(ends), self.whole and other.whole)


def span_of(value: Quantity, contract: Contract) -> Span:
    match value:
        case Aggregate():
            return _aggregate_span(value, contract)
        case Pair():
            return _pair_span(value, contract)
        case Constant():
            return _only(Fraction(value.constant))
        case ConfidenceBound():
            inner = span_of(value.value, contract)
            return Span(inner.low, inner.high)
        case _:
            assert_never(value)


def _only(number: Fraction | int) -> Span:
    return Span(Fraction(number), Fraction(number), number.denominator == 1)


def _aggregate_span(value: Aggregate, contract: Contract) -> Span:
    rows = None if value.parts else contract.tables[table_name(value, contract)].rows
    fewest = rows if rows and not value.where and not value.by else 1
    sizes = Span(Fraction(fewest), Fraction(rows or FAR), whole=True)
    match reduction := value.reduction:
        case "count":
            return Span(Fraction(0) if value.where else sizes.low, sizes.high, whole=True)
        case "sum":
            return _operand_span(value, contract) * sizes
        case "min" | "max":
            return _operand_span(value, contract)
        case "mean" | "quantile":
            inner = _operand_span(value, contract)
            return Span(inner.low, inner.high)
        case "std":  # at most the range over the root of two
            inner = _operand_span(value, contract)
            return Span(Fraction(0), (inner.high - inner.low) * Fraction("0.7072"))
        case "precision" | "recall" | "f1" | "auc" | "pass_at_k":
            return Span(Fraction(0), Fraction(1))
        case _:
            assert_never(reduction)


def _operand_span(value: Aggregate, contract: Contract) -> Span:
    if isinstance(value.operand, str):
        return _column_span(value, value.operand, contract)
    return span_of(value.operand, contract)


def _pair_span(pair: Pair, contract: Contract) -> Span:
    first, second, *_ = sides = [span_of(side, contract) for side in pair.parts]
    same = pair.parts[0] == pair.parts[1]
    match operation := pair.operation:
        case "difference":
            return _only(0) if same else first + second * _only(-1)
        case "ratio":
            if same:
                return _only(1)
            if second.low == second.high != 0:
                return first * _only(1 / second.low)
            return Span(Fraction(0) if min(first.low, second.low) >= 0 else -FAR, FAR)
        case "sum":
            return reduce(Span.__add__, sides)
        case "product":
            return reduce(Span.__mul__, sides)
        case _:
            assert_never(operation)


def _column_span(leaf: Aggregate, name: str, contract: Contract) -> Span:
    kind = contract.tables[table_name(leaf, contract)].columns[name]
    far = {-math.inf: -FAR, math.inf: FAR}
    low, high = (Fraction(far.get(end, end)) for end in range_of(kind))
    wanted = leaf.where.get(name, ())
    if values := listed(wanted) or levels_of(kind, contract):
        low, high = min(map(Fraction, values)), max(map(Fraction, values))
    for relation, limit in (wanted.limits if isinstance(wanted, Limits) else {}).items():
        strictly = 1 / FAR if relation in ("above", "below") else 0
        if relation in ("equals", "at_least", "above"):
            low = max(low, Fraction(limit) + strictly)
        if relation in ("equals", "at_most", "below"):
            high = min(high, Fraction(limit) - strictly)
    return Span(low, high, whole=dtype_of(kind).kind != "f")
