"""Counterexamples on disk, one JSON object per line."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from neuralese.spec.errors import InputError, first_problem
from neuralese.spec.proofs import Counterexample

BUNDLED = Path(__file__).with_name("counterexamples.jsonl")


def read_store(path: Path) -> list[Counterexample]:
    stored = []
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for number, line in enumerate(lines, start=1):
        try:
            stored += [Counterexample.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            problem = first_problem(error)
            raise InputError(f"{path}, line {number}, is no counterexample: {problem}") from None
    return stored


def extend_store(path: Path, found: Iterable[Counterexample]) -> None:
    """Append the counterexamples that the file lacks."""
    known = read_store(path) if path.exists() else []
    lines = "".join(f"{case.model_dump_json()}\n" for case in found if case not in known)
    unfinished = lines and known and not path.read_bytes().endswith(b"\n")
    with path.open("a", encoding="utf-8", newline="\n") as stream:
        stream.write(f"\n{lines}" if unfinished else lines)
