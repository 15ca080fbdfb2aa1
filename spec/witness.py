"""A word on which a model is wrong."""

from pydantic import Field

from neuralese.spec.base import Schema


class Witness(Schema):
    """A start state of the task and the letters that follow it, first letter first."""

    start: int = Field(ge=0)
    word: tuple[str, ...] = Field(min_length=1)
