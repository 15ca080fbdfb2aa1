"""The matrices of an operator model, with what bounds the rounding of M z."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neuralese.impl.certificates.rounding import Reals, Rounding, require, up
from neuralese.impl.graphs.model import Floats, OperatorArrays

MAX_NUMBERS = 2**27


@dataclass(frozen=True)
class Operators:
    """The model's M z is within `rounding.error(sizes @ |z|, terms)` of `matrices @ z`."""

    model: OperatorArrays

    @cached_property
    def rounding(self) -> Rounding:
        return Rounding(self.model.dtype)

    @cached_property
    def matrices(self) -> Floats:
        count = self.model.letters * self.model.dimension**2
        require(count <= MAX_NUMBERS, f"the operators hold more than {MAX_NUMBERS:,} numbers")
        return self.model.matrices()

    @cached_property
    def sizes(self) -> Reals:
        """One matrix per letter, or for a sum of entries one that serves every letter."""
        if self.model.entries is None:
            return np.abs(self.matrices).astype(float)
        return np.asarray(
            up(np.abs(self.model.entries.astype(float)).max(axis=1).sum(axis=0))[None]
        )

    @property
    def terms(self) -> int:
        """Entries may be added before or after the product, and `matrices` rounds them too."""
        points = 0 if self.model.entries is None else len(self.model.entries)
        return max(self.model.dimension, points * (self.model.dimension + 1))

    @cached_property
    def exact_entries(self) -> bool:
        """Whether `matrices` is given, or each of its numbers is 0 or a single entry's 1."""
        entries = self.model.entries
        return entries is None or bool(np.isin(entries, (0, 1)).all() and self.matrices.max() <= 1)
