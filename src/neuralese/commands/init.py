"""`init`."""

import json
import os
from importlib.resources import files
from pathlib import Path
from typing import Literal

from neuralese.commands.installation import own_requirement
from neuralese.commands.text import View
from neuralese.commands.writing import write_all
from neuralese.spec.base import Result
from neuralese.spec.errors import InputError

_WORKFLOW = ".github/workflows/neuralese.yml"
_TEMPLATES = {
    "ledger/contracts/first-study.toml": "contract.toml",
    "ledger/register.toml": "register.toml",
    "study.py": "study.py.txt",
    "bank.txt": "bank.txt",
    _WORKFLOW: "workflow.yml",
}
_ATTRIBUTES = b"ledger/** -text"


class Started(Result):
    kind: Literal["init"] = "init"
    written: tuple[str, ...]
    requirement: str | None
    """What the workflow installs. None if that is left for the user to fill in."""


_NEXT = """
It passes `neuralese verify` as it is. Edit the contract and study.py, or try them first:

  python study.py              freeze, fit, spend, evaluate and record
  neuralese study first-study  the gates and their outcomes
  neuralese verify             fails until ledger/register.toml says what happened"""


def init(folder: str | os.PathLike[str] = ".", *, requirement: str | None = None) -> Started:
    """Write a small working project: a contract, a register, a study and a CI workflow.

    No existing file is replaced, and if one cannot be written, none is left.

    Args:
        requirement: What the workflow gives pip to install neuralese, such as a git URL.
            By default, where this copy came from.
    """
    root = Path(folder)
    if taken := [name for name in ("ledger", *_TEMPLATES) if os.path.lexists(root / name)]:
        raise InputError(f"{root / taken[0]} already exists, so nothing was written")
    requirement = requirement or own_requirement()
    starter = files("neuralese") / "starter"
    contents = {name: (starter / template).read_bytes() for name, template in _TEMPLATES.items()}
    named = f"NEURALESE: {json.dumps(requirement or '')}".encode()
    contents[_WORKFLOW] = contents[_WORKFLOW].replace(b'NEURALESE: ""', named)
    attributes = root / ".gitattributes"
    earlier = attributes.read_bytes() + b"\n" if attributes.exists() else b""
    contents[attributes.name] = earlier + _ATTRIBUTES + b"\n"
    write_all({root / name: data for name, data in contents.items()})
    return Started(written=tuple(contents), requirement=requirement)


def view(result: Started) -> View:
    yield from (f"wrote {name}" for name in result.written)
    yield ""
    if result.requirement:
        yield f"The workflow installs {result.requirement}"
    else:
        yield (
            "This copy of neuralese came from a local path, which CI cannot reach. "
            f"Set NEURALESE in {_WORKFLOW} to a git URL, or to a wheel that you commit."
        )
    yield from _NEXT.splitlines()
