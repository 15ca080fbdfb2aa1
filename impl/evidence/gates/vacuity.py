"""Gates that can never fail or never pass, found from the column types alone.

Each quantity gets an interval that holds all its possible values, so a rejected gate really is
vacuous. The converse does not hold: a gate may be vacuous for reasons that no type shows.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

import numpy as np

from neuralese.impl.evidence.gates import wording
from neuralese.impl.evidence.gates.selection import listed, table_name, within
from neuralese.impl.evidence.gates.spans import span_of
from neuralese.impl.evidence.problems import refuse
from neuralese.impl.evidence.shape import levels_of
from neuralese.spec.contract import Contract
from neuralese.spec.gates import Combination, Comparison
from neuralese.spec.quantities import Quantity


def check_not_vacuous(contract: Contract) -> None:
    refuse(
        f"gate {gate.id} can never {'fail' if True in possible else 'pass'}, "
        f"given its columns' types and the frozen rows: {wording.condition(gate.check)}"
        for gate in contract.gates
        if gate.check and len(possible := _possible(gate.check, contract)) < 2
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
    span = span_of(first.value, contract)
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


def _group_count(value: Quantity, contract: Contract) -> tuple[int, float]:
    """The fewest and the most groups that a quantity can have."""
    if not value.groups:
        return 1, 1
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
