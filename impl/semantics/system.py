"""A controlled system on any states: one operation per letter, and an observation."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Generic, TypeVar

from neuralese.spec.errors import InputError

State = TypeVar("State", bound=Hashable)
Word = tuple[int, ...]


@dataclass(frozen=True)
class System(Generic[State]):
    """F_a is `operations[a]` and O is `observe`. States and observations compare with `==`."""

    operations: Sequence[Callable[[State], State]]
    observe: Callable[[State], Hashable]

    @property
    def letters(self) -> range:
        return range(len(self.operations))

    def step(self, state: State, letter: int) -> State:
        """F_a(z)."""
        if letter not in self.letters:
            raise InputError(f"letter {letter} is outside 0..{len(self.operations) - 1}")
        return self.operations[letter](state)

    def run(self, state: State, word: Iterable[int]) -> State:
        """F_w(z). The first letter acts first."""
        for letter in word:
            state = self.step(state, letter)
        return state

    def answer(self, state: State, word: Iterable[int]) -> Hashable:
        """O(F_w(z))."""
        return self.observe(self.run(state, word))

    def words(self, horizon: int) -> Iterator[Word]:
        """Every word of at most `horizon` letters, shortest first."""
        require_depth("horizon", horizon)
        for length in range(horizon + 1):
            yield from product(self.letters, repeat=length)

    def signature(self, state: State, horizon: int) -> tuple[Hashable, ...]:
        """The answers to `words(horizon)`. Equal signatures are the definition of z ∼_H z′."""
        return tuple(self.answer(state, word) for word in self.words(horizon))


def table_system(
    transitions: Iterable[Sequence[int]], observations: Sequence[Hashable]
) -> System[int]:
    """States 0..n−1, where letter a leads from s to `transitions[a][s]`."""
    rows, states = list(transitions), len(observations)
    for letter, row in enumerate(rows):
        if len(row) != states or not all(0 <= target < states for target in row):
            raise InputError(f"letter {letter} must send each of {states} states to one of them")
    return System([row.__getitem__ for row in rows], observations.__getitem__)


def swap_system() -> System[tuple[int, int]]:
    """Two bits, of which the first is observed, and one letter that swaps them.

    It has two classes at horizon 0 and four at horizon 1: the present answer is not a state.
    """
    return System([lambda bits: (bits[1], bits[0])], lambda bits: bits[0])


def require_depth(name: str, depth: int) -> None:
    """Refuse a negative number of steps."""
    if depth < 0:
        raise InputError(f"the {name} must be at least 0, not {depth}")
