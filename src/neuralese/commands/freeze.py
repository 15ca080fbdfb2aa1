"""`freeze`."""

from pathlib import Path

from neuralese.commands.ledgers import open_ledger
from neuralese.commands.options import Location
from neuralese.commands.outcomes import show_study
from neuralese.impl.evidence.documents import read_toml
from neuralese.impl.evidence.gates.references import unknown
from neuralese.impl.evidence.ledger import Ledger
from neuralese.spec.contract import Contract
from neuralese.spec.errors import InputError
from neuralese.spec.outcomes import StudyOutcome


def freeze(contract: Location | Contract, *, ledger: Location | None = None) -> StudyOutcome:
    """Bind a contract, its source and its bank, before any result is seen.

    Freezing the same contract, source and bank again changes nothing.

    Args:
        contract: A TOML file, or the name of a study in the ledger's contracts folder.
    """
    opened = open_ledger(ledger)
    found = contract if isinstance(contract, Contract) else _find_contract(opened, Path(contract))
    if found.follows:
        earlier = {run.contract.study for run in opened.history().runs.values()}
        if found.follows not in earlier:
            raise InputError(f"follows: {unknown('study', found.follows, sorted(earlier))}")
    return opened.freeze(found).outcome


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


view = show_study
