"""A gate's check, and exact values, in words."""

import decimal
from typing import assert_never

from flint import fmpq

from neuralese.spec.gates import Combination, Comparison
from neuralese.spec.quantities import (
    Aggregate,
    ConfidenceBound,
    Constant,
    Filter,
    Limits,
    Operation,
    Pair,
    Quantity,
)

_SIGNS = {"equals": "=", "at_least": "≥", "above": ">", "at_most": "≤", "below": "<"}
_OPERATORS: dict[Operation, str] = {
    "difference": " − ",
    "ratio": " ÷ ",
    "sum": " + ",
    "product": " × ",
}


def number(value: fmpq, bounds: Limits | None = None) -> str:
    """Six digits, or as many as it takes not to look equal to a limit that it differs from."""
    limits = [decimal.Decimal(limit) for limit in bounds.limits.values()] if bounds else []
    if value.q == 1 and abs(value) < 10**15:
        return str(value)
    for digits in (6, 12, 18, 40):
        context = decimal.Context(prec=digits)
        rounded = context.divide(int(value.p), int(value.q))
        if rounded not in limits or not context.flags[decimal.Inexact]:
            break
    return f"{rounded:g}"


def limits(bounds: Limits) -> str:
    return " and ".join(f"{_SIGNS[relation]} {limit}" for relation, limit in bounds.limits.items())


def quantity(value: Quantity) -> str:
    match value:
        case Aggregate():
            return _aggregate(value)
        case Pair():
            formula = _OPERATORS[value.operation].join(map(_part, value.parts))
            return f"{formula}, unpaired" if value.unpaired else formula
        case Constant():
            return str(value.constant)
        case ConfidenceBound():
            side = "lower" if value.lower_bound else "upper"
            percent = (decimal.Decimal(value.confidence) * 100).normalize()
            units = ", ".join(value.units)
            return f"{percent:f}% {side} bound on {_part(value.value)} over draws of {units}"
        case _:
            assert_never(value)


def _part(value: Quantity) -> str:
    return quantity(value) if isinstance(value, Constant) else f"({quantity(value)})"


def _aggregate(value: Aggregate) -> str:
    operand = value.operand if isinstance(value.operand, str) else _part(value.operand)
    name = f"pass@{value.k}" if value.k else value.reduction
    words = [name if value.q is None else f"{value.q} {name}", "of", operand]
    if value.truth:
        words += ["against", value.truth]
    if value.positive is not None:
        words += ["for the class", str(value.positive)]
    if value.per:
        words += ["per", ", ".join(value.per)]
    if value.table:
        words += ["in", value.table]
    if value.where:
        words += ["where", ", ".join(_filter(*item) for item in value.where.items())]
    if value.by:
        words += ["by", ", ".join(value.by)]
    return " ".join(words)


def condition(check: Comparison | Combination) -> str:
    if isinstance(check, Combination):
        return (" and " if check.all else " or ").join(f"[{condition(p)}]" for p in check.parts)
    share = " in {} of {} groups".format(*check.k_of_n) if check.k_of_n else ""
    return f"{quantity(check.value)} {limits(check)}{share}"


def _filter(name: str, wanted: Filter) -> str:
    if isinstance(wanted, Limits):
        return f"{name} {limits(wanted)}"
    return f"{name} = {'|'.join(map(str, wanted)) if isinstance(wanted, tuple) else wanted}"
