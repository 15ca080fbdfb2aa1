"""The findings of the commands that prove or refute."""

from collections.abc import Iterator

from neuralese.reporting.charts import heat_map
from neuralese.reporting.diagrams import diagram, transitions
from neuralese.reporting.fields import Listing, listing
from neuralese.reporting.shapes import (
    TONES,
    Findings,
    Plot,
    ShownWitness,
    answer,
    bracket,
    headline,
    lengths,
    margin_plot,
    order,
)
from neuralese.spec.brackets import CertifyResult, CheckResult
from neuralese.spec.certificate import Certificate
from neuralese.spec.errors import EvidenceError
from neuralese.spec.learning import AgainstTask, LearnResult
from neuralese.spec.repair import RepairResult
from neuralese.spec.surface import AuditResult
from neuralese.spec.words import word_text

_CUT = "The clock cut the search short, so another run may differ."


def audit(result: AuditResult) -> Findings:
    witness, longest = result.witness, result.history + result.horizon
    right = len(witness.word) - 1 if witness else longest
    errors = {(cell.history, cell.horizon): cell.errors for cell in result.cells}
    wrong = [(row.length, 100 * row.errors / row.words) for row in result.lengths[1:] if row.words]
    least = [(row.length, row.least_margin) for row in result.lengths]
    answers = {}
    for last in result.trace[-1:]:
        answers = {"expected": str(last.expected), "given": answer(last.decided)}
        answers["task state"] = last.state_name
    counts = {
        "decisions": result.decisions,
        "errors": result.errors,
        "entry errors": result.entry_errors,
        "near ties": result.near_ties,
        "not finite": result.non_finite,
    }
    return Findings(
        title="Exhaustive audit",
        tone=TONES[result.exit_status],
        headline=headline(right, witness, result.entry_errors),
        bracket=bracket(right, witness, "Checked right", "Not audited"),
        failures=[ShownWitness(witness, answers)] if witness else [],
        counts={name: count for name, count in counts.items() if count is not None},
        maps=[heat_map("Errors on the L × H surface", errors)] if errors else [],
        plots=[
            margin_plot("Margin along the witness", enumerate(s.margin for s in result.trace)),
            margin_plot("Least margin by length", least, x_label="word length"),
            Plot("Wrong words by length", {"": wrong}, "word length", "% of words", "amounts"),
        ],
        facts={"scope": result.scope, "method": result.method}
        | order(result.letters, result.classes),
        notes=[
            f"Start state {step.state_name}: "
            f"expected {step.expected}, decided {step.decided or 'nothing'}."
            for step in result.entry_defects
        ],
    )


def certify(result: CertifyResult) -> Findings:
    witness, search = result.witness, result.search
    first = len(witness.word) - len(result.margins) + 1 if witness else 1
    found = headline(result.proved_depth, witness, result.entry_errors)
    facts = {
        "asked for": lengths(result.depth or "all"),
        "proved by": result.method,
        "witness found by": result.attack,
        "searched, not proved": search and f"words of up to {search.deepest:,} letters",
        "certificate": result.certificate
        and f"{result.certificate} ({lengths(result.certified_depth)})",
    }
    others = [
        {"length": len(w.word), "start": w.shown_start, "word": word_text(w.word)}
        | dict(ShownWitness.of(w).answers)
        for w in result.witnesses[1:]
    ]
    return Findings(
        title="Proof and attack",
        tone=TONES[result.exit_status],
        headline=f"{result.verdict.capitalize()}. {found}",
        bracket=bracket(result.proved_depth, witness, "Proved right", "Undecided"),
        failures=[ShownWitness.of((*result.witnesses, witness)[0])] if witness else [],
        plots=[margin_plot("Margin along the witness", enumerate(result.margins, first))],
        tables=[listing("Other failing words", others)] if others else [],
        facts=facts | order(result.letters, result.classes),
        notes=[*result.notes, *[_CUT] * result.cut],
    )


def check(result: CheckResult) -> Findings:
    right = f"Valid. {headline(result.proved_depth, None, 0)}"
    facts = {"method": result.method, "dynamics": f"{result.dynamics}, in {result.dtype}"}
    return Findings(
        title="Certificate check",
        tone=TONES[result.exit_status],
        headline=right if result.valid else f"Rejected: {result.reason}.",
        bracket=bracket(result.proved_depth, None, "Proved right", "Not covered"),
        facts=facts | _empty_word(result),
        notes=[f"Assumed: {assumption}" for assumption in result.assumptions],
    )


def certificate(stored: Certificate) -> Findings:
    if stored != stored.sealed():
        raise EvidenceError("the certificate was altered: wrong checksum")
    depth = stored.proved_depth
    return Findings(
        title="Certificate",
        tone="indeterminate",
        headline="Not checked here: that takes the model, the task and neuralese check. "
        f"It states that every word of {lengths(depth)} is decided rightly.",
        bracket=bracket(depth, None, "Stated to be right", "Not covered", "indeterminate"),
        facts={
            "method": stored.proof.method,
            "dynamics": stored.dynamics,
            **_empty_word(stored),
            "model digest": stored.model,
            "task digest": stored.task,
        },
    )


def learn(result: LearnResult) -> Findings:
    depth, witness, comparison = result.proved_depth, result.witness, result.comparison
    machine = f"a machine of {result.states:,} state{'s' * (result.states != 1)}"
    parts = [
        f"The model is {machine} on every word of {lengths(depth)}."
        if depth
        else f"The model resembles {machine}, and no length is proved."
    ]
    failures = []
    if witness:
        parts.append(f"It departs from the machine at length {len(witness.word):,}.")
        failures.append(ShownWitness.of(witness, "Where the model departs", ("machine", "model")))
    if comparison:
        parts.append(f"This is {'' if comparison.same else 'not '}the task's machine.")
        if comparison.difference:
            title = "Where the machine differs from the task"
            failures.append(ShownWitness.of(comparison.difference, title, ("task", "machine")))
    drawn = diagram(result.machine, result.classes)
    return Findings(
        title="Learned machine",
        tone=TONES[result.exit_status],
        headline=" ".join(parts),
        limits=[
            *["No machine held for long, so this is only the best one tried."]
            * (not result.settled),
            *_explanation(comparison),
        ],
        failures=failures,
        bracket=bracket(depth, witness, "Proved the same", "Undecided"),
        diagram=drawn,
        tables=[transitions(result.machine, result.classes, drawn)],
        facts={
            "proved by": result.method,
            "starts decided otherwise": result.entry_errors or None,
            "machine file": result.file,
        }
        | order(result.letters, result.classes),
        notes=[*result.notes, *[_CUT] * result.cut],
    )


def repair(result: RepairResult) -> Findings:
    said = {
        "repaired": "Repaired. The new weights are right on every word of any length, "
        f"and lie {result.weight_change:.2%} from the old.",
        "already proved": "Already proved. The weights are right on every word of any length.",
        "not repaired": f"Not repaired: {result.reason}.",
    }
    moved: list[Listing] = [listing("Arrays that moved", [dict(c) for c in result.changes])]
    return Findings(
        title="Repair",
        tone=TONES[result.exit_status],
        headline=said[result.verdict],
        bracket=bracket(result.proved_depth, None, "Proved right", "Undecided"),
        tables=moved if result.changes else [],
        facts={"weights written": result.out, "certificate": result.certificate}
        | order(result.letters, result.classes),
        notes=result.notes,
    )


def _explanation(comparison: AgainstTask | None) -> Iterator[str]:
    if comparison and (found := comparison.explanation):
        ways = ["the last letter acts first"] * found.reversed
        ways += [f"letter {own} acts as {meant}" for own, meant in found.letters.items()]
        ways += [f"class {own} stands for {meant}" for own, meant in found.classes.items()]
        yield f"It is the task's machine if {', and '.join(ways)}."


def _empty_word(claim: CheckResult | Certificate) -> dict[str, str]:
    return {"empty word": "covered" if claim.empty_word else "not covered"}
