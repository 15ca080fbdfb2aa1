"""Whole-sequence models, which decide many words at once far faster than one after another."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import Indices
from neuralese.impl.models.subject import Subject


@dataclass(frozen=True)
class Sequences:
    """A guarded `SequenceAdapter`."""

    guarded: Any

    @classmethod
    def of(cls, subject: Subject) -> "Sequences | None":
        if subject.code is None:
            return None
        from neuralese.impl.models.adapters.sequence import SequenceAdapter

        adapter = getattr(subject.code, "inner", None)
        return cls(subject.code) if type(adapter) is SequenceAdapter else None

    @property
    def longest_word(self) -> int:
        return int(self.guarded.inner.longest_word)

    def require_room(self, letters: int) -> None:
        self.guarded.inner.require_room(letters)

    def along(
        self,
        starts: Indices,
        words: Indices,
        wanted: NDArray[np.bool_],
        advance: Callable[[float], object] = lambda count: None,
    ) -> Floats:
        """The logits after `length` letters of `row`, wherever `wanted[row, length]` holds.

        `advance` counts them as they are found.
        """
        with self.guarded.calling("forward pass", gradients=False):
            logits: Floats = self.guarded.inner.along(starts, words, wanted, advance)
        return logits
