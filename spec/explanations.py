"""One gate, followed down to its rows."""

from typing import Literal

from neuralese.spec.base import Result, Schema
from neuralese.spec.outcomes import GateOutcome


class GroupValue(Schema):
    group: str
    value: str
    exact: str
    holds: bool


class RowsRead(Schema):
    """The rows behind one aggregate. `first` starts with those of the groups that fail."""

    quantity: str
    table: str
    count: int
    header: tuple[str, ...]
    first: tuple[tuple[str, ...], ...]


class ComparisonExplained(Schema):
    asks: str
    problem: str | None
    groups: tuple[GroupValue, ...]
    rows: tuple[RowsRead, ...]


class Explanation(Result):
    kind: Literal["gate"] = "gate"
    study: str
    marks: tuple[str, ...] = ()
    """What every view says beside the study's status."""
    gate: GateOutcome
    check: str | None
    comparisons: tuple[ComparisonExplained, ...]
