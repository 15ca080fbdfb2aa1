"""A certificate: what is claimed of one model on one task, and the data that proves it."""

from typing import Annotated, Literal

from pydantic import Field

from neuralese.spec.base import Digest, Schema, Sealed

FORMAT: Literal["neuralese-certificate-1"] = "neuralese-certificate-1"
MAX_DEPTH = 10**12

Number = Annotated[float, Field(allow_inf_nan=False)]
Vector = tuple[Number, ...]
Depth = Annotated[int, Field(ge=1, le=MAX_DEPTH)] | Literal["all"]


class Box(Schema):
    """Latent states, bounded in each coordinate, that stand for one state of the task."""

    state: int = Field(ge=0, lt=2**62)
    low: Vector
    high: Vector


class Closure(Schema):
    """Boxes that every single letter maps into one another."""

    method: Literal["closure"] = "closure"
    boxes: tuple[Box, ...]


class Layers(Schema):
    """The boxes that are new after 1, 2, … letters: a closure that stops at a finite depth."""

    method: Literal["layers"] = "layers"
    layers: tuple[tuple[Box, ...], ...]


class Regions(Schema):
    """Boxes to which every word returns within `steps` letters, deciding rightly on the way.

    A claim of finite depth needs no boxes: its words end after `steps` letters.
    """

    method: Literal["regions"] = "regions"
    boxes: tuple[Box, ...]
    steps: int = Field(ge=1, le=MAX_DEPTH)
    order: int = Field(ge=0, le=16, description="Generators kept per dimension of the state.")


class Frame(Schema):
    """A basis for one task state, as rows. The first row is the axis of that state's cones."""

    state: int = Field(ge=0, lt=2**62)
    basis: tuple[Vector, ...]


class Stage(Schema):
    """`blocks` blocks of letters, after which each frame's cone has at most this radius."""

    blocks: int = Field(ge=1, le=MAX_DEPTH)
    radii: tuple[Annotated[Number, Field(ge=0)], ...]


class Cones(Schema):
    """Cones that widen from one block of letters to the next, for linear and projective models."""

    method: Literal["cones"] = "cones"
    block: int = Field(ge=1, le=64)
    frames: tuple[Frame, ...]
    stages: tuple[Stage, ...]


class Discs(Schema):
    """Discs that the checker itself moves through an affine recurrence, one letter at a time."""

    method: Literal["discs"] = "discs"
    groups: tuple[Annotated[int, Field(ge=0, lt=2**31)], ...]
    """For each coordinate, the disc that it belongs to."""
    memory: int = Field(ge=0, le=64, description="Last letters by which words are kept apart.")
    parts: int = Field(ge=0, le=2**24, description="Parts into which sets may be cut to decide.")


class Ellipsoids(Schema):
    """Ellipsoids, each cut by a box, that every single letter maps into one another.

    The tables are rows of little-endian float32, in base64. A set holds each x within `low` and
    `high` that is `centre + rails @ (x − centre)[slow] + axes @ e` for some ‖e‖ ≤ 1. Edges are
    every letter that the task allows from each start, and then from each set.
    """

    method: Literal["ellipsoids"] = "ellipsoids"
    states: tuple[Annotated[int, Field(ge=0, lt=2**62)], ...]
    """The task state that each set stands for."""
    centres: str
    axes: str
    """The lower triangle of each matrix, row by row."""
    slow: tuple[tuple[Annotated[int, Field(ge=0, lt=2**31)], ...], ...]
    rails: str
    lows: str
    highs: str
    targets: tuple[Annotated[int, Field(ge=0, lt=2**62)], ...]
    """The set that holds each edge's image."""
    shares: str
    """For each edge, the room given to the image's axes, each error, each rail and the offset."""


Proof = Closure | Layers | Regions | Cones | Discs | Ellipsoids


class Certificate(Sealed):
    """Every word of length 1 to `proved_depth` is decided rightly, from every start."""

    format: Literal["neuralese-certificate-1"] = FORMAT
    dynamics: str
    model: Digest
    task: Digest
    proved_depth: Depth
    empty_word: bool
    """Whether the claim also covers the starts themselves."""
    proof: Proof = Field(discriminator="method")
    checksum: Digest = "0" * 64
    """Shows damage and edits at once. Validity never rests on it."""
