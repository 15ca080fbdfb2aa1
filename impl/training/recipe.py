"""What a contract says about a model and its training. Nothing here imports torch."""

from typing import Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

Dynamics = Literal["linear", "projective", "tanh", "retract"]


class Settings(BaseModel):
    """Values from a contract's `settings`, where decimals are strings and sequences are lists."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Architecture(Settings):
    """z ← f(M z), where M is made from the sum of one learned matrix per entry of a table."""

    states: PositiveInt = 8
    dimension: PositiveInt = 8
    dynamics: Dynamics = "linear"
    operator: Literal["raw", "qr", "polar", "hard-kernel"] = "raw"
    """`hard-kernel` is O(n−1) ⊕ 1 ⊕ O(d−n). Only the first block is trained, or read out."""
    start: Literal["raw", "unit", "tanh"] = "raw"
    """A label's state: its embedding e, e/‖e‖, or tanh(4e)."""
    rank: PositiveInt | None = None
    """If given, each entry's matrix is a product of two factors of this rank."""
    projection: bool = False
    """Also learn an (n−1) × d projection with orthonormal rows. The model itself ignores it."""
    embedding_std: PositiveFloat = 0.3
    encoder_std: PositiveFloat = 0.01
    decoder_std: PositiveFloat = 0.3

    @model_validator(mode="after")
    def _has_room_for_a_kernel(self) -> Self:
        if self.operator == "hard-kernel" and self.dimension <= self.states:
            raise ValueError("a hard kernel needs more dimensions than states")
        return self

    def varied(self, **changes: object) -> Self:
        return self.model_validate(self.model_dump() | changes)


class Descent(Settings):
    """AdamW's settings."""

    steps: PositiveInt
    rate: PositiveFloat
    decay: NonNegativeFloat = 1e-6
    clip: PositiveFloat | None = 1.0
    """The largest norm of one cell's gradient."""
    schedule: Literal["constant", "cosine"] = "constant"


class Recipe(Descent):
    """Terminal cross-entropy. A batch has one word length, and the lengths take turns."""

    batch: PositiveInt
    lengths: tuple[PositiveInt, ...] = (1, 2, 3, 4)
