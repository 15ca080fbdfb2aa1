"""An audit, a proof or a certificate, in the one shape that the templates draw."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from neuralese.reporting.charts import HeatMap, LineChart, heat_map, line_chart
from neuralese.reporting.saved import Reportable
from neuralese.spec.brackets import CertifyResult, CheckResult
from neuralese.spec.certificate import Certificate
from neuralese.spec.errors import EvidenceError
from neuralese.spec.interventions import DepthAudit
from neuralese.spec.surface import AuditResult
from neuralese.spec.witness import Witness

Tone = Literal["pass", "fail", "indeterminate"]
Depth = int | Literal["all"]


@dataclass(frozen=True)
class Span:
    """A stretch of word lengths in the bracket."""

    tone: Tone
    known: str
    lengths: str
    width: int


@dataclass(frozen=True)
class Findings:
    title: str
    tone: Tone
    headline: str
    bracket: list[Span]
    facts: dict[str, str]
    witness: Witness | None = None
    counts: dict[str, int] = field(default_factory=dict)
    maps: list[HeatMap] = field(default_factory=list)
    curves: list[LineChart] = field(default_factory=list)
    notes: Sequence[str] = ()


def findings_of(result: Reportable) -> Findings:
    match result:
        case AuditResult():
            return _audit(result)
        case CertifyResult():
            return _certify(result)
        case CheckResult():
            return _check(result)
        case Certificate():
            return _certificate(result)
        case DepthAudit():
            return _depth(result)


def _audit(result: AuditResult) -> Findings:
    witness, longest = result.witness, result.history + result.horizon
    right = len(witness.word) - 1 if witness else longest
    errors = {(cell.history, cell.horizon): cell.errors for cell in result.cells}
    wrong = [(row.length, 100 * row.errors / row.words) for row in result.lengths[1:] if row.words]
    least = [(row.length, row.least_margin) for row in result.lengths]
    curves = [
        *_curve("Margin along the witness", enumerate(step.margin for step in result.trace)),
        *_curve("Least margin by length", least, x_label="word length"),
    ]
    if witness and wrong:
        title = "Wrong words by length"
        curves.append(line_chart(title, {"": wrong}, "word length", "% of words", "amounts"))
    return Findings(
        title="Exhaustive audit",
        tone="fail" if result.errors else "pass",
        headline=_headline(right, witness, result.entry_errors),
        bracket=_bracket(right, witness, "Checked right", "Not audited"),
        witness=witness,
        counts={
            "decisions": result.decisions,
            "errors": result.errors,
            "entry errors": result.entry_errors,
            "near ties": result.near_ties,
            "not finite": result.non_finite,
        },
        maps=[heat_map("Errors on the L × H surface", errors)] if errors else [],
        curves=curves,
        facts={"scope": result.scope, "method": result.method} | _order(result),
        notes=[
            f"{'Start' if step.letter is None else 'The witness ends in'} state {step.state_name}: "
            f"expected {step.expected}, decided {step.decided or 'nothing'}."
            for step in (*result.trace[-1:], *result.entry_defects)
        ],
    )


def _certify(result: CertifyResult) -> Findings:
    witness = result.witness
    first = len(witness.word) - len(result.margins) + 1 if witness else 1
    tones: dict[str, Tone] = {"proved": "pass", "refuted": "fail", "undecided": "indeterminate"}
    facts = {
        "asked for": _lengths(result.depth or "all"),
        "proved by": result.method,
        "witness found by": result.attack,
        "certificate": result.certificate
        and f"{result.certificate} ({_lengths(result.certified_depth)})",
    }
    headline = _headline(result.proved_depth, witness, result.entry_errors)
    return Findings(
        title="Proof and attack",
        tone=tones[result.verdict],
        headline=f"{result.verdict.capitalize()}. {headline}",
        bracket=_bracket(result.proved_depth, witness, "Proved right", "Undecided"),
        witness=witness,
        curves=list(_curve("Margin along the witness", enumerate(result.margins, first))),
        facts={name: fact for name, fact in facts.items() if fact} | _order(result),
        notes=result.notes,
    )


def _check(result: CheckResult) -> Findings:
    right = f"Valid. {_headline(result.proved_depth, None, 0)}"
    facts = {"method": result.method, "dynamics": f"{result.dynamics}, in {result.dtype}"}
    return Findings(
        title="Certificate check",
        tone="pass" if result.valid else "fail",
        headline=right if result.valid else f"Rejected: {result.reason}.",
        bracket=_bracket(result.proved_depth, None, "Proved right", "Not covered"),
        facts=facts | _empty_word(result),
        notes=[f"Assumed: {assumption}" for assumption in result.assumptions],
    )


def _certificate(certificate: Certificate) -> Findings:
    if certificate != certificate.sealed():
        raise EvidenceError("the certificate was altered: wrong checksum")
    return Findings(
        title="Certificate",
        tone="indeterminate",
        headline="Not checked here: that takes the model, the task and neuralese check. "
        f"It states that every word of {_lengths(certificate.proved_depth)} is decided rightly.",
        bracket=_bracket(
            certificate.proved_depth, None, "Stated to be right", "Not covered", "indeterminate"
        ),
        facts={
            "method": certificate.proof.method,
            "dynamics": certificate.dynamics,
            **_empty_word(certificate),
            "model digest": certificate.model,
            "task digest": certificate.task,
        },
    )


def _depth(result: DepthAudit) -> Findings:
    series = {
        "model": [(row.depth, row.accuracy.value) for row in result.depths],
        "commonest class": [(row.depth, row.majority) for row in result.depths],
    }
    accuracy = (
        [line_chart("Accuracy by depth", series, "depth", "accuracy")] if result.depths else []
    )
    return Findings(
        title="Sampled audit by depth",
        tone="fail" if result.errors else "indeterminate",
        headline="Some sampled words are wrong."
        if result.errors
        else "No sampled word is wrong, which proves nothing of the others.",
        bracket=[],
        witness=result.witness,
        counts={
            "words": sum(row.accuracy.trials for row in result.depths),
            "errors": result.errors,
        },
        curves=accuracy,
        facts={"scope": result.scope, "seed": str(result.seed)} | _order(result),
        notes=result.notes,
    )


def _headline(right: Depth, witness: Witness | None, entry_errors: int) -> str:
    parts = [f"Wrong on a word of length {len(witness.word):,}."] if witness else []
    if entry_errors:
        parts.append(f"Wrong before any letter, from {entry_errors:,} of the starts.")
    if right:
        parts.append(f"Right on every word of {_lengths(right)}.")
    return " ".join(parts) or "No length is shown to be right, and no word to be wrong."


def _bracket(
    right: Depth, witness: Witness | None, shown: str, unknown: str, tone: Tone = "pass"
) -> list[Span]:
    if right == "all":
        return [Span(tone, shown, _lengths(right), 1)]
    spans = [Span(tone, shown, _lengths(right), right)] if right else []
    if witness is None:
        beyond = Span("indeterminate", unknown, f"length {right + 1:,} and over", right // 3 + 1)
        return [*spans, beyond]
    broken = len(witness.word)
    if (gap := broken - right - 1) > 0:
        spans.append(Span("indeterminate", unknown, _lengths(broken - 1, right + 1), gap))
    return [*spans, Span("fail", "Broken", _lengths(broken, broken), 1)]


def _lengths(last: Depth, first: int = 1) -> str:
    if last == "all":
        return "any length"
    return f"length {last:,}" if last == first else f"length {first:,} to {last:,}"


def _curve(
    title: str, margins: Iterable[tuple[int, float | None]], x_label: str = "letters read"
) -> Iterator[LineChart]:
    """A chart of margins, unless there is none to draw."""
    points = [(x, math.nan if margin is None else margin) for x, margin in margins]
    if any(math.isfinite(margin) for _, margin in points):
        yield line_chart(title, {"": points}, x_label, "margin", "margins")


def _order(result: AuditResult | CertifyResult | DepthAudit) -> dict[str, str]:
    return {
        name: ", ".join(items[:24]) + (f", … ({len(items):,} in all)" if items[24:] else "")
        for name, items in (("letters", result.letters), ("classes", result.classes))
    }


def _empty_word(claim: CheckResult | Certificate) -> dict[str, str]:
    return {"empty word": "covered" if claim.empty_word else "not covered"}
