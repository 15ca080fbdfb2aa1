"""The completion surface Q(L, H) and its diagonal maps (claim N2).

Q(L, H) is the states within L steps of a finite initial set, up to agreement on every word of at
most H letters. The work grows with the number of distinct states within L + H steps, not of words.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic

from neuralese.impl.semantics.system import State, System, require_depth
from neuralese.spec.errors import InputError, TooLargeError

MAX_STATES = 2_000_000


@dataclass(frozen=True)
class Partition(Generic[State]):
    """One Q(L, H). Classes are numbered in the order in which a breadth-first walk meets them."""

    class_of: Mapping[State, int]

    def __len__(self) -> int:
        return len(set(self.class_of.values()))

    @property
    def classes(self) -> list[list[State]]:
        members: dict[int, list[State]] = {}
        for state, number in self.class_of.items():
            members.setdefault(number, []).append(state)
        return list(members.values())


@dataclass(frozen=True)
class Split(Generic[State]):
    """Two states of one class whose images fall in different classes: there is no such map."""

    first: State
    second: State


def reachable(system: System[State], initial: Iterable[State], history: int) -> dict[State, int]:
    """R_{≤L}, as the least number of steps to each state, nearest first."""
    require_depth("history", history)
    depths = dict.fromkeys(initial, 0)
    queue = list(depths)
    for state in queue:
        if depths[state] == history:
            break
        for letter in system.letters:
            if (target := system.step(state, letter)) not in depths:
                depths[target] = depths[state] + 1
                queue.append(target)
        if len(depths) > MAX_STATES:
            raise TooLargeError(f"over {MAX_STATES:,} states lie within {history} steps")
    return depths


def surface(
    system: System[State], initial: Iterable[State], history: int, horizon: int
) -> dict[tuple[int, int], Partition[State]]:
    """Every Q(L, H) with L ≤ `history` and H ≤ `horizon`, keyed by (L, H)."""
    require_depth("history", history)
    require_depth("horizon", horizon)
    depths = reachable(system, initial, history + horizon)
    classes = _numbered({state: system.observe(state) for state in depths})
    cells = {}
    for seen in range(horizon + 1):
        for past in range(history + 1):
            cells[past, seen] = Partition({z: c for z, c in classes.items() if depths[z] <= past})
        # One more letter of look-ahead needs the successors, which the outermost shell lacks.
        inner = [state for state in classes if depths[state] < history + horizon - seen]
        classes = _numbered({state: _outlook(system, classes, state) for state in inner})
    return cells


def induced_map(
    system: System[State], source: Partition[State], target: Partition[State], word: Iterable[int]
) -> dict[int, int] | Split[State]:
    """[z] ↦ [F_w(z)] as class numbers, or two states that show it to be ill defined.

    One letter always gives a map from Q(L, H+1) to Q(L+1, H), the diagonal map. The empty word
    gives the map from Q(L, H+1) to Q(L, H) that forgets the longest suffixes.
    """
    letters = tuple(word)
    mapping: dict[int, int] = {}
    for number, members in enumerate(source.classes):
        for state in members:
            image = system.run(state, letters)
            if image not in target.class_of:
                raise InputError(f"the target cell lacks {image!r}; it needs a longer history")
            if mapping.setdefault(number, target.class_of[image]) != target.class_of[image]:
                return Split(members[0], state)
    return mapping


def _outlook(system: System[State], classes: Mapping[State, int], state: State) -> Hashable:
    return classes[state], *(classes[system.step(state, letter)] for letter in system.letters)


def _numbered(keys: Mapping[State, Hashable]) -> dict[State, int]:
    numbers: dict[Hashable, int] = {}
    return {state: numbers.setdefault(key, len(numbers)) for state, key in keys.items()}
