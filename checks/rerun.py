"""`replay --rerun`: repeat each built-in study's evaluation from its stored weights and bank.

Floats differ between machines and thread counts, so observations are compared within the
contract's frozen tolerance: absolute up to 1, and relative above. In a column of labels or
booleans it bounds the share of rows that differ. Keys must be equal. Nothing is written.

- `pass`: every observation is within tolerance, and every gate has its recorded outcome.
- `fail`: an observation is not.
- `indeterminate`: observations agree but a gate sits so near its threshold that it changed sides,
  or the study cannot be run here.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.evidence.gates.verdicts import judge
from neuralese.impl.evidence.ingest.observations import ingest
from neuralese.impl.evidence.judging import Judged
from neuralese.impl.evidence.ledger import Ledger
from neuralese.impl.evidence.tables import Table, group_codes, row_count
from neuralese.impl.studies.catalogue import MODULES, load_study
from neuralese.impl.studies.runner import stored_run
from neuralese.impl.studies.threads import threads
from neuralese.spec.contract import TableSpec
from neuralese.spec.errors import InputError
from neuralese.spec.reviews import Rerun
from neuralese.spec.terms import Outcome

RERUN_THREADS = 2
"""The runner evaluates on one thread, so a rerun always sums in another order."""

_NUMERIC = ("integer", "count", "number", "magnitude", "fraction")


@dataclass(frozen=True)
class Deviation:
    """The largest difference in one column."""

    size: float
    where: str


def rerun_studies(ledger: Ledger, studies: Sequence[Judged]) -> tuple[Rerun, ...]:
    """One finding for each measured study that has observations."""
    observed = [now for now in studies if now.outcome.provenance == "measured" and now.tables]
    return tuple(_rerun(ledger, now) for now in observed)


def _rerun(ledger: Ledger, now: Judged) -> Rerun:
    name = now.contract.study
    if name not in MODULES:
        detail = "not a built-in study, and code is never run from a ledger"
        return Rerun(study=name, outcome="indeterminate", detail=detail)
    try:
        with threads(RERUN_THREADS):
            fresh = _observe(ledger, now)
    except (InputError, ImportError) as error:
        return Rerun(study=name, outcome="indeterminate", detail=f"cannot be run here: {error}")
    outcome, detail = compare(now, fresh)
    return Rerun(study=name, outcome=outcome, detail=detail)


def _observe(ledger: Ledger, now: Judged) -> dict[str, Table]:
    """The stages that were recorded. A bank that was never spent stays closed."""
    study, contract = load_study(now.contract.study), now.run.contract
    complete = contract.tables.keys() <= now.tables.keys()
    run = stored_run(study, ledger, now, opened=complete)
    tables: dict[str, Table] = {}
    if study.calibrate:
        tables |= ingest(contract, study.calibrate(replace(run, bank={})), "calibration")
    if complete:
        tables |= ingest(contract, study.evaluate(run), "evaluation")
    return tables


def compare(now: Judged, fresh: Mapping[str, Table]) -> tuple[Outcome, str]:
    """How observations made again stand to the recorded ones."""
    contract = now.run.contract
    if fresh.keys() != now.tables.keys():
        return "fail", f"the rerun gives the tables {sorted(fresh)}, not {sorted(now.tables)}"
    gaps = [
        gap
        for name, table in now.tables.items()
        for gap in _gaps(name, contract.tables[name], table, fresh[name])
    ]
    worst, tolerance = max(gaps, key=lambda gap: gap.size), contract.rerun_tolerance
    if worst.size > float(tolerance):
        return "fail", f"{worst.where}, which is beyond the tolerance of {tolerance}"
    for before, after in zip(judge(contract, now.tables), judge(contract, fresh), strict=True):
        if before.on_values != after.on_values:
            change = f"gate {before.id} goes from {before.on_values} to {after.on_values}"
            return "indeterminate", f"within the tolerance of {tolerance}, but {change}"
    rows = sum(map(row_count, fresh.values()))
    return "pass", f"{rows:,} rows; largest difference {worst.size:.2g}, tolerance {tolerance}"


def _gaps(name: str, spec: TableSpec, stored: Table, fresh: Table) -> Iterator[Deviation]:
    old_order, new_order = (_order(table, spec) for table in (stored, fresh))
    for column, kind in spec.columns.items():
        old, new = stored[column].values[old_order], fresh[column].values[new_order]
        differs = (old != new) & ((old == old) | (new == new))
        if column in spec.key:
            sizes = np.where(differs, np.inf, 0)
        elif kind in _NUMERIC:
            sizes = np.where(differs, _distances(old, new), 0)
        else:
            sizes = differs * differs.mean()
        row = int(sizes.argmax())
        keys = ", ".join(f"{key}={stored[key].values[old_order[row]]}" for key in spec.key)
        place = f"{name}.{column} at {keys or f'row {row + 1}'}"
        yield Deviation(float(sizes[row]), f"{place} was {old[row]} and is now {new[row]}")


def _order(table: Table, spec: TableSpec) -> NDArray[np.intp]:
    codes = group_codes([table[name] for name in spec.key], row_count(table))
    return np.argsort(codes, kind="stable")


def _distances(old: NDArray[Any], new: NDArray[Any]) -> NDArray[np.float64]:
    """A non-finite number is infinitely far from any other."""
    with np.errstate(invalid="ignore"):
        gap = np.abs(old - new) / np.maximum(1, np.abs(old))
    return np.where(np.isnan(gap), np.inf, gap)
