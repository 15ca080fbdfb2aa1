"""Searching for the longest chain of cones."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from neuralese.impl.certificates.cones import MAX_NUMBERS, Chain, Position
from neuralese.impl.certificates.operators import Operators
from neuralese.impl.certificates.rounding import OWN, Reals, Rejected, require
from neuralese.impl.graphs.builders import graph_of
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import ArrayModel, OperatorArrays
from neuralese.impl.machines.machine import Indices, Machine
from neuralese.impl.provers.frames import candidate_frames
from neuralese.impl.provers.work import is_small
from neuralese.impl.provers.writing import certificate_of
from neuralese.impl.runtime.budget import Budget
from neuralese.spec.certificate import MAX_DEPTH, Certificate, Cones, Depth, Frame, Stage

TRIAL_NUMBERS = 2**16
FINAL_NUMBERS = 2**20
"""The sizes of a block's maps while frames are compared, and for the proof itself."""

LONGEST_BLOCK = 16
TRIAL_WIDTH = 2.0
WIDTHS = (0.1, 8.0)
"""The tangent of the angle that a radius of 1 stands for. Wide frames magnify rounding."""

TRIAL_STRIDE = 0.05
FINAL_STRIDE = 0.02
"""How much the radii grow in a stage of many blocks."""

FRAME_WORK = 2e-4
CHAIN_WORK = 4e-7
STAGE_WORK = 2e-8
"""For each number of a block's maps: to build the chain, and to try one stage."""

MAX_STAGES = 400
DEEP = 2000
"""Past this depth rounding may be what widens the cones, and single letters then lose least."""


def applies(graph: Graph) -> bool:
    return is_small(graph) and graph.dynamics in ("linear", "projective")


def prove_cones(
    given: Graph | ArrayModel, machine: Machine, budget: Budget | None = None
) -> Certificate | None:
    """The deepest certificate found, or None."""
    model = graph_of(given).arrays
    assert isinstance(model, OperatorArrays)
    search = _Search(Operators(model), machine, budget or Budget())
    with np.errstate(all="ignore"):
        search.attempt((), _block(model, machine, len(machine.starts), TRIAL_NUMBERS))
        with suppress(Rejected, np.linalg.LinAlgError):
            search.try_frames()
    if search.proof is None:
        return None
    depth: Depth = "all" if search.depth > MAX_DEPTH else search.depth
    return certificate_of(search.proof, depth, model, machine)


def _block(model: OperatorArrays, machine: Machine, frames: int, numbers: int) -> int:
    """The longest block whose maps hold no more than that many numbers, and at least 1."""
    each = frames * model.dimension * max(model.dimension, len(model.readout), 8)
    fitting = (b for b in range(1, LONGEST_BLOCK + 1) if machine.letters**b * each <= numbers)
    return max(fitting, default=1)


def _frames(states: Indices, bases: Reals, width: float) -> tuple[Frame, ...]:
    bases = np.concatenate([bases[:, :1], width * bases[:, 1:]], axis=1)
    require(np.isfinite(bases), "a frame is not finite")
    pairs = zip(states.tolist(), bases.tolist(), strict=True)
    return tuple(Frame(state=state, basis=tuple(map(tuple, basis))) for state, basis in pairs)


class _Outcome(NamedTuple):
    depth: float
    """Between equal depths, narrower cones score a little more."""
    safe: float = 1.0
    """The widest radius at which any frame still decides."""


class _Search:
    """Keeps the best proof so far. A depth past `MAX_DEPTH` stands for all depths."""

    def __init__(self, operators: Operators, machine: Machine, budget: Budget) -> None:
        self.operators, self.machine, self.budget = operators, machine, budget
        self.depth = 0
        self.proof: Cones | None = None

    def try_frames(self) -> None:
        """Compare frames on short blocks, then take the best as far as long blocks go."""
        model, machine, scored = self.operators.model, self.machine, []
        work = FRAME_WORK * machine.states
        if not (self._affordable(machine.states, 1, times=4) and self.budget.affords(work)):
            return
        self.budget.spend(work)
        for states, bases in candidate_frames(self.operators, machine):
            block = _block(model, machine, len(states), TRIAL_NUMBERS)
            outcome = self.attempt(_frames(states, bases, TRIAL_WIDTH), block, TRIAL_STRIDE)
            scored.append((outcome, states, bases))
            if outcome.depth > DEEP or not self._affordable(len(states), block, times=3):
                break
        if not scored:
            return
        outcome, states, bases = max(scored, key=lambda entry: entry[0].depth)
        frames = _frames(states, bases, float(np.clip(TRIAL_WIDTH * outcome.safe, *WIDTHS)))
        deep = outcome.depth > DEEP
        block = _block(model, machine, len(states), TRIAL_NUMBERS if deep else FINAL_NUMBERS)
        self.attempt(frames, block)
        if block > 1:
            self.attempt(frames, 1)

    def attempt(
        self, frames: tuple[Frame, ...], block: int, stride: float = FINAL_STRIDE
    ) -> _Outcome:
        """Chain these frames as far as they go."""
        if self.depth > MAX_DEPTH or not self._affordable(len(frames), block):
            return _Outcome(0)
        numbers = self._numbers(len(frames), block)
        self.budget.spend(0.01 + CHAIN_WORK * numbers)
        try:
            chain = Chain(self.operators, self.machine, frames, block)
        except Rejected:
            return _Outcome(0)
        stages, here, endless = self._extend(chain, stride, 1e-3 + STAGE_WORK * numbers)
        depth = MAX_DEPTH + 1 if endless else min(here.depth + chain.safe_letters(here), MAX_DEPTH)
        if depth > self.depth:
            self.depth, self.proof = depth, Cones(block=block, frames=frames, stages=tuple(stages))
        safe = chain.later.safe[0]
        if not (stages and len(safe) and (safe > 0).all()):
            return _Outcome(depth)
        return _Outcome(depth - (here.radii / safe).max() / 10, safe.max())

    def _affordable(self, frames: int, block: int, times: int = 1) -> bool:
        """Building a chain cannot be interrupted, so it is begun only if it should end in time."""
        numbers = self._numbers(frames, block)
        return numbers <= MAX_NUMBERS and self.budget.affords(times * numbers * CHAIN_WORK)

    def _numbers(self, frames: int, block: int) -> int:
        model = self.operators.model
        maps: int = self.machine.letters**block * max(frames, len(self.machine.starts))
        return maps * model.dimension * max(model.dimension, len(model.readout) // 8)

    def _extend(
        self, chain: Chain, stride: float, work: float
    ) -> tuple[list[Stage], Position, bool]:
        stages: list[Stage] = []
        here = chain.origin
        with suppress(Rejected):
            while len(stages) < MAX_STAGES and here.depth < MAX_DEPTH and not self.budget.passed:
                self.budget.spend(work)
                stage = _stage(1, _next_radii(chain, here))
                before, here = here, chain.advance(here, stage)
                stages.append(stage)
                if chain.repeats(before, here):
                    return stages, here, True
                if before.depth and (leap := _leap(chain, before, here, stride)):
                    stages.append(leap[0])
                    here = leap[1]
        return stages, here, False


def _stage(blocks: int, radii: Reals) -> Stage:
    require(radii <= 1, "the cones are too wide")
    return Stage(blocks=blocks, radii=tuple(radii.tolist()))


def _next_radii(chain: Chain, here: Position) -> Reals:
    """Radii that hold the images of one more block. The need barely depends on the guess."""
    arrivals = chain.arrivals[here.depth > 0]
    guess = here.radii if here.depth else np.zeros(arrivals.frames)
    radii = arrivals.needed(here.radii, guess, 0)
    for _ in range(8):
        needed = arrivals.needed(here.radii, radii, 0)
        if (needed <= radii).all():
            break
        radii = needed + np.abs(needed - radii).max() / 2 + OWN
    return radii


def _leap(
    chain: Chain, before: Position, here: Position, stride: float
) -> tuple[Stage, Position] | None:
    """Many blocks in one stage, where single blocks widen the cones too slowly to list them."""
    growth = max((here.radii - before.radii).sum() / max(len(here.radii), 1), OWN)
    count = int(min(stride / growth, MAX_DEPTH // chain.block))
    arrivals = chain.arrivals[1]
    while count >= 4:
        far = here.radii + count * growth
        ends = [
            arrivals.needed(r, r + growth, (2 * count * growth) ** 2 / 4) - r
            for r in (here.radii, far)
        ]
        step = np.max(ends, initial=0) * 1.01 + 4 * OWN
        with suppress(Rejected):
            stage = _stage(count, here.radii + count * step)
            return stage, chain.advance(here, stage)
        count //= 4
    return None
