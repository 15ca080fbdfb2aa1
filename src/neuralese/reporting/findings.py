"""What a result found. A kind without a page of its own is shown field by field."""

from collections import Counter
from dataclasses import replace

from neuralese.reporting import samples, verdicts
from neuralese.reporting.diagrams import diagram, transitions
from neuralese.reporting.fields import fields_of, listing, rows_of, telling_columns
from neuralese.reporting.shapes import TONES, Findings, Plot, order
from neuralese.spec.about import About
from neuralese.spec.base import Exit, Result
from neuralese.spec.brackets import CertifyResult, CheckResult
from neuralese.spec.certificate import Certificate
from neuralese.spec.collation import Collation
from neuralese.spec.interventions import DepthAudit, LoopAudit, PatchAudit, TransportAudit
from neuralese.spec.learning import LearnResult
from neuralese.spec.outcomes import StudyOutcome
from neuralese.spec.ranks import Kernel
from neuralese.spec.repair import RepairResult
from neuralese.spec.surface import AuditResult
from neuralese.spec.trajectories import Diagnosis

__all__ = ["Findings", "findings_of"]


def findings_of(result: Result | Certificate) -> Findings:
    found, about = _by_kind(result), getattr(result, "subject", None)
    limits = []
    if isinstance(about, About):
        found = replace(found, subject={"model": about.model, "task": about.task, **found.subject})
        if about.black_box:
            limits.append(f"The model is a black box: {about.black_box}")
        if about.forward_compared is not None:
            longest = f"{about.forward_compared:,} letters"
            limits.append(f"This is about stepping, which forward= matched up to {longest}.")
    if missing := getattr(about or result, "missing_transitions", 0):
        limits.append(
            f"The task lacks {missing:,} of its transitions; no word that needs one counts."
        )
    return replace(found, limits=[*found.limits, *limits])


def _by_kind(result: Result | Certificate) -> Findings:
    match result:
        case Certificate():
            return verdicts.certificate(result)
        case AuditResult():
            return verdicts.audit(result)
        case CertifyResult():
            return verdicts.certify(result)
        case CheckResult():
            return verdicts.check(result)
        case LearnResult():
            return verdicts.learn(result)
        case RepairResult():
            return verdicts.repair(result)
        case DepthAudit():
            return samples.depth(result)
        case LoopAudit():
            return samples.loops(result)
        case PatchAudit():
            return samples.patch(result)
        case TransportAudit():
            return samples.transport(result)
        case Kernel():
            return _kernel(result)
        case Diagnosis():
            return _trajectories(result)
        case Collation():
            rows = telling_columns(list(result.rows))
            title = f"{len(rows)} results of {result.of}"
            return Findings(title, "indeterminate", f"{title}.", tables=[listing("", rows)])
        case StudyOutcome():
            return _study(result)
        case _:
            return (
                _minimize(result) if getattr(result, "kind", "") == "minimize" else _plain(result)
            )


def _kernel(result: Kernel) -> Findings:
    ranks = {"observable": result.ranks, "reachable": result.reachable.ranks}
    series = {name: list(enumerate(values)) for name, values in ranks.items()}
    return Findings(
        title="Observable rank",
        tone=TONES[result.exit_status],
        headline=f"{result.status.capitalize()}. Words show {result.ranks[-1]:,} of the state's "
        f"{result.dimension:,} dimensions, and reach {result.reachable.ranks[-1]:,}.",
        plots=[Plot("Rank by horizon", series, "horizon", "rank", "amounts")],
        facts={"observed": result.interface, "precision": result.precision, "gap": result.gap},
    )


def _trajectories(result: Diagnosis) -> Findings:
    kinds = Counter(run.kind for run in result.runs).most_common()
    return Findings(
        title="Trajectories",
        tone="indeterminate",
        headline=f"Runs of {result.steps:,} steps: {', '.join(f'{n:,} {k}' for k, n in kinds)}.",
        tables=[listing("Runs", rows_of(result))],
    )


def _study(result: StudyOutcome) -> Findings:
    """It has no single pass flag, so only a failure sets the tone."""
    outcomes = Counter(gate.standing.replace("_", " ") for gate in result.gates)
    gates = [
        {"gate": gate.id, "outcome": gate.standing, "says": gate.says, "found": gate.detail}
        for gate in result.gates
    ]
    status = ", ".join([result.provenance, result.status.replace("_", " "), *result.marks])
    return Findings(
        title=result.title,
        tone="fail" if result.failed else "indeterminate",
        headline=f"Study {result.name}: {status}.",
        limits=list(result.cautions),
        counts=outcomes,
        tables=[listing("Gates", gates)],
    )


def _minimize(result: Result) -> Findings:
    fields = dict(result)
    machine = fields["quotient"]
    drawn = diagram(machine, machine["classes"])
    return Findings(
        title="Minimal machine",
        tone="pass",
        headline=f"States needed: {fields['states']:,} of the {fields['given_states']:,} given.",
        diagram=drawn,
        tables=[transitions(machine, machine["classes"], drawn)],
        facts=order(fields["letters"], fields["classes"]),
    )


def _plain(result: Result) -> Findings:
    """Exit status 0 need not mean that anything passed, so it gets no tick."""
    facts, tables = fields_of(result)
    return Findings(
        title=f"Result of {getattr(result, 'kind', type(result).__name__)}",
        tone="fail" if result.exit_status == Exit.REFUTED else "indeterminate",
        headline=f"{result.summary()}. Exit status {result.exit_status.value}.".lstrip(". "),
        facts=facts,
        tables=tables,
    )
