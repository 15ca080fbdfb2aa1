"""Whether the arms that a gate compares were scored on the same items."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from neuralese.impl.evidence.design.outcomes import subjects_of
from neuralese.impl.evidence.gates import wording
from neuralese.impl.evidence.gates.samples import label
from neuralese.impl.evidence.gates.selection import (
    MissingRowsError,
    NonFiniteError,
    is_design,
    listed,
    select,
    table_name,
)
from neuralese.impl.evidence.shape import dtype_of
from neuralese.impl.evidence.tables import Column, Table, group_codes
from neuralese.spec.contract import Contract, TableSpec
from neuralese.spec.gates import Gate
from neuralese.spec.quantities import Aggregate, ConfidenceBound, Pair

_NAMES_AN_ITEM = re.compile(r"(.*[_. ])?(id|item|example|problem|question|prompt|doc)", re.I)
_WAY_ON = "add unpaired = true beside the difference or ratio"


@dataclass(frozen=True)
class Contrast:
    """Two aggregates that a gate sets against each other."""

    gate: Gate
    sides: tuple[Aggregate, Aggregate]
    arms: tuple[str, ...]
    """The columns whose filters tell the sides apart."""
    items: tuple[str, ...]
    """The columns that say which case a row of either side is."""


def never_paired(contract: Contract) -> Iterator[str]:
    """Contrasts whose sides the key alone shows to have no item in common."""
    for contrast in _contrasts(contract):
        first, second = (table_name(side, contract) for side in contrast.sides)
        key = contract.tables[first].key
        if first == second and key and not set(key) & set(contrast.arms):
            yield (
                f"gate {contrast.gate.id} compares rows that differ in {', '.join(contrast.arms)}, "
                f"which is not in the key of table {first}, so they are different items. Put it in "
                f"the key if each item is scored both ways; if not, {_WAY_ON}"
            )


def pairing_problems(contract: Contract, tables: Mapping[str, Table]) -> Iterator[str]:
    checked = set()
    for contrast in _contrasts(contract):
        names = [table_name(side, contract) for side in contrast.sides]
        filters = (*names, *(str(side.where) for side in contrast.sides), contrast.items)
        if contrast.items and tables.keys() >= set(names) and filters not in checked:
            checked.add(filters)
            if lone := _lone_item(contrast, contract, tables):
                first, second = map(wording.quantity, contrast.sides)
                yield (
                    f"gate {contrast.gate.id} compares {first} with {second}, but they were scored "
                    f"on different items: {lone}. Score every arm on the same items. A contract "
                    f"whose arms are meant to differ must {_WAY_ON}"
                )


def pairing_cautions(contract: Contract) -> Iterator[str]:
    if all(spec.key for spec in contract.tables.values()):
        return
    for contrast in _contrasts(contract):
        keys = [contract.tables[table_name(side, contract)] for side in contrast.sides]
        if not contrast.items and any(not spec.key and spec.rows != 1 for spec in keys):
            yield f"No key shows that gate {contrast.gate.id} compares arms on the same items."


def _contrasts(contract: Contract) -> Iterator[Contrast]:
    for gate in contract.gates:
        nodes = list(gate.nodes())
        units = {name for node in nodes if isinstance(node, ConfidenceBound) for name in node.units}
        for node in nodes:
            compared = (
                isinstance(node, Pair) and not node.unpaired and (node.difference or node.ratio)
            )
            for sides in product(compared[0].leaves(), compared[1].leaves()) if compared else ():
                if contrast := _contrast(gate, sides, units, contract):
                    yield contrast


def _contrast(
    gate: Gate, sides: tuple[Aggregate, Aggregate], units: set[str], contract: Contract
) -> Contrast | None:
    """None for a part of some rows against their whole, or for two counts of outcomes."""
    names = [table_name(side, contract) for side in sides]
    first, second = (contract.tables[name] for name in names)
    left, right = (side.where for side in sides)
    differing = {name for name in left.keys() | right.keys() if left.get(name) != right.get(name)}
    arms = tuple(
        name
        for name in sorted(differing & left.keys() & right.keys())
        if is_design(name, first)
        and not set(listed(left[name])) & set(listed(right[name]))
        and name not in subjects_of(sides[0], first)
    )
    if names[0] == names[1] and not arms:
        return None
    shared = (_item_columns(first, units) & _item_columns(second, units)) - differing
    items = (n for n in shared if dtype_of(first.columns[n]) == dtype_of(second.columns[n]))
    return Contrast(gate, sides, arms, tuple(sorted(items)))


def _item_columns(spec: TableSpec, units: set[str]) -> set[str]:
    """The key or, without one, the units of the gate's bounds and what is named like an item."""
    return set(spec.key) or {n for n in spec.columns if n in units or _NAMES_AN_ITEM.fullmatch(n)}


def _lone_item(contrast: Contrast, contract: Contract, tables: Mapping[str, Table]) -> str | None:
    """An item that one of the arms lacks, in words."""
    parts = []
    for side in contrast.sides:
        name = table_name(side, contract)
        try:
            rows = select(side, tables[name], contract.tables[name]).rows
        except (MissingRowsError, NonFiniteError):
            return None  # the gate cannot pass, and will say why
        parts.append({column: cells.take(rows) for column, cells in tables[name].items()})
    items = {name: _joined(*(part[name] for part in parts)) for name in contrast.items}
    sizes = [len(part[contrast.items[0]].codes) for part in parts]
    codes = group_codes(list(items.values()), sum(sizes))
    everywhere, firsts = np.unique(codes, return_index=True)
    for index, (part, own) in enumerate(zip(parts, np.split(codes, sizes[:1]), strict=True)):
        arm_columns = {name: part[name] for name in contrast.arms}
        arms = group_codes(list(arm_columns.values()), len(own))
        for arm, row in zip(*np.unique(arms, return_index=True), strict=True):
            if (lacking := ~np.isin(everywhere, own[arms == arm])).any():
                table = f"table {table_name(contrast.sides[index], contract)}"
                return (
                    f"{label(arm_columns, row) if arm_columns else table} lacks "
                    f"{lacking.sum():,} of {len(lacking):,}, such as "
                    f"{label(items, firsts[lacking.argmax()])}"
                )
    return None


def _joined(first: Column, second: Column) -> Column:
    if first.levels is second.levels:
        return Column(first.levels, np.concatenate([first.codes, second.codes]))
    return Column.of(np.concatenate([first.values, second.values]))
