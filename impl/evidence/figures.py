"""A paper's own numbers: as tables for the gates, and as arithmetic that must add up."""

import math
from decimal import Decimal
from fractions import Fraction

import numpy as np

from neuralese.impl.evidence.gates.verdicts import judge, stops_study
from neuralese.impl.evidence.shape import check_shape, dtype_of
from neuralese.impl.evidence.tables import Column, Table
from neuralese.spec.contract import Citation, Contract, Identity, TableSpec
from neuralese.spec.errors import InputError
from neuralese.spec.outcomes import GateOutcome

_CELL_TYPES: dict[str, tuple[type, ...]] = {"O": (str,), "b": (bool,), "i": (int,), "f": (int, str)}


def reported_tables(contract: Contract) -> dict[str, Table]:
    tables = {}
    for name, spec in contract.tables.items():
        if spec.figures:
            try:
                tables[name] = _table(spec)
                check_shape(tables[name], spec, contract)
            except (InputError, ValueError) as error:
                raise InputError(f"the figures of table {name}: {error}") from error
    return tables


def judge_reported(contract: Contract, citation: Citation) -> tuple[GateOutcome, ...]:
    """Judge the figures. Raise `InputError` where they contradict what their author says."""
    for identity in citation.arithmetic:
        if not _adds_up(identity):
            raise InputError(f"the arithmetic does not give {identity.equals}: {identity.says}")
    outcomes = judge(contract, reported_tables(contract))
    for gate, found in zip(contract.gates, outcomes, strict=True):
        if gate.reported not in (found.outcome, found.on_values):
            raise InputError(
                f"gate {gate.id} is reported as {gate.reported}, "
                f"but its figures give {found.outcome}: {found.detail}"
            )
    failed = any(stops_study(gate, contract) and gate.outcome == "fail" for gate in outcomes)
    if failed != (citation.status == "stopped_at_calibration"):
        raise InputError(f"the status {citation.status} does not fit the calibration gates")
    return outcomes


def _table(spec: TableSpec) -> Table:
    table = {}
    for name, *cells in zip(*spec.figures, strict=True):
        kind = spec.columns[str(name)]
        dtype = dtype_of(kind)
        if wrong := [cell for cell in cells if type(cell) not in _CELL_TYPES[dtype.kind]]:
            raise InputError(f"column {name!r}: {wrong[0]!r} is not of type {kind}")
        table[str(name)] = Column.of(np.array(cells, dtype=object).astype(dtype))
    return table


def _adds_up(identity: Identity) -> bool:
    total = sum(math.prod(map(Fraction, term)) for term in identity.terms)
    error = abs(Fraction(total, identity.divisor) - Fraction(identity.equals))
    if isinstance(identity.equals, int):
        return error == 0
    return error <= Fraction(10) ** int(Decimal(identity.equals).as_tuple().exponent) / 2
