"""Whether the seeds that a contract declares were each really run."""

from collections.abc import Iterator, Mapping

import numpy as np

from neuralese.impl.evidence.gates.selection import is_design
from neuralese.impl.evidence.tables import Table, group_codes, row_count
from neuralese.spec.contract import Contract, TableSpec

_TELLING_VALUES = 8
"""So many measured decimals of many digits do not agree between two seeds by chance."""
_TELLING_ROWS = 16
"""Fewer identical rows per seed are no surprise, if another table tells the seeds apart."""


def unrecorded_seeds(contract: Contract) -> Iterator[str]:
    """Without a seed column, each stage can account for one seed."""
    stages = {spec.stage for spec in contract.tables.values()}
    if _lacks_seeds(contract) and len(contract.seeds) > len(stages):
        yield (
            f"the contract declares {len(contract.seeds)} seeds, and no evaluation table has a "
            'column of type "seed", so one seed could pass for all. Add seed = "seed" to its '
            "columns, or declare only the seed that is run"
        )


def copy_problems(contract: Contract, tables: Mapping[str, Table]) -> Iterator[str]:
    for name, table in tables.items():
        spec = contract.tables[name]
        if spec.identical_seeds or spec.stage == "calibration":
            continue
        for column, seeds in _identical_seeds(table, spec):
            rows = table[column].values == seeds[0]
            if _telling_values(table, spec, rows) >= _TELLING_VALUES:
                yield (
                    f"table {name}: {_named(seeds)} agree in every row to the last digit, so they "
                    "are copies of one run. Record each seed's own observations. For a method that "
                    "no seed affects, the table needs identical_seeds = true when it is frozen"
                )


def seed_cautions(contract: Contract, tables: Mapping[str, Table]) -> Iterator[str]:
    """What could be honest, and is therefore recorded, but that a reader should know."""
    if _lacks_seeds(contract):
        yield f"It declares {len(contract.seeds)} seeds, and its results do not tell them apart."
    alike = {
        name: [seeds for _, seeds in _identical_seeds(table, contract.tables[name])]
        for name, table in tables.items()
        if "seed" in contract.tables[name].columns.values()
    }
    for name, sets in alike.items():
        small = row_count(tables[name]) < _TELLING_ROWS * len(contract.seeds)
        for seeds in sets:
            if not small or all(any({*seeds} <= {*s} for s in other) for other in alike.values()):
                yield f"In table {name}, {_named(seeds)} have identical rows, as copies would."


def _lacks_seeds(contract: Contract) -> bool:
    kinds = (k for spec in contract.tables_at("evaluation").values() for k in spec.columns.values())
    return len(contract.seeds) > 1 and not any(
        kind == "seed" or (isinstance(kind, tuple) and set(kind) == set(contract.seeds))
        for kind in kinds
    )


def _identical_seeds(table: Table, spec: TableSpec) -> Iterator[tuple[str, list[int]]]:
    """Each set of seeds with the same rows, in any order."""
    for name in [name for name, kind in spec.columns.items() if kind == "seed"]:
        seeds, others = table[name], [table[other] for other in table if other != name]
        if len(seeds.levels) > 1 and others:
            codes = group_codes(others, row_count(table))[np.argsort(seeds.codes, kind="stable")]
            alike: dict[bytes, list[int]] = {}
            for seed, rows in zip(seeds.levels, codes.reshape(len(seeds.levels), -1), strict=True):
                alike.setdefault(np.sort(rows).tobytes(), []).append(int(seed))
            yield from ((name, same) for same in alike.values() if len(same) > 1)


def _telling_values(table: Table, spec: TableSpec, rows: np.ndarray) -> int:
    """A share such as 2/3 has many digits too, but two seeds can well agree on it."""
    count = 0
    for name, column in table.items():
        if spec.columns[name] in ("number", "magnitude") and not is_design(name, spec):
            values = column.levels[np.unique(column.codes[rows])]
            values = values[np.abs(values) < 1e12]
            count += int(np.count_nonzero(values != values.round(3)))
    return count


def _named(seeds: list[int]) -> str:
    return f"seeds {', '.join(map(str, seeds[:-1]))} and {seeds[-1]}"
