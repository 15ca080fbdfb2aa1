"""The files that people write by hand: contracts, amendments and the register."""

import json
import re
import tomllib
from pathlib import Path
from typing import NoReturn, TypeVar

from pydantic import ValidationError

from neuralese.impl.evidence.problems import refuse
from neuralese.spec.base import Schema
from neuralese.spec.errors import InputError, TooLargeError

S = TypeVar("S", bound=Schema)

LARGEST_DOCUMENT = 2**23

_MEMBER = re.compile(r"^constrained-|^(bool|int|str)$|^(literal|tuple|function-\w+)\[")
"""How pydantic names a member of a union, within the place of a problem."""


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
        _refuse(path, error, document)
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply") from error
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error


def read_json(path: Path, schema: type[S]) -> S:
    try:
        return schema.model_validate_json(read_text(path))
    except ValidationError as error:
        _refuse(path, error, {})


def _refuse(path: Path, error: ValidationError, document: dict[str, object]) -> NoReturn:
    """Every problem at once, one to a place: a union complains once for each of its members."""
    places: dict[str, str] = {}
    for found in error.errors(include_url=False):
        if "recursion limit" in found["msg"].lower():
            raise InputError(f"{path} is nested too deeply") from error
        place = ".".join(str(part) for part in found["loc"] if not _MEMBER.search(str(part)))
        message = found["msg"].removeprefix("Value error, ")
        places.setdefault(place, "unknown field" if found["type"] == "extra_forbidden" else message)
    problems = [_by_id(f"{at}: {what}", document) if at else what for at, what in places.items()]
    refuse(f"{path}: {problem}" for problem in problems)
    raise error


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
