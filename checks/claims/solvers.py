"""Lemmas by z3, sympy and CrossHair. None counts unless the tool also rejects a false variant."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import sympy
import z3

from neuralese.spec.proofs import Code, Finding, Method, Status

Z3_STEPS = 20_000_000
"""z3's resource limit. It counts steps, so a busy machine gives the same verdict."""

CROSSHAIR_PATHS = 2000
CROSSHAIR_SECONDS_PER_PATH = 120.0

Verdict = tuple[Status, str]
"""A status and, unless it is `holds`, the reason."""

PROVED: Verdict = ("holds", "")
VACUOUS: Verdict = ("undecided", "no case was shown to meet the premises")
CANNOT_FAIL: Verdict = ("undecided", "its false variant was not refuted")


@dataclass(frozen=True, kw_only=True)
class Proof(ABC):
    method: ClassVar[Method]

    about: str
    """The step, identity or special case that is proved. It is never the whole claim."""
    covers: str
    """The inputs for which it is proved."""
    code: Code = "shipped"

    @abstractmethod
    def attempt(self) -> Verdict: ...

    def run(self) -> Finding:
        try:
            status, reason = self.attempt()
        except Exception as error:  # A fault in the library must not hide the other findings.
            status, reason = "undecided", f"the proof raised {error!r}"
        strength = f"proved {self.covers}" if status == "holds" else reason
        return Finding(
            method=self.method, about=self.about, status=status, strength=strength, code=self.code
        )


class Theorem(NamedTuple):
    """z3 formulas. The goal follows from all the premises, and fails without any `needed` one."""

    given: Sequence[Any]
    needed: Sequence[Any]
    goal: Any


@dataclass(frozen=True, kw_only=True)
class Z3Proof(Proof):
    method = "z3"
    theorem: Callable[[], Theorem]

    def attempt(self) -> Verdict:
        given, needed, goal = self.theorem()
        answer = _solve(*given, *needed, z3.Not(goal))
        if answer == z3.sat:
            return "refuted", "z3 found a counterexample"
        if answer != z3.unsat:
            return "undecided", "z3 answered unknown"
        if _solve(*given, *needed) != z3.sat:
            return VACUOUS
        weakened = [[p for p in needed if p is not left_out] for left_out in needed]
        answers = [_solve(*given, *rest, z3.Not(goal)) for rest in weakened]
        return PROVED if answers and all(a == z3.sat for a in answers) else CANNOT_FAIL


def _solve(*formulas: Any) -> Any:
    # A context of its own keeps the search independent of whatever z3 did before.
    context = z3.Context()
    solver = z3.Solver(ctx=context)
    solver.set(rlimit=Z3_STEPS)
    solver.add(z3.And(*formulas).translate(context))
    return solver.check()


class Identity(NamedTuple):
    """sympy expressions: differences that must vanish, and a wrong one that must not."""

    differences: Sequence[Any]
    wrong: Any


@dataclass(frozen=True, kw_only=True)
class SympyProof(Proof):
    method = "sympy"
    identity: Callable[[], Identity]

    def attempt(self) -> Verdict:
        differences, wrong = self.identity()
        if not all(map(_vanishes, differences)):
            return "undecided", "sympy did not reduce the difference to zero"
        return PROVED if differences and not _vanishes(wrong) else CANNOT_FAIL


def _vanishes(expression: Any) -> bool:
    expanded = sympy.expand(expression).doit()
    return bool(expanded == 0 or getattr(expanded, "is_ZeroMatrix", False))


class Trial(NamedTuple):
    """What a CrossHair contract returns for one input."""

    qualified: bool
    concluded: bool


@dataclass(frozen=True, kw_only=True)
class CrossHairProof(Proof):
    """A contract with three postconditions: the claim, its false variant, and vacuity.

    The first must be confirmed on every path, and the other two refuted. CrossHair's silence,
    which is all that a misspelt or unconfirmed contract gets, is never taken for a proof.
    """

    method = "crosshair"
    contract: Callable[..., Trial]

    def attempt(self) -> Verdict:
        from crosshair.core_and_libs import analyze_function
        from crosshair.options import AnalysisKind, AnalysisOptionSet

        options = AnalysisOptionSet(
            analysis_kind=[AnalysisKind.PEP316],
            max_iterations=CROSSHAIR_PATHS,
            max_uninteresting_iterations=CROSSHAIR_PATHS,
            per_path_timeout=CROSSHAIR_SECONDS_PER_PATH,
        )
        conditions = analyze_function(self.contract, options)
        reports = [message for condition in conditions for message in condition.analyze()]
        match [report.state.name for report in reports]:
            case ["CONFIRMED", "POST_FAIL", "POST_FAIL"]:
                return PROVED
            case ["CONFIRMED", "POST_FAIL", _]:
                return VACUOUS
            case ["CONFIRMED", _, _]:
                return CANNOT_FAIL
            case ["POST_FAIL" | "EXEC_ERR", _, _]:
                return "refuted", reports[0].message
            case states:
                return "undecided", f"CrossHair answered {', '.join(states).lower() or 'nothing'}"
