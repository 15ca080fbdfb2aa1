"""Counterexample search for the mathematical claims."""

import math
import secrets
from os import PathLike
from pathlib import Path

from neuralese.checks.claims.check import claim_id
from neuralese.checks.claims.hunt import check_store, dropping, review, search_for
from neuralese.checks.claims.store import BUNDLED, extend_store, read_store
from neuralese.spec.errors import InputError
from neuralese.spec.proofs import CLAIM_IDS, Counterexample, Hunt


def hunt(
    *claims: str,
    budget: float = 10,
    drop: str | None = None,
    seed: int | None = None,
    proofs: bool = False,
    store: str | PathLike[str] | None = None,
) -> Hunt:
    """Search claims N1–N9, or those named, for `budget` seconds in all.

    `drop` leaves out one qualification, which should yield a shrunk counterexample. `proofs` also
    runs the solvers. The counterexamples in the file `store` are replayed, and new ones appended.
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
            Counterexample(claim=name, dropped=drop, case=finding.counterexample)
            for name, finding in searched.items()
            if finding.status == "refuted"
        )
        extend_store(Path(store), found)
    checks = (review(name, finding, stored, proofs=proofs) for name, finding in searched.items())
    return Hunt(seed=seed, dropped=drop, claims=tuple(checks))
