"""What the diagnostics say about trajectories. All distances are Euclidean."""

from typing import Literal

from neuralese.spec.base import Result, Schema

MotionKind = Literal["settled", "contracting", "orbit", "drift", "expanding", "unsettled"]


class Motion(Schema):
    """The last half of one run."""

    kind: MotionKind
    last_step: float
    rate: float | None
    """The median ratio of a step to the one before."""
    remaining: float | None
    """The distance to the fixed point is at most this, if steps go on shrinking as they have."""
    period: int | None
    return_distance: float | None


class Endpoints(Schema):
    runs: int
    start_spread: float
    """The largest distance between two starts."""
    end_spread: float
    distortion: float
    """The largest change, from start to end, in the distance between two runs."""


class Fit(Schema):
    """One affine map for all runs. Without spare pairs to test it on, its figures are None."""

    pairs: int
    features: int
    excited: int
    """The fit says nothing about the other directions."""
    residual: float | None = None
    spectral_radius: float | None = None
    norm: float | None = None


class Cache(Schema):
    steps: tuple[int, ...]
    """The step whose state each slot holds at the end."""
    staleness: float
    """The largest distance from a cached state to the last state of its run."""


class Diagnosis(Result):
    kind: Literal["trajectories"] = "trajectories"
    steps: int
    dimension: int
    runs: tuple[Motion, ...]
    endpoints: Endpoints | None
    affine: Fit
    lift: Fit | None
    cache: Cache | None
