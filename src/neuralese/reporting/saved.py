"""Results of audits and proofs, read back from their JSON."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import from_json

from neuralese.impl.certificates.check import MAX_BYTES
from neuralese.impl.evidence.documents import read_text
from neuralese.impl.evidence.judging import Judged
from neuralese.impl.evidence.store.disk import Store
from neuralese.spec.brackets import CertifyResult, CheckResult
from neuralese.spec.certificate import Certificate
from neuralese.spec.errors import InputError, first_problem
from neuralese.spec.interventions import DepthAudit
from neuralese.spec.surface import AuditResult

Reportable = AuditResult | CertifyResult | CheckResult | Certificate | DepthAudit

_BY_KEY: dict[str, type[Reportable]] = {
    "decisions": AuditResult,
    "proof": Certificate,
    "valid": CheckResult,
    "proved_depth": CertifyResult,
    "depths": DepthAudit,
}
"""The first of these keys that an object has tells what it is."""


def read_result(path: Path) -> Reportable:
    try:
        return _parse(read_text(path, MAX_BYTES))
    except ValidationError as error:
        raise InputError(f"{path} is not a whole result: {first_problem(error)}") from error
    except ValueError as error:
        raise InputError(
            f"{path} is neither a ledger's folder, a certificate, nor what audit, certify, check "
            f"or depth print with --json: {error}"
        ) from error


def stored_results(ledger: Store, judged: Judged) -> Iterator[tuple[str, Reportable]]:
    """The results among a study's artifacts. Certificates are left to `verify`."""
    for name, blob in judged.artifacts.items():
        if name.lower().endswith(".json") and blob.stored and blob.size <= MAX_BYTES:
            try:
                result = _parse(ledger.fetch(blob).decode("utf-8-sig"))
            except ValueError:
                continue  # an artifact may be any file
            if not isinstance(result, Certificate):
                yield name, result


def _parse(text: str) -> Reportable:
    document = from_json(text)
    for key, schema in _BY_KEY.items():
        if isinstance(document, dict) and key in document:
            return schema.model_validate_json(text)
    raise ValueError("it has none of their keys")
