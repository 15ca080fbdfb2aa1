"""N2: a longer horizon refines the quotient, and each letter maps Q(L, H+1) to Q(L+1, H)."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import permutations, product

from hypothesis import strategies as st
from pydantic import PositiveInt

from neuralese.checks.claims.building import Depth, Rows, indices, lists
from neuralese.checks.claims.claim import Claim
from neuralese.checks.claims.comparison import (
    comparing,
    expect,
    expect_equal,
    expect_refusal,
)
from neuralese.checks.claims.verdicts import audited_classes
from neuralese.impl.semantics.closeness import intransitive_triple, quantise, tolerance_chain
from neuralese.impl.semantics.surface import Partition, Split, induced_map, reachable, surface
from neuralese.impl.semantics.system import System, swap_system, table_system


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


@dataclass(frozen=True)
class Mapped:
    """A word, and two cells that need not lie on a diagonal."""

    cells: Case
    word: list[int]


@st.composite
def any_maps(draw: st.DrawFn) -> Mapped:
    case = draw(cases(None))
    horizon, length = draw(st.sampled_from([0, 0, 0, 1])), draw(st.sampled_from([1, 1, 2]))
    outputs = [(state + output) % 2 for state, output in enumerate(case.outputs)]
    moved = replace(case, outputs=outputs, source_horizon=horizon, target_horizon=horizon)
    return Mapped(moved, draw(indices(length, len(case.transitions))))


@comparing("`induced_map` splits exactly when no map exists", Mapped, any_maps(), "maps", "splits")
def maps(mapped: Mapped) -> str:
    case, word = mapped.cells, mapped.word
    system, cells = case.cells()
    source = cells[case.history, case.source_horizon]
    target = cells[case.history + 1, case.target_horizon]
    images = {state: target.class_of.get(system.run(state, word)) for state in source.class_of}
    if None in images.values():
        alone = Partition({next(state for state in images if images[state] is None): 0})
        expect_refusal("too short a history", lambda: induced_map(system, alone, target, word))
        return "escapes"
    pairs = {(number, images[state]) for state, number in source.class_of.items()}
    found = induced_map(system, source, target, word)
    if not isinstance(found, Split):
        expect("the induced map", set(found.items()) == pairs)
        return "maps"
    together = source.class_of[found.first] == source.class_of[found.second]
    expect("the split", together and images[found.first] != images[found.second])
    return "splits"


@comparing("`reachable`, `signature` and `surface` as defined", Case, cases(None), "merging")
def walks(case: Case) -> str:
    system, cells = case.cells()
    depths, shell, answers = dict[int, int](), case.initial, list[int]()
    for depth in range(case.history + 1):
        depths = dict.fromkeys(shell, depth) | depths
        answers += [case.outputs[state] for state in shell[: len(shell) // len(case.initial)]]
        shell = [row[state] for state in shell for row in case.transitions]
    expect("`reachable`", reachable(system, case.initial, case.history) == depths)
    expect("`signature`", system.signature(case.initial[0], case.history) == tuple(answers))
    grid = product(range(case.history + 2), range(case.source_horizon + 1))
    expect("the set of cells", cells.keys() == set(grid))
    for cell in cells.values():
        expect_equal("the numbering", [*dict.fromkeys(cell.class_of.values())], range(len(cell)))
    walking = partial(reachable, system, [0], -1), partial(surface, system, [0], -1, 1)
    looking = partial(surface, system, [0], 1, -1), partial(system.signature, 0, -1)
    expect_refusal("a negative depth", *walking, naming="history")
    expect_refusal("a negative depth", *looking, naming="horizon")
    swap = swap_system()
    expect("the swap", all(swap.signature((x, y), 2) == (x, y, x) for x, y in [(0, 1), (1, 0)]))
    return "merging" if nontrivial(case) else "plain"


@dataclass(frozen=True)
class Points:
    """Points on a line, and a tolerance, in quarters."""

    points: list[int]
    tolerance: PositiveInt


@comparing(
    "closeness is no equivalence, and `quantise` is one",
    Points,
    st.builds(
        Points, st.lists(st.integers(-6, 6), min_size=3, max_size=5, unique=True), st.integers(1, 4)
    ),
    "transitive",
    "intransitive",
)
def closeness(case: Points) -> str:
    points, width = [Fraction(point, 4) for point in case.points], Fraction(case.tolerance, 4)

    def close(x: Fraction, y: Fraction) -> bool:
        return abs(x - y) <= width

    chains = [
        (x, y, z)
        for x, y, z in permutations(points, 3)
        if close(x, y) and close(y, z) and not close(x, z)
    ]
    triple = intransitive_triple(points, close)
    expect("the triple", triple in chains if chains else triple is None)
    expect("the chain", tolerance_chain(width) == (0 * width, width * 3 / 4, width * 3 / 2))
    expect_equal("`quantise`", quantise(points, width), [p // case.tolerance for p in case.points])
    expect_refusal(
        "a bad width", *(partial(quantise, points, bad) for bad in (0, -width, math.inf))
    )
    return "intransitive" if chains else "transitive"


CLAIM = Claim(
    statement="Raising H refines ∼_H, and [z] ↦ [F_a(z)] is a well-defined map from Q(L, H+1) "
    "to Q(L+1, H).",
    qualifications={"source-horizon": "the map may start from Q(L, H), at the same horizon"},
    case=Case,
    cases=cases,
    violated=lambda case: {"source-horizon": case.source_horizon <= case.target_horizon},
    concludes=concludes,
    nontrivial=nontrivial,
    comparisons=[maps, walks, closeness, audited_classes],
    proofs=[],
)
