"""Whether a claim's scope and rung stay within what its study's contract set out to test."""

from collections.abc import Iterator, Sequence
from typing import get_args

from neuralese.spec.claims import EmpiricalClaim, Scope
from neuralese.spec.contract import ContinuationProtocol, Contract
from neuralese.spec.outcomes import GateOutcome
from neuralese.spec.terms import Aspect, Rung

_NEEDS: dict[Rung, tuple[tuple[Aspect, ...], ...]] = {
    "executable_recurrence": (),
    "task_relevant_state": (),
    "causal_state_use": (("causal",),),
    "reusable_operation": (("causal", "continuation"),),
    "continuation_preserving_abstraction": (("continuation",),),
    "stable_composition": (("continuation",),),
    "transport": (("causal",), ("continuation",)),
}
"""What a supported claim needs at each rung: a passed gate with an aspect from each group."""


def overreach(
    claim: EmpiricalClaim, contract: Contract, gates: Sequence[GateOutcome]
) -> Iterator[str]:
    """`gates` are all those of the study."""
    if claim.scope:
        yield from _beyond_protocol(claim.scope, contract.protocol)
    if claim.rung is None:
        return
    ladder = get_args(Rung)
    if contract.rung and ladder.index(claim.rung) > ladder.index(contract.rung):
        yield f"the rung {claim.rung} is above the contract's, {contract.rung}"
    elif claim.status == "supported":
        for aspects in _NEEDS[claim.rung]:
            testing = [
                gate
                for gate in gates
                if gate.aspect in aspects and claim.timing in (gate.timing, "post_hoc")
            ]
            if (testing or not contract.rung) and all(gate.outcome != "pass" for gate in testing):
                yield f"the rung {claim.rung} needs a {' or '.join(aspects)} gate that passed"


def _beyond_protocol(scope: Scope, protocol: ContinuationProtocol) -> Iterator[str]:
    if scope.interface and protocol.interfaces and scope.interface not in protocol.interfaces:
        tested = ", ".join(protocol.interfaces)
        yield f"the interface {scope.interface} is not among the contract's ({tested})"
    claimed_length = tested_length = 0
    for name, claimed, stated in (
        ("history", scope.history, [protocol.history, *protocol.depths]),
        ("horizon", scope.horizon, [protocol.horizon]),
    ):
        if claimed == "all" and "all" not in stated:
            yield f'the {name} is "all", and the contract\'s is not'
        if "all" not in stated and (lengths := [n for n in stated if isinstance(n, int)]):
            tested_length += max(lengths)
            claimed_length += claimed if isinstance(claimed, int) else 0
    # A scope may split the longest tested word anywhere into a history and a suffix.
    if claimed_length > tested_length and "all" not in (protocol.history, *protocol.depths):
        yield (
            f"history and horizon reach length {claimed_length:,}, "
            f"and the contract's only {tested_length:,}"
        )
