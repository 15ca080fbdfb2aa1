"""`neuralese release`."""

from collections.abc import Iterator
from pathlib import Path

from cyclopts import App

import neuralese
from neuralese.cli.output import Json, emit
from neuralese.spec.base import Exit
from neuralese.spec.reviews import ReleaseCheck

app = App(name="release", help="Write or check the inventory of a release's files.")


@app.command
def build(folder: Path, /, *, json: Json = False) -> int:
    """Write FOLDER/SHA256SUMS, which `sha256sum -c` also reads."""
    result = neuralese.release_build(folder)
    return emit(
        result, lambda built: [f"{built.inventory} lists {built.files:,} files."], json=json
    )


@app.command
def check(folder: Path, /, *, json: Json = False) -> int:
    """Name each missing, changed and extra file."""
    return emit(neuralese.release_check(folder), _show, json=json)


def _show(result: ReleaseCheck) -> Iterator[str]:
    for how in ("missing", "changed", "extra"):
        yield from (f"{how}: {name}" for name in getattr(result, how))
    if result.exit_status == Exit.HOLDS:
        yield f"All {result.files:,} files match {result.inventory}."
