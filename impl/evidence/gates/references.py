"""Whether everything that a contract's gates name exists, and has a type that they can use."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable

from neuralese.impl.evidence.gates.selection import listed, table_name
from neuralese.impl.evidence.gates.verdicts import prerequisites
from neuralese.impl.evidence.shape import dtype_of, levels_of
from neuralese.spec.contract import Contract
from neuralese.spec.errors import InputError
from neuralese.spec.gates import Aggregate, Bounds, Filter, Gate
from neuralese.spec.terms import DECIMAL


def check_references(contract: Contract) -> None:
    name, times = Counter(gate.id for gate in contract.gates).most_common(1)[0]
    if times > 1:
        raise InputError(f"two gates have the id {name}")
    gates = {gate.id: gate for gate in contract.gates}
    for gate in contract.gates:
        try:
            _check_gate(gate, gates, contract)
        except InputError as error:
            raise InputError(f"gate {gate.id}: {error}") from error
    prerequisites(contract)


def unknown(what: str, name: object, known: Iterable[object]) -> InputError:
    """An error for a name that does not exist, with the nearest that does."""
    names = [str(candidate) for candidate in known]
    close = difflib.get_close_matches(str(name), names, n=1)
    hint = (
        f"did you mean {close[0]!r}?" if close else f"there are: {', '.join(names[:30]) or 'none'}"
    )
    return InputError(f"unknown {what} {name!r}; {hint}")


def _check_gate(gate: Gate, gates: dict[str, Gate], contract: Contract) -> None:
    if not contract.reported and (gate.reported or not gate.check):
        raise InputError("a measured gate needs a check, and takes no reported outcome")
    for name in gate.requires:
        if name not in gates:
            raise unknown("prerequisite", name, gates)
        if gates[name].post_hoc and not gate.post_hoc:
            raise InputError(f"it is registered, and cannot require the post-hoc gate {name}")
    for leaf in gate.leaves():
        check_leaf(leaf, contract)


def check_leaf(leaf: Aggregate, contract: Contract) -> None:
    if leaf.table is None and len(contract.tables) != 1:
        raise InputError("say which table it reads")
    if leaf.table is not None and leaf.table not in contract.tables:
        raise unknown("table", leaf.table, contract.tables)
    columns = contract.tables[table_name(leaf, contract)].columns
    reduced = [] if leaf.count else [str(leaf.operand)]
    for name in (*reduced, *leaf.by, *leaf.where):
        if name not in columns:
            raise unknown("column", name, columns)
    for name in reduced:
        if dtype_of(columns[name]).kind == "O":
            raise InputError(f"column {name!r} is text, and has no {leaf.reduction}")
    for name, wanted in leaf.where.items():
        _check_filter(name, wanted, is_text=dtype_of(columns[name]).kind == "O")
        levels = levels_of(columns[name], contract)
        for value in listed(wanted):
            if levels is not None and value not in levels:
                raise unknown(name, value, levels)


def _check_filter(name: str, wanted: Filter, *, is_text: bool) -> None:
    if is_text and isinstance(wanted, Bounds):
        raise InputError(f"column {name!r} is text, and cannot be filtered by a range")
    for value in listed(wanted):
        if is_text and not isinstance(value, str):
            raise InputError(f"column {name!r} is text, so {value!r} needs quotes")
        if not is_text and isinstance(value, str) and not re.fullmatch(DECIMAL, value):
            raise InputError(f"column {name!r} is not text, and cannot hold {value!r}")
