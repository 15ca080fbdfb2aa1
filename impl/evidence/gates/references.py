"""Whether everything that a contract's gates name exists, and has a type that they can use."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction

from neuralese.impl.evidence.gates.selection import listed, table_name
from neuralese.impl.evidence.gates.verdicts import prerequisites
from neuralese.impl.evidence.problems import refuse
from neuralese.impl.evidence.shape import dtype_of, levels_of
from neuralese.spec.contract import ColumnType, Contract
from neuralese.spec.errors import InputError
from neuralese.spec.gates import Gate
from neuralese.spec.quantities import Aggregate, ConfidenceBound, Filter, Limits, Quantity
from neuralese.spec.terms import DECIMAL


def check_references(contract: Contract) -> None:
    ids = Counter(gate.id for gate in contract.gates)
    gates = {gate.id: gate for gate in contract.gates}
    problems = [f"two gates have the id {name}" for name, times in ids.items() if times > 1]
    for gate in contract.gates:
        problems += (f"gate {gate.id}: {found}" for found in _gate_problems(gate, gates, contract))
    refuse(problems)
    prerequisites(contract)


def unknown(what: str, name: object, known: Iterable[object]) -> InputError:
    """An error for a name that does not exist, with the nearest that does."""
    names = [str(candidate) for candidate in known]
    close = difflib.get_close_matches(str(name), names, n=1)
    hint = (
        f"did you mean {close[0]!r}?" if close else f"there are: {', '.join(names[:30]) or 'none'}"
    )
    return InputError(f"unknown {what} {name!r}; {hint}")


def check_leaf(leaf: Aggregate, contract: Contract) -> None:
    refuse(_leaf_problems(leaf, contract))


def _gate_problems(gate: Gate, gates: dict[str, Gate], contract: Contract) -> Iterator[object]:
    if not contract.reported and (gate.reported or not gate.check):
        yield "a measured gate needs a check, and takes no reported outcome"
    for name in gate.requires:
        if name not in gates:
            yield unknown("prerequisite", name, gates)
        elif gates[name].post_hoc and not gate.post_hoc:
            yield f"it is registered, and cannot require the post-hoc gate {name}"
    problems = [problem for leaf in gate.leaves() for problem in _leaf_problems(leaf, contract)]
    yield from problems
    for node in () if problems else gate.nodes():
        if isinstance(node, ConfidenceBound):
            yield from _unit_problems(node, contract)
            yield from _draw_problems(node.value, node.units)


def _leaf_problems(leaf: Aggregate, contract: Contract) -> Iterator[object]:
    if leaf.table is None and len(contract.tables) != 1:
        yield "say which table it reads"
        return
    if leaf.table is not None and leaf.table not in contract.tables:
        yield unknown("table", leaf.table, contract.tables)
        return
    columns = contract.tables[table_name(leaf, contract)].columns
    read = [] if leaf.count else [str(leaf.operand), *([leaf.truth] if leaf.truth else [])]
    for name in (*read, *leaf.by, *(leaf.per or ()), *leaf.where):
        if name not in columns:
            yield unknown("column", name, columns)
    for name in filter(columns.__contains__, read):
        yield from _operand_problems(leaf, name, columns[name], contract)
    for name in filter(columns.__contains__, leaf.where):
        yield from _filter_problems(name, leaf.where[name], columns[name], contract)


def _operand_problems(
    leaf: Aggregate, name: str, kind: ColumnType, contract: Contract
) -> Iterator[object]:
    is_class = name == leaf.truth or (leaf.truth and not leaf.auc)
    if is_class and leaf.positive is not None:
        yield from _filter_problems(name, leaf.positive, kind, contract)
    elif is_class and kind not in ("boolean", (0, 1)):
        yield f"column {name!r} is not boolean, so name its positive class: positive = ..."
    elif leaf.pass_at_k and kind not in ("boolean", (0, 1)):
        yield f"column {name!r} is not boolean, and has no pass_at_k"
    elif dtype_of(kind).kind == "O":
        yield f"column {name!r} is text, and has no {leaf.reduction}"
    if name == leaf.truth and dtype_of(kind).kind == "f":
        yield f"column {name!r} holds decimals, not classes"
    elif is_class and dtype_of(kind).kind == "f":
        yield f"column {name!r} holds decimals, not classes; `auc` takes scores"


def _filter_problems(
    name: str, wanted: Filter, kind: ColumnType, contract: Contract
) -> Iterator[object]:
    is_text, levels = dtype_of(kind).kind == "O", levels_of(kind, contract)
    if is_text and isinstance(wanted, Limits):
        yield f"column {name!r} is text, and cannot be filtered by a range"
    for value in listed(wanted):
        if is_text and not isinstance(value, str):
            yield f"column {name!r} is text, so {value!r} needs quotes"
        elif not is_text and isinstance(value, str) and not re.fullmatch(DECIMAL, value):
            yield f"column {name!r} is not text, and cannot hold {value!r}"
        elif levels is not None and value not in levels:
            yield unknown(name, value, levels)


def _unit_problems(bound: ConfidenceBound, contract: Contract) -> Iterator[object]:
    specs = [contract.tables[table_name(leaf, contract)] for leaf in bound.leaves()]
    for name in bound.units:
        if lacking := [spec for spec in specs if name not in spec.columns]:
            yield unknown("unit column", name, lacking[0].columns)
        elif len({dtype_of(spec.columns[name]) for spec in specs}) > 1:
            yield f"the unit column {name!r} has another type in each table"


def _draw_problems(value: Quantity, units: tuple[str, ...]) -> Iterator[str]:
    if not isinstance(value, Aggregate) or not value.reads_draws(units):
        for part in value.parts:
            yield from _draw_problems(part, units)
    elif value.is_order_statistic and Fraction(value.q or 0) in (0, 1):
        yield (
            "no sample bounds the least or the greatest of all possible draws; "
            "bound a quantile, such as q = 0.01"
        )
    elif value.per and not {*value.per, *value.by}.issuperset(units):
        yield "a problem of pass_at_k must lie within one unit, so name the units in per too"
