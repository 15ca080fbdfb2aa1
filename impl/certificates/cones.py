"""Linear and projective models, by cones that widen from one block of letters to the next.

A frame with rows (a, B) and a radius r ≤ 1 is the cone of states x₀(a + e B) with x₀ > 0 and
‖e‖ ≤ r. Every word of a block takes each cone into the next cone of its task state, and decides
rightly after each letter (N7). A start is a frame of one row.
"""

from typing import NamedTuple

import numpy as np

from neuralese.impl.certificates.blocks import Arrivals, Blocks
from neuralese.impl.certificates.operators import Operators
from neuralese.impl.certificates.products import (
    products,
)
from neuralese.impl.certificates.rounding import OWN, Reals, require
from neuralese.impl.graphs.model import OperatorArrays
from neuralese.impl.machines.machine import Machine
from neuralese.spec.certificate import Cones, Depth, Frame, Stage

MAX_NUMBERS = 2**25
MAX_DIMENSION = 2**10


class Position(NamedTuple):
    """After `depth` letters every state lies in these cones. If linear, x₀ lies in `scale`."""

    depth: int
    radii: Reals
    scale: Reals


def check_cones(proof: Cones, depth: Depth, model: OperatorArrays, machine: Machine) -> None:
    chain = Chain(Operators(model), machine, proof.frames, proof.block)
    before = here = chain.origin
    for stage in proof.stages:
        before, here = here, chain.advance(here, stage)
    if depth == "all":
        require(chain.repeats(before, here), "the cones keep widening")
    else:
        require(depth <= here.depth + chain.safe_letters(here), "the cones stop short of the depth")


class Chain:
    """The blocks that leave the starts, and the blocks that leave the frames."""

    def __init__(
        self, operators: Operators, machine: Machine, frames: tuple[Frame, ...], block: int
    ) -> None:
        model, d = operators.model, operators.model.dimension
        require(model.dynamics in ("linear", "projective"), "cones do not fit the dynamics")
        require([frame.state < machine.states for frame in frames], "a frame names no task state")
        square = [len(f.basis) == d and {len(row) for row in f.basis} == {d} for f in frames]
        require(square, "a frame has the wrong shape")
        numbers = machine.letters**block * max(len(frames), len(machine.starts))
        numbers *= d * max(d, len(model.readout))
        require(numbers <= MAX_NUMBERS and d <= MAX_DIMENSION, "the blocks are over the limit")
        states = np.array([frame.state for frame in frames], dtype=np.int64)
        bases = np.array([frame.basis for frame in frames]).reshape(-1, d, d)
        starts, words = model.initial.astype(float)[:, None], products(operators, block)
        self.operators, self.block = operators, block
        self.first = Blocks(operators, machine, words, machine.starts, starts)
        self.later = Blocks(operators, machine, words, states, bases)
        self.arrivals = [Arrivals(b, words[-1], states, bases) for b in (self.first, self.later)]
        self.origin = Position(0, np.zeros(len(starts)), np.ones(2))

    def safe_letters(self, here: Position) -> int:
        """How many more letters, up to a block, are sure to be decided rightly."""
        blocks = self.later if here.depth else self.first
        rounding, model = self.operators.rounding, self.operators.model
        for letters in range(self.block):
            if model.dynamics == "linear":
                least, most = here.scale * blocks.norms[letters]
            else:
                least, most = min(self.first.least, 0.5), self.first.reach.max(initial=2)
                images = least * blocks.gains[letters], most * blocks.largest
                if not rounding.normalises(*images, model.dimension):
                    return letters
            sized = least > blocks.smallest and most * blocks.largest < rounding.huge
            if not (sized and (here.radii < blocks.safe[letters]).all()):
                return letters
        return self.block

    def advance(self, here: Position, stage: Stage) -> Position:
        """Over several blocks the radii move in equal steps, and the first and last are checked.

        In between, the condition is convex but for one quadratic term, which `bend` pays for.
        """
        arrivals, count = self.arrivals[here.depth > 0], stage.blocks
        old, new = here.radii, np.array(stage.radii)
        require(len(new) == arrivals.frames and (new <= 1).all(), "a stage has unfit radii")
        require(here.depth or count == 1, "the first stage has more than one block")
        widest, bend, pairs = old, 0.0, [(old, new)]
        if count > 1:
            widest, step = np.maximum(old, new), (new - old) / count
            bend = np.abs(new - old).max(initial=0) ** 2 / 4
            pairs = [(old, old + step - OWN), (new - step + OWN, new)]
        for source, target in pairs:
            require(arrivals.needed(source, target, bend) <= target, "a block leaves the cones")
        growth = arrivals.growth(widest)
        for scale in (here.scale, here.scale * growth ** (count - 1)):
            safe = self.safe_letters(Position(here.depth, widest, scale))
            require(safe == self.block, f"a decision after {here.depth} letters may be wrong")
        return Position(here.depth + count * self.block, new, here.scale * growth**count)

    def repeats(self, before: Position, here: Position) -> bool:
        """Whether the last stage can follow itself for ever."""
        once = before.depth > 0 and here.depth == before.depth + self.block
        scaleless = self.operators.model.dynamics == "projective"
        return scaleless and once and bool((here.radii <= before.radii).all())
