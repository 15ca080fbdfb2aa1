"""The result of `learn`."""

from typing import Any, Literal

from pydantic import SkipValidation

from neuralese.spec.about import About
from neuralese.spec.base import Exit, Result, Schema
from neuralese.spec.witness import LabelledWitness


class Convention(Schema):
    """The learned machine is the task, once it is read in this way."""

    reversed: bool
    """The other order of composition: the last letter acts first."""
    letters: dict[str, str]
    """The letter that the model takes each of these for."""
    classes: dict[str, str]
    """The class that the model means when it gives each of these."""


class AgainstTask(Schema):
    """The learned machine against a task, on every word but the empty one."""

    same: bool
    task_states: int
    """Of the task's minimal quotient."""
    difference: LabelledWitness | None
    """A shortest word that they answer differently. `decided` is the learned machine's answer."""
    explanation: Convention | None


class LearnResult(Result):
    """The model is `machine` on every word of length 1 to `proved_depth`, but not on `witness`."""

    kind: Literal["learn"] = "learn"
    subject: About
    verdict: Literal["proved", "refuted", "undecided"]
    """On the claim that the model is the machine."""
    machine: SkipValidation[dict[str, Any]]
    """A JSON task whose classes are logit indices."""
    states: int
    proved_depth: int | Literal["all"]
    method: str | None
    witness: LabelledWitness | None
    """Its start is a state of `machine`, and `expected` is the machine's answer."""
    settled: bool
    """Whether the machine holds well beyond the words from which it was built."""
    entry_errors: int
    """The starts at which the model, before any letter, decides otherwise than the machine."""
    comparison: AgainstTask | None
    depth: int | None
    """The depth that was asked for; null for all depths."""
    file: str | None
    seed: int
    cut: bool
    """Whether the clock cut the search short, so that another run may differ."""
    notes: tuple[str, ...]
    letters: tuple[str, ...]
    classes: tuple[str, ...]
    """What the task, if there is one, calls each logit."""

    @property
    def exit_status(self) -> Exit:
        if self.verdict == "refuted" or (self.comparison and not self.comparison.same):
            return Exit.REFUTED
        return Exit.HOLDS if self.verdict == "proved" else Exit.UNDECIDED
