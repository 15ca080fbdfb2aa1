"""Text that the sampled audits share."""

from collections.abc import Iterator, Mapping

from neuralese.commands.text import Table, about_lines, order_lines, table
from neuralese.spec.interventions import (
    Distribution,
    Estimate,
    SampledAudit,
)
from neuralese.spec.witness import LabelledWitness, Witness
from neuralese.spec.words import word_text

ARMS = {
    "patch": "the patch",
    "unpatched": "no patch",
    "wrong_state": "a state that stands for another task state",
    "equal_norm": "a random displacement of equal norm",
    "equal_angle": "a random turn of equal angle",
    "conjugated": "the new operator in a random frame",
    "native": "the target's own state",
    "transport": "the fitted map",
    "shuffled": "a map fitted on shuffled pairs",
    "random": "a random orthogonal map, at equal norm",
    "label": "the decoded label, as a typical state",
    "label_embedding": "the decoded label, as its initial state",
}


def heading(result: SampledAudit) -> Iterator[str]:
    yield from order_lines(result.letters, result.classes)
    yield from about_lines(result.subject)
    yield f"scope: {result.scope}"
    yield ""


def arm_table(arms: Mapping[str, Estimate], measure: str) -> Table:
    rows = ([name, ARMS[name], share_of(score)] for name, score in arms.items())
    return table("", ["arm", "continues from", measure], rows)


def findings(errors: int, witness: Witness | None) -> Iterator[str]:
    if errors or not witness:
        yield f"Wrong decisions: {errors:,}." if errors else "No wrong decision in this sample."
    else:
        yield "No wrong decision at these depths, but a shorter prefix is wrong."
    if witness:
        word = witness.word
        yield f"Witness: start {witness.shown_start}, length {len(word):,}: {word_text(word)}"
    if isinstance(witness, LabelledWitness):
        yield f"Expected {witness.expected}, decided {witness.decided or 'nothing'}."


def with_interval(title: str, result: SampledAudit) -> str:
    return f"{title} [{100 * result.confidence:g}%]"


def share_of(share: Estimate) -> str:
    return f"{share.value:.4f} [{share.low:.3f}, {share.high:.3f}]"


def quantile(values: Distribution | None, name: str) -> str:
    return "-" if values is None else f"{getattr(values, name):.3g}"
