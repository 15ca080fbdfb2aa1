"""`depth`."""

from collections.abc import Sequence

from neuralese.commands.sampled import findings, heading, quantile, share_of, with_interval
from neuralese.commands.text import View, table
from neuralese.impl.audits.estimates import CONFIDENCE
from neuralese.impl.audits.sampled.depth import audit_depth
from neuralese.impl.audits.sampled.request import Request
from neuralese.impl.machines.load import TaskLike
from neuralese.impl.models.subject import ModelLike, load_subject
from neuralese.spec.interventions import DepthAudit


def depth(
    model: ModelLike,
    task: TaskLike,
    *,
    depths: Sequence[int] = (1, 2, 4, 8, 16, 32, 64, 128, 256),
    samples: int = 2048,
    balanced: bool = False,
    seed: int = 0,
    confidence: float = CONFIDENCE,
    dynamics: str | None = None,
    device: str | None = None,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
) -> DepthAudit:
    """Accuracy by word length, with intervals and margins. Exits 1 on any wrong decision.

    Args:
        depths: Word lengths, such as 4,64 or 1-20.
        samples: Words per depth.
        balanced: Steer the words so that every class is the answer equally often.
    """
    subject = load_subject(
        model, task, dynamics=dynamics, device=device, letters=letters, classes=classes
    )
    return audit_depth(Request(subject, samples, seed, confidence), depths, balanced=balanced)


def view(result: DepthAudit) -> View:
    yield from heading(result)
    quantiles = ("min", "p1", "p10", "median", "p90")
    header = ["depth", with_interval("accuracy", result), "majority", "ties", "non-finite"]
    rows = (
        [row.depth, share_of(row.accuracy), f"{row.majority:.3f}", row.ties, row.non_finite]
        + [quantile(row.margins, name) for name in quantiles]
        for row in result.depths
    )
    yield table("", [*header, "margin min", *quantiles[1:]], rows)
    yield from findings(result.errors, result.witness)
    yield from result.notes
