"""From logits `[classes, rows]` to hard decisions, stored as small codes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine

Codes = NDArray[np.unsignedinteger[Any]]

NOT_ASKED = 0
NO_WINNER = 1
FIRST_CLASS = 2


class Verdicts(NamedTuple):
    codes: Codes
    near_ties: int
    non_finite: int


def code_type(classes: int) -> np.dtype[Any]:
    return np.min_scalar_type(classes + FIRST_CLASS)


def expected_codes(machine: Machine) -> Codes:
    """The right code in each state, followed by that of `UNDEFINED`."""
    observed = np.append(machine.observations, UNDEFINED)
    return target_codes(observed).astype(code_type(len(machine.classes)))


def target_codes(targets: Indices) -> Codes:
    """The code of each class, and `NOT_ASKED` for `UNDEFINED`."""
    return np.where(targets == UNDEFINED, NOT_ASKED, targets + FIRST_CLASS).astype(np.uint32)


def tie_band(epsilon: float, length: int) -> float:
    """How close to a tie, relative to the logits' terms, rounding can carry a word this long."""
    return min(8 * (length + 1) * epsilon, 1 / 16)


def sole_leaders(logits: Floats, bar: Floats, names: Codes) -> Codes:
    """The name of the only logit along the first axis that reaches `bar`; 0 if none or several."""
    reached = (logits >= bar).view(np.uint8).astype(names.dtype, copy=False)
    alone = np.add.reduce(reached, dtype=names.dtype) == 1
    reached *= names
    codes: Codes = np.add.reduce(reached, dtype=names.dtype)
    codes *= alone.view(np.uint8)
    return codes


def judge(logits: Floats, size: Floats | float, band: float, expected: Codes) -> Verdicts:
    """Each row's decision. Only the few rows without a clear, finite winner are looked at twice."""
    top = logits.max(axis=0)
    slack = band * np.maximum(np.abs(top), size)
    names = np.arange(FIRST_CLASS, FIRST_CLASS + len(logits), dtype=expected.dtype)[:, None]
    codes = sole_leaders(logits, top - slack, names)
    near_ties = non_finite = 0
    if not np.isfinite(logits.min() + top.max()):
        codes[~np.isfinite(logits).all(axis=0)] = 0
    if not codes.all():
        unclear = np.flatnonzero((codes == 0) & (expected != NOT_ASKED))
        close = logits.take(unclear, axis=1)
        finite = np.isfinite(close).all(axis=0)
        winners = sole_leaders(close, top[unclear], names) * finite
        codes[unclear] = np.maximum(winners, NO_WINNER)
        near = finite & (np.abs(margins(close, expected[unclear])) <= slack[unclear])
        near |= np.broadcast_to(size, top.shape)[unclear] == np.inf
        near_ties, non_finite = int(near.sum()), int((~finite).sum())
    if not expected.all():
        codes[expected == NOT_ASKED] = NOT_ASKED
    return Verdicts(codes, near_ties, non_finite)


def margins(logits: Floats, expected: Codes) -> Floats:
    """Target logit minus best rival: -inf if a logit is not finite, +inf if nothing is asked.

    A decision is right exactly when its margin is positive, so a tie is wrong.
    """
    targets = np.maximum(expected, FIRST_CLASS).astype(np.int64) - FIRST_CLASS
    places = targets, np.arange(len(expected))
    rivals = logits.copy(order="C" if len(logits) < len(expected) else "F")  # long lines are quick
    broken = ~np.isfinite(rivals).all(axis=0)
    own = rivals[places]
    rivals[places] = -np.inf
    with np.errstate(all="ignore"):
        gaps: Floats = own - rivals.max(axis=0)
    gaps[broken] = -np.inf
    gaps[expected == NOT_ASKED] = np.inf
    return gaps
