"""One assertion that guards a model in a test suite."""

from collections.abc import Iterator, Sequence

from neuralese.commands.audit import audit
from neuralese.impl.machines.load import TaskLike
from neuralese.impl.machines.machine import listing
from neuralese.impl.models.subject import ModelLike
from neuralese.spec.surface import AuditResult, Step


def assert_implements(
    model: ModelLike,
    task: TaskLike,
    *,
    history: int = 6,
    horizon: int = 6,
    allow_entry_errors: bool = False,
    dynamics: str | None = None,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    device: str | None = None,
) -> AuditResult:
    """Fail with the shortest witness unless the model is right on the whole rectangle.

    Args:
        allow_entry_errors: Excuse the empty word, on which many models were never trained.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    result = audit(
        model,
        task,
        history=history,
        horizon=horizon,
        dynamics=dynamics,
        letters=letters,
        classes=classes,
        device=device,
    )
    if allow_entry_errors and not any(row.words for row in result.lengths[1:]):
        raise AssertionError("nothing was checked: only the empty word is in scope")
    if result.errors > (result.entry_errors if allow_entry_errors else 0):
        raise AssertionError("\n".join(_explain(result)))
    return result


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
