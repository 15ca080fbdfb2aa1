"""What each of the paper's branches found, and how far our gates bear it out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from neuralese.impl.evidence.judging import Judged
from neuralese.spec.outcomes import GateOutcome
from neuralese.spec.terms import Layer


@dataclass(frozen=True)
class Branch:
    name: str
    finding: str
    study: str
    """Ours."""
    remark: str
    layers: tuple[Layer, ...] = ("scientific",)
    """Of the gates that state the finding."""


@dataclass(frozen=True)
class Reproduction:
    branch: Branch
    compared: int
    opposite: tuple[str, ...]

    @property
    def verdict(self) -> str:
        if not self.compared:
            return "The paper has no result"
        if not self.opposite:
            return "Yes"
        return "No" if len(self.opposite) == self.compared else "Partly"


BRANCHES = (
    Branch(
        "stable-quotient",
        "Normalising each step carries training on 4 letters to depth 256",
        "stable-quotient",
        "Two seeds, as in the paper",
    ),
    Branch(
        "operator-workspace",
        "Orthogonal operators keep norms, but not accuracy or composition",
        "operator-workspace",
        "The study fails here too, but five of its depth gates pass",
    ),
    Branch(
        "ambient-packets",
        "States leave their packets after long words and loops",
        "ambient-packets",
        "Our two checkpoints survive the loops, but 6 of 12 new seeds do not",
    ),
    Branch(
        "packet-closure",
        "Polar operators keep norms, but loops and depth still break them",
        "packet-closure-2",
        "Our membership and margin pass. A first attempt guessed the losses",
    ),
    Branch(
        "observable-kernel",
        "The positive control fails, and the learned kernel is not invariant",
        "observable-kernel-2",
        "The kernel is not invariant. Our control passes on the rehearsal seed, "
        "and would fail on the other",
        layers=("assay", "scientific"),
    ),
    Branch(
        "causal-completion",
        "There is a finite hard quotient, but loops are not flat",
        "causal-completion",
        "Also in all 12 new seeds",
    ),
    Branch(
        "completion-surface",
        "Short histories are right, and identity loops cause delayed errors",
        "twelve-seeds",
        "Loops cause errors in 5 of 12 seeds, but not in our first two",
    ),
    Branch(
        "entry-cone-holonomy",
        "Errors come from the first state and from the path, and not from the cone",
        "twelve-seeds",
        "X1 to X3 hold in 4 of 12 seeds, where the gates ask for all",
    ),
    Branch(
        "checkpoint-probe",
        "Directions that the readout misses become visible after one step",
        "checkpoint-probe-2",
        "Post hoc, as in the paper",
    ),
    Branch(
        "semantic-retraction",
        "Frozen, and never run",
        "semantic-retraction-2",
        "Our reset passes, on checkpoints that have no error to repair",
    ),
    Branch(
        "g1",
        "A workspace on a frozen language model does not compute the answer",
        "g1",
        "It fails here too, on distilgpt2 with the depth as a tally, and does not even lead zero "
        "injection by 0.20.",
    ),
    Branch(
        "g1-d1",
        "Planned, and never run",
        "g1-d1",
        "Our failed workspace holds no more than the start and depth reveal",
    ),
    Branch(
        "recurrent-depth",
        "Trajectory diagnostics are right on constructed systems",
        "recurrent-depth",
        "Nothing is learned here",
        layers=("assay",),
    ),
)


def reproductions(branches: Sequence[Branch], studies: Sequence[Judged]) -> Iterator[Reproduction]:
    """A blocked gate is compared by what its values would give, as a diagnostic."""
    outcomes = (run.outcome for run in studies if run.outcome.status != "abandoned")
    gates = {(outcome.name, outcome.provenance): outcome.gates for outcome in outcomes}
    for branch in branches:
        paper, ours = (
            _decided(gates[branch.name, "reported"]),
            _decided(gates[branch.study, "measured"]),
        )
        names = [
            name for name, gate in paper.items() if gate.layer in branch.layers and name in ours
        ]
        opposite = tuple(name for name in names if paper[name].on_values != ours[name].on_values)
        yield Reproduction(branch, len(names), opposite)


def _decided(gates: Sequence[GateOutcome]) -> dict[str, GateOutcome]:
    return {gate.id: gate for gate in gates if gate.on_values in ("pass", "fail")}
