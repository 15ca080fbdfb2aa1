"""One assertion that guards a model in a test suite."""

from collections.abc import Iterator, Sequence

from neuralese.commands.audit import audit
from neuralese.commands.certify import labelled, outcome, require_whole
from neuralese.impl.attacks.campaign import Campaign
from neuralese.impl.attacks.target import Break, Target
from neuralese.impl.machines.load import Labels, TaskLike
from neuralese.impl.machines.machine import Machine, listing
from neuralese.impl.models.subject import ModelLike, load_subject
from neuralese.impl.provers.enumeration import affordable_depth
from neuralese.impl.runtime.budget import BACKSTOP, Budget
from neuralese.spec.surface import AuditResult, Step
from neuralese.spec.words import word_text

SIDE = 6
AUDIT_WORK = 2.0
ATTACK_WORK = 1.5


def assert_implements(
    model: ModelLike,
    task: TaskLike,
    *,
    history: int | None = None,
    horizon: int | None = None,
    depth: int | None = None,
    seed: int = 0,
    allow_entry_errors: bool = False,
    dynamics: str | None = None,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    start: str | int | None = None,
    labels: Labels | None = None,
    device: str | None = None,
) -> AuditResult:
    """Fail with a witness unless the model is right on a whole rectangle and survives the attacks.

    Args:
        history: The longest history. By default 6, or less if that would take many seconds.
        horizon: The longest suffix, likewise.
        depth: The longest word to attack. By default there is no limit, unless you give `history`
            or `horizon`: the rectangle is then all that is asserted.
        allow_entry_errors: Excuse the empty word, on which many models were never trained.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    require_whole("the depth", 1 if depth is None else depth, 1)
    require_whole("the seed", seed, 0)
    for name, side in (("history", history), ("horizon", horizon)):
        require_whole(name, 0 if side is None else side, 0)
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
    attacking = depth is not None or (history is None and horizon is None)
    if history is None or horizon is None:
        short = Target(subject, longest=min(depth or 2 * SIDE, 2 * SIDE))
        total = max(1, affordable_depth(short, AUDIT_WORK))
        if history is None:
            history = (total + 1) // 2 if horizon is None else min(SIDE, max(0, total - horizon))
        if horizon is None:
            horizon = min(SIDE, max(0, total - history))
    result = audit(
        model, subject.machine, history=history, horizon=horizon, dynamics=dynamics, device=device
    ).model_copy(update={"subject": subject.about})
    if allow_entry_errors and not any(row.words for row in result.lengths[1:]):
        raise AssertionError("nothing was checked: only the empty word is in scope")
    if result.errors > (result.entry_errors if allow_entry_errors else 0):
        raise AssertionError("\n".join(_explain(result)))
    if attacking:
        target = Target(subject, Budget(ATTACK_WORK, BACKSTOP), depth, seed)
        campaign = Campaign(target)
        campaign.run(target.budget, history + horizon)
        campaign.cross_check()
        if target.best:
            raise AssertionError("\n".join(_explain_attack(subject.machine, target.best, result)))
    return result


def _explain_attack(machine: Machine, failure: Break, result: AuditResult) -> Iterator[str]:
    witness, right = labelled(machine, failure), result.history + result.horizon
    yield f"the model is right to length {right}, but wrong at length {len(witness.word):,}"
    yield f"witness: from state {witness.shown_start}, the word {word_text(witness.word)}"
    yield f"  {outcome(witness)} (margin {failure.margins[-1]:.4g})"
    yield f"letters in order: {listing(result.letters)}; classes: {listing(result.classes)}"


def _explain(result: AuditResult) -> Iterator[str]:
    yield f"the model is wrong on {result.errors:,} of {result.decisions:,} decisions"
    if result.witness is not None:
        word = " ".join(result.witness.word)
        yield f"shortest witness: from state {result.trace[0].state_name}, the word {word}"
        yield f"  {_outcome(result.trace[-1])}"
        yield "  margins along it: " + " ".join(step.shown_margin for step in result.trace)
    for step in result.entry_defects[:8]:
        yield f"entry defect at state {step.state_name}: {_outcome(step)}"
    yield f"near ties: {result.near_ties:,}"
    yield f"letters in order: {listing(result.letters)}; classes: {listing(result.classes)}"
    yield f"scope: {result.scope}"


def _outcome(step: Step) -> str:
    decided = "a tie or non-finite logits" if step.decided is None else step.decided
    return f"expected {step.expected}, got {decided} (margin {step.shown_margin})"
