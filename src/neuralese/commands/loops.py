"""`loops`."""

from collections.abc import Sequence
from typing import Annotated

from neuralese.commands.options import ReadBy
from neuralese.commands.sampled import findings, heading, quantile, share_of, with_interval
from neuralese.commands.text import View, table
from neuralese.impl.audits.estimates import CONFIDENCE
from neuralese.impl.audits.sampled.loops import audit_loops
from neuralese.impl.audits.sampled.request import BUDGET, Request
from neuralese.impl.machines.load import Labels, TaskLike
from neuralese.impl.models.subject import ModelLike, load_subject
from neuralese.impl.runtime.threads import without_spinning
from neuralese.spec.interventions import LoopAudit, LoopReport, LoopRow
from neuralese.spec.words import word_text

COUNT = 6


def _chosen(*, count: int = COUNT, loop: tuple[str, ...] = ()) -> int | list[list[str]]:
    """Which loops to repeat.

    Args:
        count: How many loops to derive from the task.
        loop: A loop of your own in place of those, as F,R,F,R. May be repeated.
    """
    return [[name.strip() for name in word.split(",")] for word in loop] or count


def loops(
    model: ModelLike,
    task: TaskLike,
    *,
    loops: Annotated[int | Sequence[Sequence[str]], ReadBy(_chosen)] = COUNT,
    repeats: Sequence[int] = (1, 2, 4, 8, 16, 32),
    history: int = 6,
    horizon: int = 4,
    width: int = 32,
    samples: int = 256,
    seed: int = 0,
    confidence: float = CONFIDENCE,
    budget: float = BUDGET,
    dynamics: str | None = None,
    device: str | None = None,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    start: str | int | None = None,
    labels: Labels | None = None,
) -> LoopAudit:
    """Repeat words that change nothing in the task. Exits 1 on any wrong decision.

    Args:
        loops: How many loops to derive from the task, or a list of words, each a list of letters.
        repeats: How often each loop is repeated, such as 1,4,16.
        history: Letters before the loop.
        horizon: The longest suffix after it.
        width: The most suffixes of one length; beyond that they are sampled.
        samples: Histories per loop.
        budget: Refuse a request that is estimated to need more seconds than this.
    """
    subject = load_subject(
        model,
        task,
        dynamics=dynamics,
        device=device,
        letters=letters,
        classes=classes,
        start=start,
        labels=labels,
    )
    request = Request(subject, samples, seed, confidence, budget)
    with without_spinning(subject):
        return audit_loops(request, loops, repeats, history, horizon, width)


def view(result: LoopAudit) -> View:
    yield from heading(result)
    header = ["loop", "word", "returns", "control", "errors without it", "tangent gain"]
    loops = list(enumerate(result.loops, 1))
    yield table("", [*header, "state gain"], ([n, *_loop_summary(report)] for n, report in loops))
    header = [
        "loop",
        "repeats",
        with_interval("survival", result),
        "right",
        "control right",
        "angle",
    ]
    rows = ([number, *_loop_row(row)] for number, report in loops for row in report.rows)
    yield table("", [*header, "erosion", "control erosion", "wrong after"], rows)
    yield "Gains are the p95 of one pass; angles and erosion are medians."
    yield "A case is right when it is right after every suffix."
    yield from findings(result.errors, result.witness)
    yield from result.notes


def _loop_summary(report: LoopReport) -> list[object]:
    return [
        word_text(report.word),
        "every state" if report.everywhere else "some states",
        report.control or "none exists",
        report.baseline_errors,
        quantile(report.tangent_gain, "p95"),
        quantile(report.state_gain, "p95"),
    ]


def _loop_row(row: LoopRow) -> list[object]:
    control, error = row.control, row.first_error
    return [
        row.repeats,
        share_of(row.survival),
        f"{row.loop.correct.value:.3f}",
        f"{control.correct.value:.3f}" if control else "-",
        quantile(row.loop.angle, "median"),
        quantile(row.loop.erosion, "median"),
        quantile(control.erosion if control else None, "median"),
        (word_text(error.suffix) if error.suffix else "(no suffix)") if error else "-",
    ]
