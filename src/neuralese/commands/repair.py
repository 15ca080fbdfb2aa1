"""`repair`."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from neuralese.commands.certify import require_whole
from neuralese.commands.options import Location
from neuralese.commands.text import View, about_lines, order_lines, right_through, table
from neuralese.impl.graphs.files import SUFFIXES
from neuralese.impl.machines.load import Labels, TaskLike
from neuralese.impl.models.subject import ModelLike, load_subject
from neuralese.impl.provers.writing import require_writable, write_certificate
from neuralese.impl.runtime.budget import Budget
from neuralese.spec.errors import InputError
from neuralese.spec.repair import DEFAULT_BUDGET, RepairResult, Verdict

TAUGHT = (
    "Repair is taught the whole task. It shows what this architecture can hold, not what it "
    "learns from samples."
)


def repair(
    model: ModelLike,
    task: TaskLike,
    *,
    out: Location,
    dynamics: str | None = None,
    certificate: Location | None = None,
    budget: float = DEFAULT_BUDGET,
    seed: int = 0,
    letters: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    start: str | int | None = None,
    labels: Labels | None = None,
) -> RepairResult:
    """Train a model on its whole task until it is proved right at every depth.

    Args:
        out: A new .npz or .safetensors file, for the arrays or the module's state dict.
        certificate: Where to write the proof for the new weights.
        budget: A cap in seconds, once the model is loaded.
        seed: The same seed gives the same weights, unless the budget cuts the training.
    """
    Budget.of(budget)
    require_whole("the seed", seed, 0, 2**63)
    _require_free(Path(out), None if certificate is None else Path(certificate))
    if find_spec("torch") is None:
        raise InputError("repair needs torch: pip install 'neuralese[torch]'")
    from neuralese.impl.repair.saving import movement, write_weights
    from neuralese.impl.repair.search import search
    from neuralese.impl.repair.weights import weights_of

    subject = load_subject(
        model, task, dynamics=dynamics, letters=letters, classes=classes, start=start, labels=labels
    )
    weights = weights_of(subject)
    outcome = search(subject, weights, budget, seed)
    after = weights.stored(outcome.values)
    change, changes = movement(weights.stored({}), after)
    verdict: Verdict = "not repaired"
    if proof := outcome.certificate:
        verdict = "repaired" if outcome.values else "already proved"
        write_weights(after, Path(out))
        if certificate is not None:
            write_certificate(proof, Path(certificate))
    return RepairResult(
        subject=subject.about,
        verdict=verdict,
        proved_depth="all" if proof else 0,
        weight_change=change,
        changes=tuple(changes),
        reason=outcome.reason,
        out=os.fspath(out) if proof else None,
        certificate=os.fspath(certificate) if proof and certificate is not None else None,
        steps=outcome.steps,
        seed=seed,
        notes=(TAUGHT,) * (verdict == "repaired") + outcome.notes,
        letters=subject.machine.alphabet,
        classes=subject.machine.classes,
    )


def _require_free(out: Path, certificate: Path | None) -> None:
    """Code may load its weights from any file, so no file of weights is ever replaced."""
    if out.suffix.lower() not in SUFFIXES:
        raise InputError(f"cannot write the weights to {out}: use .npz or .safetensors")
    if os.path.lexists(out):
        raise InputError(f"{out} exists, and weights are never overwritten: choose a new name")
    if not out.parent.is_dir() or not os.access(out.parent, os.W_OK):
        raise InputError(f"cannot write the weights: {out.parent} is no folder that can be written")
    if certificate is not None:
        if certificate.resolve() == out.resolve():
            raise InputError("the weights and the certificate need a file each")
        require_writable(certificate)


def view(result: RepairResult) -> View:
    yield from about_lines(result.subject)
    yield from order_lines(result.letters, result.classes)
    if result.reason:
        yield f"{result.verdict}: {result.reason}. Nothing was written."
        return
    yield f"{result.verdict}: {right_through(result.proved_depth)}"
    moved = f"moved by {result.weight_change:.2g} times their norm"
    yield f"weights: {result.out} ({moved if result.changes else 'unchanged'})"
    if result.certificate:
        yield f"certificate: {result.certificate}"
    if result.changes:
        rows = [(c.name, f"{c.norm:.3g}", f"{c.distance:.3g}") for c in result.changes]
        yield table("Weights that moved", ("array", "norm before", "distance"), rows)
    yield from result.notes
