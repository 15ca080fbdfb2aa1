"""Identity loops inserted after random histories, beside controls that differ in one letter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuralese.impl.audits.estimates import distribution, estimate
from neuralese.impl.audits.geometry import gains
from neuralese.impl.audits.identities import LONGEST_LOOP, Loop, derive_loops
from neuralese.impl.audits.loops import Baseline, Detour, repeated
from neuralese.impl.audits.rollouts import Rollout
from neuralese.impl.audits.sampled.request import (
    LONGEST_WORD,
    Request,
    ascending,
    whole,
)
from neuralese.impl.audits.suffixes import Suffixes
from neuralese.impl.audits.words import Sample, draw, letters_avoiding
from neuralese.impl.machines.machine import UNDEFINED, Machine
from neuralese.impl.models.interface import Array
from neuralese.impl.models.libraries import on_host
from neuralese.impl.models.states import dimension, row_numbers
from neuralese.spec.errors import InputError
from neuralese.spec.interventions import Control, Insertion, LoopAudit, LoopReport, LoopRow, Reveal
from neuralese.spec.witness import Witness

WIDEST_SUFFIXES = 2**12
LONGEST_SUFFIX = 32
MOST_LOOPS = 1024
GAIN_OPERATIONS = 2**28
"""Cases times the cube of the dimension: gains of a wide state are taken on fewer cases."""
WIDEST_GAIN_STATE = 2048


def audit_loops(
    request: Request,
    loops: int | Sequence[Sequence[str]],
    repeats: Sequence[int],
    history: int,
    horizon: int,
    width: int,
) -> LoopAudit:
    """`loops` is how many to derive from the task, or the words themselves."""
    repeats = ascending("repeats", repeats, 1, LONGEST_WORD)
    history = whole("history", history, 0, LONGEST_WORD)
    horizon = whole("horizon", horizon, 0, LONGEST_SUFFIX)
    width = whole("width", width, 1, WIDEST_SUFFIXES)
    machine = request.minimal
    chosen = _choose(machine, loops)
    suffixes = Suffixes.sampled(machine.letters, horizon, width, request.rng)
    lengths = [history + len(loop.word) * repeats[-1] for loop in chosen]
    whole("the longest word", max(lengths), 0, LONGEST_WORD)
    decisions = request.samples * 2 * len(chosen) * (1 + len(repeats)) * len(suffixes)
    size = row_numbers(request.subject.model.initial())
    with request.working(
        "loops",
        steps=request.samples * sum(lengths) + decisions,
        decisions=decisions,
        held=request.samples * (16 * len(suffixes) + history + 16 * size),
        longest=max(lengths) + horizon,
    ):
        reports = tuple(
            _Trial.of(request, loop, history, suffixes).report(repeats) for loop in chosen
        )
    every = len(suffixes) == sum(machine.letters**length for length in range(horizon + 1))
    scope = (
        f"Hard decisions on {request.samples:,} random histories per loop, then the loop or its "
        f"control, then {'all' if every else 'a sample of'} {len(suffixes):,} suffixes of up to "
        f"{horizon} letters. Other loops, repeats and histories are not covered."
    )
    inserted = [part for r in reports for row in r.rows for part in (row.loop, row.control) if part]
    return LoopAudit(
        **request.common_fields(scope),
        loops=reports,
        errors=sum(r.baseline_errors for r in reports) + sum(part.errors for part in inserted),
        witness=_shortest_witness(request, reports),
    )


def _choose(machine: Machine, loops: int | Sequence[Sequence[str]]) -> list[Loop]:
    if not isinstance(loops, Sequence):
        if derived := derive_loops(machine, whole("loops", loops, 1, MOST_LOOPS)):
            return derived
        raise InputError(f"no word of 1 to {LONGEST_LOOP:,} letters returns the task to a state")
    if not loops or not all(loops):
        raise InputError("give at least one loop, and at least one letter in each")
    given = [Loop.of(machine, machine.encode(word).tolist()) for word in loops]
    for loop in given:
        if not loop.fixed.any():
            spelled = " ".join(machine.spell(loop.word))
            raise InputError(f"{spelled} is no loop: it returns no reachable state to itself")
    return given


def _shortest_witness(request: Request, reports: Sequence[LoopReport]) -> Witness | None:
    starts = request.subject.machine.starts.tolist()
    words = [
        (error.start, error.history + report.word * row.repeats + error.suffix)
        for report in reports
        for row in report.rows
        if (error := row.first_error)
    ]
    if not words:
        return None
    start, word = min(words, key=lambda found: len(found[1]))
    return request.witness(starts.index(start), request.subject.machine.encode(word))


@dataclass(frozen=True)
class _Trial:
    """One loop, and cases whose histories end in states that it returns."""

    request: Request
    loop: Loop
    sample: Sample
    baseline: Baseline

    @classmethod
    def of(cls, request: Request, loop: Loop, history: int, suffixes: Suffixes) -> "_Trial":
        machine, sample = request.minimal, None
        while sample is None:  # a reachable state on a cycle is met again at some greater length
            sample = draw(
                machine, history, request.samples, request.rng, ends=loop.fixed, balanced=True
            )
            history += 1
        baseline = Baseline(request.begin(machine, sample.starts).after(sample.words), suffixes)
        if not baseline.continuations.asked:
            spelled = " ".join(machine.spell(loop.word))
            raise InputError(f"the task asks for no decision within the horizon after {spelled}")
        return cls(request, loop, sample, baseline)

    def report(self, repeats: Sequence[int]) -> LoopReport:
        base, word = self.baseline.base, np.array(self.loop.word)
        before_last = base.machine.run(base.truth, word[None, :-1])
        letters = letters_avoiding(base.machine, before_last, base.truth, self.request.rng)
        changed = np.flatnonzero(letters != UNDEFINED)
        dropped = np.flatnonzero(before_last != base.truth)
        matched = changed if len(changed) else dropped
        ending = letters[changed, None] if len(changed) else word[:0]
        kind: Control = "last letter changed" if len(changed) else "last letter dropped"
        against = Baseline(base.take(matched), self.baseline.suffixes) if len(matched) else None
        rows = []
        for count, (short, end) in zip(repeats, repeated(base, word, repeats), strict=True):
            control = against.compare(short.take(matched).after(ending)) if against else None
            rows.append(self._row(count, self.baseline.compare(end), control))
        return LoopReport(
            word=base.machine.spell(word),
            everywhere=self.loop.everywhere,
            history=self.sample.words.shape[1],
            baseline_errors=int(self.baseline.continuations.wrong.sum()),
            control=kind if against else None,
            **self._gains(base),
            rows=tuple(rows),
        )

    def _row(self, repeats: int, detour: Detour, control: Detour | None) -> LoopRow:
        return LoopRow(
            repeats=repeats,
            tokens=repeats * len(self.loop.word),
            survival=estimate(detour.survived[_judged(detour)], self.request.confidence),
            loop=self._insertion(detour),
            control=self._insertion(control) if control and control.continuations.asked else None,
            first_error=self._first_error(detour),
        )

    def _insertion(self, detour: Detour) -> Insertion:
        seen, judged, lengths = (
            detour.continuations,
            _judged(detour),
            self.baseline.suffixes.lengths,
        )
        revealing = lengths[on_host(seen.first_wrong[~seen.members])]
        return Insertion(
            correct=estimate(seen.members[judged], self.request.confidence),
            decisions=seen.asked,
            errors=int(seen.wrong.sum()),
            revealed_at=tuple(np.bincount(revealing, minlength=lengths[-1] + 1).tolist()),
            margins=distribution(seen.worst[judged]),
            erosion=distribution(detour.erosion[judged]),
            angle=distribution(detour.angles),
        )

    def _first_error(self, detour: Detour) -> Reveal | None:
        """The worst case of the first suffix, in shortlex order, at which any case is wrong."""
        seen, task = detour.continuations, self.request.subject.machine
        if seen.members.all():
            return None
        suffix = int(seen.first_wrong[~seen.members].min())
        row = int(seen.margins[:, suffix].argmin())
        margin = float(seen.margins[row, suffix])
        start = int(task.starts[self.sample.starts[row]])
        return Reveal(
            start=start,
            start_name=task.state_name(start),
            history=task.spell(self.sample.words[row]),
            suffix=task.spell(self.baseline.suffixes.words[suffix]),
            margin=margin if np.isfinite(margin) else None,
        )

    def _gains(self, base: Rollout) -> dict[str, Any]:
        size, word = dimension(base.state), np.array(self.loop.word)
        if size != dimension(base.after(word).state) or not size:
            reason = "No angles or gains: the model's state is not a vector of fixed size."
        elif size > WIDEST_GAIN_STATE:
            reason = f"No gains: the state has over {WIDEST_GAIN_STATE:,} dimensions."
        else:
            cases = np.arange(len(base))[: max(1, GAIN_OPERATIONS // (size**3 * len(word)))]
            try:
                found = gains(base.take(cases), word)
            except (InputError, RuntimeError):
                reason = "No gains: gradients do not flow through the model's step."
            else:
                tangent, state = distribution(found.tangent), distribution(found.state)
                return {"tangent_gain": tangent, "state_gain": state}
        self.request.notes.append(reason)
        return {"tangent_gain": None, "state_gain": None}


def _judged(detour: Detour) -> Array:
    """The cases that are asked for at least one decision."""
    return (detour.continuations.decisions != UNDEFINED).any(1)
