"""What replay finds: the outcome of each gate, and the state of each study."""

from collections.abc import Iterable, Iterator
from typing import Literal

from pydantic import computed_field

from neuralese.spec.base import Digest, Result, Schema
from neuralese.spec.entries import Change
from neuralese.spec.terms import (
    Aspect,
    Evidence,
    Layer,
    Outcome,
    Provenance,
    Stage,
    Status,
    Timing,
)

Binding = Literal["bound", "source_unbound", "bank_unbound", "unbound"]
"""Whether a freeze binds source files and a bank. What it does not bind can change unnoticed."""

_UNBOUND: dict[Binding | None, str | None] = {
    None: None,
    "bound": None,
    "source_unbound": "The source is unbound, so the code can change unnoticed.",
    "bank_unbound": "The bank is unbound, so the same evaluation can be repeated unnoticed.",
    "unbound": "This study is unbound: its code and its bank can change or be reused unnoticed.",
}
_WORST_FIRST: tuple[Outcome, ...] = ("fail", "not_evaluated", "indeterminate", "pass")


def conjunction(outcomes: Iterable[Outcome]) -> Outcome:
    """The outcome of requiring them all. Requiring nothing evaluates nothing."""
    return min(outcomes, key=_WORST_FIRST.index, default="not_evaluated")


class GateOutcome(Schema):
    id: str
    layer: Layer
    outcome: Outcome
    on_values: Outcome
    """What the values alone give. For a blocked gate this is a diagnostic, never a result."""
    blocked_by: tuple[str, ...]
    basis: Literal["recomputed", "reported_only", "no_observations"]
    says: str
    detail: str
    aspect: Aspect
    stage: Stage
    evidence: Evidence
    timing: Timing

    @property
    def standing(self) -> Outcome:
        """The outcome, except that a failure stands even when its run is void."""
        return "fail" if self.on_values == "fail" and not self.blocked_by else self.outcome


class StudyOutcome(Result):
    """One frozen or reported study. It has no single pass flag, on purpose."""

    kind: Literal["study"] = "study"
    name: str
    title: str
    provenance: Provenance
    status: Status
    evidence: Evidence
    timing: Timing
    entry: Digest
    """The freeze, or the report."""
    resumed: bool
    binding: Binding | None
    """None for a reported study."""
    follows: str | None
    """The earlier attempt that the contract names."""
    followed_by: tuple[str, ...]
    change: Change | None
    doubts: tuple[str, ...]
    """What could be honest but deserves a look, such as seeds with identical rows."""
    gates: tuple[GateOutcome, ...]

    @property
    def marks(self) -> tuple[str, ...]:
        """What every view says beside the status."""
        marks = {
            "post hoc": self.timing == "post_hoc",
            "changed after the spend": self.change,
            "resumed": self.resumed,
            "flagged": self.doubts,
            str(self.binding).replace("_", " "): _UNBOUND[self.binding],
            f"follows {self.follows}": self.follows,
            f"followed by {', '.join(self.followed_by)}": self.followed_by,
        }
        return tuple(mark for mark, applies in marks.items() if applies)

    @property
    def cautions(self) -> Iterator[str]:
        """The marks that weaken the evidence, in full."""
        if unbound := _UNBOUND[self.binding]:
            yield unbound
        if self.change:
            files = ", ".join(self.change.files) or "no bound file"
            yield f"Changed after the spend: {files}. The reason given: {self.change.reason}"
        yield from (f"Flagged: {doubt}" for doubt in self.doubts)
        if self.status == "void":
            yield "Merged branches clashed on this run: its failures stand, and nothing passes."

    @computed_field  # type: ignore[prop-decorator]
    @property
    def failed(self) -> tuple[str, ...]:
        """The gates that failed, in a void run too."""
        return tuple(gate.id for gate in self.gates if gate.standing == "fail")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def success(self) -> dict[str, Outcome]:
        """The parts of the protocol's success condition that the study claims, each on its own."""
        parts: dict[str, list[Outcome]] = {}
        for gate in self.gates:
            if gate.timing == self.timing:
                part = {"engineering": "execution", "assay": "assay"}.get(gate.layer, gate.aspect)
                parts.setdefault(part, []).append(gate.standing)
        return {part: conjunction(outcomes) for part, outcomes in parts.items()}
