"""`certify`: prove a model right at every depth, or break it."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from neuralese.impl.machines.load import TaskLike
from neuralese.impl.models.provable import provable_arrays
from neuralese.impl.models.subject import ModelLike, load_subject
from neuralese.impl.provers.attacks.hunt import Hunt
from neuralese.impl.provers.bracket import Bracket
from neuralese.impl.provers.budget import Deadline
from neuralese.impl.provers.writing import require_writable, write_certificate
from neuralese.spec.brackets import DEFAULT_BUDGET, CertifyResult
from neuralese.spec.errors import InputError
from neuralese.spec.witness import Witness

TRACED_LETTERS = 10_000


def certify(
    model: ModelLike,
    task: TaskLike,
    *,
    dynamics: str | None = None,
    budget: float = DEFAULT_BUDGET,
    depth: int | None = None,
    out: str | os.PathLike[str] | None = None,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    device: str | None = None,
) -> CertifyResult:
    """Bracket the first failure between a proved depth and a witness.

    Args:
        budget: Seconds to search for, once the model is loaded.
        depth: Ask only about words up to this length, rather than all words.
        out: Where to write the certificate, if there is one. Only a certificate is ever replaced.
        letters: The task's letters in the order of the model's actions.
        classes: The task's classes in the order of the model's logits.
    """
    if not 0 < budget < math.inf:
        raise InputError(f"the budget must be a positive number of seconds, not {budget}")
    if depth is not None and (not isinstance(depth, int) or isinstance(depth, bool) or depth < 1):
        raise InputError(f"the depth must be a whole number of letters, 1 or more, not {depth!r}")
    if out is not None:
        require_writable(Path(out))
    subject = load_subject(
        model, task, dynamics=dynamics, device=device, letters=letters, classes=classes
    )
    bracket = Bracket(subject, provable_arrays(subject), Hunt(subject, depth), depth or math.inf)
    bracket.close(Deadline.after(budget), certificate_wanted=out is not None)
    if out is None:
        return _result(bracket, depth, None)
    if bracket.certificate is not None:
        write_certificate(bracket.certificate, Path(out))
        return _result(bracket, depth, os.fspath(out))
    why = "a black box gets none" if bracket.arrays is None else "none was found"
    bracket.notes.append(f"No certificate was written to {out}: {why}.")
    return _result(bracket, depth, None)


def _result(bracket: Bracket, depth: int | None, file: str | None) -> CertifyResult:
    machine, found, certificate = bracket.subject.machine, bracket.hunt.best, bracket.certificate
    entry_errors = bracket.hunt.entry_errors()
    verdict: Literal["proved", "refuted", "undecided"] = "undecided"
    if found or entry_errors:
        verdict = "refuted"
    elif bracket.closed:
        verdict = "proved"
    certified = certificate.proved_depth if certificate else 0
    proved, method = certified, certificate.proof.method if certificate else None
    enumerated = bracket.enumerated > bracket.certified
    witness, margins = None, []
    if found:
        witness = Witness(
            start=int(machine.starts[found.row]), word=machine.spell(found.word.tolist())
        )
        margins = found.margins[-TRACED_LETTERS:].tolist()
    return CertifyResult(
        verdict=verdict,
        proved_depth=bracket.enumerated if enumerated else proved,
        entry_errors=entry_errors,
        witness=witness,
        margins=tuple(margin if math.isfinite(margin) else None for margin in margins),
        attack=found.attack if found else None,
        method="enumeration" if enumerated else method,
        certified_depth=certified,
        certificate=file,
        depth=depth,
        notes=tuple(bracket.notes),
        letters=machine.alphabet,
        classes=machine.classes,
    )
