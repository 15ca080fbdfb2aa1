"""Searching for boxes to which a nonlinear model keeps returning.

Sampled states are grouped by task state, and each group gets a box. A word that strays from the
boxes makes the nearest one grow. A box is split if one of its words is undecided, or too many
of them stay outside.
"""

from contextlib import suppress

import numpy as np

from neuralese.impl.certificates.boxes import Boxes
from neuralese.impl.certificates.regions import Frontier, Words
from neuralese.impl.certificates.rounding import Reals, Rejected, require
from neuralese.impl.graphs.builders import graph_of
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import ArrayModel
from neuralese.impl.machines.machine import UNDEFINED, Machine
from neuralese.impl.provers.work import SetWork, is_small
from neuralese.impl.provers.writing import certificate_of, written
from neuralese.impl.runtime.budget import Budget
from neuralese.impl.runtime.stepping import GraphStepper
from neuralese.spec.certificate import Certificate, Regions

SAMPLED_NUMBERS = 2**21
RUNS = 4
RUN_LENGTH = 32
WARM_UP = 4
ORDER = 3
PADDING = 0.1
LEAST_PADDING = 1e-3
PATIENCE = 8
"""Letters after which a word whose centre is in no box counts as having strayed."""

VISITS = 100
"""Words outside the boxes, per letter of the alphabet, before their source is split."""

MAX_BOXES = 4096
MAX_DIMENSION = 512


def applies(graph: Graph) -> bool:
    """For nonlinear steps. A linear or a switching one has provers of its own."""
    smooth = graph.dynamics not in ("linear", "projective", "retract")
    return smooth and graph.dimension <= MAX_DIMENSION and is_small(graph)


def prove_regions(
    model: Graph | ArrayModel, machine: Machine, budget: Budget | None = None
) -> Certificate | None:
    """A certificate for all depths, or None."""
    with np.errstate(all="ignore"), suppress(Rejected):
        return certificate_of(
            _Search(graph_of(model), machine, budget or Budget()).run(), "all", model, machine
        )
    return None


def _samples(model: Graph, machine: Machine) -> Boxes:
    """States along words that often repeat themselves, since extremes lie at the ends of runs.

    Rows are redrawn so that rare task states are seen as often as others.
    """
    stepper = GraphStepper(model)
    rng, found = np.random.default_rng(0), []
    latents, states = stepper.initial(), machine.starts
    count = min(1024, max(16, SAMPLED_NUMBERS // (RUNS * RUN_LENGTH * model.dimension)))
    for _ in range(RUNS):
        weights = 1 / np.bincount(states)[states]
        rows = rng.choice(len(states), count, p=weights / weights.sum())
        run, places = latents[:, rows], states[rows]
        loops = rng.integers(machine.letters, size=(RUN_LENGTH, count))
        periods = rng.choice([1, 2, 3, 4, RUN_LENGTH], count)
        for step in range(RUN_LENGTH):
            letters = loops[step % periods, np.arange(count)]
            run, places = stepper.step(run, letters), machine.step(places, letters)
            points = run.T.astype(float)
            found.append(Boxes(places, points, points).rows(places != UNDEFINED))
        recent = Boxes.joined(found[-RUN_LENGTH:])
        if not len(recent.states):
            break
        latents, states = recent.low.T.astype(model.dtype), recent.states
    return Boxes.joined(found[WARM_UP:])


class _Region:
    """A padded box around some points. Its words return to the regions that it rests on."""

    def __init__(self, state: int, points: Reals, padding: float = 1.0) -> None:
        self.state, self.points, self.padding = state, points[:0], padding
        self.rests_on: set[_Region] = set()
        self.steps = 1
        self.absorb(points)

    def absorb(self, points: Reals) -> None:
        """The box only grows, so what rested on it still does."""
        self.points = np.vstack([self.points, points])
        low, high = self.points.min(axis=0), self.points.max(axis=0)
        margin = self.padding * (PADDING * (high - low + np.mean(high - low) / 2) + LEAST_PADDING)
        self.box = Boxes(np.array([self.state]), (low - margin)[None], (high + margin)[None])

    def refined(self) -> "list[_Region]":
        """Two halves across the widest coordinate; for a single point, a thinner box."""
        widths = np.ptp(self.points, axis=0)
        if not widths.max() > LEAST_PADDING:
            require(self.padding > 0.01, "a single point is undecided")
            return [_Region(self.state, self.points, self.padding / 4)]
        widest = self.points[:, widths.argmax()]
        upper = widest > widest.min() + widths.max() / 2
        return [_Region(self.state, self.points[half]) for half in (upper, ~upper)]


def _boxes(regions: list[_Region]) -> Boxes:
    return Boxes.joined([region.box for region in regions])


class _Search:
    def __init__(self, model: Graph, machine: Machine, budget: Budget) -> None:
        self.model, self.machine, self.budget = model, machine, budget
        self.work, sampling = SetWork(model), 0.03 + 40_000 * GraphStepper(model).seconds
        require(budget.affords(sampling), "the budget is spent")
        budget.spend(sampling)
        samples = _samples(model, machine)
        require(np.abs(samples.low) < 1e6, "the states grow without bound")
        states = np.unique(samples.states).tolist()
        require(0 < len(states) <= MAX_BOXES, "the task has too many states")
        self.regions = [_Region(state, samples.low[samples.states == state]) for state in states]
        starts = zip(machine.starts.tolist(), model.initial.astype(float), strict=True)
        self.starts = [_Region(state, point[None], 0) for state, point in starts]

    def run(self) -> Regions:
        """New and grown regions go first. Those that rested on a split one wait their turn."""
        fresh, stale = set(self.regions), set(self.starts)
        while sources := self._among(fresh) or self._among(stale):
            failed, strayed, strays = self._explore(sources)
            parts = [part for region in sources if region in failed for part in region.refined()]
            self.regions = [region for region in self.regions if region not in failed] + parts
            fresh = set(parts) | self._absorb(strays) | strayed
            stale -= set(sources)
            stale |= {region for region in self.regions + self.starts if region.rests_on & failed}
            require(len(self.regions) <= MAX_BOXES, "there are too many boxes")
        steps = max(region.steps for region in self.regions + self.starts)
        return Regions(boxes=written(_boxes(self.regions)), steps=steps, order=ORDER)

    def _among(self, chosen: set[_Region]) -> list[_Region]:
        return [region for region in self.regions + self.starts if region in chosen]

    def _explore(self, sources: list[_Region]) -> tuple[set[_Region], set[_Region], Boxes]:
        """The sources that failed, those from which a word strayed, and where it went."""
        boxes, walk = _boxes(self.regions), Frontier(self.model, self.machine, ORDER)
        walk.extend(Words.empty(_boxes(sources), ORDER))
        failed, visits = np.zeros(len(sources), dtype=bool), np.zeros(len(sources))
        strays, origins = [boxes.rows(slice(0))], [np.zeros(0, dtype=np.int64)]
        for region in sources:
            region.rests_on = set()
        while walk.pending:
            require(not self.budget.passed, "the budget is spent")
            words = walk.advance()
            rows = len(words.states)
            self.budget.spend(
                self.work.of(rows, words.latents.order) + 2e-8 * rows * boxes.low.size / 8
            )
            failed[words.sources[~walk.decided(words)]] = True
            holders = boxes.holders(words.boxes())
            for source, holder in set(zip(words.sources.tolist(), holders.tolist(), strict=True)):
                if holder >= 0:
                    sources[source].steps = max(sources[source].steps, words.length)
                    sources[source].rests_on.add(self.regions[holder])
            outside = (holders < 0) & ~failed[words.sources]
            if words.length >= PATIENCE:
                centres = Boxes(words.states, words.latents.centre, words.latents.centre)
                lost = outside & ~boxes.hold(centres)
                strays.append(centres.rows(lost))
                origins.append(words.sources[lost])
                outside &= ~lost
            visits += np.bincount(words.sources[outside], minlength=len(visits))
            failed |= visits > VISITS * self.machine.letters
            walk.extend(words.rows(outside & ~failed[words.sources]))
        origin = np.concatenate(origins)
        strayed = {sources[index] for index in origin.tolist()}
        kept = Boxes.joined(strays).rows(~failed[origin])
        return {sources[index] for index in np.flatnonzero(failed)}, strayed, kept

    def _absorb(self, strays: Boxes) -> set[_Region]:
        """Add each point to the nearest region of its task state, or to a new one."""
        grown, boxes = set(), _boxes(self.regions)
        self.budget.spend(len(strays.states) * (3e-4 + 1e-8 * boxes.low.size))
        require(not self.budget.passed, "the budget is spent")
        for state, point in zip(strays.states.tolist(), strays.low, strict=True):
            if state not in boxes.states:
                self.regions.append(_Region(state, point[None]))
                boxes = _boxes(self.regions)
            distances = np.maximum(boxes.low - point, point - boxes.high).clip(0).sum(axis=1)
            region = self.regions[np.where(boxes.states == state, distances, np.inf).argmin()]
            region.absorb(point[None])
            grown.add(region)
        return grown
