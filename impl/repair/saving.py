"""The file of new weights, and how far they are from the old."""

import io
import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from neuralese.impl.files import replace_file
from neuralese.spec.repair import Movement


def write_weights(tensors: Mapping[str, Tensor], path: Path) -> None:
    if path.suffix.lower() == ".npz":
        np.savez(stream := io.BytesIO(), **{name: t.numpy() for name, t in tensors.items()})  # type: ignore[arg-type]
        replace_file(path, stream.getvalue())
    else:
        replace_file(path, safetensors.torch.save(dict(tensors)))


def movement(
    before: Mapping[str, Tensor], after: Mapping[str, Tensor]
) -> tuple[float, list[Movement]]:
    """The relative change of all the real and complex arrays together, and each one that moved."""
    changes = [
        Movement(name=name, norm=_norm(old), distance=_norm(after[name] - old))
        for name, old in before.items()
        if old.is_floating_point() or old.is_complex()
    ]
    moved = sorted((change for change in changes if change.distance), key=lambda c: -c.distance)
    norm = math.hypot(*(change.norm for change in changes))
    return math.hypot(*(change.distance for change in moved)) / (norm or 1), moved


def _norm(tensor: Tensor) -> float:
    """Of the finite entries: a mask may hold others."""
    return float(torch.linalg.vector_norm(tensor.abs().double().nan_to_num(0, 0, 0)))
