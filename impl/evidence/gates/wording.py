"""A gate's check, and exact values, in words."""

import decimal

from flint import fmpq

from neuralese.spec.gates import Aggregate, Bounds, Combination, Comparison, Filter, Pair

_SIGNS = {"equals": "=", "at_least": "≥", "above": ">", "at_most": "≤", "below": "<"}


def number(value: fmpq, bounds: Bounds | None = None) -> str:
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


def limits(bounds: Bounds) -> str:
    return " and ".join(f"{_SIGNS[relation]} {limit}" for relation, limit in bounds.limits.items())


def quantity(value: Aggregate | Pair) -> str:
    if isinstance(value, Pair):
        return (" ÷ " if value.ratio else " − ").join(f"({quantity(side)})" for side in value.sides)
    operand = value.operand if isinstance(value.operand, str) else f"({quantity(value.operand)})"
    words = [f"{value.q} quantile" if value.quantile else value.reduction, "of", operand]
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
    if isinstance(wanted, Bounds):
        return f"{name} {limits(wanted)}"
    return f"{name} = {'|'.join(map(str, wanted)) if isinstance(wanted, tuple) else wanted}"
