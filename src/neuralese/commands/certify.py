"""`certify`."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from neuralese.commands.text import View, about_lines, order_lines, right_through
from neuralese.impl.attacks.target import Break
from neuralese.impl.machines.load import Labels, TaskLike
from neuralese.impl.machines.machine import Machine
from neuralese.impl.models.subject import ModelLike, load_subject
from neuralese.impl.provers.bracket import Bracket, bracket
from neuralese.impl.provers.writing import require_writable, write_certificate
from neuralese.impl.runtime.budget import Budget
from neuralese.spec.brackets import MAX_WITNESSES, CertifyResult, Search
from neuralese.spec.errors import InputError
from neuralese.spec.witness import LabelledWitness, Witness
from neuralese.spec.words import word_text

TRACED_LETTERS = 10_000
SHOWN_WITNESSES = 10
CUT = "The budget cut the search short, so another run may give another bracket."


def certify(
    model: ModelLike,
    task: TaskLike,
    *,
    dynamics: str | None = None,
    budget: float | None = None,
    depth: int | None = None,
    out: str | os.PathLike[str] | None = None,
    witnesses: int = 1,
    seed: int = 0,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    start: str | int | None = None,
    labels: Labels | None = None,
    device: str | None = None,
) -> CertifyResult:
    """Prove a model right at every depth, or find a word on which it is wrong.

    Args:
        budget: A cap in seconds, once the model is loaded. Above 8, it also buys a longer search.
        depth: Ask only about words up to this length, rather than all words.
        out: Where to write the certificate, if there is one. Only a certificate is ever replaced.
        witnesses: Return up to this many failing words, as unlike as can be found.
        seed: The same seed gives the same result, unless the budget cuts the search.
    """
    Budget.of(budget)
    require_whole("the depth", 1 if depth is None else depth, 1)
    require_whole("the number of witnesses", witnesses, 1, MAX_WITNESSES)
    require_whole("the seed", seed, 0)
    if out is not None:
        require_writable(Path(out))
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
    _ = subject.graph  # capturing the code is part of loading it, and so outside the budget
    found = bracket(
        subject,
        Budget.of(budget),
        depth=depth,
        seed=seed,
        certificate_wanted=out is not None,
        witnesses=witnesses,
    )
    file = None
    if out is not None and found.certificate is not None:
        write_certificate(found.certificate, Path(file := os.fspath(out)))
    elif out is not None:
        why = "a black box gets none" if found.graph is None else "none was found"
        found.notes.append(f"No certificate was written to {out}: {why}.")
    if 0 < len(found.witnesses) < witnesses:
        found.notes.append(f"Only {len(found.witnesses):,} of {witnesses:,} witnesses were found.")
    if found.cut:
        found.notes.append(CUT)
    return _result(found, depth, seed, file)


def require_whole(name: str, value: object, least: int, most: float = math.inf) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or not least <= value <= most:
        span = f"{least} or more" if most == math.inf else f"from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number, {span}, not {value!r}")


def _result(found: Bracket, depth: int | None, seed: int, file: str | None) -> CertifyResult:
    machine, best, certificate = found.subject.machine, found.witness, found.certificate
    entry_errors = sum(entry.margin <= 0 for entry in found.target.replayer.entries())
    verdict: Literal["proved", "refuted", "undecided"] = "undecided"
    if best or entry_errors:
        verdict = "refuted"
    elif found.closed:
        verdict = "proved"
    certified = certificate.proved_depth if certificate else 0
    witnesses = tuple(labelled(machine, failure) for failure in found.witnesses)
    margins = best.margins[-TRACED_LETTERS:].tolist() if best else []
    plain = witnesses[0].model_dump(include=set(Witness.model_fields)) if witnesses else None
    return CertifyResult(
        subject=found.subject.about,
        verdict=verdict,
        proved_depth="all" if found.proved == math.inf else int(found.proved),
        entry_errors=entry_errors,
        witness=Witness(**plain) if plain else None,
        margins=tuple(margin if math.isfinite(margin) else None for margin in margins),
        attack=best.attack if best else None,
        method=found.method,
        certified_depth=certified,
        certificate=file,
        depth=depth,
        notes=tuple(found.notes),
        letters=machine.alphabet,
        classes=machine.classes,
        witnesses=witnesses,
        search=_search(found),
        seed=seed,
        cut=found.cut,
    )


def labelled(machine: Machine, failure: Break) -> LabelledWitness:
    start = int(machine.starts[failure.row])
    assert failure.decision.expected is not None
    return LabelledWitness(
        start=start,
        start_name=machine.state_name(start),
        word=machine.spell(failure.word.tolist()),
        expected=failure.decision.expected,
        decided=failure.decision.decided,
    )


def _search(found: Bracket) -> Search | None:
    target, novelty = found.target, found.campaign.novelty
    if not target.deepest:
        return None
    return Search(
        deepest=target.deepest,
        least_margin=target.least_margin if math.isfinite(target.least_margin) else None,
        cells=novelty.counts[-1] if novelty.counts else 0,
        growing=novelty.growing if novelty.counts else None,
    )


def view(result: CertifyResult) -> View:
    yield from about_lines(result.subject)
    yield from order_lines(result.letters, result.classes)
    parts = [right_through(result.proved_depth) + (f" ({result.method})" if result.method else "")]
    if result.witness:
        parts.append(f"wrong on a word of length {len(result.witness.word):,} ({result.attack})")
    elif result.verdict == "undecided":
        parts.append("no failure found")
    yield f"{result.verdict}: {'; '.join(parts)}"
    if result.entry_errors:
        yield f"entry errors (starts that are wrong before any letter): {result.entry_errors:,}"
    if result.witness:
        yield f"witness: from state {result.witness.shown_start}, {word_text(result.witness.word)}"
        last = result.margins[-1]
        yield "a logit is not finite" if last is None else f"margin at its end: {last:.3g}"
    if result.witnesses:
        yield outcome(result.witnesses[0])
    if others := result.witnesses[1:]:
        yield f"other witnesses: {len(others):,} (--json gives them all)"
        for other in others[:SHOWN_WITNESSES]:
            yield f"  from state {other.shown_start}, {word_text(other.word)}: {outcome(other)}"
    if result.search and not result.witness and result.verdict != "proved":
        yield from _search_lines(result.search)
    if result.certificate:
        yield f"certificate: {result.certificate} ({right_through(result.certified_depth)})"
    yield from result.notes


def _search_lines(search: Search) -> View:
    least = "" if search.least_margin is None else f"; least margin {search.least_margin:.3g}"
    yield f"attacks: words of up to {search.deepest:,} letters{least}"
    if search.growing is not None:
        state = "was still finding new ones" if search.growing else "had stopped finding new ones"
        yield f"the search reached {search.cells:,} unlike states, and {state}"


def outcome(witness: LabelledWitness) -> str:
    decided = "a tie or non-finite logits" if witness.decided is None else witness.decided
    return f"expected {witness.expected}, got {decided}"
