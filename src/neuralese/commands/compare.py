"""`compare`."""

import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Annotated

from neuralese.commands.options import Location, ReadBy
from neuralese.commands.text import View, table
from neuralese.reporting.fields import listing, telling_columns
from neuralese.reporting.overlays import table_of
from neuralese.reporting.saved import read_result
from neuralese.spec.base import Result
from neuralese.spec.certificate import Certificate
from neuralese.spec.collation import Collation
from neuralese.spec.errors import InputError, TooLargeError

Several = Sequence[Location | Result] | Mapping[object, Location | Result]

MOST_RESULTS = 200
_WITH_OWN_RESULTS = ("init", "minimize", "save")


def result_files(*results: str) -> Several:
    """Results as the command line names them.

    Args:
        results: Files that one command printed with --json, each as FILE or NAME=FILE.
    """
    parts = [("", r) if Path(r).exists() or "=" not in r else r.split("=", 1) for r in results]
    if not any(name for name, _ in parts):
        return results
    named: dict[object, Location | Result] = {name or file: file for name, file in parts}
    if len(named) < len(parts):
        raise InputError("two results have the same name")
    return named


def compare(results: Annotated[Several, ReadBy(result_files)]) -> Collation:
    """Put the results of several seeds or checkpoints in one table.

    Args:
        results: Results of one kind, as objects or as the files that --json printed: a list, or a
            mapping from a name to each.
    """
    named = by_name(results)
    return Collation(of=_kind(next(iter(named.values()))), rows=tuple(table_of(named)))


def opened(source: object) -> Result | Certificate:
    if isinstance(source, Result | Certificate):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"there is no report for a {type(source).__name__}: give what a command returned, "
            "the file that --json printed, a certificate or a ledger's folder"
        )
    for command in _WITH_OWN_RESULTS:
        import_module(f"neuralese.commands.{command}")
    return read_result(Path(source))


def by_name(sources: Several) -> dict[str, Result]:
    """A result without a name takes that of its file, of its model or of its place in the list."""
    if isinstance(sources, str) or not isinstance(sources, Sequence | Mapping) or not sources:
        raise InputError("give a list of results, or a mapping from a name to each")
    if len(sources) > MOST_RESULTS:
        raise TooLargeError(f"{len(sources):,} results are more than the limit of {MOST_RESULTS}")
    given = list(sources.values() if isinstance(sources, Mapping) else sources)
    results = [result for result in map(opened, given) if isinstance(result, Result)]
    if len(results) < len(given):
        raise InputError("a certificate is not a result; compare what `check` says of it")
    if len(kinds := sorted(set(map(_kind, results)))) > 1:
        raise InputError(f"the results must be of one kind, and are of {' and '.join(kinds)}")
    files = [Path(source) for source in given if not isinstance(source, Result)]
    choices = (
        list(map(str, sources)) if isinstance(sources, Mapping) else [],
        [file.stem for file in files],
        list(map(str, files)),
        [about.model for result in results if (about := getattr(result, "subject", None))],
        [f"result {place}" for place in range(1, len(given) + 1)],
    )
    names = next(names for names in choices if len(set(names)) == len(given))
    return dict(zip(names, results, strict=True))


def _kind(result: Result) -> str:
    return str(getattr(result, "kind", type(result).__name__))


def view(result: Collation) -> View:
    shown = listing("", telling_columns(list(result.rows)))
    yield table(f"{len(result.rows)} results of {result.of}", shown.header, shown.rows)
    if shown.note:
        yield shown.note
