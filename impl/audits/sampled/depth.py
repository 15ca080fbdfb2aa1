"""Accuracy and margins after random words of each length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.audits.estimates import distribution, estimate
from neuralese.impl.audits.sampled.request import LONGEST_WORD, Request, ascending, require_room
from neuralese.impl.audits.words import MOST_BALANCED_CLASSES, draw, is_unrestricted
from neuralese.impl.machines.machine import Indices
from neuralese.impl.progress import progress
from neuralese.spec.errors import InputError
from neuralese.spec.interventions import DepthAudit, DepthRow
from neuralese.spec.witness import Witness

BATCH_ROWS = 4096
BATCH_LETTERS = 2**27
PROGRESS_STEPS = 1024


@dataclass
class _Tally:
    """The batches seen at one depth."""

    margins: list[NDArray[np.float64]] = field(default_factory=list)
    targets: list[Indices] = field(default_factory=list)
    witness: Witness | None = None

    def row(self, depth: int, confidence: float) -> DepthRow:
        margins, targets = np.concatenate(self.margins), np.concatenate(self.targets)
        return DepthRow(
            depth=depth,
            accuracy=estimate(margins > 0, confidence),
            majority=float(np.bincount(targets).max() / len(targets)),
            ties=int((margins == 0).sum()),
            non_finite=int(np.isneginf(margins).sum()),
            margins=distribution(margins),
        )


def audit_depth(request: Request, depths: Sequence[int], *, balanced: bool) -> DepthAudit:
    """Where every word is allowed, one pass over the longest words serves all depths."""
    machine = request.subject.machine
    depths = ascending("depths", depths, 0, LONGEST_WORD)
    uniform = is_unrestricted(machine)
    groups = [depths] if uniform and not balanced else [[depth] for depth in depths]
    steps = request.samples * sum(group[-1] for group in groups)
    require_room(steps=steps, held=request.samples * len(depths))
    tallies: dict[int, _Tally] = {}
    with progress("depth", steps, "steps") as advance:
        for group in groups:
            tallies |= _measure(request, group, balanced, advance)
    if not tallies:
        raise InputError(f"the task asks for no decision at any of the depths {depths}")
    rows = tuple(tally.row(depth, request.confidence) for depth, tally in tallies.items())
    if missing := [depth for depth in depths if depth not in tallies]:
        request.notes.append(f"The task asks for no decision at depths {missing}.")
    if balanced and len(machine.classes) > MOST_BALANCED_CLASSES:
        request.notes.append(f"Over {MOST_BALANCED_CLASSES} classes are not balanced.")
        balanced = False
    if not balanced and rows[-1].majority > 0.9:
        request.notes.append("Nearly all of the longest words end in one class: try --balanced.")
    kind = "uniform words" if uniform else "random walks inside the task"
    scope = (
        f"Hard decisions after {request.samples:,} "
        f"{'words steered to each class equally often' if balanced else kind} per depth, from "
        "random starts. Sampled: a rare error can be missed, and other depths are not covered."
    )
    return DepthAudit(
        **request.common_fields(scope),
        depths=rows,
        errors=sum(row.accuracy.trials - row.accuracy.successes for row in rows),
        witness=next((tally.witness for tally in tallies.values() if tally.witness), None),
    )


def _measure(
    request: Request, depths: list[int], balanced: bool, advance: Callable[[float], object]
) -> dict[int, _Tally]:
    """Tallies for words of the last depth and their prefixes; none if the task has no such word."""
    machine, length = request.subject.machine, depths[-1]
    tallies = {depth: _Tally() for depth in depths}
    stops = sorted({*depths, *range(PROGRESS_STEPS, length, PROGRESS_STEPS)})
    batch = min(BATCH_ROWS, BATCH_LETTERS // max(1, length))
    for first in range(0, request.samples, batch):
        count = min(batch, request.samples - first)
        sample = draw(machine, length, count, request.rng, balanced=balanced)
        if sample is None:
            return {}
        passed = request.begin(machine, sample).along(sample.words, stops)
        for depth, gained, rollout in zip(stops, np.diff([0, *stops]), passed, strict=True):
            advance(count * int(gained))
            if (tally := tallies.get(depth)) is None:
                continue
            margins = np.asarray(rollout.margins(), float)
            tally.margins.append(margins)
            tally.targets.append(rollout.targets)
            if depth and tally.witness is None and margins[row := margins.argmin()] <= 0:
                word = machine.spell(sample.words[row, :depth])
                tally.witness = Witness(start=int(machine.starts[sample.starts[row]]), word=word)
    return tallies
