"""The protocol's steps: `freeze`, `calibrate`, `spend`, `record`, and what may follow them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from neuralese.api.ledgers import Location, open_ledger
from neuralese.impl.evidence.bindings import Content
from neuralese.impl.evidence.documents import read_toml
from neuralese.impl.evidence.gates.references import unknown
from neuralese.impl.evidence.ledger import Ledger
from neuralese.impl.evidence.survival import sign_heads
from neuralese.spec.contract import Amendment, Contract
from neuralese.spec.entries import SignedHeads
from neuralese.spec.errors import InputError
from neuralese.spec.outcomes import StudyOutcome
from neuralese.spec.reviews import Acknowledged
from neuralese.spec.terms import Stage


def freeze(contract: Location | Contract, *, ledger: Location | None = None) -> StudyOutcome:
    """Bind a contract, given as a file or as the name of a study in `ledger/contracts/`.

    Freezing the same contract, source and bank again changes nothing.
    """
    opened = open_ledger(ledger)
    found = contract if isinstance(contract, Contract) else _find_contract(opened, Path(contract))
    return opened.freeze(found).outcome


def calibrate(
    study: str,
    observations: Any,
    *,
    weights: Mapping[str, Content] = {},
    ledger: Location | None = None,
) -> StudyOutcome:
    """Record the positive controls, which must pass before the bank can be spent."""
    opened = open_ledger(ledger)
    tables = _by_table(opened, study, observations, "calibration")
    return opened.calibrate(study, tables, weights=weights).outcome


def spend(
    study: str,
    *,
    weights: Mapping[str, Content] = {},
    resume: bool = False,
    ledger: Location | None = None,
) -> StudyOutcome:
    """Write the receipt. Call it after training, and open the bank only once it has returned."""
    return open_ledger(ledger).spend(study, weights=weights, resume=resume).outcome


def record(
    study: str,
    observations: Any,
    *,
    artifacts: Mapping[str, Content] = {},
    ledger: Location | None = None,
) -> StudyOutcome:
    """Store a spent study's observations, and return each gate's outcome.

    `observations` maps each table's name to its data; with one table, the data alone will do.
    Data is a file, a list of files, a data frame, a mapping of columns, rows that are mappings or
    results of `audit` or `certify`, or a mapping from each seed to any of these.
    """
    opened = open_ledger(ledger)
    tables = _by_table(opened, study, observations, "evaluation")
    return opened.record(study, tables, artifacts=artifacts).outcome


def amend(
    study: str, amendment: Location | Amendment, *, ledger: Location | None = None
) -> StudyOutcome:
    """Add post-hoc gates to a complete study. Its frozen gates stand."""
    if not isinstance(amendment, Amendment):
        amendment = read_toml(Path(amendment), Amendment)
    return open_ledger(ledger).amend(study, amendment).outcome


def acknowledge(reason: str, *, ledger: Location | None = None) -> Acknowledged:
    """Accept that merged branches spent one bank twice. Both results stay void."""
    return Acknowledged(clashes=open_ledger(ledger).acknowledge(reason))


def sign(key: Location, out: Location, *, ledger: Location | None = None) -> SignedHeads:
    """Sign the ledger's heads with an SSH key, for a later `since`."""
    signed = sign_heads(open_ledger(ledger).history(), Path(key))
    with Path(out).open("x", encoding="utf-8") as file:
        file.write(signed.model_dump_json(indent=2))
    return signed


def _find_contract(ledger: Ledger, given: Path) -> Contract:
    if given.is_file() or given.suffix == ".toml":
        return read_toml(given, Contract)
    contracts = ledger.contract_files().values()
    named = [contract for contract in contracts if contract.study == str(given)]
    if not named:
        raise unknown("contract", str(given), (contract.study for contract in contracts))
    if len(named) > 1:
        raise InputError(f"{len(named)} contracts are named {given}; give the path of one")
    return named[0]


def _by_table(ledger: Ledger, study: str, observations: Any, stage: Stage) -> Mapping[str, Any]:
    specs = ledger.contract(study).tables_at(stage)
    if len(specs) == 1:
        ((name, spec),) = specs.items()
        keyed = isinstance(observations, Mapping) and all(isinstance(k, str) for k in observations)
        if (
            not keyed
            or (name not in observations and len(observations) > 1)
            or observations.keys() == spec.columns.keys()
        ):
            return {name: observations}
    if not isinstance(observations, Mapping):
        raise InputError(f"say which {stage} table each file holds: {', '.join(specs) or 'none'}")
    return observations
