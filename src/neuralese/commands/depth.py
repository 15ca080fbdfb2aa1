"""`depth`."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike

from neuralese.commands.sampled import findings, heading, quantile, share_of, with_interval
from neuralese.commands.text import View, table
from neuralese.impl.audits.estimates import CONFIDENCE
from neuralese.impl.audits.sampled.corpus import letter_weights, load_words
from neuralese.impl.audits.sampled.depth import audit_depth, audit_words
from neuralese.impl.audits.sampled.request import BUDGET, Request
from neuralese.impl.machines.load import Labels, TaskLike
from neuralese.impl.models.subject import ModelLike, load_subject
from neuralese.impl.runtime.threads import without_spinning
from neuralese.spec.errors import InputError
from neuralese.spec.interventions import DepthAudit, DepthRow


def depth(
    model: ModelLike,
    task: TaskLike,
    *,
    depths: Sequence[int] | None = None,
    samples: int = 2048,
    balanced: bool = False,
    probabilities: Sequence[float] | Mapping[str, float] | None = None,
    words: str | PathLike[str] | Iterable[str | Sequence[str] | Sequence[int]] | None = None,
    seed: int = 0,
    confidence: float = CONFIDENCE,
    budget: float = BUDGET,
    dynamics: str | None = None,
    device: str | None = None,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    start: str | int | None = None,
    labels: Labels | None = None,
) -> DepthAudit:
    """Accuracy by word length, with intervals and margins. Exits 1 on any wrong decision.

    It exits 3 if nothing was wrong, but a depth or a word that you gave could not be tested.

    Args:
        depths: Word lengths, such as 4,64 or 1-20. By default, those nearest to 1, 2, 4, … 256
            at which the task asks for a decision.
        samples: Words per depth.
        balanced: Steer the words so that every class is the answer equally often.
        probabilities: How likely each letter is, in the letters' order, such as 0.9,0.1.
        words: Your own words in place of random ones: a text file with one on each line.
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
    if words is None:
        weights = None if probabilities is None else letter_weights(probabilities, subject.machine)
        with without_spinning(subject):
            return audit_depth(request, depths, balanced=balanced, weights=weights)
    if balanced or probabilities is not None:
        raise InputError("--balanced and --probabilities draw words, so they exclude --words")
    with without_spinning(subject):
        return audit_words(request, load_words(words, subject.machine), depths)


def view(result: DepthAudit) -> View:
    yield from heading(result)
    quantiles = ("min", "p1", "median")
    header = ["depth", "words", with_interval("accuracy", result), "sequence", "majority", "ties"]
    rows = (
        [*_counts(row), *(quantile(row.margins, name) for name in quantiles)]
        for row in result.depths
    )
    yield table("", [*header, "non-finite", "margin min", *quantiles[1:]], rows)
    yield "Sequence accuracy is the share of words that are right after every letter."
    yield from findings(result.errors, result.witness)
    yield from result.notes


def _counts(row: DepthRow) -> list[object]:
    sequence = f"{row.sequence_accuracy.value:.4f}" if row.sequence_accuracy else "-"
    shares = share_of(row.accuracy), sequence, f"{row.majority:.3f}"
    return [row.depth, row.accuracy.trials, *shares, row.ties, row.non_finite]
