"""Observable and reachable rank by horizon. Singular values are of balanced matrices of norm 1."""

from typing import Literal

from neuralese.spec.base import Exit, Result, Schema


class Direction(Schema):
    """A word that shows one more direction. The first letter acts first."""

    row: int
    """The logit that sees it, or the initial state that reaches it."""
    word: tuple[str, ...]


class Horizon(Schema):
    """What the words of one length add to the shorter ones."""

    rank: int
    tolerance: float
    smallest_kept: float | None
    largest_dropped: float | None
    directions: tuple[Direction, ...]


class Ranks(Schema):
    ranks: tuple[int, ...]
    """From horizon 0 through the first repeat."""
    status: Literal["decided", "undecided"]
    gap: float | None
    """The smallest singular value kept over the largest dropped; None if either is missing or 0."""
    precision: str
    horizons: tuple[Horizon, ...]


class Kernel(Ranks, Result):
    """The observable ranks, with the reachable ones beside them."""

    kind: Literal["kernel"] = "kernel"
    dimension: int
    dynamics: str
    interface: Literal["logits", "centred_logits", "head_inputs"]
    """A head that is not linear is observed at its inputs, so the logits may show less."""
    affine: bool = False
    """The step adds offsets, and `reachable` then measures the states' affine hull."""
    letters: tuple[str, ...]
    hidden: tuple[tuple[float, ...], ...]
    """An orthonormal basis of the directions that no word shows."""
    unbalanced_rank: int | None = None
    """The rank in the units given, if balancing showed more."""
    reachable: Ranks

    @property
    def exit_status(self) -> Exit:
        return Exit.HOLDS if self.status == "decided" else Exit.UNDECIDED
