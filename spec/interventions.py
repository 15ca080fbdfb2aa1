"""The results of the sampled audits: depth, loops, patches and transport."""

from typing import Literal

from neuralese.spec.about import About
from neuralese.spec.base import Exit, Result, Schema
from neuralese.spec.witness import LabelledWitness, Witness

Control = Literal["last letter changed", "last letter dropped"]
"""How a control differs from its loop. A letter is dropped only if none can be changed."""


class Estimate(Schema):
    """A share of independent cases, with its Clopper–Pearson interval."""

    successes: int
    trials: int
    value: float
    low: float
    high: float


class Distribution(Schema):
    """Quantiles of the finite values. The others are only counted."""

    finite: int
    non_finite: int
    min: float
    p1: float
    p10: float
    median: float
    p90: float
    p95: float
    max: float


class SampledAudit(Result):
    """A search by sampling. It can refute a model, and never proves one."""

    subject: About | None = None
    scope: str
    letters: tuple[str, ...]
    classes: tuple[str, ...]
    seed: int
    confidence: float
    notes: tuple[str, ...] = ()
    """What could not be measured on this model or task, and why."""


class DepthRow(Schema):
    depth: int
    accuracy: Estimate
    sequence_accuracy: Estimate | None = None
    """The words that are also right after every shorter, non-empty prefix."""
    majority: float
    """The accuracy of always answering the commonest class among these words."""
    ties: int
    non_finite: int
    margins: Distribution | None


class DepthAudit(SampledAudit):
    kind: Literal["depth"] = "depth"
    depths: tuple[DepthRow, ...]
    errors: int
    """Wrong decisions at the depths. The prefixes between them are not counted here."""
    witness: LabelledWitness | Witness | None
    """The shortest wrong prefix of any word. Shorter wrong words may exist."""
    untested: tuple[int, ...] = ()
    """Depths that were asked for, at which no word asks for a decision."""
    unscored: int = 0
    """Given words that end where the task asks for no decision."""

    @property
    def exit_status(self) -> Exit:
        if self.errors or self.witness:
            return Exit.REFUTED
        return Exit.UNDECIDED if self.untested or self.unscored else Exit.HOLDS


class Reveal(Schema):
    """A wrong decision: after `history`, the inserted word and then `suffix`."""

    start: int
    start_name: str | None = None
    history: tuple[str, ...]
    suffix: tuple[str, ...]
    margin: float | None
    """None if a logit was not finite."""


class Insertion(Schema):
    """What one inserted word did to the cases."""

    correct: Estimate
    """The cases that are right after every suffix."""
    decisions: int
    errors: int
    revealed_at: tuple[int, ...]
    """For each suffix length from 0, the cases whose first error shows there."""
    margins: Distribution | None
    """Each case's least margin over the suffixes."""
    erosion: Distribution | None
    """That margin without the word, less that margin with it."""
    angle: Distribution | None
    """Radians between the state's rays before and after the word."""


class LoopRow(Schema):
    repeats: int
    tokens: int
    survival: Estimate
    """The cases whose every decision is the one made without the loop."""
    loop: Insertion
    control: Insertion | None
    first_error: Reveal | None


class LoopReport(Schema):
    word: tuple[str, ...]
    everywhere: bool
    """Whether it returns every state of the task, or only those that the cases start from."""
    history: int
    baseline_errors: int
    control: Control | None
    tangent_gain: Distribution | None
    """Of one pass: angle out per angle in, in the worst direction."""
    state_gain: Distribution | None
    """Of one pass: distance out per distance in, in the worst direction."""
    rows: tuple[LoopRow, ...]


class LoopAudit(SampledAudit):
    kind: Literal["loops"] = "loops"
    loops: tuple[LoopReport, ...]
    errors: int
    """Wrong decisions after loops, after controls, and without either."""
    witness: LabelledWitness | Witness | None
    """The shortest wrong word found that holds a loop."""

    @property
    def exit_status(self) -> Exit:
        return Exit.REFUTED if self.errors else Exit.HOLDS


class PatchReport(Schema):
    arms: dict[str, Estimate]
    """How often each arm gives the counterfactual answer: `patch`, and its controls."""
    recipient: Estimate
    """How often the same cases, left alone, give their own answer."""
    specific: bool
    """Whether the patch's interval lies above that of every control."""


class PatchAudit(SampledAudit):
    kind: Literal["patch"] = "patch"
    state: PatchReport | None
    operator: PatchReport | None


class TransportAudit(SampledAudit):
    kind: Literal["transport"] = "transport"
    source: About | None = None
    """The model whose state is carried. `subject` is the one that goes on from it."""
    arms: dict[str, Estimate]
    """The target model's accuracy when it continues from each kind of state."""
    beats_random: bool
    """Whether the transport's interval lies above those of the random and shuffled maps."""
    against_label: Literal["better", "worse", "no difference shown"]
    """The transport against the best label baseline, by an exact sign test on paired cases."""
    seen_in_fit: float
    """The share of test histories that the map was also fitted on."""
