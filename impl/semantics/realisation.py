"""When an abstraction q makes a latent system a realisation of a semantic one (claim N1)."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from neuralese.impl.semantics.system import State, System
from neuralese.spec.errors import InputError

Meaning = TypeVar("Meaning", bound=Hashable)

Condition = Literal["forward-invariance", "operation-compatibility", "output-factorisation"]


@dataclass(frozen=True)
class Defect(Generic[State]):
    """A state of the domain at which a condition fails, and the letter if one is involved."""

    condition: Condition
    state: State
    letter: int | None


@dataclass(frozen=True)
class Realisation(Generic[State, Meaning]):
    """A latent system, a semantic system with the same letters, and a candidate abstraction."""

    latent: System[State]
    semantic: System[Meaning]
    abstraction: Callable[[State], Meaning]

    def __post_init__(self) -> None:
        ours, theirs = len(self.latent.letters), len(self.semantic.letters)
        if ours != theirs:
            raise InputError(f"the latent system has {ours} letters and the semantic one {theirs}")

    def predict(self, state: State, word: Iterable[int]) -> Hashable:
        """Ō(G_w(q(z))): the answer according to the semantic system alone."""
        return self.semantic.answer(self.abstraction(state), word)

    def commutes(self, state: State, letter: int) -> bool:
        """Whether q(F_a(z)) = G_a(q(z))."""
        moved = self.abstraction(self.latent.step(state, letter))
        return moved == self.semantic.step(self.abstraction(state), letter)

    def factors(self, state: State) -> bool:
        """Whether O(z) = Ō(q(z))."""
        return self.latent.observe(state) == self.predict(state, ())

    def defects(self, domain: Collection[State]) -> Iterator[Defect[State]]:
        """Every one-step failure on a finite domain. With none, `predict` is right on all words."""
        members = set(domain)
        for state in domain:
            if not self.factors(state):
                yield Defect("output-factorisation", state, None)
            for letter in self.latent.letters:
                if self.latent.step(state, letter) not in members:
                    yield Defect("forward-invariance", state, letter)
                if not self.commutes(state, letter):
                    yield Defect("operation-compatibility", state, letter)
