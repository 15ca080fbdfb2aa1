"""Whether a check holds on a study's tables."""

from collections.abc import Mapping
from dataclasses import dataclass

from neuralese.impl.evidence.gates import wording
from neuralese.impl.evidence.gates.quantities import evaluate
from neuralese.impl.evidence.gates.selection import (
    MissingRowsError,
    NonFiniteError,
    rational,
    within,
)
from neuralese.impl.evidence.tables import Table
from neuralese.spec.contract import Contract
from neuralese.spec.gates import Combination, Comparison
from neuralese.spec.terms import Outcome


@dataclass(frozen=True)
class Reading:
    outcome: Outcome
    detail: str


def read(
    check: Comparison | Combination, contract: Contract, tables: Mapping[str, Table]
) -> Reading:
    """Missing rows or a non-finite value keep a check from passing, even inside `any`."""
    try:
        holds, detail = _holds(check, contract, tables)
    except MissingRowsError as error:
        return Reading("indeterminate", str(error))
    except NonFiniteError as error:
        return Reading(contract.non_finite, f"not finite: {error}")
    return Reading("pass" if holds else "fail", detail)


def _holds(
    check: Comparison | Combination, contract: Contract, tables: Mapping[str, Table]
) -> tuple[bool, str]:
    if isinstance(check, Combination):
        results, details = zip(
            *(_holds(part, contract, tables) for part in check.parts), strict=True
        )
        return (
            (all(results), "; ".join(details))
            if check.all
            else (any(results), " or ".join(details))
        )
    values = evaluate(check.value, contract, tables).values
    inside = int(within(values, check, rational).sum())
    needed, groups = check.k_of_n or (len(values), len(values))
    if groups != len(values):
        raise MissingRowsError(f"k_of_n expects {groups} groups, and the rows form {len(values)}")
    low, high = (wording.number(value, check) for value in (values.min(), values.max()))
    seen = low if low == high else f"{low} to {high}"
    share = f": {inside} of {groups} do, {needed} must" if check.value.groups else ""
    return inside >= needed, f"{seen} (needs {wording.limits(check)}{share})"
