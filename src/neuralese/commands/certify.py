"""`certify`."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from neuralese.commands.text import View, about_lines, order_lines, right_through
from neuralese.impl.attacks.target import Target
from neuralese.impl.machines.load import TaskLike
from neuralese.impl.models.provable import provable_arrays
from neuralese.impl.models.subject import ModelLike, load_subject
from neuralese.impl.provers.bracket import Bracket
from neuralese.impl.provers.writing import require_writable, write_certificate
from neuralese.impl.runtime.budget import Deadline
from neuralese.spec.brackets import DEFAULT_BUDGET, CertifyResult
from neuralese.spec.errors import InputError
from neuralese.spec.witness import Witness

TRACED_LETTERS = 10_000
SHOWN_LETTERS = 400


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
    """Prove a model right at every depth, or find a word on which it is wrong.

    Args:
        budget: Seconds to search for, once the model is loaded.
        depth: Ask only about words up to this length, rather than all words.
        out: Where to write the certificate, if there is one. Only a certificate is ever replaced.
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
    bracket = Bracket(subject, provable_arrays(subject), Target(subject, depth), depth or math.inf)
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
    machine, found, certificate = bracket.subject.machine, bracket.target.best, bracket.certificate
    entry_errors = bracket.target.entry_errors()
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
        subject=bracket.subject.about,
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


def view(result: CertifyResult) -> View:
    yield from about_lines(result.subject)
    yield from order_lines(result.letters, result.classes)
    parts = [right_through(result.proved_depth) + (f" ({result.method})" if result.method else "")]
    if result.witness:
        parts.append(f"wrong on a word of length {len(result.witness.word):,} ({result.attack})")
    elif result.verdict == "undecided":
        parts.append("no failure found within the budget")
    yield f"{result.verdict}: {'; '.join(parts)}"
    if result.entry_errors:
        yield f"entry errors (starts that are wrong before any letter): {result.entry_errors:,}"
    if result.witness:
        yield f"witness: from state {result.witness.start}, {_spelled(result.witness.word)}"
        last = result.margins[-1]
        yield "a logit is not finite" if last is None else f"margin at its end: {last:.3g}"
    if result.certificate:
        yield f"certificate: {result.certificate} ({right_through(result.certified_depth)})"
    yield from result.notes


def _spelled(word: Sequence[str]) -> str:
    """A long word is shown as a power if it is one, and else cut short."""
    if len(word) <= SHOWN_LETTERS:
        return " ".join(word)
    for period in range(1, SHOWN_LETTERS // 8):
        if word[period:] == word[:-period]:
            power, rest = divmod(len(word), period)
            return " ".join([f"({' '.join(word[:period])})^{power}", *word[:rest]])
    return " ".join(word[:SHOWN_LETTERS]) + " … (--json gives the whole word)"
