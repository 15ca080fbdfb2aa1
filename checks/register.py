"""The register gate: each claim has the status that its evidence gives, and nothing is left out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from neuralese.checks.reach import overreach
from neuralese.checks.replay import Replayed
from neuralese.impl.evidence.gates.references import check_references, unknown
from neuralese.impl.evidence.gates.verdicts import judge
from neuralese.impl.evidence.judging import Judged
from neuralese.spec.claims import Attempt, ClaimOutcome, ClaimStatus, EmpiricalClaim
from neuralese.spec.contract import Contract
from neuralese.spec.errors import InputError
from neuralese.spec.outcomes import GateOutcome, StudyOutcome, conjunction
from neuralese.spec.terms import Outcome, Provenance

_STATUS: dict[Outcome, ClaimStatus] = {
    "pass": "supported",
    "fail": "refuted",
    "not_evaluated": "not_evaluated",
    "indeterminate": "indeterminate",
}


class Studies:
    """A replayed ledger's studies, as claims name them."""

    def __init__(self, replayed: Replayed) -> None:
        self._runs: dict[tuple[str, Provenance], list[Judged]] = defaultdict(list)
        for judged in replayed.studies:
            self._runs[judged.outcome.name, judged.outcome.provenance].append(judged)
        self._drafts = {(draft.study, draft.provenance): draft for draft in replayed.drafts}

    def recompute(self, claim: EmpiricalClaim) -> ClaimOutcome:
        """A claim that cites evidence it cannot have gets no status at all."""
        try:
            contract, runs = self._evidence(claim)
            gates = _worst(runs) if runs else judge(contract, {})
            cited = _cited(claim, gates)
        except InputError as error:
            return ClaimOutcome(claim=claim, recomputed=None, because=str(error))
        outcome = conjunction(gate.standing for gate in cited)
        deciding = [gate for gate in cited if gate.standing == outcome]
        because = f"gate {', '.join(gate.id for gate in deciding)}: {outcome}"
        if blockers := dict.fromkeys(cause for gate in deciding for cause in gate.blocked_by):
            because += f", blocked by {', '.join(blockers)}"
        names = tuple(gate.id for gate in cited)
        return ClaimOutcome(
            claim=claim,
            recomputed=_STATUS[outcome],
            because=because,
            gates=names,
            uncited_failures=tuple(g.id for g in gates if g.standing == "fail" and g not in cited),
            runs=tuple(dict.fromkeys(run.entry for run in runs)),
            marks=tuple(dict.fromkeys(_marks(claim, runs))),
            overreach=tuple(overreach(claim, contract, gates)),
            earlier_attempts=tuple(self._attempts_before(contract)),
        )

    def _evidence(self, claim: EmpiricalClaim) -> tuple[Contract, list[StudyOutcome]]:
        """The claim's run; or every void one of its name; or none, for a draft."""
        wanted = (claim.study, claim.provenance)
        runs = [j for j in self._runs.get(wanted, ()) if j.run.id.startswith(claim.entry or "")]
        live = [j for j in runs if j.outcome.status not in ("abandoned", "unspent", "void")]
        if len(live) > 1:
            entries = " or ".join(judged.run.id[:12] for judged in live)
            raise InputError(
                f"{claim.study} ran more than once; set the claim's entry to {entries}"
            )
        seen = live or [judged for judged in runs if judged.run.void]
        if live and live[0].outcome.change and claim.timing == "registered":
            raise InputError(
                f'{claim.study} was changed after its spend, so its claims need timing = "post_hoc"'
            )
        if not seen and (draft := self._drafts.get(wanted)) and not draft.reported:
            check_references(draft)
            return draft, []
        if found := seen or runs[-1:]:
            return found[0].contract, [judged.outcome for judged in found]
        known = (name for name, provenance in self._runs if provenance == claim.provenance)
        raise unknown(f"{claim.provenance} study", claim.study, known)

    def _attempts_before(self, contract: Contract) -> Iterator[Attempt]:
        seen = {contract.study}
        while (name := contract.follows) and name not in seen:
            seen.add(name)
            runs = self._runs.get((name, "measured")) or self._runs.get((name, "reported"))
            if not runs:
                yield Attempt(study=name, summary="not in this ledger")
                return
            failed = ", ".join(dict.fromkeys(gate for run in runs for gate in run.outcome.failed))
            status = runs[-1].outcome.status.replace("_", " ")
            yield Attempt(study=name, summary=f"failed {failed}" if failed else status)
            contract = runs[-1].contract


def disagreements(claims: Sequence[ClaimOutcome], studies: Sequence[Judged]) -> Iterator[str]:
    cited: dict[str, set[str]] = defaultdict(set)
    unresolved = set()
    for found in claims:
        claim = found.claim
        if found.recomputed is None:
            yield f"claim {claim.id} has no evidence: {found.because}"
            unresolved.add(claim.study if isinstance(claim, EmpiricalClaim) else None)
        elif found.recomputed != claim.status:
            yield (
                f"claim {claim.id} is asserted {claim.status}, "
                f"but is {found.recomputed} ({found.because})"
            )
        yield from (f"claim {claim.id} goes beyond its study: {how}" for how in found.overreach)
        for run in found.runs:
            cited[run].update(found.gates)
    unaccounted = (
        _unaccounted(judged, cited.get(judged.run.id, set()))
        for judged in studies
        if judged.outcome.name not in unresolved
    )
    yield from dict.fromkeys(filter(None, unaccounted))


def _unaccounted(judged: Judged, cited: set[str]) -> str | None:
    """What the register leaves unsaid about a run: a registered failure, or that it was spent."""
    study, frozen = judged.outcome, judged.run.contract
    named = cited.union(*(gate.blocked_by for gate in study.gates if gate.id in cited))
    registered = {g.id for g in frozen.gates if frozen.timing == "registered" and not g.post_hoc}
    which = f"the {study.provenance} study {study.name}"
    if judged.run.void:
        which += f" (void, entry {study.entry[:12]})"
    if hidden := [gate for gate in study.failed if gate in registered - named]:
        return f"no claim cites the failed gate {', '.join(hidden)} of {which}"
    if judged.run.receipts and not cited:
        advice = "record its result, or " * (study.status == "spent_without_result")
        return (
            f"no claim accounts for {which}, which was spent; "
            f'{advice}add a claim with study = "{study.name}"'
        )
    return None


def _marks(claim: EmpiricalClaim, runs: Sequence[StudyOutcome]) -> Iterator[str]:
    if claim.evidence != "learned":
        yield claim.evidence.replace("_", " ")
    if claim.timing == "post_hoc":
        yield "post hoc"
    for run in runs:
        yield from ("void", *run.marks) if run.status == "void" else run.marks


def _worst(runs: Sequence[StudyOutcome]) -> list[GateOutcome]:
    """Each gate once. Where void runs differ, one in which it failed."""
    gates: dict[str, GateOutcome] = {}
    for gate in (gate for run in runs for gate in run.gates):
        if gate.id not in gates or gate.standing == "fail":
            gates[gate.id] = gate
    return list(gates.values())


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
