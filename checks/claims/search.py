"""Hypothesis searches for a counterexample, and the replay of stored ones."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, Generic, Literal, NamedTuple, assert_never

from hypothesis import HealthCheck, Phase, Verbosity, find, settings
from hypothesis.configuration import set_hypothesis_home_dir, storage_directory
from hypothesis.errors import NoSuchExample, Unsatisfiable
from hypothesis.strategies import SearchStrategy
from pydantic import JsonValue, TypeAdapter, ValidationError

from neuralese.checks.claims.claim import Case, Claim
from neuralese.checks.claims.comparison import Comparison, Disagreement
from neuralese.spec.errors import InputError, first_problem
from neuralese.spec.proofs import Counterexample, Finding, Status

MIN_NONTRIVIAL = 5
"""A search of a claim is vacuous with fewer non-trivial cases than this."""
MIN_PER_SIDE = 2
"""A comparison is vacuous with fewer cases than this on any of its sides."""


class Judgement(NamedTuple):
    verdict: Literal["outside", "true", "false", "raised"]
    note: str = ""
    """The kind of a true case, or what went wrong."""


@dataclass(frozen=True, kw_only=True)
class Question(Generic[Case]):
    """What one search asks: a claim, a claim without one qualification, or a comparison."""

    about: str
    dropped: str | None = None
    comparison: str | None = None
    case: type[Case]
    cases: SearchStrategy[Case]
    ask: Callable[[Case], Judgement]
    needed: Mapping[str, int]
    """How many true cases of each kind make the search count."""

    def judge(self, case: Case) -> Judgement:
        try:
            return self.ask(case)
        except Disagreement as error:
            return Judgement("false", str(error))
        except Exception as error:  # Whatever the library raises on a valid case is a finding.
            return Judgement("raised", f"the check raised {error!r}")

    def parse(self, stored: JsonValue) -> Case:
        try:
            return TypeAdapter(self.case).validate_python(stored)
        except ValidationError as error:
            raise InputError(f"a stored case is malformed: {first_problem(error)}") from None

    def finding(self, **fields: Any) -> Finding:
        return Finding(about=self.about, dropped=self.dropped, comparison=self.comparison, **fields)

    def outcome(self, case: Case) -> tuple[Status, str]:
        """A crash breaks the full claim, but is not the refutation that a false variant needs."""
        verdict, note = self.judge(case)
        match verdict:
            case "outside":
                return "undecided", "the stored case does not meet the premises"
            case "true":
                return "holds", "the stored case is no counterexample"
            case "false":
                return "refuted", note
            case "raised":
                return ("undecided" if self.dropped else "refuted"), note
            case _:
                assert_never(verdict)


def of_claim(claim: Claim[Case], dropped: str | None = None) -> Question[Case]:
    def ask(case: Case) -> Judgement:
        violated = {name for name, broken in claim.violated(case).items() if broken}
        if violated != ({dropped} if dropped else set()):
            return Judgement("outside")
        if not claim.concludes(case):
            return Judgement("false", "counterexample found")
        return Judgement("true", "non-trivial" if claim.nontrivial(case) else "trivial")

    return Question(
        about=claim.qualifications[dropped] if dropped else "the claim, on constructed cases",
        dropped=dropped,
        case=claim.case,
        cases=claim.cases(dropped),
        ask=ask,
        needed={"non-trivial": MIN_NONTRIVIAL},
    )


def of_comparison(comparison: Comparison[Case]) -> Question[Case]:
    return Question(
        about=comparison.about,
        comparison=comparison.name,
        case=comparison.case,
        cases=comparison.cases,
        ask=lambda case: Judgement("true", comparison.compare(case)),
        needed=dict.fromkeys(comparison.sides, MIN_PER_SIDE),
    )


def of_stored(claim: Claim[Any], stored: Counterexample) -> Question[Any]:
    """The question that a stored case answers."""
    comparisons = {comparison.name: comparison for comparison in claim.comparisons}
    if stored.comparison in comparisons and stored.dropped is None:
        return of_comparison(comparisons[stored.comparison])
    if stored.comparison is None and stored.dropped in (None, *claim.qualifications):
        return of_claim(claim, stored.dropped)
    named = stored.dropped or stored.comparison
    raise InputError(f"a stored case names {named!r}, which {stored.claim} lacks")


@dataclass
class Search(Generic[Case]):
    """A search that can be continued. It counts each distinct case once."""

    question: Question[Case]
    found: Case | None = None
    _judged: dict[int, Judgement] = field(default_factory=dict)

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
        with suppress(NoSuchExample, Unsatisfiable):
            self.found = find(self.question.cases, self._fails, settings=options, random=random)

    @property
    def met(self) -> dict[str, int]:
        """How many cases of each needed kind were met."""
        kinds = Counter(judgement.note for judgement in self._judged.values())
        return {kind: kinds[kind] for kind in self.question.needed}

    @property
    def vacuous(self) -> bool:
        return any(count < self.question.needed[kind] for kind, count in self.met.items())

    def finding(self) -> Finding:
        cases, met = len(self._judged), self.met
        tally = f"{cases:,} cases ({', '.join(f'{n:,} {kind}' for kind, n in met.items())})"
        status: Status = "holds"
        strength, shown = f"no counterexample in {tally}", None
        if self.found is not None:
            status, strength = self.question.outcome(self.found)
            shown = TypeAdapter(self.question.case).dump_python(self.found, mode="json")
        elif self.vacuous:
            status, strength = "undecided", f"vacuous: {tally}"
        return self.question.finding(
            method="hypothesis",
            status=status,
            strength=strength,
            cases=cases,
            nontrivial=sum(met.values()),
            counterexample=shown,
        )

    def _fails(self, case: Case) -> bool:
        key = hash(repr(case))
        judgement = self._judged.get(key) or self.question.judge(case)
        if judgement.verdict != "outside":
            self._judged[key] = judgement
        return judgement.verdict in ("false", "raised")


def replay(claim: Claim[Any], stored: Counterexample) -> Finding:
    """Judge a stored case afresh."""
    question = of_stored(claim, stored)
    status, strength = question.outcome(question.parse(stored.case))
    shown = stored.case if status == "refuted" else None
    return question.finding(method="replay", status=status, strength=strength, counterexample=shown)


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
