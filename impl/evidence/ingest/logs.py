"""What evaluation frameworks write: Inspect's logs, and lm-evaluation-harness's samples."""

import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from neuralese.impl.evidence.ingest.records import parse_json, read_rows
from neuralese.impl.evidence.ingest.sheets import ABSENT, Paths, Sheet, follow
from neuralese.spec.errors import InputError, TooLargeError

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

_LARGEST_SAMPLE = 2**28
_GRADES = {"C": 1, "P": 0.5, "I": 0, "N": 0}
_WORDS = {"yes": 1, "true": 1, "no": 0, "false": 0}


def harness_fields(path: Path) -> dict[str, str]:
    """The harness names a sample's task only in the name of its file."""
    named = re.fullmatch(r"samples_(.+)_\d{4}-\d\d-\d\dT[\d.-]+", path.stem)
    return {"task": named[1]} if named else {}


def is_inspect_log(document: object) -> bool:
    return follow(document, "eval.task_id") is not ABSENT


def read_inspect_archive(path: Path, paths: Paths) -> Sheet:
    try:
        with zipfile.ZipFile(path) as archive:

            def member(name: str) -> Any:
                if archive.getinfo(name).file_size > _LARGEST_SAMPLE:
                    raise TooLargeError(f"{path}: {name} is over {_LARGEST_SAMPLE:,} bytes")
                return parse_json(archive.read(name).decode(), f"{path}: {name}")

            names = dict.fromkeys(archive.namelist())  # a sample written again replaces the first
            if "header.json" not in names:
                raise InputError(f"{path} is not the log of a finished Inspect evaluation")
            samples = (member(name) for name in names if re.fullmatch(r"samples/.+\.json", name))
            return read_inspect(str(path), member("header.json"), samples, paths)
    except (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"{path} cannot be read as an Inspect log: {error}") from error


def read_inspect(name: str, header: Any, samples: Iterable[Any], paths: Paths) -> Sheet:
    """One row for each sample and epoch."""
    if (status := follow(header, "status")) != "success":
        raise InputError(f"{name}: Inspect gives this evaluation the status {status!r}")
    if follow(header, "invalidated") is True:
        raise InputError(f"{name}: samples of this evaluation were invalidated in Inspect")
    shared = {field: str(follow(header, f"eval.{field}")) for field in ("task", "model")}
    return read_rows(name, enumerate(_scored(samples), start=1), paths, shared)


def _scored(samples: Iterable[Any]) -> Iterator[Any]:
    """Each scorer's value becomes a column of its name, and `score` if it is the only one."""
    for sample in samples:
        if not isinstance(scores := follow(sample, "scores"), Mapping):
            yield sample
            continue
        values = {scorer: _number(follow(score, "value")) for scorer, score in scores.items()}
        only = {"score": next(iter(values.values()))} if len(values) == 1 else {}
        yield {**only, **values, **sample}


def _number(value: Any) -> Any:
    """As Inspect's `value_to_float`, except that what it cannot read is kept, and not made 0."""
    if isinstance(value, Mapping):
        return {key: _number(part) for key, part in value.items()}
    if isinstance(value, str):
        return _GRADES.get(value, _WORDS.get(value.lower(), value))
    return int(value) if isinstance(value, bool) else value
