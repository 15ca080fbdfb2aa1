"""`checkpoint save` and `checkpoint resume`."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from pydantic import ValidationError

from neuralese.api.ledgers import Location
from neuralese.impl.bridge.crossing import Bridge
from neuralese.impl.bridge.files import LatentLike, read_checkpoint, read_latent, write_checkpoint
from neuralese.impl.bridge.translator import Translator
from neuralese.impl.bridge.withholding import Withheld
from neuralese.impl.certificates.check import read_certificate
from neuralese.impl.machines.load import TaskLike, load_task
from neuralese.impl.machines.machine import listing
from neuralese.impl.models.subject import ModelLike, load_subject
from neuralese.spec.certificate import Certificate
from neuralese.spec.checkpoint import Admission, Checkpoint, CheckpointScope
from neuralese.spec.errors import InputError
from neuralese.spec.terms import Interface


def checkpoint_save(
    *,
    task: TaskLike,
    word: Sequence[str] | None = None,
    start: int | None = None,
    latent: LatentLike | None = None,
    model: "ModelLike | None" = None,
    certificate: Certificate | Location | None = None,
    dynamics: str | None = None,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    scope: Sequence[str] | None = None,
    horizon: int | None = None,
    out: Location | None = None,
) -> Admission:
    """Turn the state after `word`, or a certified model's `latent` state, into a checkpoint.

    `scope` and `horizon` limit the letters and the length of every later use. What cannot be
    verified comes back as `unverified`, with the reason, and nothing is written.
    """
    if latent is not None and (word is not None or start is not None):
        raise InputError("give --latent, or --word and --start, not both")
    try:
        bridge = Bridge.declared(load_task(task), _scope(scope, horizon))
        translator = _translator(bridge, model, certificate, dynamics, letters, classes)
        if latent is None:
            return _kept(bridge.save_history(start, _names(word), translator), out)
        if translator is None:
            raise InputError("--latent needs --model and --certificate")
        state = read_latent(latent, translator.model.dimension)
        return _kept(bridge.save_latent(state, translator), out)
    except Withheld as withheld:
        return _unverified(withheld)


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
    interface: Interface = "hard",
    out: Location | None = None,
) -> Admission:
    """Continue from a checkpoint with `word`, in the task's quotient or in any certified model.

    Without a word, the result's `latent` is the restored state. `out` receives the checkpoint at
    the end of the word.
    """
    if interface not in get_args(Interface):
        raise InputError(f"the interface must be one of {listing(get_args(Interface))}")
    if checkpoint is None:
        raise InputError("there is no checkpoint to resume; a withheld save has none")
    saved = checkpoint if isinstance(checkpoint, Checkpoint) else read_checkpoint(Path(checkpoint))
    try:
        bridge = Bridge.restored(load_task(task), saved)
        translator = _translator(bridge, model, certificate, dynamics, letters, classes)
        return _kept(bridge.resume(saved.quotient_class, _names(word), interface, translator), out)
    except Withheld as withheld:
        return _unverified(withheld)


def _translator(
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
    if subject.arrays is None:
        raise Withheld("no_regions", "the model is a black box, which no certificate can cover")
    class_of = bridge.abstraction.class_of
    return Translator.checked(certificate, subject.arrays, subject.machine, class_of)


def _scope(letters: Sequence[str] | None, horizon: int | None) -> CheckpointScope:
    if letters is not None and not len(letters):
        raise InputError("--scope needs at least one letter")
    try:
        return CheckpointScope(
            letters="all" if letters is None else tuple(sorted(set(_names(letters)))),
            horizon="all" if horizon is None else horizon,
        )
    except ValidationError:
        raise InputError(f"--horizon must be a whole number from 0 up, not {horizon!r}") from None


def _names(letters: Sequence[str] | None) -> list[str]:
    return [] if letters is None else [str(letter) for letter in letters]


def _kept(admission: Admission, out: Location | None) -> Admission:
    if out is not None and admission.checkpoint:
        write_checkpoint(admission.checkpoint, Path(out))
    return admission


def _unverified(withheld: Withheld) -> Admission:
    return Admission(status="unverified", cause=withheld.cause, reason=str(withheld))
