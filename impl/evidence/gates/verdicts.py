"""Every gate's outcome, with failed prerequisites blocking what depends on them."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Literal, get_args

from neuralese.impl.evidence.gates.conditions import Reading, read
from neuralese.impl.evidence.gates.selection import table_name
from neuralese.impl.evidence.tables import Table
from neuralese.spec.contract import Amendment, Contract
from neuralese.spec.errors import InputError
from neuralese.spec.gates import Gate
from neuralese.spec.outcomes import GateOutcome
from neuralese.spec.terms import Layer, Outcome, Stage

Basis = Literal["recomputed", "reported_only", "no_observations"]


def stage_of(gate: Gate, contract: Contract) -> Stage:
    if not contract.tables_at("calibration"):
        return "evaluation"
    stages = {contract.tables[table_name(leaf, contract)].stage for leaf in gate.leaves()}
    return "calibration" if stages == {"calibration"} else "evaluation"


def prerequisites(contract: Contract) -> dict[str, tuple[str, ...]]:
    """What each gate waits for, with every gate listed after its own prerequisites."""
    ranks = {
        gate.id: (
            get_args(Stage).index(stage_of(gate, contract)),
            get_args(Layer).index(gate.layer),
        )
        for gate in contract.gates
    }
    registered = [gate.id for gate in contract.gates if not gate.post_hoc]
    needs = {}
    for gate in contract.gates:
        implied = [other for other in registered if ranks[other] < ranks[gate.id]]
        needs[gate.id] = tuple(dict.fromkeys([*implied, *gate.requires]))
    if not any(gate.requires for gate in contract.gates):
        return {name: needs[name] for name in sorted(needs, key=lambda name: ranks[name])}
    try:
        return {name: needs[name] for name in TopologicalSorter(needs).static_order()}
    except CycleError as error:
        raise InputError(
            f"a cycle of prerequisites: {' → '.join(error.args[1])} "
            "(calibration and lower layers come first without being named)"
        ) from error


def judge(contract: Contract, tables: Mapping[str, Table]) -> tuple[GateOutcome, ...]:
    """The outcome of each gate, in the contract's order. A gate without its tables waits."""
    gates = {gate.id: gate for gate in contract.gates}
    found: dict[str, GateOutcome] = {}
    for name, needs in prerequisites(contract).items():
        gate = gates[name]
        basis, reading = _reading(gate, contract, tables)
        unmet = [found[other] for other in needs if found[other].outcome != "pass"]
        causes = (cause for other in unmet for cause in other.blocked_by or (other.id,))
        found[name] = GateOutcome(
            id=name,
            layer=gate.layer,
            outcome="not_evaluated" if unmet else reading.outcome,
            on_values=reading.outcome,
            blocked_by=tuple(dict.fromkeys(causes)),
            basis=basis,
            says=gate.says,
            detail=reading.detail,
            aspect=gate.aspect,
            stage=stage_of(gate, contract),
            evidence=gate.evidence or contract.evidence,
            timing="post_hoc" if gate.post_hoc else contract.timing,
        )
    return tuple(found[name] for name in gates)


def amended(contract: Contract, amendment: Amendment) -> Contract:
    """The contract with an amendment's gates after its own, each marked post hoc."""
    added = (gate.model_copy(update={"post_hoc": True}) for gate in amendment.gates)
    return contract.model_copy(update={"gates": (*contract.gates, *added)})


def verdicts_of(gates: Sequence[GateOutcome]) -> dict[str, Outcome]:
    return {gate.id: gate.outcome for gate in gates}


def stops_study(gate: GateOutcome, contract: Contract) -> bool:
    """Whether this is a positive control that keeps the bank closed."""
    registered = gate.timing == contract.timing
    return gate.stage == "calibration" and registered and gate.outcome != "pass"


def _reading(gate: Gate, contract: Contract, tables: Mapping[str, Table]) -> tuple[Basis, Reading]:
    if gate.check and all(table_name(leaf, contract) in tables for leaf in gate.leaves()):
        return "recomputed", read(gate.check, contract, tables)
    if gate.reported and gate.reported != "not_evaluated":
        return "reported_only", Reading(gate.reported, "reported only")
    return "no_observations", Reading("not_evaluated", "no observations")
