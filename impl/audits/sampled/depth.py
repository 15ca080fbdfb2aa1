"""Accuracy and margins by word length, on random words or on the user's own."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from neuralese.impl.audits.estimates import distribution, estimate
from neuralese.impl.audits.sampled.prefixes import NEVER, Probes, read_words
from neuralese.impl.audits.sampled.request import LONGEST_WORD, Request, ascending, whole
from neuralese.impl.audits.words import (
    MOST_BALANCED_CLASSES,
    Sample,
    draw,
    is_unrestricted,
    nearest_scored,
)
from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import UNDEFINED, Indices
from neuralese.impl.models.states import row_numbers
from neuralese.impl.runtime.sequences import Sequences
from neuralese.spec.errors import InputError
from neuralese.spec.interventions import DepthAudit, DepthRow

DEPTHS = (1, 2, 4, 8, 16, 32, 64, 128, 256)
MOST_DEPTHS = 2**16

BATCH_ROWS = 4096
BATCH_LETTERS = 2**27
BATCH_NUMBERS = 2**22
SEQUENCE_LETTERS = 2**15
MANY_CLASSES = 2**10
FOLLOWED_LOGITS = 2**29
"""With many classes, only so many logits go to the prefixes that lie between the depths."""

HELD_PER_DECISION = 12


class _Batch(NamedTuple):
    sample: Sample
    lengths: Indices
    """The words are padded beyond these."""
    probes: Probes


def audit_depth(
    request: Request, depths: Sequence[int] | None, *, balanced: bool, weights: Floats | None = None
) -> DepthAudit:
    """On random words. Where all are allowed, one pass over the longest serves every depth."""
    machine = request.subject.machine
    depths = _usual_depths(request, weights) if depths is None else _checked(depths)
    uniform = is_unrestricted(machine)
    groups = [depths] if uniform and not balanced else [[depth] for depth in depths]

    def batches(group: list[int]) -> Iterator[_Batch]:
        length, rows = group[-1], _batch_rows(request, group[-1])
        for first in range(0, request.samples, rows):
            count = min(rows, request.samples - first)
            sample = draw(machine, length, count, request.rng, balanced=balanced, weights=weights)
            if sample is None:
                return
            probes = Probes(np.repeat(group, count), np.tile(np.arange(count), len(group)))
            yield _Batch(sample, np.full(count, length), probes)

    tally = _Tally(request, request.samples * sum(group[-1] for group in groups))
    tally.run(
        (b for group in groups for b in batches(group)), request.samples * len(depths), depths
    )
    rows = tally.rows(f"the task asks for no decision at any of the depths {depths}")
    if balanced and len(machine.classes) > MOST_BALANCED_CLASSES:
        request.notes.append(f"Over {MOST_BALANCED_CLASSES} classes are not balanced.")
        balanced = False
    if not balanced and rows[-1].majority > 0.9 and request.samples > 9:
        request.notes.append("Nearly all of the longest words end in one class: try --balanced.")
    kind = "uniform words" if uniform and weights is None else "random walks inside the task"
    scope = (
        f"Hard decisions after {request.samples:,} "
        f"{'words steered to each class equally often' if balanced else kind} per depth, from "
        f"random starts{'' if weights is None else ', with the given letter probabilities'}. "
        "Sampled: a rare error can be missed, and longer words are not covered."
    )
    return tally.result(scope, rows, depths)


def audit_words(request: Request, words: list[Indices], depths: Sequence[int] | None) -> DepthAudit:
    """Each word from every start: at its end, or at those of `depths` that it reaches."""
    stops = None if depths is None else _checked(depths)
    ranked = sorted((word[: stops[-1]] if stops else word for word in words), key=len, reverse=True)
    whole("the longest word", len(ranked[0]), 0, LONGEST_WORD)
    starts = len(request.subject.machine.starts)
    lengths = np.array([len(word) for word in ranked])
    probed = len(words) if stops is None else np.searchsorted(stops, lengths, side="right").sum()
    tally = _Tally(request, starts * int(lengths.sum()))
    tally.run(_own_batches(request, ranked, lengths, stops), starts * int(probed), lengths[:1])
    rows = tally.rows("the task asks for no decision on any of these words")
    scope = (
        f"Hard decisions on the {len(words):,} given words"
        f"{f', each from all {starts:,} starts' if starts > 1 else ''}. Other words are not "
        "covered, and the intervals take these to be independent draws."
    )
    return tally.result(scope, rows, stops or ())


def _own_batches(
    request: Request, words: list[Indices], lengths: Indices, stops: list[int] | None
) -> Iterator[_Batch]:
    """Words come longest first, and share a batch with those at least half as long."""
    starts, done, rising = len(request.subject.machine.starts), 0, -lengths
    while done < starts * len(words):
        longest = int(lengths[done // starts])
        alike = starts * int(np.searchsorted(rising, -(longest // 2), side="right"))
        cases = np.arange(done, done := min(alike, done + _batch_rows(request, longest)))
        padded, own = np.zeros((len(cases), longest), words[0].dtype), lengths[cases // starts]
        for row, case in enumerate(cases):
            padded[row, : own[row]] = words[case // starts]
        if stops is None:
            probes = Probes(own[::-1], np.arange(len(cases))[::-1])
        else:
            which, rows = np.nonzero(np.array(stops)[:, None] <= own)
            probes = Probes(np.array(stops)[which], rows)
        yield _Batch(Sample(cases % starts, padded), own, probes)


def _checked(depths: Sequence[int]) -> list[int]:
    found = ascending("depths", depths, 0, LONGEST_WORD)
    whole("the number of depths", len(found), 1, MOST_DEPTHS)
    return found


def _usual_depths(request: Request, weights: Floats | None) -> list[int]:
    """Each usual depth, or the nearest at which the task asks for a decision and the word fits."""
    sequences = Sequences.of(request.subject)
    longest = min(2 * DEPTHS[-1], sequences.longest_word if sequences else NEVER)
    depths = nearest_scored(request.subject.machine, DEPTHS, longest, weights)
    if not depths:
        raise InputError(f"the task asks for no decision on any word of 1 to {longest} letters")
    if depths != list(DEPTHS):
        request.notes.append(
            "The usual depths were moved to the nearest at which the task asks for a decision"
            + (" and the word fits the model." if longest < DEPTHS[-1] else ".")
        )
    return depths


def _batch_rows(request: Request, length: int) -> int:
    subject, length = request.subject, max(1, length)
    if Sequences.of(subject):
        logits = BATCH_NUMBERS // len(subject.machine.classes)
        return max(1, min(SEQUENCE_LETTERS, logits) // length)
    by_state = BATCH_NUMBERS // max(1, row_numbers(subject.model.initial()))
    return max(1, min(BATCH_ROWS, BATCH_LETTERS // length, by_state))


class _Tally:
    """Every probe's decision, and the shortest wrong prefix."""

    def __init__(self, request: Request, steps: int) -> None:
        self.request, self.steps = request, steps
        self.columns: list[tuple[Indices, Floats, Indices, Indices]] = []
        self.shortest: tuple[int, Indices] | None = None
        self.unscored = 0
        classes = len(request.subject.machine.classes)
        many = classes > MANY_CLASSES
        self.share = min(1, FOLLOWED_LOGITS / max(1, steps * classes)) if many else 1

    def run(self, batches: Iterable[_Batch], decisions: int, depths: Iterable[int]) -> None:
        subject = self.request.subject
        with self.request.working(
            "depth",
            steps=self.steps,
            decisions=decisions + int(self.share * self.steps),
            held=HELD_PER_DECISION * decisions,
            longest=int(max(depths)),
        ):
            for sample, lengths, probes in batches:
                followed = np.arange(len(lengths)) < self.share * len(lengths)
                found = read_words(
                    subject, sample, probes, lengths * followed, self.request.advance
                )
                flawless = (found.first_wrong[probes.rows] > probes.depths) & (found.margins > 0)
                marks = np.where(followed[probes.rows], flawless, -1).astype(np.int8)
                asked = found.targets != UNDEFINED
                self.unscored += int((~asked).sum())
                columns = probes.depths, found.margins, found.targets, marks
                self.columns.append(tuple(column[asked] for column in columns))
                row = found.first_wrong.argmin()
                if found.first_wrong[row] < (len(self.shortest[1]) if self.shortest else NEVER):
                    word = sample.words[row, : found.first_wrong[row]].copy()
                    self.shortest = int(sample.starts[row]), word

    def rows(self, otherwise: str) -> tuple[DepthRow, ...]:
        if not any(len(batch[0]) for batch in self.columns):
            raise InputError(otherwise)
        depths, *others = (np.concatenate(parts) for parts in zip(*self.columns, strict=True))
        order = depths.argsort()
        groups = np.split(order, np.flatnonzero(np.diff(depths[order])) + 1)
        return tuple(self._row(int(depths[g[0]]), *(part[g] for part in others)) for g in groups)

    def _row(self, depth: int, margins: Floats, targets: Indices, marks: Indices) -> DepthRow:
        level, followed = self.request.confidence, marks[marks >= 0]
        return DepthRow(
            depth=depth,
            accuracy=estimate(margins > 0, level),
            sequence_accuracy=estimate(followed, level) if len(followed) else None,
            majority=float(np.unique(targets, return_counts=True)[1].max() / len(targets)),
            ties=int((margins == 0).sum()),
            non_finite=int(np.isneginf(margins).sum()),
            margins=distribution(margins),
        )

    def result(self, scope: str, rows: tuple[DepthRow, ...], asked: Sequence[int]) -> DepthAudit:
        notes, untested = self.request.notes, sorted(set(asked) - {row.depth for row in rows})
        if untested:
            listed = ", ".join(map(str, untested[:16])) + ", …" * (len(untested) > 16)
            notes.append(f"Not tested: no word asks for a decision at depths [{listed}].")
        if self.unscored:
            notes.append(f"Not tested: {self.unscored:,} words end where no decision is asked for.")
        if self.share < 1:
            notes.append("With this many classes, sequence accuracy is taken on fewer words.")
        return DepthAudit(
            **self.request.common_fields(scope),
            depths=rows,
            errors=sum(row.accuracy.trials - row.accuracy.successes for row in rows),
            witness=self.request.witness(*self.shortest) if self.shortest else None,
            untested=tuple(untested),
            unscored=self.unscored,
        )
