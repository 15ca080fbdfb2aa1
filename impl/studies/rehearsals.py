"""Contracts for runs that are not the real thing.

A rehearsal has another name, and so another bank, and no claim about the study can cite it.
"""

from collections.abc import Mapping
from typing import Any, Literal, assert_never

from neuralese.impl.studies.study import Study
from neuralese.spec.contract import Contract

Rehearsal = Literal["smoke", "development"]

DEVELOPMENT_SEED_OFFSET = 1_000_000


def rehearsed(contract: Contract, study: Study[Any], kind: Rehearsal) -> Contract:
    """The contract at the smoke size or, at full size, on seeds that the real run never uses."""
    changes: dict[str, Any] = {"study": f"{contract.study}-{kind}"}
    match kind:
        case "smoke":
            changes["settings"] = _overlaid(contract.settings, study.smoke)
            changes["tables"] = {
                name: table.model_copy(update={"rows": study.smoke_rows.get(name, table.rows)})
                for name, table in contract.tables.items()
            }
        case "development":
            offset = DEVELOPMENT_SEED_OFFSET if study.arms or study.train else 0
            changes["seeds"] = tuple(seed + offset for seed in contract.seeds)
        case _:
            assert_never(kind)
    return contract.model_copy(update=changes)


def _overlaid(base: Any, changes: Any) -> Any:
    """`changes` over `base`, spelt as a contract would: lists, and decimals as strings."""
    if isinstance(changes, Mapping):
        kept = base if isinstance(base, Mapping) else {}
        return {**kept, **{key: _overlaid(kept.get(key), new) for key, new in changes.items()}}
    if isinstance(changes, list | tuple):
        return [_overlaid(None, item) for item in changes]
    return repr(changes) if isinstance(changes, float) else changes
