"""Gates that can never fail or never pass, found from the column types alone.

Each quantity gets an interval that holds all its possible values, so a rejected gate really is
vacuous. The converse does not hold: a gate may be vacuous for reasons that no type shows.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np

from neuralese.impl.evidence.gates import wording
from neuralese.impl.evidence.gates.selection import listed, table_name, within
from neuralese.impl.evidence.shape import dtype_of, levels_of, range_of
from neuralese.spec.contract import Contract
from neuralese.spec.errors import InputError
from neuralese.spec.gates import Aggregate, Bounds, Combination, Comparison, Pair

_FAR = Fraction(10) ** 400
"""Stands for infinity: beyond every float, and every limit that a gate can state."""


@dataclass(frozen=True)
class _Span:
    low: Fraction
    high: Fraction
    whole: bool = False


def check_not_vacuous(contract: Contract) -> None:
    for gate in contract.gates:
        if gate.check and len(possible := _possible(gate.check, contract)) < 2:
            raise InputError(
                f"gate {gate.id} can never {'fail' if True in possible else 'pass'}, "
                f"given its columns' types and the frozen rows: {wording.condition(gate.check)}"
            )


def _possible(check: Comparison | Combination, contract: Contract) -> set[bool]:
    if isinstance(check, Comparison):
        return _possible_together([check], contract, every=True)
    every = check.all is not None
    alike: dict[str, list[Comparison]] = {}
    parts = []
    for part in check.parts:
        if isinstance(part, Comparison) and not part.k_of_n and (every or not part.value.groups):
            alike.setdefault(part.value.model_dump_json(), []).append(part)
        else:
            parts.append(_possible(part, contract))
    parts += [_possible_together(same, contract, every=every) for same in alike.values()]
    join = all if every else any
    return {join(min(part) for part in parts), join(max(part) for part in parts)}


def _possible_together(
    checks: Sequence[Comparison], contract: Contract, *, every: bool
) -> set[bool]:
    """The outcomes open to all, or any, of several comparisons on one quantity."""
    first = checks[0]
    if first.k_of_n:
        needed, groups = first.k_of_n
        fewest, most = _group_count(first.value, contract)
        if needed > groups or not fewest <= groups <= most:
            return {False}
        if needed == 0:
            return {True}
    span = _span(first.value, contract)
    limits = (Fraction(limit) for check in checks for limit in check.limits.values())
    marks = sorted({span.low, span.high, *limits})
    if span.whole:
        probes = [
            Fraction(whole) for m in marks for whole in range(math.ceil(m) - 1, math.floor(m) + 2)
        ]
    else:
        probes = marks + [(left + right) / 2 for left, right in pairwise(marks)]
    values = np.array([probe for probe in probes if span.low <= probe <= span.high], dtype=object)
    inside = np.array([within(values, check, Fraction) for check in checks])
    return {bool(all(probe) if every else any(probe)) for probe in inside.T} or {False}


def _group_count(value: Aggregate | Pair, contract: Contract) -> tuple[int, float]:
    """The fewest and the most groups that a quantity can have."""
    leaf = next(leaf for leaf in value.leaves() if value.groups <= leaf.groups)
    columns = contract.tables[table_name(leaf, contract)].columns
    fewest, most = 1, 1.0
    for name in value.groups:
        levels = levels_of(columns[name], contract)
        named = set(listed(leaf.where.get(name, ())))
        most *= len(named or levels or ()) or math.inf
        if columns[name] == "seed" and name not in leaf.where:
            fewest = len(contract.seeds)
    return fewest, most


def _span(value: Aggregate | Pair, contract: Contract) -> _Span:
    if isinstance(value, Pair):
        return _pair_span(value, contract)
    if isinstance(value.operand, str):
        rows = contract.tables[table_name(value, contract)].rows
        most = Fraction(rows or _FAR)
        fewest = Fraction(rows if rows and not value.where and not value.by else 1)
        if value.count:
            return _Span(Fraction(0) if value.where else fewest, most, whole=True)
        inner = _column_span(value, value.operand, contract)
    else:
        inner, fewest, most = _span(value.operand, contract), Fraction(1), _FAR
    if value.reduction == "sum":
        ends = [end * size for end in (inner.low, inner.high) for size in (fewest, most)]
        return _Span(min(ends), max(ends), inner.whole)
    return _Span(inner.low, inner.high, inner.whole and value.reduction in ("min", "max"))


def _pair_span(pair: Pair, contract: Contract) -> _Span:
    if pair.sides[0] == pair.sides[1]:
        constant = Fraction(1 if pair.ratio else 0)
        return _Span(constant, constant)
    first, second = (_span(side, contract) for side in pair.sides)
    if pair.difference:
        return _Span(first.low - second.high, first.high - second.low, first.whole and second.whole)
    return _Span(Fraction(0) if min(first.low, second.low) >= 0 else -_FAR, _FAR)


def _column_span(leaf: Aggregate, name: str, contract: Contract) -> _Span:
    kind = contract.tables[table_name(leaf, contract)].columns[name]
    far = {-math.inf: -_FAR, math.inf: _FAR}
    low, high = (Fraction(far.get(end, end)) for end in range_of(kind))
    wanted = leaf.where.get(name, ())
    if values := listed(wanted) or levels_of(kind, contract):
        low, high = min(map(Fraction, values)), max(map(Fraction, values))
    for relation, limit in (wanted.limits if isinstance(wanted, Bounds) else {}).items():
        strictly = 1 / _FAR if relation in ("above", "below") else 0
        if relation in ("equals", "at_least", "above"):
            low = max(low, Fraction(limit) + strictly)
        if relation in ("equals", "at_most", "below"):
            high = min(high, Fraction(limit) - strictly)
    return _Span(low, high, whole=dtype_of(kind).kind != "f")
