"""Which measured values stand beside a paper's figures: a ledger's `counterparts.toml`."""

from pydantic import Field

from neuralese.spec.base import Schema
from neuralese.spec.quantities import Quantity
from neuralese.spec.terms import Name, Scalar


class Counterpart(Schema):
    """Measured values for one column of a reported table.

    A reported row's key is `row`, followed by a group of `value` in the order of its `by`.
    """

    column: str
    row: tuple[Scalar, ...] = ()
    value: Quantity


class Counterparts(Schema):
    studies: dict[Name, dict[Name, tuple[Counterpart, ...]]] = Field(default_factory=dict)
    """By study, then by reported table."""
