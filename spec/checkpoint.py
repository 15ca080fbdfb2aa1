"""A typed checkpoint: one class of a task's quotient, and the future use that it is good for."""

from typing import Literal

from pydantic import Field

from neuralese.spec.base import Digest, Exit, Result, Schema, Sealed
from neuralese.spec.terms import Size

FORMAT_VERSION = 1

Cause = Literal[
    "outside_regions",
    "no_regions",
    "stale_certificate",
    "altered_checkpoint",
    "another_task",
    "beyond_scope",
    "failed_check",
]
"""Why a checkpoint, or its use, is withheld."""


class CheckpointScope(Schema):
    """The use for which a checkpoint keeps every distinction that matters."""

    letters: tuple[str, ...] | Literal["all"]
    horizon: Size | Literal["all"]
    interface: Literal["hard"] = "hard"


class CertifiedSource(Schema):
    """The model whose latent state was translated, and the checksum of its certificate."""

    model: Digest
    certificate: Digest


class Checkpoint(Sealed):
    """Holds no history and no latent coordinates."""

    format: Literal["neuralese-checkpoint"] = "neuralese-checkpoint"
    version: int = Field(default=FORMAT_VERSION, ge=FORMAT_VERSION, le=FORMAT_VERSION)
    task: Digest
    scope: CheckpointScope
    quotient: Digest
    quotient_class: Size
    """Classes are numbered in the order of their lowest task states."""
    source: CertifiedSource | Literal["declared"]
    checksum: Digest = "0" * 64
    """Shows damage and edits. It is not a signature."""


class QuotientCheck(Schema):
    """The size of a quotient, and how many of its local equations were found to hold."""

    states: Size
    classes: Size
    equations: Size


class TranslatorSize(Schema):
    """The class and capacity of the map between latent states and quotient classes."""

    kind: Literal["box lookup"] = "box lookup"
    boxes: Size
    numbers: Size
    """Two corners for each box, all taken from the certificate and the model's starts."""


class Admission(Result):
    """A checkpoint that was saved or resumed, or the reason why it was withheld."""

    kind: Literal["checkpoint"] = "checkpoint"
    status: Literal["admitted", "unverified"]
    cause: Cause | None = None
    reason: str | None = None
    checkpoint: Checkpoint | None = None
    """After a resume, the checkpoint at the end of the word."""
    quotient: QuotientCheck | None = None
    translator: TranslatorSize | None = None
    answer: str | None = None
    """After a resume, the decision at the end of the word, if the task asks for one."""
    latent: tuple[float, ...] | None = None
    """After a resume in a model, its state at the end of the word."""
    missing_transitions: Size = 0
    """Of a partial task."""

    @property
    def exit_status(self) -> Exit:
        if self.cause in ("stale_certificate", "altered_checkpoint", "failed_check"):
            return Exit.REFUTED
        return Exit.HOLDS if self.status == "admitted" else Exit.UNDECIDED
