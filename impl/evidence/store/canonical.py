"""Ledger bytes: RFC 8785 JSON without floats, with exactly one spelling for each value."""

import hashlib
import json
from typing import NoReturn, TypeVar

import rfc8785
from pydantic import TypeAdapter, ValidationError

from neuralese.spec.base import Schema
from neuralese.spec.entries import FORMAT_VERSION
from neuralese.spec.errors import EvidenceError, InputError, first_problem

T = TypeVar("T")


def _refuse_float(text: str) -> NoReturn:
    raise ValueError(f"it holds the float {text}, and decimals must be strings")


_READER = json.JSONDecoder(parse_float=_refuse_float, parse_constant=_refuse_float)
_WRITER = json.JSONEncoder(
    sort_keys=True, separators=(",", ":"), ensure_ascii=False, check_circular=False
)


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def encode(value: Schema) -> bytes:
    try:
        data = rfc8785.dumps(value.model_dump(mode="json", exclude_none=True))
        _READER.decode(data.decode())
    except ValueError as error:
        raise InputError(f"cannot be stored: {error}") from error
    return data


def decode(data: bytes, schema: TypeAdapter[T], what: str) -> T:
    """Parse `data`, which must be the canonical spelling of a valid value."""
    try:
        parsed = _READER.decode(data.decode())
        canonical = _is_plainly_canonical(parsed, data) or rfc8785.dumps(parsed) == data
    except (ValueError, RecursionError) as error:
        raise EvidenceError(f"{what} is not valid ledger JSON: {error}") from error
    if not canonical:
        raise EvidenceError(
            f"{what} is not canonical JSON: it has a duplicate key, or extra space, "
            "or another order or spelling"
        )
    if isinstance(parsed, dict) and parsed.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        raise EvidenceError(
            f"{what} has unknown format version {parsed['version']!r}; "
            f"this release reads version {FORMAT_VERSION}"
        )
    try:
        return schema.validate_json(data)
    except ValidationError as error:
        raise EvidenceError(f"{what} breaks its schema at {first_problem(error)}") from error


def _is_plainly_canonical(parsed: object, data: bytes) -> bool:
    """On ASCII without floats, RFC 8785 is the compact sorted form that `json` writes in C."""
    return data.isascii() and _WRITER.encode(parsed).encode() == data
