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
    shallow: bool = False
    """Whether the clone is too shallow to tell that every committed entry survives."""

    @property
    def exit_status(self) -> Exit:
        if self.disagreements:
            return Exit.REFUTED
        return Exit.UNDECIDED if self.shallow else Exit.HOLDS
