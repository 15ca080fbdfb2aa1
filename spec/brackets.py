"""The results of `certify` and `check`."""

from typing import Literal

from neuralese.spec.about import About
from neuralese.spec.base import Exit, Result
from neuralese.spec.witness import Witness

DEFAULT_BUDGET = 8.0


class CertifyResult(Result):
    """Right on every word of length 1 to `proved_depth`, and wrong on `witness`."""

    kind: Literal["certify"] = "certify"
    subject: About | None = None
    verdict: Literal["proved", "refuted", "undecided"]
    proved_depth: int | Literal["all"]
    entry_errors: int
    witness: Witness | None
    margins: tuple[float | None, ...]
    """After each of the witness's last 10,000 letters; null if not finite or not asked for."""
    attack: str | None
    method: str | None
    """What gave `proved_depth`: a certificate's method, or "enumeration"."""
    certified_depth: int | Literal["all"]
    """What the certificate states, or 0. Enumeration may have gone further."""
    certificate: str | None
    """The file that was written."""
    depth: int | None
    """The depth that was asked for; null for all depths."""
    notes: tuple[str, ...]
    letters: tuple[str, ...]
    classes: tuple[str, ...]

    @property
    def exit_status(self) -> Exit:
        return {"proved": Exit.HOLDS, "refuted": Exit.REFUTED}.get(self.verdict, Exit.UNDECIDED)


class CheckResult(Result):
    """Whether a certificate proves what it states. If not, nothing is proved."""

    kind: Literal["check"] = "check"
    subject: About | None = None
    valid: bool
    reason: str | None
    proved_depth: int | Literal["all"]
    empty_word: bool
    method: str
    dynamics: str
    dtype: str
    assumptions: tuple[str, ...]

    @property
    def exit_status(self) -> Exit:
        return Exit.HOLDS if self.valid else Exit.REFUTED
