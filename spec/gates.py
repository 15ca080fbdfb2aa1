"""Gates as data: comparisons of quantities, and their combinations."""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import Discriminator, Tag, model_validator

from neuralese.spec.base import Schema
from neuralese.spec.quantities import Aggregate, Limits, Quantity, has_field, require_one
from neuralese.spec.terms import Aspect, Evidence, Layer, Name, Outcome, Size, Text


class Comparison(Limits):
    """Holds when every group's value is in range or, with `k_of_n`, when k of exactly n are."""

    value: Quantity
    k_of_n: tuple[Size, Size] | None = None

    def comparisons(self) -> Iterator["Comparison"]:
        yield self


class Combination(Schema):
    """Holds when all, or any, of its parts do."""

    all: "tuple[Condition, ...] | None" = None
    any: "tuple[Condition, ...] | None" = None

    @model_validator(mode="after")
    def _has_parts(self) -> Self:
        require_one(self, "all", "any")
        if not self.parts:
            raise ValueError("all and any need at least one part")
        return self

    @property
    def parts(self) -> "tuple[Comparison | Combination, ...]":
        return self.all or self.any or ()

    def comparisons(self) -> Iterator[Comparison]:
        for part in self.parts:
            yield from part.comparisons()


Condition = Annotated[
    Annotated[Comparison, Tag("comparison")] | Annotated[Combination, Tag("combination")],
    Discriminator(lambda value: "combination" if has_field(value, "all", "any") else "comparison"),
]


class Gate(Schema):
    """One pass-or-fail question. Gates of lower layers are its prerequisites, unnamed."""

    id: Name
    layer: Layer
    says: Text
    check: Condition | None = None
    requires: tuple[Name, ...] = ()
    aspect: Aspect = "semantic"
    evidence: Evidence | None = None
    """What the gate measures, where that differs from the rest of its contract."""
    post_hoc: bool = False
    reported: Outcome | None = None
    """The outcome that a paper's author gave. Without a check, the gate is reported only."""

    def nodes(self) -> Iterator[Quantity]:
        for comparison in self.check.comparisons() if self.check else ():
            yield from comparison.value.nodes()

    def leaves(self) -> Iterator[Aggregate]:
        for comparison in self.check.comparisons() if self.check else ():
            yield from comparison.value.leaves()
