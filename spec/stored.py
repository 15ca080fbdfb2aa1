"""What becomes of the models and certificates that a ledger stores."""

from typing import Literal

from neuralese.spec.base import Exit, Result


class CertificateRecheck(Result):
    """One study's stored certificates, checked again and held against its rows."""

    study: str
    certificates: int
    rows: int
    problems: tuple[str, ...]

    @property
    def exit_status(self) -> Exit:
        return Exit.REFUTED if self.problems else Exit.HOLDS


class Extraction(Result):
    """The files written from a study's weights and artifacts."""

    kind: Literal["extract"] = "extract"
    study: str
    files: tuple[str, ...]
