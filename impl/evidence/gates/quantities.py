"""The value of a quantity, per group."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, assert_never

import numpy as np

from neuralese.impl.evidence.gates.reductions import reduce, solved_within
from neuralese.impl.evidence.gates.samples import (
    Grouped,
    Series,
    sample_groups,
    sample_rows,
)
from neuralese.impl.evidence.gates.selection import MissingRowsError, NonFiniteError, rational
from neuralese.impl.evidence.tables import Table
from neuralese.spec.contract import Contract
from neuralese.spec.quantities import (
    Aggregate,
    ConfidenceBound,
    Constant,
    Operation,
    Pair,
    Quantity,
)


def evaluate(quantity: Quantity, contract: Contract, tables: Mapping[str, Table]) -> Series:
    match quantity:
        case Aggregate():
            return reduce(quantity, sample_of(quantity, contract, tables))
        case Pair():
            sides = [evaluate(side, contract, tables) for side in quantity.parts]
            return combine(quantity.operation, sides)
        case Constant():
            return Series({}, np.array([rational(quantity.constant)], dtype=object))
        case ConfidenceBound():
            from neuralese.impl.evidence.gates.confidence import confidence_bound

            return confidence_bound(quantity, contract, tables)
        case _:
            assert_never(quantity)


def sample_of(aggregate: Aggregate, contract: Contract, tables: Mapping[str, Table]) -> Grouped:
    if not isinstance(aggregate.operand, str):
        return regroup(aggregate, evaluate(aggregate.operand, contract, tables))
    if aggregate.k and aggregate.per:
        by = tuple({*aggregate.by, *aggregate.per})
        problems = sample_rows(aggregate, by, contract, tables)
        return regroup(aggregate, solved_within(aggregate.k, problems))
    return sample_rows(aggregate, aggregate.by, contract, tables)


def regroup(aggregate: Aggregate, inner: Series) -> Grouped:
    return sample_groups(inner, aggregate.by, ordered=aggregate.is_order_statistic)


def combine(operation: Operation, sides: Sequence[Series]) -> Series:
    grouped = [side for side in sides if side.keys]
    for other in grouped[1:]:
        _require_partners(grouped[0], other)
    return Series(grouped[0].keys if grouped else {}, _arithmetic(operation, sides))


def _arithmetic(operation: Operation, sides: Sequence[Series]) -> Any:
    first, *others = (side.values for side in sides)
    match operation:
        case "difference":
            return first - others[0]
        case "ratio":
            if (zero := others[0] == 0).any():
                group = sides[1].label(int(zero.argmax()))
                raise NonFiniteError(f"the divisor is zero for {group}")
            return first / others[0]
        case "sum":
            return sum(others, start=first)
        case "product":
            return math.prod(others, start=first)
        case _:
            assert_never(operation)


def _require_partners(first: Series, second: Series) -> None:
    if all(
        np.array_equal(first.keys[name].values, second.keys[name].values) for name in first.keys
    ):
        return
    left, right = ({side.label(g) for g in range(len(side.values))} for side in (first, second))
    raise MissingRowsError(f"{min(left ^ right, default='a group')} is on one side of a pair only")
