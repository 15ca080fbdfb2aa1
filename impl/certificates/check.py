"""Reading a certificate, and checking it against a model and a task."""

from pathlib import Path
from typing import assert_never

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from neuralese.impl.certificates.boxes import Boxes
from neuralese.impl.certificates.closure import check_closure, check_layers
from neuralese.impl.certificates.cones import check_cones
from neuralese.impl.certificates.discs import check_discs
from neuralese.impl.certificates.ellipsoids import check_ellipsoids
from neuralese.impl.certificates.programs import Bounds
from neuralese.impl.certificates.regions import check_regions
from neuralese.impl.certificates.rounding import Rejected, require
from neuralese.impl.certificates.zonotopes import Zonotope
from neuralese.impl.graphs.builders import graph_of
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import ArrayModel, OperatorArrays
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.spec.certificate import (
    FORMAT,
    Certificate,
    Closure,
    Cones,
    Discs,
    Ellipsoids,
    Layers,
    Regions,
)
from neuralese.spec.errors import EvidenceError, InputError, TooLargeError, first_problem

MAX_BYTES = 2**26


def read_certificate(path: Path) -> Certificate:
    if not path.is_file():
        raise InputError(f"the certificate {path} does not exist")
    if path.stat().st_size > MAX_BYTES:
        raise TooLargeError(f"{path} is over the limit of {MAX_BYTES:,} bytes for a certificate")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not a certificate: it is not UTF-8 text") from None
    try:
        return Certificate.model_validate_json(text)
    except ValidationError as error:
        if FORMAT in text:
            raise EvidenceError(f"{path} is damaged: {first_problem(error)}") from None
        raise InputError(f"{path} is not a certificate: {first_problem(error)}") from None


def objection(certificate: Certificate, model: Graph | ArrayModel, machine: Machine) -> str | None:
    """Why the certificate does not prove what it states; None if it does."""
    try:
        require(certificate == certificate.sealed(), "the certificate was altered: wrong checksum")
        bound = (certificate.model, certificate.dynamics) == (model.digest, model.dynamics)
        require(bound, "the certificate is for another model")
        require(certificate.task == machine.digest, "the certificate is for another task")
        with np.errstate(all="ignore"):
            _check(certificate, graph_of(model), model.fit(machine))
    except Rejected as rejected:
        return str(rejected)
    return None


def _check(certificate: Certificate, model: Graph, machine: Machine) -> None:
    proof = certificate.proof
    if certificate.empty_word:
        require(starts_decide(model, machine), "a start may decide wrongly")
    match proof:
        case Closure():
            check_closure(proof, model, machine)
        case Layers():
            check_layers(proof, certificate.proved_depth, model, machine)
        case Regions():
            check_regions(proof, certificate.proved_depth, model, machine)
        case Discs():
            check_discs(proof, certificate.proved_depth, model, machine)
        case Cones():
            if not isinstance(model.arrays, OperatorArrays):
                raise Rejected(f"a proof by cones does not fit {model.dynamics} dynamics")
            check_cones(proof, certificate.proved_depth, model.arrays, machine)
        case Ellipsoids():
            check_ellipsoids(proof, model, machine)
        case _:
            assert_never(proof)


def starts_decide(model: Graph, machine: Machine) -> bool:
    """Whether the empty word is right from every start, however the readout rounds."""
    return bool(
        Bounds(model).decides(Zonotope.point(model.initial), machine.observe(machine.starts)).all()
    )


def locate(
    certificate: Certificate, model: Graph | ArrayModel, machine: Machine, latents: ArrayLike
) -> Indices:
    """The task state whose region holds each of `latents[rows, dimension]`, or `UNDEFINED`.

    If the certificate is valid, the model is right at a located state and on every word from it.
    The regions of equivalent task states may overlap; the lowest state is given.
    """
    points = np.asarray(latents, dtype=float).reshape(-1, model.dimension)
    found = np.full(len(points), UNDEFINED)
    proof = certificate.proof
    if not isinstance(proof, Closure | Regions) or model.dynamics == "projective":
        return found
    boxes, bounds = Boxes.stated(proof.boxes, model, machine), Bounds(graph_of(model))
    for state in np.unique(boxes.states)[::-1]:
        rows = np.flatnonzero(boxes.hold(Boxes(np.full(len(points), state), points, points)))
        classes = np.full(len(rows), machine.observations[state])
        with np.errstate(all="ignore"):
            found[rows[bounds.decides(Zonotope.point(points[rows]), classes)]] = state
    return found
