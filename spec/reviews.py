"""The results of the verifiers."""

from typing import Literal

from neuralese.spec.base import Digest, Exit, Result, Schema
from neuralese.spec.claims import ClaimOutcome
from neuralese.spec.outcomes import StudyOutcome
from neuralese.spec.proofs import ClaimCheck
from neuralese.spec.stored import CertificateRecheck
from neuralese.spec.terms import Outcome


class Rerun(Schema):
    """Whether stored weights and inputs give a study's observations again."""

    study: str
    outcome: Outcome
    detail: str


class Replay(Result):
    """An intact ledger. Failed gates are results, and do not change the exit status."""

    kind: Literal["replay", "verify"] = "replay"
    studies: tuple[StudyOutcome, ...]
    drafts: tuple[str, ...]
    """Studies whose contract file is not frozen as it stands."""
    entries: int
    objects: int
    heads: tuple[Digest, ...]
    history: str
    reruns: tuple[Rerun, ...] = ()

    @property
    def exit_status(self) -> Exit:
        outcomes = {rerun.outcome for rerun in self.reruns}
        if "fail" in outcomes:
            return Exit.REFUTED
        return Exit.UNDECIDED if "indeterminate" in outcomes else Exit.HOLDS


class Acknowledged(Result):
    kind: Literal["acknowledge"] = "acknowledge"
    clashes: tuple[str, ...]


class ReleaseCheck(Result):
    """How a folder differs from its inventory."""

    kind: Literal["release"] = "release"
    inventory: str
    files: int
    missing: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    extra: tuple[str, ...] = ()

    @property
    def exit_status(self) -> Exit:
        return Exit.REFUTED if self.missing or self.changed or self.extra else Exit.HOLDS


class Verification(Replay):
    """A replay, with the register's claims beside the statuses that the evidence gives."""

    kind: Literal["verify"] = "verify"
    claims: tuple[ClaimOutcome, ...]
    checks: tuple[ClaimCheck, ...]
    certificates: tuple[CertificateRecheck, ...]
    disagreements: tuple[str, ...]
    shallow: bool
    """Whether the clone is too shallow to tell that every committed entry survives."""

    @property
    def exit_status(self) -> Exit:
        if self.disagreements:
            return Exit.REFUTED
        return Exit.UNDECIDED if self.shallow else Exit.HOLDS
