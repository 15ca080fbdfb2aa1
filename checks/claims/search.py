"""Hypothesis searches for a counterexample, and the replay of stored ones."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, Generic, Literal

from hypothesis import HealthCheck, Phase, Verbosity, find, settings
from hypothesis.configuration import set_hypothesis_home_dir, storage_directory
from hypothesis.errors import NoSuchExample, Unsatisfiable
from pydantic import JsonValue, TypeAdapter, ValidationError

from neuralese.checks.claims.claim import Case, Claim
from neuralese.spec.errors import InputError, first_problem
from neuralese.spec.proofs import Counterexample, Finding, Status

MIN_NONTRIVIAL = 5
"""A search with fewer non-trivial cases than this is vacuous."""

Judgement = Literal["outside", "true", "false", "raised"]


def judge(claim: Claim[Case], case: Case, dropped: str | None) -> tuple[Judgement, str]:
    """What a case says about the claim without `dropped`, and the error if the library raised."""
    try:
        violated = {name for name, broken in claim.violated(case).items() if broken}
        if violated != ({dropped} if dropped else set()):
            return "outside", ""
        return ("true" if claim.concludes(case) else "false"), ""
    except Exception as error:  # Whatever the library raises on a valid case is a finding.
        return "raised", f"the check raised {error!r}"


@dataclass
class Search(Generic[Case]):
    """A search that can be continued. It counts each distinct case once."""

    claim: Claim[Case]
    dropped: str | None = None
    found: Case | None = None
    _nontrivial: dict[int, bool] = field(default_factory=dict)

    def run(self, cases: int, random: Random, *, shrink: bool) -> None:
        """Try up to that many more cases. Call it within `scratch_storage`."""
        options = settings(
            max_examples=cases,
            phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
            database=None,
            deadline=None,
            derandomize=False,
            verbosity=Verbosity.quiet,
            suppress_health_check=list(HealthCheck),
        )
        strategy = self.claim.cases(self.dropped)
        with suppress(NoSuchExample, Unsatisfiable):
            self.found = find(strategy, self._fails, settings=options, random=random)

    @property
    def vacuous(self) -> bool:
        return sum(self._nontrivial.values()) < MIN_NONTRIVIAL

    def finding(self) -> Finding:
        cases, nontrivial = len(self._nontrivial), sum(self._nontrivial.values())
        status: Status = "holds"
        strength, shown = f"no counterexample in {cases:,} cases", None
        if self.found is not None:
            status, strength = _failure(self.claim, self.found, self.dropped)
            shown = TypeAdapter(self.claim.case).dump_python(self.found, mode="json")
        elif self.vacuous:
            status, strength = "undecided", f"vacuous: {nontrivial} non-trivial cases in {cases:,}"
        return Finding(
            method="hypothesis",
            about=_about(self.claim, self.dropped),
            dropped=self.dropped,
            status=status,
            strength=strength,
            cases=cases,
            nontrivial=nontrivial,
            counterexample=shown,
        )

    def _fails(self, case: Case) -> bool:
        judgement, _ = judge(self.claim, case, self.dropped)
        if judgement != "outside":
            nontrivial = judgement != "true" or self.claim.nontrivial(case)
            self._nontrivial[hash(repr(case))] = bool(nontrivial)
        return judgement in ("false", "raised")


def replay(claim: Claim[Any], stored: Counterexample) -> Finding:
    """Judge a stored case afresh."""
    case = parse(claim, stored.case)
    status: Status
    match judge(claim, case, stored.dropped)[0]:
        case "outside":
            status, strength = "undecided", "the stored case does not meet the premises"
        case "true":
            status, strength = "holds", "the stored case is no counterexample"
        case _:
            status, strength = _failure(claim, case, stored.dropped)
    return Finding(
        method="replay",
        about=_about(claim, stored.dropped),
        dropped=stored.dropped,
        status=status,
        strength=strength,
        counterexample=stored.case if status == "refuted" else None,
    )


def parse(claim: Claim[Case], stored: JsonValue) -> Case:
    try:
        return TypeAdapter(claim.case).validate_python(stored)
    except ValidationError as error:
        raise InputError(f"a stored case is malformed: {first_problem(error)}") from None


@contextmanager
def scratch_storage() -> Iterator[None]:
    """Keep Hypothesis's caches out of the user's folder."""
    home = storage_directory(intent_to_write=False).home_directory
    with TemporaryDirectory() as scratch:
        set_hypothesis_home_dir(scratch)
        try:
            yield
        finally:
            set_hypothesis_home_dir(home)


def _failure(claim: Claim[Case], case: Case, dropped: str | None) -> tuple[Status, str]:
    """A crash breaks the full claim, but is not the refutation that a false variant needs."""
    judgement, error = judge(claim, case, dropped)
    if judgement == "raised":
        return ("undecided" if dropped else "refuted"), error
    return "refuted", "counterexample found"


def _about(claim: Claim[Any], dropped: str | None) -> str:
    return claim.qualifications[dropped] if dropped else "the claim, on constructed cases"
