"""`neuralese init`."""

from pathlib import Path

import neuralese
from neuralese.cli.output import Json, emit

_NEXT = """
It passes `neuralese verify` as it is. Edit the contract and study.py, or try them first:

  python study.py              freeze, fit, spend, evaluate and record
  neuralese study first-study  the gates and their outcomes
  neuralese verify             fails until ledger/register.toml says what happened"""


def init(folder: Path = Path(), /, *, json: Json = False) -> int:
    """Write a small working project: a contract, a register, a study and a CI workflow."""
    result = neuralese.init(folder)
    return emit(
        result, lambda done: [*(f"wrote {name}" for name in done.written), _NEXT], json=json
    )
