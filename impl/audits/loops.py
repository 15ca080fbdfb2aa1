"""What a word that should change nothing does to a model's state and to its later decisions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from neuralese.impl.audits.geometry import ray_angles
from neuralese.impl.audits.rollouts import Rollout
from neuralese.impl.audits.suffixes import Continuations, Suffixes, explore
from neuralese.impl.machines.machine import Indices
from neuralese.impl.models.interface import Array
from neuralese.impl.models.libraries import doubled, on_host
from neuralese.impl.models.states import dimension


@dataclass(frozen=True, eq=False)
class Detour:
    """Rows after an inserted word, beside the same rows without it. Results are per row."""

    base: Rollout
    baseline: Continuations
    end: Rollout
    continuations: Continuations

    @property
    def survived(self) -> Array:
        """Whether every suffix gives the decision that it gives without the word."""
        return self.continuations.agree(self.baseline).all(1)

    @property
    def angles(self) -> Array | None:
        """How far the word turned each ray; None if the states are not vectors of one size."""
        if not dimension(self.base.state) == dimension(self.end.state) > 0:
            return None
        return self.base.result(on_host(ray_angles(self.base.vectors, self.end.vectors)))

    @property
    def erosion(self) -> Array:
        """How much of its least margin over the suffixes each row lost."""
        with np.errstate(all="ignore"):
            return doubled(self.baseline.worst) - doubled(self.continuations.worst)


class Baseline:
    """Rows before any inserted word, and their decisions after `suffixes`."""

    def __init__(self, base: Rollout, suffixes: Suffixes) -> None:
        self.base = base
        self.suffixes = suffixes
        self.continuations = explore(base, suffixes)

    def compare(self, end: Rollout) -> Detour:
        """The same rows, further on, against this baseline."""
        return Detour(self.base, self.continuations, end, explore(end, self.suffixes))


def repeated(
    base: Rollout, loop: Indices, repeats: Sequence[int]
) -> Iterator[tuple[Rollout, Rollout]]:
    """For ascending positive `repeats` of a word: the rows one letter short of the end, and at it.

    A matched control gives the first of the two another last letter.
    """
    lengths = [count * len(loop) - 1 for count in repeats]
    for short in base.along(np.tile(loop, max(repeats)), lengths):
        yield short, short.after(loop[-1:])
