"""Patches on random cases, scored only where the patch should change the answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neuralese.impl.audits.estimates import estimate
from neuralese.impl.audits.patches import WIDEST_ROTATION, operator_patches, state_patches
from neuralese.impl.audits.rollouts import Rollout
from neuralese.impl.audits.sampled.request import (
    LONGEST_WORD,
    MOST_HELD,
    Request,
    ascending,
    whole,
)
from neuralese.impl.audits.words import Mask, letters_avoiding
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.impl.models.libraries import on_host
from neuralese.impl.models.states import dimension, row_numbers
from neuralese.spec.errors import InputError
from neuralese.spec.interventions import PatchAudit, PatchReport

OVERSAMPLING = 8
"""Candidates drawn for each case, since a patch need not change the answer."""


def audit_patches(
    request: Request, history: int, horizon: int, units: Sequence[int] | None
) -> PatchAudit:
    history = whole("history", history, 0, LONGEST_WORD)
    horizon = whole("horizon", horizon, 0, LONGEST_WORD)
    initial = request.subject.model.initial()
    size = dimension(initial)
    if units is not None:
        if not size:
            raise InputError("the model's state has no floating-point units to choose from")
        units = ascending("units", units, 0, MOST_HELD)
        if units[-1] >= size:
            raise InputError(f"there is no unit {units[-1]}: the state has units 0 to {size - 1}")
    with request.working(
        "patches",
        steps=request.samples * (4 * history + 12 * horizon),
        decisions=request.samples * 12 * (1 + horizon),
        held=request.samples * (4 * (history + horizon) + 64 + 24 * row_numbers(initial)),
        longest=history + 1 + horizon,
    ):
        state = _patch_states(request, history, horizon, units)
        operator = _patch_operators(request, history, horizon, units)
    for kind, report in (("state", state), ("operator", operator)):
        if report is None:
            request.notes.append(f"No {kind} patch was found that changes the task's answer.")
        elif "equal_norm" not in report.arms:
            request.notes.append("No random controls: the state is not a vector of fixed size.")
    if size > WIDEST_ROTATION:
        request.notes.append(
            f"No conjugated control: the state has over {WIDEST_ROTATION:,} units."
        )
    if state is None and operator is None:
        raise InputError(
            f"no patch after {history} letters changed the answer in any sampled case; "
            "such histories may all end in one state, so try another history"
        )
    part = (
        "The whole state is replaced, so a patch is as accurate as the donor's own run."
        if units is None
        else f"Only {len(units):,} of the state's {size:,} units are replaced."
    )
    scope = (
        f"Up to {request.samples:,} random cases, patched after {history} letters and judged at "
        f"the last of the next {horizon} at which the patch changes the task's answer. {part}"
    )
    return PatchAudit(**request.common_fields(scope), state=state, operator=operator)


@dataclass(frozen=True)
class _Cases:
    """The candidates whose answer a patch changes, their suffixes, and where each is judged."""

    rows: Indices
    suffixes: Indices
    positions: Indices

    @classmethod
    def among(
        cls, machine: Machine, own: Indices, patched: Indices, suffixes: Indices, most: int
    ) -> "_Cases":
        positions = np.full(len(own), -1)
        for position in range(suffixes.shape[1] + 1):
            answers = machine.observe(own), machine.observe(patched)
            differ = (answers[0] != answers[1]) & (np.minimum(*answers) != UNDEFINED)
            positions[differ] = position
            letter = suffixes[:, position : position + 1]
            own, patched = machine.run(own, letter), machine.run(patched, letter)
        rows = np.flatnonzero(positions >= 0)[:most]
        return cls(rows, suffixes[rows], positions[rows])

    def right(self, arm: Rollout) -> Mask:
        right = np.zeros(len(arm), dtype=bool)
        stops = np.unique(self.positions).tolist()
        for stop, rollout in zip(stops, arm.along(self.suffixes, stops), strict=True):
            right |= (self.positions == stop) & (on_host(rollout.margins()) > 0)
        return right

    def report(self, recipient: Rollout, arms: dict[str, Rollout], level: float) -> PatchReport:
        scores = {name: estimate(self.right(arm), level) for name, arm in arms.items()}
        best_control = max(score.high for name, score in scores.items() if name != "patch")
        return PatchReport(
            arms=scores,
            recipient=estimate(self.right(recipient), level),
            specific=scores["patch"].low > best_control,
        )


def _patch_states(
    request: Request, history: int, horizon: int, units: Sequence[int] | None
) -> PatchReport | None:
    """Donor, recipient and wrong donor have independent histories; the suffix is the donor's."""
    machine, count = request.minimal, OVERSAMPLING * request.samples
    sample = request.draw(machine, history + horizon, count)
    histories, suffixes = sample.words[:, :history], sample.words[:, history:]
    reached = machine.run(machine.starts[sample.starts], histories)
    others = np.roll(np.arange(count), count // 2)
    cases = _Cases.among(machine, reached[others], reached, suffixes, request.samples)
    if not len(cases.rows):
        return None
    wrong = others[cases.rows]
    for tried in request.rng.integers(count, size=(OVERSAMPLING, len(wrong))):
        wrong = np.where(reached[tried] != reached[cases.rows], tried, wrong)
    recipient, donor, wrong_donor = (
        request.begin(machine, sample.starts[rows]).after(histories[rows])
        for rows in (others[cases.rows], cases.rows, wrong)
    )
    arms = state_patches(recipient, donor, request.rng, wrong=wrong_donor, units=units)
    return cases.report(recipient, arms, request.confidence)


def _patch_operators(
    request: Request, history: int, horizon: int, units: Sequence[int] | None
) -> PatchReport | None:
    """The drawn word is the counterfactual; the recipient has another letter after the history."""
    machine = request.minimal
    sample = request.draw(machine, history + 1 + horizon, OVERSAMPLING * request.samples)
    histories, replacements = sample.words[:, :history], sample.words[:, history]
    reached = machine.run(machine.starts[sample.starts], histories)
    patched = machine.step(reached, replacements)
    letters = letters_avoiding(machine, reached, patched, request.rng)
    own = np.where(letters == UNDEFINED, UNDEFINED, machine.step(reached, letters))
    cases = _Cases.among(machine, own, patched, sample.words[:, history + 1 :], request.samples)
    if not len(rows := cases.rows):
        return None
    before = request.begin(machine, sample.starts[rows])
    before = before.after(histories[rows])
    arms = operator_patches(before, letters[rows], replacements[rows], request.rng, units=units)
    return cases.report(before.after(letters[rows, None]), arms, request.confidence)
