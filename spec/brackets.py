"""The results of `certify` and `check`."""

from typing import Literal

from neuralese.spec.about import About
from neuralese.spec.base import Exit, Result, Schema
from neuralese.spec.witness import LabelledWitness, Witness

MAX_WITNESSES = 10_000


class Search(Schema):
    """How far the attacks got. It is evidence about a model that is not refuted, and no proof."""

    deepest: int
    """The length of the longest word that they ran."""
    least_margin: float | None
    """None if no decision was asked for, or a logit was not finite."""
    cells: int
    """How many unlike states the novelty search reached."""
    growing: bool | None
    """Whether it was still finding new ones when it stopped; None if it did not run."""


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
    witnesses: tuple[LabelledWitness, ...] = ()
    """Unlike failing words, shortest first. The first is `witness`."""
    search: Search | None = None
    seed: int = 0
    cut: bool = False
    """Whether the clock stopped a search. If not, the seed gives this result under any load."""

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
