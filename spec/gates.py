"""Gates as data: a closed set of filters, aggregates, pairings and comparisons."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import Annotated, Literal, Self, TypeVar, get_args

from pydantic import Discriminator, Field, Tag, model_validator

from neuralese.spec.base import Schema
from neuralese.spec.terms import Aspect, Evidence, Layer, Name, Number, Outcome, Scalar, Size, Text

F = TypeVar("F", bound=str)

Reduction = Literal["count", "sum", "mean", "min", "max", "quantile"]
Relation = Literal["equals", "at_least", "above", "at_most", "below"]
REDUCTIONS: tuple[Reduction, ...] = get_args(Reduction)
RELATIONS: tuple[Relation, ...] = get_args(Relation)


def _has(value: object, *fields: str) -> bool:
    if isinstance(value, dict):
        return not value.keys().isdisjoint(fields)
    return any(hasattr(value, field) for field in fields)


def _given(schema: Schema, *fields: F) -> list[F]:
    return [field for field in fields if schema.__dict__[field] is not None]


def _require_one(schema: Schema, *fields: str) -> None:
    if len(_given(schema, *fields)) != 1:
        raise ValueError(f"give exactly one of {', '.join(fields)}")


class Bounds(Schema):
    """A range. Every limit that is given must hold."""

    equals: Number | None = None
    at_least: Number | None = None
    above: Number | None = None
    at_most: Number | None = None
    below: Number | None = None

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if not self.limits:
            raise ValueError(f"give at least one of {', '.join(RELATIONS)}")
        return self

    @cached_property
    def limits(self) -> dict[Relation, int | str]:
        given = {relation: getattr(self, relation) for relation in RELATIONS}
        return {relation: limit for relation, limit in given.items() if limit is not None}


Filter = Annotated[
    Annotated[Scalar, Tag("value")]
    | Annotated[tuple[Scalar, ...], Field(min_length=1, strict=False), Tag("values")]
    | Annotated[Bounds, Tag("range")],
    Discriminator(
        lambda value: (
            "range"
            if isinstance(value, dict | Bounds)
            else ("values" if isinstance(value, list | tuple) else "value")
        )
    ),
]
"""What a column must hold for a row to be kept: one value, one of several, or a range."""


class Aggregate(Schema):
    """One value per group, reduced from a column's rows or from an inner quantity's groups."""

    count: Literal["rows"] | None = None
    sum: "Operand | None" = None
    mean: "Operand | None" = None
    min: "Operand | None" = None
    max: "Operand | None" = None
    quantile: "Operand | None" = None
    q: Number | None = None
    table: Name | None = None
    where: dict[str, Filter] = Field(default_factory=dict)
    by: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        _require_one(self, *REDUCTIONS)
        if (self.q is None) != (self.quantile is None):
            raise ValueError("q goes with quantile, and quantile needs q")
        if self.q is not None and not 0 <= Fraction(self.q) <= 1:
            raise ValueError("q must lie between 0 and 1")
        if len(set(self.by)) != len(self.by):
            raise ValueError("by names a column twice")
        if not isinstance(self.operand, str):
            if self.where or self.table:
                raise ValueError("where and table belong to the innermost aggregate")
            if not self.groups <= self.operand.groups:
                raise ValueError("by must be among the columns that the inner value is grouped by")
        return self

    @property
    def reduction(self) -> Reduction:
        return _given(self, *REDUCTIONS)[0]

    @property
    def operand(self) -> "str | Aggregate | Pair":
        return self.mean or self.min or self.max or self.sum or self.quantile or self.count or ""

    @property
    def groups(self) -> frozenset[str]:
        return frozenset(self.by)

    def leaves(self) -> Iterator["Aggregate"]:
        """The aggregates that read rows."""
        if isinstance(self.operand, str):
            yield self
        else:
            yield from self.operand.leaves()


class Pair(Schema):
    """The first quantity minus, or divided by, the second, group by group."""

    difference: "tuple[Quantity, Quantity] | None" = None
    ratio: "tuple[Quantity, Quantity] | None" = None

    @model_validator(mode="after")
    def _is_paired(self) -> Self:
        _require_one(self, "difference", "ratio")
        first, second = (side.groups for side in self.sides)
        if first and second and first != second:
            raise ValueError("both sides must be grouped by the same columns, or one by none")
        return self

    @property
    def sides(self) -> "tuple[Aggregate | Pair, ...]":
        return self.difference or self.ratio or ()

    @property
    def groups(self) -> frozenset[str]:
        return self.sides[0].groups | self.sides[1].groups

    def leaves(self) -> Iterator[Aggregate]:
        for side in self.sides:
            yield from side.leaves()


Quantity = Annotated[
    Annotated[Aggregate, Tag("aggregate")] | Annotated[Pair, Tag("pair")],
    Discriminator(lambda value: "pair" if _has(value, "difference", "ratio") else "aggregate"),
]
Operand = Annotated[
    Annotated[str, Tag("column")] | Annotated[Quantity, Tag("inner")],
    Discriminator(lambda value: "column" if isinstance(value, str) else "inner"),
]


class Comparison(Bounds):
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
        _require_one(self, "all", "any")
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
    Discriminator(lambda value: "combination" if _has(value, "all", "any") else "comparison"),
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

    def leaves(self) -> Iterator[Aggregate]:
        for comparison in self.check.comparisons() if self.check else ():
            yield from comparison.value.leaves()
