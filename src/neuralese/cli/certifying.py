"""The commands `certify` and `check`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import neuralese
from neuralese.cli.options import (
    ClassesOption,
    DeviceOption,
    DynamicsOption,
    LettersOption,
    ModelArgument,
    TaskOption,
    order_lines,
)
from neuralese.cli.output import Json, emit
from neuralese.spec.brackets import DEFAULT_BUDGET, CertifyResult, CheckResult

SHOWN_LETTERS = 400


def certify(
    model: ModelArgument,
    /,
    *,
    task: TaskOption,
    dynamics: DynamicsOption = None,
    budget: Annotated[float, Parameter(help="Seconds to search for.")] = DEFAULT_BUDGET,
    depth: Annotated[int | None, Parameter(help="Ask only about words up to this length.")] = None,
    out: Annotated[Path | None, Parameter(help="Where to write the certificate.")] = None,
    letters: LettersOption = None,
    classes: ClassesOption = None,
    device: DeviceOption = None,
    json: Json = False,
) -> int:
    """Prove a model right at every depth, or find a word on which it is wrong."""
    result = neuralese.certify(
        model,
        task,
        dynamics=dynamics,
        budget=budget,
        depth=depth,
        out=out,
        letters=letters,
        classes=classes,
        device=device,
    )
    return emit(result, _bracket, json=json)


def check(
    certificate: Annotated[Path, Parameter(help="A file written by certify --out.")],
    model: ModelArgument,
    /,
    *,
    task: TaskOption,
    dynamics: DynamicsOption = None,
    letters: LettersOption = None,
    classes: ClassesOption = None,
    json: Json = False,
) -> int:
    """Check a certificate, independently of the prover."""
    result = neuralese.check(
        certificate, model, task, dynamics=dynamics, letters=letters, classes=classes
    )
    return emit(result, _validity, json=json)


def _bracket(result: CertifyResult) -> Iterator[str]:
    yield from order_lines(result.letters, result.classes)
    parts = [_right(result.proved_depth) + (f" ({result.method})" if result.method else "")]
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
        yield f"certificate: {result.certificate} ({_right(result.certified_depth)})"
    yield from result.notes


def _validity(result: CheckResult) -> Iterator[str]:
    if not result.valid:
        yield f"rejected: {result.reason}"
        return
    empty = "included" if result.empty_word else "not included"
    yield f"valid: {_right(result.proved_depth)}, the empty word {empty}"
    yield f"by {result.method}, for {result.dynamics} dynamics in {result.dtype}, assuming:"
    yield from (f"- {assumption}" for assumption in result.assumptions)


def _right(depth: int | str) -> str:
    if depth == "all":
        return "right at every depth"
    return f"right on every word of length 1 to {depth:,}" if depth else "no depth proved"


def _spelled(word: Sequence[str]) -> str:
    """A long word is shown as a power if it is one, and else cut short."""
    if len(word) <= SHOWN_LETTERS:
        return " ".join(word)
    for period in range(1, SHOWN_LETTERS // 8):
        if word[period:] == word[:-period]:
            power, rest = divmod(len(word), period)
            return " ".join([f"({' '.join(word[:period])})^{power}", *word[:rest]])
    return " ".join(word[:SHOWN_LETTERS]) + " … (--json gives the whole word)"
