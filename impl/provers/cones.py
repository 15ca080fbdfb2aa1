"""Searching for the longest chain of cones."""

from contextlib import suppress

import numpy as np

from neuralese.impl.arrays.model import OperatorArrays
from neuralese.impl.certificates.cones import Chain, Position
from neuralese.impl.certificates.operators import Operators
from neuralese.impl.certificates.rounding import OWN, Reals, Rejected
from neuralese.impl.machines.machine import Indices, Machine
from neuralese.impl.provers.budget import NEVER, Deadline
from neuralese.impl.provers.frames import candidate_frames
from neuralese.impl.provers.writing import certificate_of
from neuralese.spec.certificate import MAX_DEPTH, Certificate, Cones, Frame, Stage

TRIAL_NUMBERS = 2**16
FINAL_NUMBERS = 2**20
"""The sizes of a block's maps while frames are compared, and for the proof itself."""

LONGEST_BLOCK = 16
WIDTH = 2.0
"""The tangent of the angle that a radius of 1 stands for."""

STRIDE = 0.01
"""How much the radii grow in a stage of many blocks."""

MAX_STAGES = 400


def prove_cones(
    model: OperatorArrays, machine: Machine, deadline: Deadline = NEVER
) -> Certificate | None:
    """The deepest certificate found, or None. Without a deadline the search is deterministic."""
    search = _Search(Operators(model), machine, deadline)
    with np.errstate(all="ignore"):
        search.attempt((), _block(model, machine, len(machine.starts), TRIAL_NUMBERS))
        trial, final = (
            _block(model, machine, machine.states, n) for n in (TRIAL_NUMBERS, FINAL_NUMBERS)
        )
        scored = []
        with suppress(Rejected, np.linalg.LinAlgError):
            for states, bases in candidate_frames(search.operators, machine):
                frames = _frames(states, bases)
                scored.append((search.attempt(frames, trial), frames))
        if scored:
            frames = max(scored, key=lambda pair: pair[0])[1]
            for block in sorted({final, 1} - {trial}, reverse=True):
                search.attempt(frames, block)
        if search.proof is None:
            return None
        depth = "all" if search.depth > MAX_DEPTH else search.depth
        return certificate_of(search.proof, depth, model, machine)


def _block(model: OperatorArrays, machine: Machine, frames: int, numbers: int) -> int:
    """The longest block whose maps hold no more than that many numbers, and at least 1."""
    each = frames * model.dimension * max(model.dimension, len(model.readout), 8)
    fitting = (b for b in range(1, LONGEST_BLOCK + 1) if machine.letters**b * each <= numbers)
    return max(fitting, default=1)


def _frames(states: Indices, bases: Reals) -> tuple[Frame, ...]:
    bases = np.concatenate([bases[:, :1], WIDTH * bases[:, 1:]], axis=1)
    pairs = zip(states.tolist(), bases.tolist(), strict=True)
    return tuple(Frame(state=state, basis=tuple(map(tuple, basis))) for state, basis in pairs)


class _Search:
    """Keeps the best proof so far. A depth past `MAX_DEPTH` stands for all depths."""

    def __init__(self, operators: Operators, machine: Machine, deadline: Deadline) -> None:
        self.operators, self.machine, self.deadline = operators, machine, deadline
        self.depth = 0
        self.proof: Cones | None = None

    def attempt(self, frames: tuple[Frame, ...], block: int) -> float:
        """Chain these frames as far as they go. Between equal depths, narrower cones score more."""
        if self.depth > MAX_DEPTH or self.deadline.passed:
            return 0
        try:
            chain = Chain(self.operators, self.machine, frames, block)
        except Rejected:
            return 0
        stages, here, endless = self._extend(chain)
        depth = MAX_DEPTH + 1 if endless else min(here.depth + chain.safe_letters(here), MAX_DEPTH)
        if depth > self.depth:
            self.depth, self.proof = depth, Cones(block=block, frames=frames, stages=tuple(stages))
        return depth - (here.radii / chain.later.safe[0]).max(initial=0) / 10 if stages else depth

    def _extend(self, chain: Chain) -> tuple[list[Stage], Position, bool]:
        stages: list[Stage] = []
        here = chain.origin
        with suppress(Rejected):
            while len(stages) < MAX_STAGES and here.depth < MAX_DEPTH and not self.deadline.passed:
                stage = _stage(1, _next_radii(chain, here))
                before, here = here, chain.advance(here, stage)
                stages.append(stage)
                if chain.repeats(before, here):
                    return stages, here, True
                if before.depth and (stride := _stride(chain, before, here)):
                    stages.append(stride[0])
                    here = stride[1]
        return stages, here, False


def _stage(blocks: int, radii: Reals) -> Stage:
    if not (radii <= 1).all():
        raise Rejected("the cones are too wide")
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


def _stride(chain: Chain, before: Position, here: Position) -> tuple[Stage, Position] | None:
    """Many blocks in one stage, where single blocks widen the cones too slowly to list them."""
    growth = max(np.mean(here.radii - before.radii), OWN)
    count = int(min(STRIDE / growth, MAX_DEPTH // chain.block))
    arrivals = chain.arrivals[1]
    while count >= 4:
        far = here.radii + count * growth
        ends = [
            arrivals.needed(r, r + growth, (2 * count * growth) ** 2 / 4) - r
            for r in (here.radii, far)
        ]
        step = max(np.max(ends), 0) * 1.01 + 4 * OWN
        with suppress(Rejected):
            stage = _stage(count, here.radii + count * step)
            return stage, chain.advance(here, stage)
        count //= 4
    return None
