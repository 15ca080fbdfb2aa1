"""`checkpoint save`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import ValidationError

from neuralese.commands.admissions import (
    kept,
    letter_names,
    task_and_start,
    translator_of,
    unverified,
)
from neuralese.commands.admissions import view as view
from neuralese.commands.options import Location, ReadBy
from neuralese.impl.checkpoints.crossing import Bridge
from neuralese.impl.checkpoints.files import LatentLike, read_latent
from neuralese.impl.checkpoints.withholding import Withheld
from neuralese.impl.machines.load import Labels, TaskLike
from neuralese.impl.models.subject import ModelLike
from neuralese.spec.certificate import Certificate
from neuralese.spec.checkpoint import Admission, CheckpointScope
from neuralese.spec.errors import InputError


def _required(*, out: Path) -> Path:
    return out


def checkpoint_save(
    *,
    task: TaskLike,
    word: Sequence[str] | None = None,
    start: str | int | None = None,
    latent: LatentLike | None = None,
    model: "ModelLike | None" = None,
    certificate: Certificate | Location | None = None,
    dynamics: str | None = None,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    labels: Labels | None = None,
    scope: Sequence[str] | None = None,
    horizon: int | None = None,
    out: Annotated[Location | None, ReadBy(_required)] = None,
) -> Admission:
    """Save the state after a word, or a certified model's latent state, as a checkpoint.

    What cannot be verified comes back as `unverified`, with the reason, and nothing is written.

    Args:
        word: Letters, as a,b,c. By default, the empty word.
        start: The task state that the word starts from, by name or number.
        latent: A .npy file with one state of the model, in place of a word.
        model: A certified model.
        certificate: That model's all-depths certificate.
        scope: The only letters that may follow, as a,b.
        horizon: The most letters that may follow. By default, any number.
        out: The checkpoint file to write.
    """
    if latent is not None and word is not None:
        raise InputError("give --latent or --word, not both")
    machine, first = task_and_start(task, start, labels)
    try:
        bridge = Bridge.declared(machine, _scope(scope, horizon))
        translator = translator_of(bridge, model, certificate, dynamics, letters, classes)
        if latent is None:
            return kept(bridge.save_history(first, letter_names(word), translator), machine, out)
        if translator is None:
            raise InputError("--latent needs --model and --certificate")
        state = read_latent(latent, translator.model.dimension)
        return kept(bridge.save_latent(state, translator), machine, out)
    except Withheld as withheld:
        return unverified(withheld, machine)


def _scope(letters: Sequence[str] | None, horizon: int | None) -> CheckpointScope:
    if letters is not None and not len(letters):
        raise InputError("--scope needs at least one letter")
    try:
        return CheckpointScope(
            letters="all" if letters is None else tuple(sorted(set(letter_names(letters)))),
            horizon="all" if horizon is None else horizon,
        )
    except ValidationError:
        raise InputError(f"--horizon must be a whole number from 0 up, not {horizon!r}") from None
