"""The design's rules, at each step of the protocol. `ingest` applies those for new rows."""

from collections.abc import Mapping

from neuralese.impl.evidence.design.outcomes import outcome_cautions
from neuralese.impl.evidence.design.pairing import never_paired, pairing_cautions, pairing_problems
from neuralese.impl.evidence.design.seeds import seed_cautions, unrecorded_seeds
from neuralese.impl.evidence.problems import refuse
from neuralese.impl.evidence.tables import Table
from neuralese.spec.contract import Amendment, Contract


def check_design(contract: Contract) -> None:
    """Before a freeze, so that no bank is spent on a study that could not be recorded."""
    if not contract.reported:
        refuse([*unrecorded_seeds(contract), *never_paired(contract)])


def check_amendment(contract: Contract, amendment: Amendment, tables: Mapping[str, Table]) -> None:
    refuse(pairing_problems(contract.model_copy(update={"gates": amendment.gates}), tables))


def doubts(contract: Contract, tables: Mapping[str, Table]) -> tuple[str, ...]:
    """Sentences for every view of the study. They change no outcome."""
    if contract.reported or not tables:
        return ()
    found = *seed_cautions(contract, tables), *outcome_cautions(contract, tables)
    return tuple(dict.fromkeys([*found, *pairing_cautions(contract)]))
