"""N2: a longer horizon refines the quotient, and each letter maps Q(L, H+1) to Q(L+1, H)."""

from dataclasses import dataclass

import z3
from hypothesis import strategies as st

from neuralese.checks.claims.building import Depth, Rows, indices, lists
from neuralese.checks.claims.claim import Claim
from neuralese.checks.claims.solvers import CrossHairProof, Theorem, Trial, Z3Proof
from neuralese.impl.semantics.surface import Partition, Split, induced_map, surface
from neuralese.impl.semantics.system import System, table_system


@dataclass(frozen=True)
class Case:
    transitions: Rows
    outputs: list[int]
    initial: list[int]
    history: Depth
    source_horizon: Depth
    target_horizon: Depth

    def cells(self) -> tuple[System[int], dict[tuple[int, int], Partition[int]]]:
        system = table_system(self.transitions, self.outputs)
        return system, surface(system, self.initial, self.history + 1, self.source_horizon)


@st.composite
def cases(draw: st.DrawFn, dropped: str | None) -> Case:
    states, letters = draw(st.integers(2, 8)), draw(st.integers(1, 2))
    horizon = draw(st.integers(0, 2))
    return Case(
        transitions=draw(lists(indices(states, states), letters)),
        outputs=draw(indices(states, 2)),
        initial=list(range(states - draw(st.integers(0, states - 1)))),
        history=draw(st.integers(0, 2)),
        source_horizon=horizon if dropped else horizon + 1,
        target_horizon=horizon,
    )


def concludes(case: Case) -> bool:
    system, cells = case.cells()
    source = cells[case.history, case.source_horizon]
    target = cells[case.history + 1, case.target_horizon]
    for word in system.words(1):  # The empty word gives the refinement.
        mapping = induced_map(system, source, target, word)
        if isinstance(mapping, Split) or any(
            mapping[number] != target.class_of[system.run(state, word)]
            for state, number in source.class_of.items()
        ):
            return False
    return all(_by_definition(system, case.initial, *key) == _sets(c) for key, c in cells.items())


def _by_definition(
    system: System[int], initial: list[int], history: int, horizon: int
) -> set[frozenset[int]]:
    states = {system.run(start, word) for start in initial for word in system.words(history)}
    signatures = {state: system.signature(state, horizon) for state in states}
    return {frozenset(y for y in states if signatures[y] == signatures[z]) for z in states}


def _sets(cell: Partition[int]) -> set[frozenset[int]]:
    return set(map(frozenset, cell.classes))


def nontrivial(case: Case) -> bool:
    """The source merges some states, but not all."""
    source = case.cells()[1][case.history, case.source_horizon]
    return 1 < len(source) < len(source.class_of)


def diagonal() -> Theorem:
    """Operation 0 is the letter, and operation 1 stands for any suffix of `length` letters."""
    states, outputs = z3.DeclareSort("Z"), z3.DeclareSort("Y")
    operations = [z3.Function(name, states, states) for name in ("F_a", "F_w")]
    system = System(operations, z3.Function("O", states, outputs))
    (y, z), (length, source, target) = z3.Consts("y z", states), z3.Ints("length source target")

    def agree(first: object, second: object, *word: int) -> object:
        return system.answer(first, word) == system.answer(second, word)

    return Theorem(
        given=[
            z3.And(length >= 0, length <= target),
            z3.Implies(length <= source, agree(y, z, 1)),
            z3.Implies(length + 1 <= source, agree(y, z, 0, 1)),
        ],
        needed=[source == target + 1],
        goal=z3.And(agree(y, z, 1), agree(system.step(y, 0), system.step(z, 0), 1)),
    )


def contract(successors: tuple[int, int, int], outputs: tuple[int, int, int]) -> Trial:
    """
    post: _.concluded or not _.qualified
    post: _.concluded
    post: not _.qualified
    """
    table = [0 if target <= 0 else 1 if target == 1 else 2 for target in successors]
    system = table_system([table], list(outputs))
    return Trial(
        qualified=system.signature(0, 2) == system.signature(1, 2),
        concluded=system.signature(system.step(0, 0), 1) == system.signature(system.step(1, 0), 1),
    )


CLAIM = Claim(
    statement="Raising H refines ∼_H, and [z] ↦ [F_a(z)] is a well-defined map from Q(L, H+1) "
    "to Q(L+1, H).",
    qualifications={"source-horizon": "the map may start from Q(L, H), at the same horizon"},
    case=Case,
    cases=cases,
    violated=lambda case: {"source-horizon": case.source_horizon <= case.target_horizon},
    concludes=concludes,
    nontrivial=nontrivial,
    proofs=[
        Z3Proof(about="refinement and the diagonal map, on any suffix", theorem=diagonal),
        CrossHairProof(about="one letter, from horizon 2 to 1", size=3, contract=contract),
    ],
)
