"""The result of `report`."""

from typing import Literal

from neuralese.spec.base import Exit, Result


class Report(Result):
    """A written page. Failed gates and audits are its content, and do not change the status."""

    kind: Literal["report"] = "report"
    out: str
    format: Literal["html", "markdown"]
    disagreements: tuple[str, ...]
    """Where a ledger's register differs from its evidence. The page opens with these."""

    @property
    def exit_status(self) -> Exit:
        return Exit.REFUTED if self.disagreements else Exit.HOLDS
