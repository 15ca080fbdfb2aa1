"""The built-in tasks, by name."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from neuralese.impl.machines import groups
from neuralese.impl.machines.families import GENERATORS, episode_machine, sample_tables
from neuralese.impl.machines.machine import Machine
from neuralese.spec.errors import InputError

NAMES = (
    "d4, c8, mixed-cycle, arbitrary (each also as NAME@SEED), cyclic-N, dihedral-N, symmetric-N, "
    "alternating-N, s5, a5 (each also as NAME-all), permutations-N, parity, mod-N, tomita-1 to "
    "tomita-7"
)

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

# The builder, the least size, and the greatest with generators and with every element.
_GROUPS: dict[str, tuple[Callable[..., Machine], int, int, int]] = {
    "cyclic": (groups.cyclic, 2, 1_000_000, 2_000),
    "dihedral": (groups.dihedral, 2, 500_000, 1_000),
    "symmetric": (groups.symmetric, 2, 9, 6),
    "alternating": (groups.alternating, 3, 9, 6),
}
_SHORT = {"s": "symmetric", "a": "alternating", "z": "cyclic"}

BINARY_CLASSES = ("reject", "accept")


def built_in(name: str) -> Machine | None:
    """The task of that name, in any letter case, or None if there is none."""
    name = name.strip().lower().replace("_", "-")
    if found := re.fullmatch(r"(d4|c8|mixed-cycle|arbitrary)(?:@(\d{1,18}))?", name):
        return _family(found[1], found[2])
    if name == "parity":
        return _counter(2)
    found = re.fullmatch(r"([a-z]+)-?(\d{1,18})(-all)?", name)
    if found is None:
        return None
    kind, size, every_element = _SHORT.get(found[1], found[1]), int(found[2]), bool(found[3])
    if kind in _GROUPS:
        build, least, most, most_with_all = _GROUPS[kind]
        size = _within(name, size, least, most_with_all if every_element else most)
        return build(size, every_element=every_element)
    if every_element:
        return None
    if kind == "permutations":
        return groups.permutation_action(_within(name, size, 2, 9))
    if kind == "mod":
        return _counter(_within(name, size, 2, 1_000_000))
    if kind == "tomita":
        *table, accepts = _TOMITA[_within(name, size, 1, 7)]
        start = np.array([0])
        return Machine(("0", "1"), np.array(table), np.array(accepts), start, BINARY_CLASSES)
    return None


def _family(family: str, seed: str | None) -> Machine:
    if seed is None and family != "arbitrary":
        alphabet = {"d4": ("R", "F"), "c8": ("+1", "+3"), "mixed-cycle": ("+1", "xor1")}[family]
        machine = replace(episode_machine(GENERATORS[family]), alphabet=alphabet)
    else:
        rng = np.random.default_rng(int(seed or 0))
        machine = episode_machine(sample_tables(family, 1, rng)[0])  # type: ignore[arg-type]
    return replace(machine, class_names=machine.classes)


def _counter(modulus: int) -> Machine:
    """The number of ones, modulo `modulus`."""
    counts = np.arange(modulus)
    table = np.stack([counts, (counts + 1) % modulus])
    return Machine(("0", "1"), table, counts, counts[:1], tuple(map(str, counts)))


def _within(name: str, size: int, least: int, most: int) -> int:
    if not least <= size <= most:
        raise InputError(f"task {name}: the number must be from {least} to {most:,}")
    return size
