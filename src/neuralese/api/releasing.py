"""`release build` and `release check`."""

import os
from pathlib import Path

from neuralese.checks import release
from neuralese.spec.reviews import ReleaseCheck


def release_build(folder: str | os.PathLike[str]) -> ReleaseCheck:
    """Write `SHA256SUMS`, the inventory of every file in `folder`."""
    return release.build(Path(folder))


def release_check(folder: str | os.PathLike[str]) -> ReleaseCheck:
    """Name each file that is missing, changed or extra against the inventory of `folder`."""
    return release.check(Path(folder))
