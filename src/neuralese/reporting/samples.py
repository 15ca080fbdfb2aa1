"""The findings of the audits that sample. They can refute a model, and never prove one."""

from collections.abc import Mapping
from dataclasses import replace

from neuralese.reporting.fields import Listing, listing
from neuralese.reporting.shapes import Findings, Plot, ShownWitness, order
from neuralese.spec.base import Exit
from neuralese.spec.interventions import (
    DepthAudit,
    Estimate,
    LoopAudit,
    PatchAudit,
    SampledAudit,
    TransportAudit,
)
from neuralese.spec.words import word_text


def depth(result: DepthAudit) -> Findings:
    rows = result.depths
    accuracy = {
        "model": [(row.depth, row.accuracy.value) for row in rows],
        "commonest class": [(row.depth, row.majority) for row in rows],
    }
    whole = [(row.depth, row.sequence_accuracy.value) for row in rows if row.sequence_accuracy]
    limits = [f"No word of depth {depth:,} asks for a decision." for depth in result.untested[:12]]
    if result.unscored:
        limits.append(f"{result.unscored:,} of the given words ask for no decision.")
    return replace(
        _searched("Sampled audit by depth", result),
        limits=limits,
        counts={"words": sum(row.accuracy.trials for row in rows), "errors": result.errors},
        plots=[
            Plot("Accuracy by depth", accuracy, "depth", "accuracy"),
            Plot("Words with every prefix right", {"": whole}, "depth", "share of words"),
        ],
    )


def loops(result: LoopAudit) -> Findings:
    series = {
        word_text(loop.word, 24): [(row.repeats, row.loop.correct.value) for row in loop.rows]
        for loop in result.loops
    }
    worst = dict(sorted((point for points in series.values() for point in points), reverse=True))
    return replace(
        _searched("Loops that should change nothing", result),
        counts={"loops": len(result.loops), "errors": result.errors},
        plots=[
            Plot(
                "Accuracy after the worst loop", {"": sorted(worst.items())}, "repeats", "accuracy"
            ),
            Plot("Accuracy after each loop", series, "repeats", "accuracy", overlaid=False),
        ],
    )


def patch(result: PatchAudit) -> Findings:
    reports = {"state": result.state, "operator": result.operator}
    tried = {name: report for name, report in reports.items() if report}
    said = (
        f"The {name} patch {'beats every' if report.specific else 'does not beat every'} control."
        for name, report in tried.items()
    )
    return replace(
        _sampled("Patches", " ".join(said) or "No patch could be tried.", result),
        tables=[
            _estimates(f"Counterfactual answers after the {name} patch", report.arms, result)
            for name, report in tried.items()
        ],
    )


def transport(result: TransportAudit) -> Findings:
    said = (
        f"The transport {'beats' if result.beats_random else 'does not beat'} random and shuffled "
        f"maps. Against the best label baseline: {result.against_label}."
    )
    return replace(
        _sampled("Transport of a state between models", said, result),
        subject={"state from": result.source.model} if result.source else {},
        tables=[_estimates("Accuracy from each kind of state", result.arms, result)],
    )


def _sampled(title: str, headline: str, result: SampledAudit) -> Findings:
    return Findings(
        title=title,
        tone="indeterminate",
        headline=headline,
        facts={"scope": result.scope, "seed": result.seed} | order(result.letters, result.classes),
        notes=result.notes,
    )


def _searched(title: str, result: DepthAudit | LoopAudit) -> Findings:
    if result.exit_status != Exit.REFUTED:
        return _sampled(
            title, "No sampled word is wrong, which proves nothing of the others.", result
        )
    found = _sampled(title, "Some sampled words are wrong.", result)
    return replace(found, tone="fail", failures=[ShownWitness.of(w) for w in [result.witness] if w])


def _estimates(title: str, arms: Mapping[str, Estimate], result: SampledAudit) -> Listing:
    interval = f"{100 * result.confidence:g}% interval"
    rows = [
        {"arm": arm, "share": e.value, interval: f"{e.low:.3f} to {e.high:.3f}", "cases": e.trials}
        for arm, e in arms.items()
    ]
    return listing(title, rows)
