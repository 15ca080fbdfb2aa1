"""`neuralese hunt`."""

from collections.abc import Iterator
from json import dumps
from pathlib import Path

from rich.console import RenderableType

import neuralese
from neuralese.cli.output import Json, emit, table
from neuralese.spec.proofs import Finding, Hunt


def hunt(
    *claims: str,
    budget: float = 10,
    drop: str | None = None,
    seed: int | None = None,
    proofs: bool = False,
    store: Path | None = None,
    json: Json = False,
) -> int:
    """Search the mathematical claims for a counterexample. Exits 1 if one is found.

    Parameters
    ----------
    claims
        Any of N1 to N9. By default, all.
    budget
        Seconds to search, in all.
    drop
        A qualification to leave out, which makes its claim false.
        N1: forward-invariance, operation-compatibility, output-factorisation.
        N2: source-horizon.
        N3: exact-maps, equal-kernels.
        N4: invariant-kernel, surjectivity, output-kernel.
        N5: nonzero-image.
        N6: nonzero-angle, first-flip, strict-sign.
        N7: strict-bound, unique-winner, one-step, exact-arithmetic.
        N8: invertible-anchors, permutation.
        N9: isometry, linearity, invariance, orthogonal-chart.
    seed
        By default, a new one each time.
    proofs
        Also run the z3, sympy and CrossHair proofs.
    store
        A file whose counterexamples are replayed, and to which new ones are added.
    """
    result = neuralese.hunt(
        *claims, budget=budget, drop=drop, seed=seed, proofs=proofs, store=store
    )
    return emit(result, _render, json=json)


def _render(result: Hunt) -> Iterator[RenderableType]:
    for check in result.claims:
        without = f" without {result.dropped}" if result.dropped else ""
        yield f"{check.claim}{without}: {check.status}. {check.statement}"
        yield table("", ("Method", "Of", "Result", "Code"), map(_row, check.evidence))
        for finding in check.evidence:
            if finding.counterexample is not None and finding.dropped == result.dropped:
                kind = "Stored" if finding.method == "replay" else "Shrunk"
                yield f"{kind} counterexample: {dumps(finding.counterexample)}"
    yield f"Seed {result.seed}."


def _row(finding: Finding) -> tuple[str, ...]:
    about = f"without {finding.dropped}: {finding.about}" if finding.dropped else finding.about
    strength = finding.strength
    if finding.method == "hypothesis" and finding.status == "holds":
        strength += f" ({finding.nontrivial:,} non-trivial)"
    return finding.method, about, strength, finding.code
