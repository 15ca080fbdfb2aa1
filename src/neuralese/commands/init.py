"""`init`."""

import os
from importlib.resources import files
from pathlib import Path
from typing import Literal

from neuralese.commands.text import View
from neuralese.spec.base import Result
from neuralese.spec.errors import InputError

_TEMPLATES = {
    "ledger/contracts/first-study.toml": "contract.toml",
    "ledger/register.toml": "register.toml",
    "study.py": "study.py.txt",
    "bank.txt": "bank.txt",
    ".github/workflows/neuralese.yml": "workflow.yml",
}
_ATTRIBUTES = b"ledger/** -text"


class Started(Result):
    kind: Literal["init"] = "init"
    written: tuple[str, ...]


_NEXT = """
It passes `neuralese verify` as it is. Edit the contract and study.py, or try them first:

  python study.py              freeze, fit, spend, evaluate and record
  neuralese study first-study  the gates and their outcomes
  neuralese verify             fails until ledger/register.toml says what happened"""


def init(folder: str | os.PathLike[str] = ".") -> Started:
    """Write a small working project: a contract, a register, a study and a CI workflow.

    No existing file is replaced.
    """
    root = Path(folder)
    if taken := [name for name in ("ledger", *_TEMPLATES) if os.path.lexists(root / name)]:
        raise InputError(f"{root / taken[0]} already exists, so nothing was written")
    for name, template in _TEMPLATES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(files("neuralese").joinpath("starter", template).read_bytes())
    with (root / ".gitattributes").open("ab") as attributes:
        attributes.write((b"\n" if attributes.tell() else b"") + _ATTRIBUTES + b"\n")
    return Started(written=(*_TEMPLATES, ".gitattributes"))


def view(result: Started) -> View:
    yield from (f"wrote {name}" for name in result.written)
    yield _NEXT
