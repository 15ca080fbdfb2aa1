"""Searching for boxes to which a nonlinear model keeps returning.

Sampled states are grouped by task state, and each group gets a box. Words that end outside the
boxes make the nearest one grow. A box from which some word cannot be decided is split.
"""

from contextlib import suppress

import numpy as np

from neuralese.impl.arrays.model import ArrayModel, OperatorArrays
from neuralese.impl.arrays.stepping import CellStepper, OperatorStepper
from neuralese.impl.certificates.boxes import Boxes
from neuralese.impl.certificates.regions import Walk, Words
from neuralese.impl.certificates.rounding import Mask, Rejected
from neuralese.impl.machines.machine import UNDEFINED, Machine
from neuralese.impl.provers.budget import Deadline
from neuralese.impl.provers.writing import certificate_of, written
from neuralese.spec.certificate import Certificate, Regions

POPULATION = 128
RUNS = 4
RUN_LENGTH = 32
WARM_UP = 4
ORDER = 2
PADDING = 0.15
MIX = 0.5
LEAST = 1e-3
PATIENCE = 6
VISITS = 200
MAX_BOXES = 1024


def prove_regions(model: ArrayModel, machine: Machine, deadline: Deadline) -> Certificate | None:
    """A certificate for all depths, or None."""
    with np.errstate(all="ignore"), suppress(Rejected):
        if proof := _Search(model, machine, deadline).run():
            return certificate_of(proof, "all", model, machine)
    return None


def prove_unrolled(
    model: ArrayModel, machine: Machine, depth: int, deadline: Deadline
) -> Certificate | None:
    """A certificate for as many letters as can be followed in time, up to `depth`."""
    best, order, goal = None, 0, 1
    with np.errstate(all="ignore"), suppress(Rejected):
        while goal <= depth:
            reached, work = _unroll(Walk(model, machine, order), goal, deadline)
            if reached > (best.steps if best else 0):
                best = Regions(boxes=(), steps=reached, order=order)
            if reached == goal:
                goal = max(goal + 1, min(depth, 2 * goal if work < 2**20 else 0))
            elif order == ORDER or deadline.passed:
                break
            else:
                order = ORDER
    return best and certificate_of(best, best.steps, model, machine)


def _unroll(walk: Walk, depth: int, deadline: Deadline) -> tuple[int, int]:
    """The depth up to which every word is decided, or 0 if time ran out; and the work done."""
    walk.extend(Words.empty(Boxes.starts(walk.model, walk.machine), walk.order))
    while walk.pending:
        if deadline.passed:
            return 0, walk.numbers
        words = walk.advance()
        if not walk.decided(words).all():
            depth = min(depth, words.length - 1)
        if words.length < depth:
            walk.extend(words)
    return depth, walk.numbers


def _samples(model: ArrayModel, machine: Machine) -> Boxes:
    """States along words that often repeat themselves, since extremes lie at the ends of runs.

    Rows are redrawn so that rare task states are seen as often as others.
    """
    stepper = OperatorStepper(model) if isinstance(model, OperatorArrays) else CellStepper(model)
    rng, found = np.random.default_rng(0), []
    latents, states = stepper.initial(), machine.starts
    for _ in range(RUNS):
        weights = 1 / np.bincount(states)[states]
        rows = rng.choice(len(states), POPULATION, p=weights / weights.sum())
        run, places = latents[:, rows], states[rows]
        loops = rng.integers(machine.letters, size=(RUN_LENGTH, POPULATION))
        periods = rng.choice([1, 2, 3, 4, RUN_LENGTH], POPULATION)
        for step in range(RUN_LENGTH):
            letters = loops[step % periods, np.arange(POPULATION)]
            run, places = stepper.step(run, letters), machine.step(places, letters)
            points = run.T.astype(float)
            found.append(Boxes(places, points, points).rows(places != UNDEFINED))
        recent = Boxes.joined(found[-RUN_LENGTH:])
        if not len(recent.states):
            break
        latents, states = recent.low.T.astype(model.dtype), recent.states
    return Boxes.joined(found[WARM_UP:])


class _Search:
    """Groups of points. Each group's box is its hull, padded."""

    def __init__(self, model: ArrayModel, machine: Machine, deadline: Deadline) -> None:
        self.model, self.machine, self.deadline = model, machine, deadline
        samples = _samples(model, machine)
        self.groups = [(s, samples.low[samples.states == s]) for s in np.unique(samples.states)]
        self.padding = PADDING * np.ptp(samples.low, axis=0).mean()

    def run(self) -> Regions | None:
        suspects = np.ones(len(self.groups), dtype=bool)
        while len(self.groups) <= MAX_BOXES:
            boxes = self._boxes()
            whole = suspects.all()
            failed, strays, steps = self._explore(boxes, suspects)
            if self.deadline.passed:
                break
            if whole and not failed.any() and not len(strays.states):
                return Regions(boxes=written(boxes), steps=steps, order=ORDER)
            failed = failed[: len(self.groups)]
            changed = self._absorb(boxes, strays) if not failed.any() else failed
            suspects = self._split(failed, changed)
            if not suspects.any():
                suspects[:] = True
        return None

    def _boxes(self) -> Boxes:
        low = np.array([points.min(axis=0) for _, points in self.groups])
        high = np.array([points.max(axis=0) for _, points in self.groups])
        width = high - low
        padding = PADDING * (width + MIX * width.mean(axis=1, keepdims=True)) + LEAST
        return Boxes(np.array([state for state, _ in self.groups]), low - padding, high + padding)

    def _explore(self, boxes: Boxes, suspects: Mask) -> tuple[Mask, Boxes, int]:
        sources = Boxes.joined([boxes, Boxes.starts(self.model, self.machine)])
        walk = Walk(self.model, self.machine, ORDER)
        active = np.append(suspects, np.full(len(self.machine.starts), suspects.all()))
        walk.extend(Words.empty(sources, ORDER).rows(active))
        failed, strays, steps = np.zeros_like(active), [boxes.rows(slice(0))], 1
        visits = np.zeros(len(active))
        while walk.pending and not self.deadline.passed:
            words = walk.advance()
            steps = max(steps, words.length)
            failed[words.sources[~walk.decided(words)]] = True
            words = words.rows(~failed[words.sources] & ~boxes.hold(words.boxes()))
            visits += np.bincount(words.sources, minlength=len(visits))
            failed |= visits > VISITS
            if words.length >= PATIENCE:
                centres = Boxes(words.states, words.latents.centre, words.latents.centre)
                lost = ~boxes.hold(centres)
                strays.append(centres.rows(lost))
                words = words.rows(~lost)
            walk.extend(words)
        return failed, Boxes.joined(strays), steps

    def _absorb(self, boxes: Boxes, strays: Boxes) -> Mask:
        """Add each point to the nearest group of its task state."""
        changed = np.zeros(len(self.groups), dtype=bool)
        for state, point in zip(strays.states, strays.low, strict=True):
            outside = np.maximum(boxes.low - point, point - boxes.high).clip(0).sum(axis=1)
            nearest = np.where(boxes.states == state, outside, np.inf).argmin()
            self.groups[nearest] = state, np.vstack([self.groups[nearest][1], point])
            changed[nearest] = True
        return changed

    def _split(self, failed: Mask, changed: Mask) -> Mask:
        """Halve each failed group across its widest coordinate. Returns the groups that are new."""
        groups, new = [], []
        for (state, points), split, differs in zip(self.groups, failed, changed, strict=True):
            widest = points[:, np.ptp(points, axis=0).argmax()]
            upper = widest > (widest.min() + widest.max()) / 2
            if split and not upper.any():
                raise Rejected("a single point is undecided")
            parts = [points[upper], points[~upper]] if split else [points]
            groups += [(state, part) for part in parts]
            new += [differs] * len(parts)
        self.groups = groups
        return np.array(new)
