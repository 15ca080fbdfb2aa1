"""`checkpoint resume`."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from neuralese.commands.admissions import (
    kept,
    letter_names,
    task_and_start,
    translator_of,
    unverified,
)
from neuralese.commands.admissions import view as view
from neuralese.commands.options import Location
from neuralese.impl.checkpoints.crossing import Bridge
from neuralese.impl.checkpoints.files import read_checkpoint
from neuralese.impl.checkpoints.withholding import Withheld
from neuralese.impl.machines.load import Labels, TaskLike
from neuralese.impl.machines.machine import listing
from neuralese.impl.models.subject import ModelLike
from neuralese.spec.certificate import Certificate
from neuralese.spec.checkpoint import Admission, Checkpoint
from neuralese.spec.errors import InputError
from neuralese.spec.terms import Interface


def checkpoint_resume(
    checkpoint: Checkpoint | Location,
    *,
    task: TaskLike,
    word: Sequence[str] | None = None,
    model: "ModelLike | None" = None,
    certificate: Certificate | Location | None = None,
    dynamics: str | None = None,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    start: str | int | None = None,
    labels: Labels | None = None,
    interface: Interface = "hard",
    out: Location | None = None,
) -> Admission:
    """Continue from a checkpoint, in the task's quotient or in any certified model.

    Without a word, the result's `latent` is the restored state.

    Args:
        checkpoint: A file that `checkpoint save` wrote.
        word: Letters, as a,b,c. By default, the empty word.
        model: A certified model.
        certificate: That model's all-depths certificate.
        start: The start with which the checkpoint was saved, if the task does not mark it.
        interface: What will be read at the end. A checkpoint preserves hard decisions only.
        out: Where to save the checkpoint at the end of the word.
    """
    if interface not in get_args(Interface):
        raise InputError(f"the interface must be one of {listing(get_args(Interface))}")
    if checkpoint is None:
        raise InputError("there is no checkpoint to resume; a withheld save has none")
    saved = checkpoint if isinstance(checkpoint, Checkpoint) else read_checkpoint(Path(checkpoint))
    machine, _ = task_and_start(task, start, labels)
    try:
        bridge = Bridge.restored(machine, saved)
        translator = translator_of(bridge, model, certificate, dynamics, letters, classes)
        return kept(
            bridge.resume(saved.quotient_class, letter_names(word), interface, translator),
            machine,
            out,
        )
    except Withheld as withheld:
        return unverified(withheld, machine)
