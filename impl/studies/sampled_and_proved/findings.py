"""What the searches leave in the ledger for one model, beside its weights and certificates."""

import zlib
from typing import Any, Literal, Self

from neuralese.impl.studies.proof_files import stem_of
from neuralese.impl.studies.sampled_and_proved.settings import Case, Stage
from neuralese.spec.base import Schema

Files = dict[str, bytes]
FINDINGS = ".findings"


class Bracketed(Schema):
    """A stored model's bracket. A certificate for all depths, if any, is stored beside it."""

    arm: str
    dynamics: str
    finite_depth: int
    """The deepest finite proof, by a certificate or by enumeration; 0 if there is none."""
    witness: tuple[int, ...]
    """Empty if none was found."""


class Learned(Schema):
    machine: dict[str, Any]
    settled: bool


class Repair(Schema):
    outcome: Literal["not_needed", "already_proved", "repaired", "refused", "failed"]
    reason: str = ""
    steps: int = 0
    weight_change: float = 0


class Findings(Schema):
    """A stage that changed no weight has the bracket of the trained model."""

    stages: dict[Stage, Bracketed]
    learned: Learned
    witnesses_shown: int
    repair: Repair

    def to_bytes(self) -> bytes:
        return zlib.compress(self.model_dump_json().encode())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls.model_validate_json(zlib.decompress(data))


def findings_name(case: Case) -> str:
    return stem_of(f"{case.architecture}.{case.task}", case.seed) + FINDINGS
