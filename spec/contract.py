"""A study's contract: what will be measured and how it will be judged, fixed before the result.

The stored form leaves out what is None, so a new field, here or in a gate, defaults to None.
Any other default would change the digest of every contract frozen before it.
"""

from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, JsonValue, Tag, model_validator

from neuralese.spec.base import Schema
from neuralese.spec.gates import Gate
from neuralese.spec.terms import (
    Evidence,
    Integer,
    Interface,
    Name,
    Number,
    Provenance,
    Rung,
    Scalar,
    Size,
    Stage,
    Text,
    Timing,
)

MOST_ROWS = 20_000_000

Kind = Literal["seed", "text", "boolean", "integer", "count", "number", "magnitude", "fraction"]
ColumnType = Annotated[
    Annotated[Kind, Tag("type")]
    | Annotated[tuple[Text, ...] | tuple[Integer, ...], Field(min_length=1), Tag("levels")],
    Discriminator(lambda value: "type" if isinstance(value, str) else "levels"),
]
"""A kind of value, or the levels of a factor: each must occur, and nothing else may."""


class TableSpec(Schema):
    """The shape of one table of observations."""

    columns: dict[Text, ColumnType] = Field(min_length=1, max_length=200)
    rows: Annotated[int, Field(ge=1, le=MOST_ROWS)] | None = None
    key: tuple[str, ...] = ()
    """Columns on which no two rows agree."""
    paths: dict[Text, Text] | None = None
    """Where a column is in the observation files, if not under its own name."""
    outcomes: tuple[str, ...] | None = None
    """Text or listed columns that say how a case turned out, so that a value may never occur."""
    identical_seeds: bool | None = None
    """Whether two seeds may have the same rows, as they do for a deterministic method."""
    stage: Stage = "evaluation"
    says: Text | None = None
    figures: tuple[tuple[Scalar, ...], ...] = ()
    """A paper's own numbers, header first. Only a reported contract has them."""

    @model_validator(mode="after")
    def _names_its_own_columns(self) -> Self:
        for field in ("key", "paths", "outcomes"):
            if unknown := [name for name in getattr(self, field) or () if name not in self.columns]:
                raise ValueError(f"{field} names {unknown[0]!r}, which is not a column")
        for name in self.outcomes or ():
            if not self.can_be_outcome(name):
                raise ValueError(f"the outcome {name!r} must be text or a list, outside the key")
        if self.figures:
            header, *rows = self.figures
            if sorted(map(str, header)) != sorted(self.columns) or not rows:
                raise ValueError("figures must be a header of all the columns, then rows")
            if any(len(row) != len(header) for row in rows):
                raise ValueError("every row of figures must be as long as the header")
        return self

    def can_be_outcome(self, name: str) -> bool:
        kind = self.columns[name]
        return name not in self.key and (kind == "text" or isinstance(kind, tuple))


class ContinuationProtocol(Schema):
    """What the paper's continuation protocol fixes in advance. Fill in what the study claims."""

    task: Text | None = None
    data_separation: Text | None = None
    architecture: Text | None = None
    budget: Text | None = None
    interventions: tuple[Text, ...] = ()
    history: Size | Literal["all"] | None = None
    horizon: Size | Literal["all"] | None = None
    depths: tuple[Size | Literal["all"], ...] = ()
    interfaces: tuple[Interface, ...] = ()


class Identity(Schema):
    """A paper's arithmetic: `equals` is the sum of the products in `terms`, over `divisor`.

    An integer must match exactly, and a decimal to its last printed digit.
    """

    says: Text
    equals: Number
    terms: tuple[tuple[Number, ...], ...] = Field(min_length=1)
    divisor: Annotated[int, Field(ge=1)] = 1


class Citation(Schema):
    """Where reported figures come from, and how far their author says the study got."""

    source: Text
    status: Literal["unspent", "stopped_at_calibration", "spent_without_result", "complete"]
    arithmetic: tuple[Identity, ...] = ()


class Contract(Schema):
    """Everything that a freeze binds, apart from the digests of the source and the bank."""

    study: Name
    title: Text
    follows: Name | None = None
    """The earlier attempt at the same question."""
    rung: Rung | None = None
    """The highest rung that a claim on this study may take. `protocol` limits its scope."""
    evidence: Evidence = "learned"
    timing: Timing = "registered"
    seeds: tuple[Integer, ...] = ()
    source: tuple[Text, ...] = ()
    """Glob patterns, from the project's root, for the files that produce the observations."""
    bank: Text | None = None
    """The one-use evaluation file, from the project's root."""
    non_finite: Literal["fail", "indeterminate"] = "fail"
    rerun_tolerance: Number = "0.0001"
    reserve_bytes: Size = 2**24
    """Free disk space without which the bank stays closed."""
    protocol: ContinuationProtocol = Field(default_factory=ContinuationProtocol)
    notes: tuple[Text, ...] = ()
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    tables: dict[Name, TableSpec] = Field(default_factory=dict)
    gates: tuple[Gate, ...] = Field(min_length=1, max_length=1000)
    reported: Citation | None = None

    @model_validator(mode="after")
    def _keeps_reported_and_measured_apart(self) -> Self:
        if self.follows == self.study:
            raise ValueError("follows must name an earlier attempt, not the study itself")
        if len(set(self.seeds)) != len(self.seeds):
            raise ValueError("seeds holds a seed twice")
        for name, table in self.tables.items():
            if "seed" in table.columns.values() and not self.seeds:
                raise ValueError(f"table {name} has a seed column, so the contract needs seeds")
            if not self.reported and (table.figures or table.rows is None):
                raise ValueError(f"table {name} is measured: it needs rows, and takes no figures")
        for gate in self.gates:
            if self.reported and gate.reported is None:
                raise ValueError(f"gate {gate.id} needs the outcome that its author reported")
            if not self.reported and (gate.reported or gate.check is None):
                raise ValueError(f"gate {gate.id} is measured: it needs a check, not an outcome")
        return self

    @property
    def provenance(self) -> Provenance:
        return "reported" if self.reported else "measured"

    def tables_at(self, stage: Stage) -> dict[str, TableSpec]:
        return {name: table for name, table in self.tables.items() if table.stage == stage}


class Amendment(Schema):
    """Gates added after the result. They are post hoc, and the frozen gates stand."""

    reason: Text
    gates: tuple[Gate, ...] = Field(min_length=1, max_length=1000)
