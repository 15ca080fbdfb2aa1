"""Checking every certificate in a ledger again, without torch and without a prover.

Replay shows that the gates follow from the rows. This shows that the rows follow from proofs:
a row says `certified` exactly when its own stored certificate holds for its own stored model.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load

from neuralese.impl.certificates.check import objection
from neuralese.impl.certificates.rounding import Rejected, require
from neuralese.impl.evidence.judging import Judged
from neuralese.impl.evidence.store.disk import Store
from neuralese.impl.graphs.files import stored_graph
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.machines.catalogue import built_in
from neuralese.impl.machines.machine import Machine
from neuralese.impl.studies.proof_files import CERTIFICATE, COLUMNS, MODEL, is_total, stem_of
from neuralese.spec.certificate import Certificate
from neuralese.spec.errors import InputError, first_problem
from neuralese.spec.stored import CertificateRecheck

Row = Mapping[str, Any]
Tasks = Callable[[str], Machine | None]


def recheck_certificates(
    ledger: Store, studies: Sequence[Judged]
) -> tuple[CertificateRecheck, ...]:
    """One finding for each study that stores a certificate, or has a row that speaks of one."""
    tasks = cache(built_in)
    findings = (_recheck(ledger, study, tasks) for study in studies)
    return tuple(found for found in findings if found.certificates or found.rows)


def _recheck(ledger: Store, study: Judged, tasks: Tasks) -> CertificateRecheck:
    blobs = {**study.weights, **study.artifacts}
    stems = {name.removesuffix(CERTIFICATE) for name in blobs if name.endswith(CERTIFICATE)}
    rows = [(stem_of(row["arm"], row["seed"]), row) for row in _rows(study)]
    problems = [f"{stem}: no row records it" for stem in sorted(stems - dict(rows).keys())]
    owners: dict[str, str] = {}
    for stem, row in rows:
        names = {suffix: stem + suffix for suffix in ("", MODEL, CERTIFICATE)}
        try:
            if stem not in stems:
                require(not row["certified"], "its row says certified, but it has no certificate")
                continue
            stored = {
                key: ledger.fetch(blobs[name]) for key, name in names.items() if name in blobs
            }
            owner = owners.setdefault(_backing(row, stored, tasks).digest, stem)
            require(owner == stem, f"its model is a copy of {owner}")
        except (Rejected, InputError) as error:
            problems.append(f"{stem}: {error}")
    return CertificateRecheck(
        study=study.contract.study,
        certificates=len(stems),
        rows=len(rows),
        problems=tuple(problems),
    )


def _rows(study: Judged) -> Iterator[Row]:
    for table in study.tables.values():
        if set(COLUMNS) <= table.keys():
            columns = [column.values.tolist() for column in table.values()]
            yield from (dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True))


def _backing(row: Row, stored: Mapping[str, bytes], tasks: Tasks) -> Graph:
    """The row's model, if its certificate is valid and says what the row says."""
    require(MODEL in stored, "its model is not stored")
    try:
        certificate = Certificate.model_validate_json(stored[CERTIFICATE])
    except ValidationError as error:
        raise Rejected(f"its certificate is damaged: {first_problem(error)}") from None
    model, task = (
        stored_graph(_arrays(stored[MODEL]), certificate.dynamics),
        tasks(str(row["task"])),
    )
    if task is None:
        raise Rejected(f"its task {row['task']} is not built in")
    if reason := objection(certificate, model, task):
        raise Rejected(reason)
    require(row["certified"] == is_total(certificate), "its row and its certificate disagree")
    if "" in stored:
        _require_trained(_arrays(stored[MODEL]), _arrays(stored[""]), row)
    return model


def _require_trained(model: Mapping[str, Any], weights: dict[str, Any], row: Row) -> None:
    """A factored model is proved multiplied out, which must not hide further parameters."""
    if not {"left", "right", "decoder"} <= weights.keys():
        return
    try:
        same = np.allclose(model["entries"], weights["left"] @ weights["right"], atol=1e-5)
    except (KeyError, ValueError):
        same = False
    same = same and np.array_equal(model["readout"], weights["decoder"])
    require(same, "its model is not the product of its trained weights")
    count = sum(array.size for array in weights.values() if array.dtype.kind == "f")
    require(row.get("parameters", count) == count, f"its weights have {count:,} parameters")


def _arrays(data: bytes) -> dict[str, Any]:
    try:
        return dict(load(data))
    except (SafetensorError, KeyError) as error:
        raise Rejected(f"its arrays cannot be read: {error}") from None
