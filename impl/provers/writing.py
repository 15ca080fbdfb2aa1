"""From a proof to a certificate, and to its file."""

import os
from pathlib import Path

import numpy as np

from neuralese.impl.certificates.boxes import Boxes
from neuralese.impl.certificates.check import starts_decide
from neuralese.impl.certificates.rounding import Rejected
from neuralese.impl.files import replace_file
from neuralese.impl.graphs.builders import graph_of
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import ArrayModel
from neuralese.impl.machines.machine import Machine
from neuralese.spec.certificate import FORMAT, Box, Certificate, Depth, Proof
from neuralese.spec.errors import InputError


def certificate_of(
    proof: Proof, depth: Depth, model: Graph | ArrayModel, machine: Machine
) -> Certificate:
    """Bind a proof to its model and task. The checker has yet to see it."""
    try:
        with np.errstate(all="ignore"):
            empty_word = starts_decide(graph_of(model), machine)
    except Rejected:
        empty_word = False
    return Certificate(
        dynamics=model.dynamics,
        model=model.digest,
        task=machine.digest,
        proved_depth=depth,
        empty_word=empty_word,
        proof=proof,
    ).sealed()


def written(boxes: Boxes) -> tuple[Box, ...]:
    rows = zip(*(column.tolist() for column in boxes), strict=True)
    return tuple(Box(state=state, low=tuple(low), high=tuple(high)) for state, low, high in rows)


def require_writable(path: Path) -> None:
    """Refuse, before any search, a path that cannot be written or that holds something else."""
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InputError(f"cannot write the certificate: {path} is no file in an existing folder")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"cannot write the certificate: the folder {path.parent} is read-only")
    if path.exists():
        with path.open("rb") as stream:
            beginning = stream.read(256)
        if beginning and FORMAT.encode() not in beginning:
            raise InputError(f"{path} exists and is not a certificate, so it is not replaced")


def write_certificate(certificate: Certificate, path: Path) -> None:
    """An earlier certificate is replaced only by a complete file."""
    replace_file(path, f"{certificate.model_dump_json()}\n".encode())
