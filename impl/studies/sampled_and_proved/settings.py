"""The contract's `[settings]`, and the models that they call for."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from pydantic import PositiveFloat, PositiveInt

from neuralese.impl.training.recipe import Descent, Settings

Kind = Literal["gru", "lstm", "diagonal", "delta_rule", "one_hot_complex"]
Stage = Literal["trained", "retrained", "repaired"]


class Design(Settings):
    kind: Kind
    width: PositiveInt
    descent: Descent
    tasks: tuple[str, ...]


class Retraining(Settings):
    witnesses: PositiveInt
    work: PositiveFloat
    """For finding the witnesses after the first."""
    longest: PositiveInt
    """A longer witness is left out."""
    positions: PositiveInt
    """The steps times the length of the words, so that long witnesses cost no more."""
    rate: PositiveFloat


class SampledAndProved(Settings):
    """Work is in the nominal seconds of `Budget`. No search looks at the clock."""

    architectures: dict[str, Design]
    batch: PositiveInt
    training_length: PositiveInt
    examples: PositiveInt
    sampled_length: PositiveInt
    bracket_work: PositiveFloat
    learning_work: PositiveFloat
    retraining: Retraining

    @property
    def tasks(self) -> list[str]:
        return sorted({task for design in self.architectures.values() for task in design.tasks})

    def cases(self, seeds: Sequence[int]) -> list["Case"]:
        return [
            Case(name, task, seed)
            for name, design in sorted(self.architectures.items())
            for task in design.tasks
            for seed in seeds
        ]


class Case(NamedTuple):
    """One model, through all its stages."""

    architecture: str
    task: str
    seed: int

    def arm(self, stage: str) -> str:
        return f"{self.architecture}.{self.task}.{stage}"
