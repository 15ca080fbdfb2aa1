"""`neuralese checkpoint`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

import neuralese
from neuralese.cli.options import ClassesOption, DynamicsOption, LettersOption, TaskOption
from neuralese.cli.output import Json, emit
from neuralese.spec.terms import Interface

if TYPE_CHECKING:
    from neuralese.spec.checkpoint import Admission

app = App(
    name="checkpoint", help="Save a state as a typed checkpoint, and resume from it anywhere."
)

Word = Annotated[LettersOption, Parameter(help="Letters, as a,b,c. By default, the empty word.")]
Scope = Annotated[LettersOption, Parameter(help="The only letters that may follow, as a,b.")]
Model = Annotated[str | None, Parameter(help="A certified model: an array file or an adapter.")]
CertificateFile = Annotated[Path | None, Parameter(help="That model's all-depths certificate.")]


@app.command
def save(
    *,
    task: TaskOption,
    out: Path,
    word: Word = None,
    start: int | None = None,
    latent: Path | None = None,
    model: Model = None,
    certificate: CertificateFile = None,
    dynamics: DynamicsOption = None,
    letters: LettersOption = None,
    classes: ClassesOption = None,
    scope: Scope = None,
    horizon: int | None = None,
    json: Json = False,
) -> int:
    """Save the state after a word, or a certified model's latent state.

    Args:
        out: The checkpoint file to write.
        start: The task state that the word starts from, if the task has several starts.
        latent: A .npy file with one state of the model, in place of a word.
        horizon: The most letters that may follow. By default, any number.
    """
    result = neuralese.checkpoint_save(
        task=task,
        word=_word(word),
        start=start,
        latent=latent,
        model=model,
        certificate=certificate,
        dynamics=dynamics,
        letters=letters,
        classes=classes,
        scope=scope,
        horizon=horizon,
        out=out,
    )
    return emit(result, _show, json=json)


@app.command
def resume(
    checkpoint: Path,
    /,
    *,
    task: TaskOption,
    word: Word = None,
    model: Model = None,
    certificate: CertificateFile = None,
    dynamics: DynamicsOption = None,
    letters: LettersOption = None,
    classes: ClassesOption = None,
    interface: Interface = "hard",
    out: Path | None = None,
    json: Json = False,
) -> int:
    """Continue from a checkpoint, in the task's quotient or in any certified model.

    Args:
        checkpoint: A file that `checkpoint save` wrote.
        interface: What will be read at the end. A checkpoint preserves hard decisions only.
        out: Where to save the checkpoint at the end of the word.
    """
    result = neuralese.checkpoint_resume(
        checkpoint,
        task=task,
        word=_word(word),
        model=model,
        certificate=certificate,
        dynamics=dynamics,
        letters=letters,
        classes=classes,
        interface=interface,
        out=out,
    )
    return emit(result, _show, json=json)


def _word(letters: list[str] | None) -> list[str] | None:
    return [] if letters == [""] else letters


def _show(result: "Admission") -> Iterator[str]:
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
