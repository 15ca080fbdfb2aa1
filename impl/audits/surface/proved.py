"""The audit of a model that is proved right: every count then follows from the task alone."""

import math

import numpy as np

from neuralese.impl.audits.surface.capacity import MAX_CELLS, MAX_LENGTH, splits
from neuralese.impl.audits.surface.signatures import ClassCounts, Folder, ideal_signatures, tabulate
from neuralese.impl.audits.surface.surface import Surface
from neuralese.impl.audits.words import is_unrestricted
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.impl.models.subject import Subject
from neuralese.impl.provers.bracket import prove
from neuralese.impl.provers.finite import closed_states
from neuralese.impl.runtime.budget import Budget
from neuralese.impl.runtime.decisions import Codes, expected_codes, judge, tie_band
from neuralese.impl.runtime.stepper import own_stepper

SHARE = 0.025
MOST_WORK = 60.0
WORK_BEFORE_REFUSAL = 10.0

SHORT_SIDE = 64
"""Where the tables would be too large, they end at this length on each side."""

TABLE_DIGITS = 1000
MOST_DIGITS = 4000
"""Python reads no longer integer from JSON."""

MOST_SUMS = 2**23


def by_proof(
    subject: Subject, history: int, horizon: int, seconds: float, budget: float
) -> Surface | None:
    """None if no proof is found. `seconds` is what enumeration costs, or inf if it is refused."""
    work = WORK_BEFORE_REFUSAL if seconds == math.inf else min(MOST_WORK, SHARE * seconds)
    work = min(work, budget)
    if certificate := prove(subject, work, depth=max(1, history + horizon)):
        return flawless(subject, history, horizon, f"proof ({certificate.proof.method})")
    if subject.graph is None and closed_states(subject, Budget(work)):
        return flawless(subject, history, horizon, "proof (finitely many states)")
    return None


def flawless(subject: Subject, history: int, horizon: int, method: str = "proof") -> Surface:
    """What the audit finds if every non-empty word is right. The starts themselves are run."""
    machine, stepper = subject.machine, own_stepper(subject)
    digits = (history + horizon) * math.log10(machine.letters)
    large = (history + 1) * (horizon + 1) > MAX_CELLS or digits > TABLE_DIGITS
    if large or not _countable(machine, history + horizon):
        history, horizon = min(history, SHORT_SIDE), min(horizon, SHORT_SIDE)
    expected = expected_codes(machine)[machine.starts]
    entries = judge(*stepper.logits(stepper.initial(), 0), tie_band(stepper.epsilon, 0), expected)

    def at_entry(count: int) -> Indices:
        return np.array([count, *[0] * (history + horizon)])

    return Surface(
        history=history,
        horizon=horizon,
        method=method,
        decisions=np.array(_decisions(machine, history + horizon), dtype=object),
        errors=at_entry(int((entries.codes != expected).sum())),
        near_ties=at_entry(entries.near_ties),
        non_finite=at_entry(entries.non_finite),
        counts=_classes(machine, entries.codes, history, horizon),
        failure=None,
    )


def total_decisions(machine: Machine, history: int, horizon: int) -> int | None:
    """Over a whole rectangle; None if the number is too long to write or to work out."""
    longest, letters = history + horizon, machine.letters
    if longest * math.log10(letters) > MOST_DIGITS:
        return None
    if is_unrestricted(machine):
        sides = (
            (letters ** (side + 1) - 1) // (letters - 1) if letters > 1 else side + 1
            for side in (history, horizon)
        )
        return len(machine.starts) * math.prod(sides)
    if not _countable(machine, longest):
        return None
    counts = zip(_decisions(machine, longest), splits(history, horizon), strict=True)
    return sum(count * ways for count, ways in counts)


def _countable(machine: Machine, longest: int) -> bool:
    cheap = is_unrestricted(machine) or longest * machine.transitions.size <= MOST_SUMS
    return cheap and longest <= MAX_LENGTH


def _decisions(machine: Machine, longest: int) -> list[int]:
    """How many words of each length ask for a decision, exactly."""
    if is_unrestricted(machine):
        return [len(machine.starts) * machine.letters**length for length in range(longest + 1)]
    letters, sources = np.nonzero(machine.transitions != UNDEFINED)
    reaching, found = np.bincount(machine.starts, minlength=machine.states).astype(object), []
    for _ in range(longest + 1):
        found.append(int(reaching[machine.observations != UNDEFINED].sum()))
        before, reaching = reaching, np.zeros(machine.states, dtype=object)
        np.add.at(reaching, machine.transitions[letters, sources], before[sources])
    return found


def _classes(machine: Machine, entries: Codes, history: int, horizon: int) -> ClassCounts:
    """A history counts where its state is first reached. A start keeps its own decision."""
    levels, seen = [machine.starts], np.append(np.zeros(machine.states, bool), True)
    while len(levels) <= history and len(levels[-1]):
        after = np.unique(machine.transitions[:, levels[-1]])
        levels.append(after[~seen[after]])
        seen[after] = True
    states = np.concatenate(levels)
    lengths = np.repeat(np.arange(len(levels)), [len(level) for level in levels])
    wrong = np.zeros(len(states), dtype=np.uint64)
    wrong[: len(entries)] = entries.astype(np.uint64) - expected_codes(machine)[machine.starts]
    ideals = (ideal[states] for ideal in ideal_signatures(machine, Folder(machine, horizon)))
    return tabulate(((ideal + wrong, ideal) for ideal in ideals), lengths, history, horizon)
