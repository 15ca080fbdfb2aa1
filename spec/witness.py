"""A word on which a model is wrong."""

from pydantic import Field, ValidationInfo, field_validator

from neuralese.spec.base import Schema


class Witness(Schema):
    """A start state of the task and the letters that follow it, first letter first."""

    start: int = Field(ge=0)
    word: tuple[str, ...] = Field(min_length=1)
    start_name: str | None = Field(default=None, exclude_if=lambda name: name is None)
    """The start as the task's file names it, where that is not its number."""

    @field_validator("start_name")
    @classmethod
    def _only_names(cls, name: str | None, info: ValidationInfo) -> str | None:
        return None if name == str(info.data.get("start")) else name

    @property
    def shown_start(self) -> str:
        return self.start_name or str(self.start)


class LabelledWitness(Witness):
    """Wrong only at its last letter. `decided` is None for a tie or a non-finite logit."""

    expected: str
    decided: str | None
