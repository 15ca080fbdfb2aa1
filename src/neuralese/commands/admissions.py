"""What `checkpoint save` and `checkpoint resume` share."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from neuralese.commands.options import Location
from neuralese.commands.text import View, missing_lines
from neuralese.impl.certificates.check import read_certificate
from neuralese.impl.checkpoints.crossing import Bridge
from neuralese.impl.checkpoints.files import write_checkpoint
from neuralese.impl.checkpoints.translator import Translator
from neuralese.impl.checkpoints.withholding import Withheld
from neuralese.impl.machines.load import Labels, TaskLike, load_task
from neuralese.impl.machines.machine import Machine
from neuralese.impl.models.subject import ModelLike, load_subject
from neuralese.spec.certificate import Certificate
from neuralese.spec.checkpoint import Admission
from neuralese.spec.errors import InputError


def task_and_start(
    task: TaskLike, start: str | int | None, labels: Labels | None
) -> tuple[Machine, int | None]:
    """Choosing among the starts that a task marks leaves it whole. Any other replaces them."""
    chosen = load_task(task, start=start, labels=labels)
    if start is None:
        return chosen, None
    state = int(chosen.starts[0])
    with suppress(InputError):  # the file marks no start
        if state in (marked := load_task(task, labels=labels)).starts:
            return marked, state
    return chosen, state


def translator_of(
    bridge: Bridge,
    model: "ModelLike | None",
    certificate: Certificate | Location | None,
    dynamics: str | None,
    letters: Sequence[str] | None,
    classes: Sequence[str] | None,
) -> Translator | None:
    if model is None and (certificate or dynamics or letters or classes):
        raise InputError("--certificate, --dynamics, --letters and --classes need --model")
    if model is None:
        return None
    if certificate is None:
        raise InputError("--model needs --certificate, which `neuralese certify --out` writes")
    if not isinstance(certificate, Certificate):
        certificate = read_certificate(Path(certificate))
    subject = load_subject(model, bridge.task, dynamics=dynamics, letters=letters, classes=classes)
    if subject.graph is None:
        raise Withheld("no_regions", f"no certificate covers a black box: {subject.captured}")
    class_of = bridge.abstraction.class_of
    return Translator.checked(certificate, subject.graph, subject.machine, class_of)


def letter_names(letters: Sequence[str] | None) -> list[str]:
    return [] if letters is None else [str(letter) for letter in letters]


def kept(admission: Admission, task: Machine, out: Location | None) -> Admission:
    if out is not None and admission.checkpoint:
        write_checkpoint(admission.checkpoint, Path(out))
    return admission.model_copy(update={"missing_transitions": task.missing_transitions})


def unverified(withheld: Withheld, task: Machine) -> Admission:
    admission = Admission(status="unverified", cause=withheld.cause, reason=str(withheld))
    return kept(admission, task, None)


def view(result: Admission) -> View:
    yield from missing_lines(result.missing_transitions)
    if result.checkpoint is None or result.quotient is None:
        yield f"withheld as unverified: {result.reason}"
        return
    quotient, scope = result.quotient, result.checkpoint.scope
    yield f"admitted: class {result.checkpoint.quotient_class}"
    if result.answer is not None:
        yield f"answer: {result.answer}"
    yield (
        f"quotient: {quotient.states:,} states in {quotient.classes:,} classes; "
        f"all {quotient.equations:,} local equations hold"
    )
    if translator := result.translator:
        yield (
            f"translator: {translator.kind}, {translator.boxes:,} boxes, "
            f"{translator.numbers:,} numbers, none fitted"
        )
    letters = "every letter" if scope.letters == "all" else f"letters {', '.join(scope.letters)}"
    horizon = "any length" if scope.horizon == "all" else f"length at most {scope.horizon:,}"
    yield f"scope: hard decisions, {letters}, {horizon}"
