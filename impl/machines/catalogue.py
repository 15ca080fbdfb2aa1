"""The built-in tasks, by name."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from neuralese.impl.machines import groups, regular
from neuralese.impl.machines.families import GENERATORS, episode_machine, sample_tables
from neuralese.impl.machines.listed import BINARY_CLASSES, require_tabulable
from neuralese.impl.machines.machine import Indices, Machine
from neuralese.spec.errors import InputError

NAMES = (
    "d4, c8, mixed-cycle, arbitrary (each also as NAME@SEED); the groups cyclic-N, dihedral-N, "
    "symmetric-N, alternating-N, s5, a5 and products such as a4xz5 (each also with -all, "
    "-reversed or both); sN-swaps, sN-adjacent-swaps, sN-upto-K; permutations-N, parity, mod-N, "
    "tomita-1 to tomita-7, modular-arithmetic-N, left-to-right-arithmetic-N, cycle-navigation-N, "
    "even-pairs, flip-flop-N, flip-flop-language"
)
MAX_ELEMENTS = 1_000_000
MAX_ELEMENTS_AS_LETTERS = 2_000

# The successors under 0 and under 1, and whether each state accepts. State 0 is the start.
_TOMITA = {
    1: ([1, 1], [0, 1], [1, 0]),
    2: ([2, 0, 2], [1, 2, 2], [1, 0, 0]),
    3: ([0, 2, 3, 2, 4], [1, 0, 4, 3, 4], [1, 1, 0, 1, 0]),
    4: ([1, 2, 3, 3], [0, 0, 0, 3], [1, 1, 1, 0]),
    5: ([1, 0, 3, 2], [2, 3, 0, 1], [1, 0, 0, 0]),
    6: ([1, 2, 0], [2, 0, 1], [1, 0, 0]),
    7: ([0, 2, 2, 4, 4], [1, 1, 3, 3, 4], [1, 1, 1, 1, 0]),
}


class _Series(NamedTuple):
    build: Callable[[int], groups.Group]
    order: Callable[[int], int]
    least: int
    most: int
    most_with_all: int


_GROUPS = {
    "c": _Series(groups.cyclic, lambda n: n, 2, 1_000_000, 2_000),
    "d": _Series(groups.dihedral, lambda n: 2 * n, 2, 500_000, 1_000),
    "s": _Series(groups.symmetric, math.factorial, 2, 9, 6),
    "a": _Series(groups.alternating, lambda n: math.factorial(n) // 2, 3, 9, 6),
}
_FACTOR = r"(cyclic|dihedral|symmetric|alternating|[zcdsa])-?([0-9]{1,18})"
_GROUP = re.compile(
    rf"(?P<factors>{_FACTOR}(?:[- ]?[x×][- ]?{_FACTOR}){{0,19}})"
    r"(?:-(?P<letters>all|swaps|adjacent-swaps|upto-[2-9]))?(?P<reversed>-reversed)?"
)


def _tomita(number: int) -> Machine:
    *table, accepts = _TOMITA[number]
    return Machine(("0", "1"), np.array(table), np.array(accepts), np.array([0]), BINARY_CLASSES)


# The builder, the least and greatest number, and the usual one, which may be left out.
_NUMBERED: dict[str, tuple[Callable[[int], Machine], int, int, int | None]] = {
    "permutations": (groups.permutation_action, 2, 9, None),
    "mod": (regular.counter, 2, 1_000_000, None),
    "tomita": (_tomita, 1, 7, None),
    "modular-arithmetic": (partial(regular.modular_arithmetic, precedence=True), 2, 101, 5),
    "left-to-right-arithmetic": (partial(regular.modular_arithmetic, precedence=False), 2, 101, 5),
    "cycle-navigation": (regular.cycle_navigation, 2, 1_000_000, 5),
    "flip-flop": (regular.flip_flop, 2, 2_000, 2),
}
_PLAIN: dict[str, Callable[[], Machine]] = {
    "parity": partial(regular.counter, 2),
    "even-pairs": regular.even_pairs,
    "flip-flop-language": regular.flip_flop_language,
}


def built_in(name: str) -> Machine | None:
    """The task of that name, in any letter case, or None if there is none."""
    name = name.strip().lower().replace("_", "-")
    if found := re.fullmatch(r"(d4|c8|mixed-cycle|arbitrary)(?:@(\d{1,18}))?", name):
        return _family(found[1], found[2])
    if name in _PLAIN:
        return _PLAIN[name]()
    # Alone, d4 and c8 are the paper's families, so d and c abbreviate only in a product.
    if (found := _GROUP.fullmatch(name)) and not re.fullmatch(r"[cd]-?\d+", found["factors"]):
        return _group(name, found["factors"], found["letters"], bool(found["reversed"]))
    found = re.fullmatch(r"([a-z-]*[a-z])(?:-?(\d{1,18}))?", name)
    if found is None or found[1] not in _NUMBERED:
        return None
    build, least, most, usual = _NUMBERED[found[1]]
    size = int(found[2]) if found[2] else usual
    return None if size is None else build(_within(name, size, least, most))


def _group(name: str, written: str, letters: str | None, reverse: bool) -> Machine:
    factors = [(_GROUPS[k[0].replace("z", "c")], int(n)) for k, n in re.findall(_FACTOR, written)]
    for series, size in factors:
        _within(name, size, series.least, series.most_with_all if letters == "all" else series.most)
    order = math.prod(series.order(size) for series, size in factors)
    if order > (most := MAX_ELEMENTS_AS_LETTERS if letters == "all" else MAX_ELEMENTS):
        raise InputError(f"task {name}: the group has {order:,} elements; the limit is {most:,}")
    if letters not in (None, "all") and [series for series, _ in factors] != [_GROUPS["s"]]:
        raise InputError(f"task {name}: only a symmetric group can be written with -{letters}")
    chosen = None
    if letters is not None:
        chosen = np.arange(order) if letters == "all" else _few_moves(factors[0][1], letters)
        require_tabulable(len(chosen), order)
    group = reduce(groups.direct_product, (series.build(size) for series, size in factors))
    return groups.word_problem(group, chosen, reverse=reverse)


def _few_moves(points: int, letters: str) -> Indices:
    moved = groups.all_permutations(points) != np.arange(points)
    if letters.startswith("upto"):
        return np.flatnonzero(moved.sum(axis=1) <= int(letters[-1]))
    neighbours = (moved[:, 1:] & moved[:, :-1]).any(axis=1)
    return np.flatnonzero((moved.sum(axis=1) == 2) & (neighbours | (letters == "swaps")))


def _family(family: str, seed: str | None) -> Machine:
    if seed is None and family != "arbitrary":
        alphabet = {"d4": ("R", "F"), "c8": ("+1", "+3"), "mixed-cycle": ("+1", "xor1")}[family]
        machine = replace(episode_machine(GENERATORS[family]), alphabet=alphabet)
    else:
        rng = np.random.default_rng(int(seed or 0))
        machine = episode_machine(sample_tables(family, 1, rng)[0])  # type: ignore[arg-type]
    return replace(machine, class_names=machine.classes)


def _within(name: str, size: int, least: int, most: int) -> int:
    if not least <= size <= most:
        raise InputError(f"task {name}: the number must be from {least} to {most:,}")
    return size
