"""`release check`."""

import os
from pathlib import Path

from neuralese.checks import release
from neuralese.commands.text import View
from neuralese.spec.base import Exit
from neuralese.spec.reviews import ReleaseCheck


def release_check(folder: str | os.PathLike[str]) -> ReleaseCheck:
    """Name each file that is missing, changed or extra against a folder's inventory."""
    return release.check(Path(folder))


def view(result: ReleaseCheck) -> View:
    for how in ("missing", "changed", "extra"):
        yield from (f"{how}: {name}" for name in getattr(result, how))
    if result.exit_status == Exit.HOLDS:
        yield f"All {result.files:,} files match {result.inventory}."
