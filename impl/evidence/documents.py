"""The files that people write by hand: contracts, amendments and the register."""

import json
import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from neuralese.spec.base import Schema
from neuralese.spec.errors import InputError, TooLargeError, first_problem

S = TypeVar("S", bound=Schema)

LARGEST_DOCUMENT = 2**23


def read_text(path: Path, limit: int = LARGEST_DOCUMENT) -> str:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.stat().st_size > limit:
        raise TooLargeError(f"{path} is larger than the limit of {limit:,} bytes")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it again as UTF-8") from error


def read_toml(path: Path, schema: type[S]) -> S:
    """Read a TOML file. Its decimals keep their digits, and never become floats."""
    try:
        document = tomllib.loads(read_text(path), parse_float=_decimal)
        return schema.model_validate_json(json.dumps(document, default=str))
    except ValidationError as error:
        raise InputError(f"{path}: {_by_id(first_problem(error), document)}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error


def read_json(path: Path, schema: type[S]) -> S:
    try:
        return schema.model_validate_json(read_text(path))
    except ValidationError as error:
        raise InputError(f"{path}: {first_problem(error)}") from error


def _decimal(text: str) -> str:
    return text.replace("_", "").removeprefix("+")


def _by_id(problem: str, document: dict[str, object]) -> str:
    """Turn `gates.3.layer: ...` into `gates.accuracy.layer: ...`."""
    for section, items in document.items():
        for index, item in enumerate(items if isinstance(items, list) else []):
            place = f"{section}.{index}"
            if problem.startswith((f"{place}.", f"{place}:")) and isinstance(item, dict):
                return f"{section}.{item.get('id', index)}{problem.removeprefix(place)}"
    return problem
