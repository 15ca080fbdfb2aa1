"""The code that a built-in study binds: every module of this package that it can import.

The `source` lists in recorded contracts are provenance. They name files as they were at the time.
"""

import ast
from collections.abc import Iterator
from pathlib import Path

from neuralese.impl.evidence.store import inventory
from neuralese.impl.studies.catalogue import MODULES

PACKAGE = Path(__file__).resolve().parents[2]
"""The folder that holds `impl`, `spec` and the bundled `ledger`."""


def imported_source(study: str) -> bytes:
    """The inventory of what the study and its runner import, inside functions too."""
    module = MODULES[study].partition(":")[0]
    pending = [f"neuralese.impl.studies.{name}" for name in (module, "runner")]
    found: set[Path] = set()
    while pending:
        for file in set(_files(pending.pop())) - found:
            found.add(file)
            pending.extend(_imports(file))
    return inventory.to_bytes(inventory.take_inventory(PACKAGE, found))


def _files(name: str) -> Iterator[Path]:
    """What importing a dotted name runs: its packages, and its module."""
    top, *parts = name.split(".")
    for depth in range(1, len(parts) + 1 if top == "neuralese" else 0):
        path = PACKAGE.joinpath(*parts[:depth])
        yield from filter(Path.is_file, (path / "__init__.py", path.with_suffix(".py")))


def _imports(file: Path) -> Iterator[str]:
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
