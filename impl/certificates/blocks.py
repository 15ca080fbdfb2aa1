"""What a block of letters does to a cone: `cones` chains these bounds."""

from itertools import pairwise

import numpy as np

from neuralese.impl.certificates.operators import Operators
from neuralese.impl.certificates.products import (
    Products,
    diagonalise,
    frobenius,
    length,
    spectral,
)
from neuralese.impl.certificates.rounding import FLOOR, OWN, Reals, require, up
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine


class Blocks:
    """What the words of each length do to the cones of some frames. Index 0 is one letter.

    A cone narrower than `safe` decides rightly. Its states have norms within x₀·`norms`, before
    and after the last letter, and that letter multiplies the norm by at least `gains`.
    """

    def __init__(
        self,
        operators: Operators,
        machine: Machine,
        words: list[Products],
        states: Indices,
        bases: Reals,
    ) -> None:
        model = operators.model
        self.bases, self.readout = bases, model.readout.astype(float)
        self.reach = up(length(bases[:, 0]) + spectral(bases[:, 1:].mT))
        rounding, d = operators.rounding, model.dimension
        weights = np.append(spectral(operators.sizes), length(self.readout).max())
        # Above `smallest`, underflow costs a sum no more than one more rounding would.
        self.smallest = 4 * rounding.tiny / rounding.unit * operators.terms * d / weights.min()
        self.largest = 2 * weights.max()
        self.misread = 2 * weights[-1] * (rounding.relative(d + 1) + OWN * d)
        self.safe: list[Reals] = []
        self.norms: list[Reals] = []
        self.gains: list[float] = []
        self.ends, letters = states[None], np.arange(machine.letters)[:, None, None]
        self.least = least = _least_norm(bases)
        for before, after in pairwise(words):
            self.ends = machine.step(self.ends, letters).reshape(len(after.size), len(states))
            live = self.ends != UNDEFINED
            images = bases @ after.matrices.mT[:, None]
            safe = self._safe(images, after, machine.observe(self.ends))
            self.safe.append(np.min(safe, axis=0, where=live, initial=np.inf))
            floors = length(images[:, :, 0]) / 5
            earlier = np.outer(np.tile(before.size, machine.letters), self.reach)
            self.gains.append(np.min(floors / earlier, where=live, initial=np.inf))
            least = np.min(floors, where=live, initial=least)
            most = max(before.size.max(), after.size.max()) * self.reach.max(initial=0)
            self.norms.append(np.array([least, most]))

    def _safe(self, images: Reals, words: Products, classes: Indices) -> Reals:
        """The radius below which every lead is positive and the norm keeps 1/4 of the axis's."""
        logits = images @ self.readout.T
        leads = np.take_along_axis(logits, classes[..., None, None], axis=3) - logits
        error = 2 * length(self.readout).max() * words.error + self.misread * words.size
        spare = leads[:, :, 0] - up(np.outer(error, self.reach))[..., None]
        rivals = (classes[..., None] != np.arange(len(self.readout))) & (classes[..., None] >= 0)
        radii = np.min(spare / up(length(leads[:, :, 1:].mT)), axis=2, where=rivals, initial=np.inf)
        axis = images[:, :, 0]
        along = (images @ (axis / length(axis)[..., None])[..., None])[..., 0]
        error = words.error + OWN * axis.shape[-1] * words.size
        spare = along[..., 0] * 3 / 4 - up(np.outer(error, self.reach))
        return np.asarray(np.minimum(radii, spare / up(length(along[..., 1:]))))


def _least_norm(bases: Reals) -> float:
    """A lower bound on ‖z‖ / x₀ in the cones themselves."""
    if bases.shape[1] == 1:
        return float(np.linalg.norm(bases, axis=2).min(initial=np.inf) / 2)
    return float(1 / (2 * _invert(bases)[1].max(initial=FLOOR)))


def _invert(bases: Reals) -> tuple[Reals, Reals, Reals]:
    """G, a bound on ‖G‖, and ρ ≤ 1/2 such that z G is within ρ‖z G‖ of z's coordinates."""
    require(np.isfinite(frobenius(bases)), "a frame is too large")
    inverse = np.linalg.pinv(bases).astype(float)
    own = OWN * frobenius(bases) * frobenius(inverse)
    residual = frobenius(bases @ inverse - np.eye(bases.shape[-1])) + own
    require(residual < 1 / 4, "a frame is singular")
    return inverse, spectral(inverse), 2 * residual


class Arrivals:
    """Each whole block from each frame, as (1, e) ↦ α (1 + g·e, b + A e) ± α `slack`."""

    def __init__(self, blocks: Blocks, words: Products, states: Indices, bases: Reals) -> None:
        word, self.source = np.nonzero(blocks.ends != UNDEFINED)
        ends, self.frames = blocks.ends[word, self.source], len(states)
        self.framed = bool(np.isin(ends, states).all() and (np.diff(states) > 0).all())
        if not self.framed:
            word, self.source, ends = word[:0], self.source[:0], ends[:0]
        self.target = np.searchsorted(states, ends)
        inverse, size, residual = (part[self.target] for part in _invert(bases))
        maps = (blocks.bases[self.source] @ words.matrices[word].mT @ inverse).mT
        self.alpha = maps[:, 0, 0]
        error = words.error[word] + (residual + OWN * bases.shape[-1]) * words.size[word]
        self.slack = up(size * blocks.reach[self.source] * error / np.abs(self.alpha))
        maps = maps / np.abs(self.alpha)[:, None, None]
        b, a = maps[:, 1:, 0], maps[:, 1:, 1:]
        turn, self.stretch = diagonalise(a)
        self.pull = (b[:, None] @ a @ turn)[:, 0]
        self.tilt = (maps[:, :1, 1:] @ turn)[:, 0]
        self.drift, self.lean = length(b), up(length(maps[:, 0, 1:]))
        self.own = OWN * bases.shape[-1] * (self.drift * frobenius(a) + self.lean)

    def needed(self, source: Reals, target: Reals, bend: float) -> Reals:
        """Each frame's images fit within `target` if this is no larger.

        With n the target and m = n − slack, ‖b + A e‖ ≤ m + n g·e follows from
        ‖b‖² + 2 (Aᵀb − m n g)·e + ‖A e‖² ≤ m². On a ball, any multiplier above the largest λ
        bounds the left side; Newton's steps only look for the best one.
        """
        require(self.framed and (self.alpha > 0).all(), "a block ends outside every frame")
        r, n = source[self.source, None], target[self.target]
        slack = up(2 * self.slack + bend * self.lean)
        linear = np.abs(self.pull - (n * (n - slack))[:, None] * self.tilt) + self.own[:, None]
        linear, square = up(linear * r), up(self.stretch * r**2)
        top = square.max(axis=1, initial=0, keepdims=True)
        gaps = top - square
        shift = (linear - gaps).max(axis=1, initial=FLOOR, keepdims=True)
        for _ in range(2):
            point = (linear / (gaps + shift)) ** 2
            norm = point.sum(axis=1, keepdims=True)
            curve = (point / (gaps + shift)).sum(axis=1, keepdims=True)
            shift = shift + np.fmax((np.sqrt(norm) - 1) * norm / curve, 0)
        bound = self.drift**2 + (top + shift)[:, 0] + (linear**2 / (gaps + shift)).sum(axis=1)
        radii = np.zeros(self.frames)
        np.maximum.at(radii, self.target, up(np.sqrt(up(bound)) + slack))
        return radii

    def growth(self, source: Reals) -> Reals:
        """The least and the greatest factor on x₀."""
        change = up(self.lean * source[self.source] + self.slack) + OWN
        least = np.min(self.alpha * np.maximum(1 - change, 0), initial=np.inf)
        factors = [least, np.max(self.alpha * (1 + change), initial=0)]
        return np.array(factors) if len(change) else np.ones(2)
