"""Results and certificates, read back from their JSON."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from pydantic import ValidationError
from pydantic_core import from_json

import neuralese.spec
from neuralese.impl.certificates.check import MAX_BYTES
from neuralese.impl.evidence.documents import read_text
from neuralese.impl.evidence.judging import Judged
from neuralese.impl.evidence.store.disk import Store
from neuralese.spec.base import Result
from neuralese.spec.certificate import Certificate
from neuralese.spec.errors import InputError, first_problem
from neuralese.spec.saved import kind_of


def read_result(path: Path) -> Result | Certificate:
    try:
        return _parse(read_text(path, MAX_BYTES))
    except ValidationError as error:
        raise InputError(f"{path} is not a whole result: {first_problem(error)}") from error
    except ValueError as error:
        raise InputError(
            f"{path} is neither a certificate nor what a command prints with --json: {error}"
        ) from error


def stored_results(ledger: Store, judged: Judged) -> Iterator[tuple[str, Result]]:
    """The results about models among a study's artifacts. Certificates are left to `verify`."""
    for name, blob in judged.artifacts.items():
        if name.lower().endswith(".json") and blob.stored and blob.size <= MAX_BYTES:
            try:
                result = _parse(ledger.fetch(blob).decode("utf-8-sig"))
            except ValueError:
                continue  # an artifact may be any file
            if isinstance(result, Result) and hasattr(result, "subject"):
                yield name, result


def _parse(text: str) -> Result | Certificate:
    document = from_json(text)
    if not isinstance(document, dict):
        raise ValueError("it is not an object")
    if (kind := kind_of(document)) is None:
        if "proof" in document:
            return Certificate.model_validate_json(text)
        raise ValueError(
            f"it holds the error {document['error']!r}" if "error" in document else "it has no kind"
        )
    if kind not in (schemas := _schemas()):
        raise ValueError(f"this release knows no result of the kind {kind[:60]!r}")
    return schemas[kind].model_validate_json(
        text, extra="ignore"
    )  # computed fields are printed too


def _schemas() -> dict[str, type[Result]]:
    """Every result of `spec`, and of the commands that have been imported, by its kind."""
    for module in iter_modules(neuralese.spec.__path__, "neuralese.spec."):
        import_module(module.name)
    found = Result.__subclasses__()
    for schema in found:
        found += schema.__subclasses__()
    kinds = ((schema.model_fields.get("kind"), schema) for schema in found)
    return {field.default: schema for field, schema in kinds if field}
