"""What a gate can compute: a closed set of filters, aggregates, arithmetic and bounds."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import Annotated, Literal, Self, TypeVar, cast, get_args

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from neuralese.spec.base import Schema
from neuralese.spec.terms import Name, Number, Scalar, Text

F = TypeVar("F", bound=str)

Score = Literal["precision", "recall", "f1", "auc"]
Reduction = Literal["count", "sum", "mean", "std", "min", "max", "quantile", "pass_at_k", Score]
Operation = Literal["difference", "ratio", "sum", "product"]
Relation = Literal["equals", "at_least", "above", "at_most", "below"]
REDUCTIONS: tuple[Reduction, ...] = get_args(Reduction)
OPERATIONS: tuple[Operation, ...] = get_args(Operation)
RELATIONS: tuple[Relation, ...] = get_args(Relation)
_GOES_WITH = {"q": ["quantile"], "truth": get_args(Score), "k": ["pass_at_k"], "per": ["pass_at_k"]}


def has_field(value: object, *fields: str) -> bool:
    if isinstance(value, dict):
        return not value.keys().isdisjoint(fields)
    return any(hasattr(value, field) for field in fields)


def _given(schema: Schema, *fields: F) -> list[F]:
    return [field for field in fields if schema.__dict__[field] is not None]


def require_one(schema: Schema, *fields: str) -> None:
    if len(_given(schema, *fields)) != 1:
        raise ValueError(f"give exactly one of {', '.join(fields)}")


class Limits(Schema):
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
    | Annotated[Limits, Tag("range")],
    Discriminator(
        lambda value: (
            "range"
            if isinstance(value, dict | Limits)
            else ("values" if isinstance(value, list | tuple) else "value")
        )
    ),
]
"""What a column must hold for a row to be kept: one value, one of several, or a range."""


class Formula(Schema):
    """What every quantity has."""

    @property
    def groups(self) -> frozenset[str]:
        return frozenset(cast("Quantity", self).by)

    def nodes(self) -> Iterator["Quantity"]:
        """This quantity, and all that it is made of."""
        quantity = cast("Quantity", self)
        yield quantity
        for part in quantity.parts:
            yield from part.nodes()

    def leaves(self) -> Iterator["Aggregate"]:
        """The aggregates that read rows."""
        quantity = cast("Quantity", self)
        if isinstance(quantity, Aggregate) and not quantity.parts:
            yield quantity
        for part in quantity.parts:
            yield from part.leaves()


class Aggregate(Formula):
    """One value per group, reduced from a column's rows or from an inner quantity's groups."""

    count: Literal["rows"] | None = None
    sum: "Operand | None" = None
    mean: "Operand | None" = None
    std: "Operand | None" = None
    min: "Operand | None" = None
    max: "Operand | None" = None
    quantile: "Operand | None" = None
    q: Number | None = None
    precision: Text | None = None
    recall: Text | None = None
    f1: Text | None = None
    auc: Text | None = None
    truth: Text | None = None
    """The column of right answers, against which those four are scored."""
    positive: Scalar | None = None
    """The positive class, where the classes are not true and false."""
    pass_at_k: Text | None = None
    k: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    per: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """The columns that name a problem, whose rows are its samples."""
    table: Name | None = None
    where: dict[str, Filter] = Field(default_factory=dict)
    by: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        require_one(self, *REDUCTIONS)
        for field, owners in _GOES_WITH.items():
            if (getattr(self, field) is None) == (self.reduction in owners):
                names = " or ".join(owners)
                raise ValueError(f"{field} goes with {names}, and {names} needs {field}")
        if self.positive is not None and self.truth is None:
            raise ValueError("positive goes with truth")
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

    @cached_property
    def reduction(self) -> Reduction:
        return _given(self, *REDUCTIONS)[0]

    @cached_property
    def operand(self) -> "str | Quantity":
        operand: str | Quantity = getattr(self, self.reduction)
        return operand

    @cached_property
    def parts(self) -> "tuple[Quantity, ...]":
        return () if isinstance(self.operand, str) else (self.operand,)

    @property
    def is_order_statistic(self) -> bool:
        return self.reduction in ("min", "max", "quantile")

    def reads_draws(self, units: tuple[str, ...]) -> bool:
        """Whether each value that it reduces comes from a single unit."""
        return isinstance(self.operand, str) or self.operand.groups.issuperset(units)


class Pair(Formula):
    """Arithmetic on quantities, group by group."""

    difference: "tuple[Quantity, Quantity] | None" = None
    ratio: "tuple[Quantity, Quantity] | None" = None
    sum: "Terms | None" = None
    product: "Terms | None" = None
    unpaired: bool | None = None
    """Whether the sides may have been scored on different items."""

    @model_validator(mode="after")
    def _is_paired(self) -> Self:
        require_one(self, *OPERATIONS)
        if len({side.groups for side in self.parts if side.groups}) > 1:
            raise ValueError("both sides must be grouped by the same columns, or one by none")
        return self

    @cached_property
    def operation(self) -> Operation:
        return _given(self, *OPERATIONS)[0]

    @property
    def parts(self) -> "tuple[Quantity, ...]":
        sides: tuple[Quantity, ...] = getattr(self, self.operation)
        return sides

    @property
    def by(self) -> tuple[str, ...]:
        return max((side.by for side in self.parts), key=len)


class Constant(Formula):
    """A number. In a pair it may be written bare."""

    constant: Number

    @property
    def parts(self) -> tuple[()]:
        return ()

    @property
    def by(self) -> tuple[()]:
        return ()


class ConfidenceBound(Formula):
    """A one-sided confidence bound on a quantity, for each of its groups."""

    lower_bound: "Quantity | None" = None
    upper_bound: "Quantity | None" = None
    confidence: Number = "0.95"
    units: tuple[str, ...] = Field(min_length=1)
    """Rows that agree in all these columns are one independent draw."""

    @model_validator(mode="after")
    def _can_be_bounded(self) -> Self:
        require_one(self, "lower_bound", "upper_bound")
        if not Fraction(1, 2) < Fraction(self.confidence) <= Fraction("0.999999"):
            raise ValueError("confidence must be above 0.5 and at most 0.999999, such as 0.95")
        if len(set(self.units)) != len(self.units):
            raise ValueError("units names a column twice")
        if any(isinstance(node, ConfidenceBound) for node in self.value.nodes()):
            raise ValueError("a confidence bound cannot hold another")
        if self.groups.issuperset(self.units):
            raise ValueError("the value is grouped by its units, so each group has only one")
        return self

    @property
    def value(self) -> "Quantity":
        return self.parts[0]

    @property
    def parts(self) -> "tuple[Quantity, ...]":
        return tuple(side for side in (self.lower_bound, self.upper_bound) if side)

    @property
    def by(self) -> tuple[str, ...]:
        return self.value.by


def _kind(value: object) -> str:
    if isinstance(value, int | float | str) or has_field(value, "constant"):
        return "constant"
    if has_field(value, "lower_bound", "upper_bound", "units"):
        return "bound"
    terms = isinstance(value, dict) and isinstance(value.get("sum"), list | tuple)
    return "pair" if terms or has_field(value, "difference", "ratio", "product") else "aggregate"


def _bare(value: object) -> object:
    return value if isinstance(value, dict | Constant) else {"constant": value}


Quantity = Annotated[
    Annotated[Aggregate, Tag("aggregate")]
    | Annotated[Pair, Tag("pair")]
    | Annotated[Constant, BeforeValidator(_bare), Tag("constant")]
    | Annotated[ConfidenceBound, Tag("bound")],
    Discriminator(_kind),
]
Terms = Annotated[tuple[Quantity, ...], Field(min_length=2, max_length=100)]
Operand = Annotated[
    Annotated[str, Tag("column")] | Annotated[Quantity, Tag("inner")],
    Discriminator(lambda value: "column" if isinstance(value, str) else "inner"),
]
