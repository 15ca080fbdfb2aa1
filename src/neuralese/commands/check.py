"""`check`."""

import os
from collections.abc import Sequence
from pathlib import Path

from neuralese.commands.text import View, about_lines, right_through
from neuralese.impl.certificates.check import objection, read_certificate
from neuralese.impl.certificates.rounding import ASSUMPTIONS
from neuralese.impl.graphs.files import SUFFIXES
from neuralese.impl.machines.load import Labels, TaskLike
from neuralese.impl.models.subject import ModelLike, load_subject
from neuralese.spec.brackets import CheckResult
from neuralese.spec.certificate import Certificate
from neuralese.spec.errors import InputError


def check(
    certificate: str | os.PathLike[str] | Certificate,
    model: ModelLike,
    task: TaskLike,
    *,
    dynamics: str | None = None,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    start: str | int | None = None,
    labels: Labels | None = None,
) -> CheckResult:
    """Check a certificate against a model and a task, independently of the prover.

    Args:
        certificate: A file written by `certify --out`.
        dynamics: How an array file is run. By default, as the certificate states.
    """
    if not isinstance(certificate, Certificate):
        certificate = read_certificate(Path(certificate))
    is_file = isinstance(model, str | os.PathLike) and Path(model).suffix.lower() in SUFFIXES
    if dynamics is None and is_file:
        dynamics = certificate.dynamics
    subject = load_subject(
        model, task, dynamics=dynamics, letters=letters, classes=classes, start=start, labels=labels
    )
    if (graph := subject.graph) is None:
        raise InputError(f"no certificate covers a black box, and this is one: {subject.captured}")
    reason = objection(certificate, graph, subject.machine)
    return CheckResult(
        subject=subject.about,
        valid=reason is None,
        reason=reason,
        proved_depth=0 if reason else certificate.proved_depth,
        empty_word=certificate.empty_word and reason is None,
        method=certificate.proof.method,
        dynamics=graph.dynamics,
        dtype=graph.dtype.name,
        assumptions=ASSUMPTIONS,
    )


def view(result: CheckResult) -> View:
    if not result.valid:
        yield f"rejected: {result.reason}"
        return
    yield from about_lines(result.subject)
    empty = "included" if result.empty_word else "not included"
    yield f"valid: {right_through(result.proved_depth)}, the empty word {empty}"
    yield f"by {result.method}, for {result.dynamics} dynamics in {result.dtype}, assuming:"
    yield from (f"- {assumption}" for assumption in result.assumptions)
