"""`patch`."""

from collections.abc import Sequence

from neuralese.commands.sampled import arm_table, heading, share_of, with_interval
from neuralese.commands.text import View
from neuralese.impl.audits.estimates import CONFIDENCE
from neuralese.impl.audits.sampled.patches import audit_patches
from neuralese.impl.audits.sampled.request import BUDGET, Request
from neuralese.impl.machines.load import Labels, TaskLike
from neuralese.impl.models.subject import ModelLike, load_subject
from neuralese.impl.runtime.threads import without_spinning
from neuralese.spec.interventions import PatchAudit


def patch(
    model: ModelLike,
    task: TaskLike,
    *,
    history: int = 8,
    horizon: int = 8,
    units: Sequence[int] | None = None,
    samples: int = 1024,
    seed: int = 0,
    confidence: float = CONFIDENCE,
    budget: float = BUDGET,
    dynamics: str | None = None,
    device: str | None = None,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    start: str | int | None = None,
    labels: Labels | None = None,
) -> PatchAudit:
    """Replace a state or an operator, beside random changes of the same size.

    Args:
        history: Letters before the patch.
        horizon: Letters after it.
        units: Patch only these coordinates of the flattened state, such as 0-15,20.
        samples: Cases for each kind of patch.
        budget: Refuse a request that is estimated to need more seconds than this.
    """
    subject = load_subject(
        model,
        task,
        dynamics=dynamics,
        device=device,
        letters=letters,
        classes=classes,
        start=start,
        labels=labels,
    )
    with without_spinning(subject):
        return audit_patches(
            Request(subject, samples, seed, confidence, budget), history, horizon, units
        )


def view(result: PatchAudit) -> View:
    yield from heading(result)
    for kind, report in (("State", result.state), ("Operator", result.operator)):
        if report:
            verdict = "beats every control" if report.specific else "does not beat every control"
            yield f"{kind} patch on {report.recipient.trials:,} cases: {verdict}."
            yield f"Left alone, they give their own answer {share_of(report.recipient)}."
            yield arm_table(report.arms, with_interval("counterfactual answer", result))
    yield from result.notes
