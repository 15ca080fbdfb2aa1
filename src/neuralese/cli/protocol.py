"""`neuralese freeze`, `calibrate`, `spend`, `record`, `amend`, `acknowledge` and `sign`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import neuralese
from neuralese.cli.ledger_options import LedgerPath
from neuralese.cli.outcomes import show_study
from neuralese.cli.output import Json, emit
from neuralese.spec.errors import InputError

Files = Annotated[
    str, Parameter(help="FILE, TABLE=FILE, or TABLE@SEED=FILE for a file without a seed column.")
]
WeightFiles = Annotated[
    tuple[Path, ...], Parameter(help="A file of trained weights to bind. May be repeated.")
]


def freeze(contract: str, /, *, ledger: LedgerPath = None, json: Json = False) -> int:
    """Bind a contract, its source and its bank, before any result is seen.

    Args:
        contract: A TOML file, or the name of a study in the ledger's contracts folder.
    """
    return emit(neuralese.freeze(contract, ledger=ledger), show_study, json=json)


def calibrate(
    study: str,
    /,
    *files: Files,
    weights: WeightFiles = (),
    ledger: LedgerPath = None,
    json: Json = False,
) -> int:
    """Record a study's positive controls, before its bank is spent."""
    result = neuralese.calibrate(study, _tables(files), weights=_named(weights), ledger=ledger)
    return emit(result, show_study, json=json)


def spend(
    study: str,
    /,
    *,
    weights: WeightFiles = (),
    resume: bool = False,
    ledger: LedgerPath = None,
    json: Json = False,
) -> int:
    """Write the receipt that lets a study's bank be opened, once.

    Args:
        resume: Go on with an interrupted evaluation under its receipt.
    """
    result = neuralese.spend(study, weights=_named(weights), resume=resume, ledger=ledger)
    return emit(result, lambda spent: [f"{spent.name} is spent. Evaluate, then record."], json=json)


def record(
    study: str,
    /,
    *files: Files,
    artifacts: tuple[Path, ...] = (),
    ledger: LedgerPath = None,
    json: Json = False,
) -> int:
    """Store a spent study's observations, and judge its gates.

    Args:
        artifacts: A file to keep with the result, such as a certificate. May be repeated.
    """
    result = neuralese.record(study, _tables(files), artifacts=_named(artifacts), ledger=ledger)
    return emit(result, show_study, json=json)


def amend(study: str, amendment: Path, /, *, ledger: LedgerPath = None, json: Json = False) -> int:
    """Add post-hoc gates to a complete study.

    Args:
        amendment: A TOML file with a reason and gates.
    """
    return emit(neuralese.amend(study, amendment, ledger=ledger), show_study, json=json)


def acknowledge(reason: str, /, *, ledger: LedgerPath = None, json: Json = False) -> int:
    """Accept that merged branches spent one bank twice. Both results stay void."""
    result = neuralese.acknowledge(reason, ledger=ledger)
    return emit(result, lambda done: [f"Acknowledged: {what}." for what in done.clashes], json=json)


def sign(*, key: Path, out: Path, ledger: LedgerPath = None, json: Json = False) -> int:
    """Sign the ledger's heads with an SSH key, for a later --since.

    Args:
        key: The private key, or the public one if an agent holds it.
        out: The file to write, which must not exist.
    """
    result = neuralese.sign(key, out, ledger=ledger)
    return emit(result, lambda signed: [f"Signed {len(signed.heads)} heads in {out}."], json=json)


def _named(paths: Sequence[Path]) -> dict[str, Path]:
    """Name each file after itself, and after its place in the list where names repeat."""
    names = [
        re.sub(r"[^A-Za-z0-9_.-]", "_", path.name).lstrip("_.-")[-70:] or "file" for path in paths
    ]
    if len(set(names)) < len(names):
        names = [f"{place}-{name}" for place, name in enumerate(names, start=1)]
    return dict(zip(names, paths, strict=True))


def _tables(files: Sequence[str]) -> Any:
    parts = [re.fullmatch(r"([\w.-]+)(?:@(-?\d+))?=(.+)", file) for file in files]
    if not files:
        raise InputError("name the files that hold the observations")
    if all(part is None or Path(part[0]).exists() for part in parts):
        return list(files)
    tables: dict[str, dict[int | None, list[str]]] = {}
    for file, part in zip(files, parts, strict=True):
        if part is None:
            raise InputError(f"say which table {file} holds, as TABLE={file}")
        table, seed, path = part.groups()
        seeds = tables.setdefault(table, {})
        seeds.setdefault(None if seed is None else int(seed), []).append(path)
        if None in seeds and len(seeds) > 1:
            raise InputError(f"give a seed with every file of table {table}, or with none")
    return {table: seeds.get(None, seeds) for table, seeds in tables.items()}
