"""The register gate: each claim's asserted status must be the one that its evidence gives."""

from collections.abc import Iterator, Sequence

from neuralese.checks.replay import Replayed
from neuralese.impl.evidence.gates.references import check_references, unknown
from neuralese.impl.evidence.gates.verdicts import judge
from neuralese.spec.claims import ClaimOutcome, ClaimStatus, EmpiricalClaim
from neuralese.spec.errors import InputError
from neuralese.spec.outcomes import GateOutcome, StudyOutcome, conjunction
from neuralese.spec.terms import Outcome

_STATUS: dict[Outcome, ClaimStatus] = {
    "pass": "supported",
    "fail": "refuted",
    "not_evaluated": "not_evaluated",
    "indeterminate": "indeterminate",
}


def recompute(claim: EmpiricalClaim, replayed: Replayed) -> ClaimOutcome:
    """A claim that cites evidence it cannot have gets no status at all."""
    try:
        gates = _cited(claim, _gates_of(claim, replayed))
    except InputError as error:
        return ClaimOutcome(claim=claim, recomputed=None, because=str(error))
    outcome = conjunction(gate.outcome for gate in gates)
    deciding = [gate for gate in gates if gate.outcome == outcome]
    because = f"gate {', '.join(gate.id for gate in deciding)}: {outcome}"
    if blockers := dict.fromkeys(cause for gate in deciding for cause in gate.blocked_by):
        because += f", blocked by {', '.join(blockers)}"
    cited = tuple(gate.id for gate in gates)
    return ClaimOutcome(claim=claim, recomputed=_STATUS[outcome], gates=cited, because=because)


def disagreements(claims: Sequence[ClaimOutcome], studies: Sequence[StudyOutcome]) -> Iterator[str]:
    cited: dict[tuple[str, str], list[ClaimOutcome]] = {}
    for found in claims:
        claim = found.claim
        if found.recomputed is None:
            yield f"claim {claim.id} has no evidence: {found.because}"
        elif found.recomputed != claim.status:
            yield (
                f"claim {claim.id} is asserted {claim.status}, "
                f"but is {found.recomputed} ({found.because})"
            )
        if isinstance(claim, EmpiricalClaim):
            cited.setdefault((claim.study, claim.provenance), []).append(found)
    for study in studies:
        if hidden := _uncited_failures(study, cited.get((study.name, study.provenance), [])):
            yield (
                f"no claim cites the failed gate {', '.join(hidden)} "
                f"of the {study.provenance} study {study.name}"
            )


def _uncited_failures(study: StudyOutcome, claims: Sequence[ClaimOutcome]) -> list[str]:
    named = {
        gate
        for found in claims
        if isinstance(found.claim, EmpiricalClaim) and _pins(found.claim, study)
        for gate in found.gates
    }
    named.update(*(gate.blocked_by for gate in study.gates if gate.id in named))
    failed = (
        gate for gate in study.gates if gate.outcome == "fail" and gate.timing == "registered"
    )
    return [gate.id for gate in failed if gate.id not in named]


def _pins(claim: EmpiricalClaim, study: StudyOutcome) -> bool:
    return study.entry.startswith(claim.entry or "")


def _gates_of(claim: EmpiricalClaim, replayed: Replayed) -> Sequence[GateOutcome]:
    wanted = (claim.study, claim.provenance)
    studies = [
        study for study in replayed.result.studies if (study.name, study.provenance) == wanted
    ]
    studies = [study for study in studies if _pins(claim, study)]
    live = [study for study in studies if study.status not in ("abandoned", "unspent", "void")]
    if len(live) > 1:
        entries = " or ".join(study.entry[:12] for study in live)
        raise InputError(f"{claim.study} ran more than once; set the claim's entry to {entries}")
    if live:
        return live[0].gates
    for draft in replayed.drafts:
        if (draft.study, draft.provenance) == wanted and not draft.reported:
            check_references(draft)
            return judge(draft, {})
    if studies:
        return studies[-1].gates
    known = (
        study.name for study in replayed.result.studies if study.provenance == claim.provenance
    )
    raise unknown(f"{claim.provenance} study", claim.study, known)


def _cited(claim: EmpiricalClaim, gates: Sequence[GateOutcome]) -> list[GateOutcome]:
    if not claim.gates:
        kind = ("scientific", claim.evidence, claim.timing)
        cited = [gate for gate in gates if (gate.layer, gate.evidence, gate.timing) == kind]
        if not cited:
            raise InputError(
                f"{claim.study} has no {claim.timing} {claim.evidence} scientific gate"
            )
        return cited
    known = [gate.id for gate in gates]
    for name in claim.gates:
        if name not in known:
            raise unknown("gate", name, known)
    cited = [gate for gate in gates if gate.id in claim.gates]
    for gate in cited:
        if gate.evidence != claim.evidence:
            raise InputError(
                f"gate {gate.id} is {gate.evidence} evidence, "
                f"and cannot support a {claim.evidence} claim"
            )
        if gate.timing == "post_hoc" and claim.timing == "registered":
            raise InputError(f"gate {gate.id} is post hoc, and cannot support a registered claim")
    return cited
