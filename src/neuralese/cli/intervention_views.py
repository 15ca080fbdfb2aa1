"""The sampled audits as text."""

from collections.abc import Iterator, Mapping, Sequence

from rich.console import RenderableType

from neuralese.cli.options import order_lines
from neuralese.cli.output import table
from neuralese.spec.interventions import (
    DepthAudit,
    Distribution,
    Estimate,
    LoopAudit,
    LoopReport,
    LoopRow,
    PatchAudit,
    SampledAudit,
    TransportAudit,
)
from neuralese.spec.witness import Witness

ARMS = {
    "patch": "the patch",
    "unpatched": "no patch",
    "wrong_state": "a state that stands for another task state",
    "equal_norm": "a random displacement of equal norm",
    "equal_angle": "a random turn of equal angle",
    "conjugated": "the new operator in a random frame",
    "native": "the target's own state",
    "transport": "the fitted map",
    "shuffled": "a map fitted on shuffled pairs",
    "random": "a random orthogonal map, at equal norm",
    "label": "the decoded label, as a typical state",
    "label_embedding": "the decoded label, as its initial state",
}
SHOWN_LETTERS = 80


def depth(result: DepthAudit) -> Iterator[RenderableType]:
    yield from _heading(result)
    quantiles = ("min", "p1", "p10", "median", "p90")
    header = ["depth", _with_interval("accuracy", result), "majority", "ties", "non-finite"]
    rows = (
        [row.depth, _share(row.accuracy), f"{row.majority:.3f}", row.ties, row.non_finite]
        + [_quantile(row.margins, name) for name in quantiles]
        for row in result.depths
    )
    yield table("", [*header, "margin min", *quantiles[1:]], rows)
    yield from _findings(result.errors, result.witness)
    yield from result.notes


def loops(result: LoopAudit) -> Iterator[RenderableType]:
    yield from _heading(result)
    header = ["loop", "word", "returns", "control", "errors without it", "tangent gain"]
    loops = list(enumerate(result.loops, 1))
    yield table("", [*header, "state gain"], ([n, *_loop_summary(report)] for n, report in loops))
    header = [
        "loop",
        "repeats",
        _with_interval("survival", result),
        "right",
        "control right",
        "angle",
    ]
    rows = ([number, *_loop_row(row)] for number, report in loops for row in report.rows)
    yield table("", [*header, "erosion", "control erosion", "wrong after"], rows)
    yield "Gains are the p95 of one pass; angles and erosion are medians."
    yield "A case is right when it is right after every suffix."
    yield from _findings(result.errors, result.witness)
    yield from result.notes


def patch(result: PatchAudit) -> Iterator[RenderableType]:
    yield from _heading(result)
    for kind, report in (("State", result.state), ("Operator", result.operator)):
        if report:
            verdict = "beats every control" if report.specific else "does not beat every control"
            yield f"{kind} patch on {report.recipient.trials:,} cases: {verdict}."
            yield f"Left alone, they give their own answer {_share(report.recipient)}."
            yield _arms(report.arms, _with_interval("counterfactual answer", result))
    yield from result.notes


def transport(result: TransportAudit) -> Iterator[RenderableType]:
    yield from _heading(result)
    yield _arms(result.arms, _with_interval("accuracy", result))
    yield f"Against random and shuffled maps: {'better' if result.beats_random else 'not better'}."
    yield f"Against the best label baseline: {result.against_label}."
    yield f"{result.seen_in_fit:.0%} of the test histories also occur in the fit."
    yield from result.notes


def _heading(result: SampledAudit) -> Iterator[str]:
    yield from order_lines(result.letters, result.classes)
    yield f"scope: {result.scope}\n"


def _loop_summary(report: LoopReport) -> list[object]:
    return [
        _word(report.word),
        "every state" if report.everywhere else "some states",
        report.control or "none exists",
        report.baseline_errors,
        _quantile(report.tangent_gain, "p95"),
        _quantile(report.state_gain, "p95"),
    ]


def _loop_row(row: LoopRow) -> list[object]:
    control, error = row.control, row.first_error
    return [
        row.repeats,
        _share(row.survival),
        f"{row.loop.correct.value:.3f}",
        f"{control.correct.value:.3f}" if control else "-",
        _quantile(row.loop.angle, "median"),
        _quantile(row.loop.erosion, "median"),
        _quantile(control.erosion if control else None, "median"),
        (_word(error.suffix) or "(no suffix)") if error else "-",
    ]


def _arms(arms: Mapping[str, Estimate], measure: str) -> RenderableType:
    rows = ([name, ARMS[name], _share(score)] for name, score in arms.items())
    return table("", ["arm", "continues from", measure], rows)


def _findings(errors: int, witness: Witness | None) -> Iterator[str]:
    yield f"Wrong decisions: {errors:,}." if errors else "No wrong decision in this sample."
    if witness:
        yield f"Witness: start {witness.start}, length {len(witness.word):,}: {_word(witness.word)}"


def _word(letters: Sequence[str]) -> str:
    rest = " … (--json has it all)" if len(letters) > SHOWN_LETTERS else ""
    return " ".join(letters[:SHOWN_LETTERS]) + rest


def _with_interval(title: str, result: SampledAudit) -> str:
    return f"{title} [{100 * result.confidence:g}%]"


def _share(share: Estimate) -> str:
    return f"{share.value:.4f} [{share.low:.3f}, {share.high:.3f}]"


def _quantile(values: Distribution | None, name: str) -> str:
    return "-" if values is None else f"{getattr(values, name):.3g}"
