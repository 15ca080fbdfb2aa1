"""The observations and files that the protocol's steps are given."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from neuralese.commands.options import ReadBy
from neuralese.impl.evidence.ledger import Ledger
from neuralese.impl.evidence.store.bindings import Content
from neuralese.spec.errors import InputError
from neuralese.spec.terms import Stage


def by_table(ledger: Ledger, study: str, observations: Any, stage: Stage) -> Mapping[str, Any]:
    specs = ledger.contract(study).tables_at(stage)
    if len(specs) == 1:
        ((name, spec),) = specs.items()
        keyed = isinstance(observations, Mapping) and all(isinstance(k, str) for k in observations)
        if (
            not keyed
            or (name not in observations and len(observations) > 1)
            or observations.keys() == spec.columns.keys()
        ):
            return {name: observations}
    if not isinstance(observations, Mapping):
        raise InputError(f"say which {stage} table each file holds: {', '.join(specs) or 'none'}")
    return observations


def _named(paths: Sequence[Path]) -> dict[str, Path]:
    """Name each file after itself, and after its place in the list where names repeat."""
    names = [
        re.sub(r"[^A-Za-z0-9_.-]", "_", path.name).lstrip("_.-")[-70:] or "file" for path in paths
    ]
    if len(set(names)) < len(names):
        names = [f"{place}-{name}" for place, name in enumerate(names, start=1)]
    return dict(zip(names, paths, strict=True))


def weight_files(*, weights: tuple[Path, ...] = ()) -> dict[str, Path]:
    return _named(weights)


def artifact_files(*, artifacts: tuple[Path, ...] = ()) -> dict[str, Path]:
    return _named(artifacts)


def table_files(*files: str) -> Any:
    """Observations as the command line names them.

    Args:
        files: FILE, TABLE=FILE, or TABLE@LABEL=FILE for the rows of one seed or arm, as in
            items@7=a.csv, items@full@7=a.csv or items@mode:full=a.csv.
    """
    parts = [re.fullmatch(r"([\w.-]+)((?:@[^@=]+)*)=(.+)", file) for file in files]
    if not files:
        raise InputError("name the files that hold the observations")
    if all(part is None or Path(part[0]).exists() for part in parts):
        return list(files)
    tables: dict[str, dict[tuple[str, ...], list[str]]] = {}
    for file, part in zip(files, parts, strict=True):
        if part is None:
            raise InputError(f"say which table {file} holds, as TABLE={file}")
        table, labels, path = part.groups()
        tables.setdefault(table, {}).setdefault(tuple(labels.split("@")[1:]), []).append(path)
    return tables


NO_FILES: Mapping[str, Content] = {}

Observations = Annotated[Any, ReadBy(table_files)]
Weights = Annotated[Mapping[str, Content], ReadBy(weight_files)]
Artifacts = Annotated[Mapping[str, Content], ReadBy(artifact_files)]
