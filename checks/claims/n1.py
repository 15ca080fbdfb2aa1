"""N1: one-step compatibility on a forward-invariant domain preserves every future observation."""

from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import get_args

import z3
from hypothesis import strategies as st

from neuralese.checks.claims.building import Rows, indices, lists, words
from neuralese.checks.claims.claim import Claim
from neuralese.checks.claims.comparison import (
    comparing,
    expect,
    expect_refusal,
)
from neuralese.checks.claims.solvers import Theorem, Z3Proof
from neuralese.checks.claims.verdicts import checkpoints
from neuralese.impl.semantics.realisation import Condition, Realisation
from neuralese.impl.semantics.system import System, table_system


@dataclass(frozen=True)
class Case:
    latent: Rows
    outputs: list[int]
    abstraction: list[int]
    semantic: Rows
    semantic_outputs: list[int]
    domain: list[int]
    word: list[int]

    def realisation(self) -> Realisation[int, int]:
        return Realisation(
            table_system(self.latent, self.outputs),
            table_system(self.semantic, self.semantic_outputs),
            self.abstraction.__getitem__,
        )


@st.composite
def cases(draw: st.DrawFn, dropped: str | None) -> Case:
    """The domain holds a state for every meaning. Outside it, the latent system is arbitrary."""
    meanings, letters = draw(st.integers(2, 3)), draw(st.integers(1, 3))
    inside = meanings + draw(st.integers(1, 3))
    states = inside + draw(st.integers(0, 2))
    abstraction = [*range(meanings), *draw(indices(states - meanings, meanings))]
    semantic = draw(lists(indices(meanings, meanings), letters))
    semantic_outputs = [0, 1, *draw(indices(meanings - 2, 3))]
    latent, outputs = draw(lists(indices(states, states), letters)), draw(indices(states, 3))
    allowed = range(states if dropped == "forward-invariance" else inside)
    for state in range(inside):
        if dropped != "output-factorisation":
            outputs[state] = semantic_outputs[abstraction[state]]
        for row, semantic_row in zip(latent, semantic, strict=True):
            lifts = [z for z in allowed if abstraction[z] == semantic_row[abstraction[state]]]
            targets = allowed if dropped == "operation-compatibility" else lifts
            row[state] = targets[row[state] % len(targets)]
    word = draw(words(letters))
    return Case(latent, outputs, abstraction, semantic, semantic_outputs, [*range(inside)], word)


def violated(case: Case) -> dict[str, object]:
    return {condition: True for condition, _, _ in broken(case)}


def concludes(case: Case) -> bool:
    """The tables are also walked by hand, because N1 alone would hold with words reversed."""
    realisation = case.realisation()
    for start in case.domain:
        state = start
        for letter in case.word:
            state = case.latent[letter][state]
        answers = realisation.latent.answer(start, case.word), realisation.predict(start, case.word)
        if answers != (case.outputs[state], case.outputs[state]):
            return False
    return True


def any_cases() -> st.SearchStrategy[Case]:
    """Cases that meet the three conditions, or may break one."""
    return st.sampled_from([*get_args(Condition), None]).flatmap(cases)


def broken(case: Case) -> set[tuple[Condition, int, int | None]]:
    """The one-step failures, read off the tables."""
    q, found = case.abstraction, set[tuple[Condition, int, int | None]]()
    for state in case.domain:
        if case.outputs[state] != case.semantic_outputs[q[state]]:
            found.add(("output-factorisation", state, None))
        for letter, (row, semantic_row) in enumerate(zip(case.latent, case.semantic, strict=True)):
            if row[state] not in case.domain:
                found.add(("forward-invariance", state, letter))
            if q[row[state]] != semantic_row[q[state]]:
                found.add(("operation-compatibility", state, letter))
    return found


@comparing("`defects` lists every failure and no other", Case, any_cases(), "sound", "broken")
def defects(case: Case) -> str:
    realisation, wanted = case.realisation(), broken(case)
    expect("`defects`", set(map(astuple, realisation.defects(case.domain))) == wanted)
    latent, (row, *_) = realisation.latent, case.latent
    longer = table_system([row, *case.latent], case.outputs)
    expect_refusal("a mismatch of letters", lambda: replace(realisation, latent=longer))
    expect_refusal("an unknown letter", lambda: latent.step(0, len(case.latent)))
    expect_refusal(
        "a table that leaves its states",
        *(partial(table_system, [row[1:] + end], case.outputs) for end in ([], [-1], [len(row)])),
    )
    return "broken" if wanted else "sound"


def induction_step() -> Theorem:
    """Operation 0 stands for any word so far, and operation 1 for one more letter."""
    states, meanings, outputs = (z3.DeclareSort(name) for name in "ZSY")
    latent = System(
        [z3.Function(name, states, states) for name in ("F_w", "F_a")],
        z3.Function("O", states, outputs),
    )
    semantic = System(
        [z3.Function(name, meanings, meanings) for name in ("G_w", "G_a")],
        z3.Function("O_bar", meanings, outputs),
    )
    q, inside = z3.Function("q", states, meanings), z3.Function("D", states, z3.BoolSort())
    realisation, (z, x) = Realisation(latent, semantic, q), z3.Consts("z x", states)
    premises = inside(latent.step(x, 1)), realisation.commutes(x, 1), realisation.factors(x)
    end = latent.run(z, (0, 1))
    return Theorem(
        given=[inside(latent.step(z, 0)), realisation.commutes(z, 0)],
        needed=[z3.ForAll(x, z3.Implies(inside(x), premise)) for premise in premises],
        goal=z3.And(
            inside(end),
            q(end) == semantic.run(q(z), (0, 1)),
            latent.answer(z, (0, 1)) == realisation.predict(z, (0, 1)),
        ),
    )


CLAIM = Claim(
    statement="If q∘F_a = G_a∘q and O = Ō∘q on a forward-invariant domain, then "
    "O(F_w(z)) = Ō(G_w(q(z))) for every z in it and every word w.",
    qualifications={
        "forward-invariance": "a letter may lead out of the domain",
        "operation-compatibility": "only the present outputs need to match",
        "output-factorisation": "only the transitions need to match",
    },
    case=Case,
    cases=cases,
    violated=violated,
    concludes=concludes,
    nontrivial=lambda case: len(case.word) > 1,
    comparisons=[defects, checkpoints],
    proofs=[
        Z3Proof(
            about="the induction step", covers="for any states and maps", theorem=induction_step
        ),
    ],
)
