"""`hunt`."""

import math
import secrets
from json import dumps
from os import PathLike
from pathlib import Path

from neuralese.checks.claims.check import claim_id
from neuralese.checks.claims.hunt import check_store, dropping, review, search_for
from neuralese.checks.claims.store import BUNDLED, extend_store, read_store
from neuralese.commands.text import View, table
from neuralese.spec.errors import InputError
from neuralese.spec.proofs import CLAIM_IDS, Counterexample, Finding, Hunt


def hunt(
    *claims: str,
    budget: float = 10,
    drop: str | None = None,
    seed: int | None = None,
    proofs: bool = False,
    store: str | PathLike[str] | None = None,
) -> Hunt:
    """Search the mathematical claims for a counterexample. Exits 1 if one is found.

    Args:
        claims: Any of N1 to N9. By default, all.
        budget: Seconds to search, in all.
        drop: A qualification to leave out, which makes its claim false.
            N1: forward-invariance, operation-compatibility, output-factorisation.
            N2: source-horizon.
            N3: exact-maps, equal-kernels.
            N4: invariant-kernel, surjectivity, output-kernel.
            N5: nonzero-image.
            N6: nonzero-angle, first-flip, strict-sign.
            N7: strict-bound, unique-winner, one-step, exact-arithmetic.
            N8: invertible-anchors, permutation.
            N9: isometry, linearity, invariance, orthogonal-chart.
        seed: By default, a new one each time.
        proofs: Also prove the lemmas, by z3, sympy and CrossHair.
        store: A file whose counterexamples are replayed, and to which new ones are added.
    """
    if not 0 < budget < math.inf:
        raise InputError(f"the budget must be a positive number of seconds, not {budget}")
    if proofs and drop is not None:
        raise InputError("a claim without a qualification has no proofs; omit --proofs or --drop")
    names = list(dict.fromkeys(map(claim_id, claims))) or list(CLAIM_IDS)
    if drop is not None:
        name, drop = dropping(names, drop)
        names = [name]
    stored = read_store(BUNDLED)
    if store is not None:
        extend_store(Path(store), [])  # An unwritable store is found now, not after the hunt.
        own = [case for case in read_store(Path(store)) if case not in stored]
        check_store(own)
        stored += own
    seed = secrets.randbelow(10**9) if seed is None else seed
    searched = search_for(names, drop, budget, seed)
    if store is not None:
        found = (
            Counterexample(
                claim=name, dropped=drop, case=finding.counterexample, comparison=finding.comparison
            )
            for name, findings in searched.items()
            for finding in findings
            if finding.status == "refuted"
        )
        extend_store(Path(store), found)
    checks = (review(name, these, stored, proofs=proofs) for name, these in searched.items())
    return Hunt(seed=seed, dropped=drop, claims=tuple(checks))


def view(result: Hunt) -> View:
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
    return finding.method, about, finding.strength, finding.code
