"""Checkpoint files, and latent states in `.npy` files. No pickle is ever loaded."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuralese.impl.evidence.documents import read_json, read_text
from neuralese.impl.files import replace_file
from neuralese.spec.checkpoint import FORMAT_VERSION, Checkpoint
from neuralese.spec.errors import InputError

LatentLike = str | os.PathLike[str] | ArrayLike
"""A `.npy` file, an array or a tensor."""


def read_checkpoint(path: Path) -> Checkpoint:
    version = _version(path)
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version!r}; this release reads version {FORMAT_VERSION}"
        )
    return read_json(path, Checkpoint)


def write_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    """Only an earlier checkpoint is ever replaced, and only by a complete file."""
    if path.is_file() and path.stat().st_size:
        try:
            _version(path)
        except InputError:
            raise InputError(f"{path} exists and is not a checkpoint, so it stays") from None
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InputError(f"{path} is not a file in an existing folder")
    replace_file(path, f"{checkpoint.model_dump_json(indent=2)}\n".encode())


def read_latent(latent: LatentLike, dimension: int) -> NDArray[Any]:
    """One state, as `[1, dimension]`."""
    given: Any = latent
    try:
        if isinstance(latent, str | os.PathLike):
            given = np.lib.format.open_memmap(latent, mode="r")
        values = np.asarray(given.detach().cpu() if hasattr(given, "detach") else given)
    except (ValueError, TypeError, OSError) as error:
        raise InputError(f"the latent state must be an array or a .npy file: {error}") from None
    if (
        values.dtype.kind not in "fiu"
        or not values.size == max(values.shape, default=1) == dimension
    ):
        raise InputError(
            f"the latent state holds {values.dtype} in shape {list(values.shape)}; "
            f"one state of this model is {dimension} numbers"
        )
    return np.array(values).reshape(1, dimension)


def _version(path: Path) -> object:
    try:
        fields = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a checkpoint: {error}") from None
    if not isinstance(fields, dict) or fields.get("format") != "neuralese-checkpoint":
        raise InputError(f'{path} is not a checkpoint: its "format" is not neuralese-checkpoint')
    return fields.get("version")
