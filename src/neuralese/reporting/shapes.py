"""The one shape in which the templates draw any result, and the wording that results share."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from neuralese.reporting.charts import HeatMap, LineChart, Point, Scale, line_chart
from neuralese.reporting.diagrams import Diagram
from neuralese.reporting.fields import Listing
from neuralese.spec.base import Exit
from neuralese.spec.witness import LabelledWitness, Witness

Tone = Literal["pass", "fail", "indeterminate"]
Depth = int | Literal["all"]

TONES: dict[Exit, Tone] = {
    Exit.HOLDS: "pass",
    Exit.REFUTED: "fail",
    Exit.BAD_INPUT: "fail",
    Exit.UNDECIDED: "indeterminate",
}


@dataclass(frozen=True)
class Stretch:
    """A stretch of word lengths in the bracket."""

    tone: Tone
    known: str
    lengths: str
    width: int


@dataclass(frozen=True)
class ShownWitness:
    """A word, with the two answers to it where the result records them."""

    witness: Witness
    answers: Mapping[str, str]
    title: str = "Failing word"

    @classmethod
    def of(
        cls, witness: Witness, title: str = title, names: Sequence[str] = ("expected", "given")
    ) -> "ShownWitness":
        if not isinstance(witness, LabelledWitness):
            return cls(witness, {}, title)
        answers = witness.expected, answer(witness.decided)
        return cls(witness, dict(zip(names, answers, strict=True)), title)


@dataclass(frozen=True)
class Plot:
    title: str
    series: Mapping[str, Sequence[Point]]
    """The first is the model's own, which an overlay takes."""
    x_label: str
    y_label: str
    scale: Scale = "rates"
    overlaid: bool = True


@dataclass(frozen=True)
class Findings:
    title: str
    tone: Tone
    headline: str
    subject: Mapping[str, str] = field(default_factory=dict)
    limits: Sequence[str] = ()
    """What the headline must be read with."""
    failures: Sequence[ShownWitness] = ()
    bracket: Sequence[Stretch] = ()
    counts: Mapping[str, int] = field(default_factory=dict)
    diagram: Diagram | None = None
    maps: Sequence[HeatMap] = ()
    plots: Sequence[Plot] = ()
    tables: Sequence[Listing] = ()
    facts: Mapping[str, object] = field(default_factory=dict)
    """One that is None is left out."""
    notes: Sequence[str] = ()

    @property
    def curves(self) -> list[LineChart]:
        return [
            line_chart(plot.title, plot.series, plot.x_label, plot.y_label, plot.scale)
            for plot in self.plots
            if any(math.isfinite(y) for points in plot.series.values() for _, y in points)
        ]


def answer(decided: str | None) -> str:
    return "none: a tie, or a logit that is not finite" if decided is None else decided


def headline(right: Depth, witness: Witness | None, entry_errors: int) -> str:
    parts = [f"Wrong on a word of length {len(witness.word):,}."] if witness else []
    if entry_errors:
        parts.append(f"Wrong before any letter, from {entry_errors:,} of the starts.")
    if right:
        parts.append(f"Right on every word of {lengths(right)}.")
    return " ".join(parts) or "No length is shown to be right, and no word to be wrong."


def bracket(
    right: Depth, witness: Witness | None, shown: str, unknown: str, tone: Tone = "pass"
) -> list[Stretch]:
    if right == "all":
        return [Stretch(tone, shown, lengths(right), 1)]
    spans = [Stretch(tone, shown, lengths(right), right)] if right else []
    if witness is None:
        beyond = Stretch("indeterminate", unknown, f"length {right + 1:,} and over", right // 3 + 1)
        return [*spans, beyond]
    broken = len(witness.word)
    if (gap := broken - right - 1) > 0:
        spans.append(Stretch("indeterminate", unknown, lengths(broken - 1, right + 1), gap))
    return [*spans, Stretch("fail", "Broken", lengths(broken, broken), 1)]


def lengths(last: Depth, first: int = 1) -> str:
    if last == "all":
        return "any length"
    return f"length {last:,}" if last == first else f"length {first:,} to {last:,}"


def margin_plot(
    title: str, margins: Iterable[tuple[int, float | None]], x_label: str = "letters read"
) -> Plot:
    points = [(x, math.nan if margin is None else margin) for x, margin in margins]
    return Plot(title, {"": points}, x_label, "margin", "margins")


def order(letters: Sequence[str], classes: Sequence[str]) -> dict[str, object]:
    return {
        name: ", ".join(items[:24]) + (f", … ({len(items):,} in all)" if items[24:] else "")
        for name, items in (("letters", letters), ("classes", classes))
    }
