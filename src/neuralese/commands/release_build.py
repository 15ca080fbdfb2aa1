"""`release build`."""

import os
from pathlib import Path

from neuralese.checks import release
from neuralese.commands.text import View
from neuralese.spec.reviews import ReleaseCheck


def release_build(folder: str | os.PathLike[str]) -> ReleaseCheck:
    """Write FOLDER/SHA256SUMS, the inventory of its files, which `sha256sum -c` also reads."""
    return release.build(Path(folder))


def view(result: ReleaseCheck) -> View:
    yield f"{result.inventory} lists {result.files:,} files."
