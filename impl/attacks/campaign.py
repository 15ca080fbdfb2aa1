"""All the attacks, taking turns so that whichever suits the model is not kept waiting."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neuralese.impl.attacks.beam import Beam
from neuralese.impl.attacks.editing import Editing
from neuralese.impl.attacks.long_words import LongWords
from neuralese.impl.attacks.novelty import Novelty
from neuralese.impl.attacks.powers import Powers
from neuralese.impl.attacks.random_words import RandomWords
from neuralese.impl.attacks.shrinking import Shrinking
from neuralese.impl.attacks.squaring import Squaring
from neuralese.impl.attacks.target import Attack, Break, Target
from neuralese.impl.models.subject import Subject
from neuralese.impl.runtime.budget import Budget
from neuralese.spec.errors import InputError

CROSS_CHECKED = 1024
PATIENCE = 0.25
"""The share of a budget spent looking for a shorter witness, since the last one."""


@dataclass(eq=False)
class _Turn:
    attack: Attack
    weight: float
    spent: float = 0.0
    steps: Iterator[object] | None = None


class Campaign:
    """The attack that is furthest behind its share of the work goes next."""

    def __init__(self, target: Target) -> None:
        self.target, self.novelty = target, Novelty()
        self._turns = [
            _Turn(Squaring(), 4),
            _Turn(self.novelty, 4),
            _Turn(Beam(256, relative=True), 2),
            _Turn(Powers(24), 4),
            _Turn(Beam(512, spacing=0.1), 1),
            _Turn(Beam(2048), 2),
            _Turn(Powers(1024), 1),
            _Turn(RandomWords(1024), 1),
            _Turn(LongWords(), 0.5),
        ]
        self._turns = [turn for turn in self._turns if turn.attack.applies(target)]
        self._patience = PATIENCE * target.budget.left
        self._witness: Break | None = None
        self._idle = 0.0

    def run(self, budget: Budget, proved: float = 0) -> None:
        """Go on from where the last call stopped. Nothing can fail within `proved` letters."""
        target = self.target
        with np.errstate(all="ignore"):
            while target.longest > proved and self._hopeful() and not budget.passed:
                turn, before = (
                    min(self._turns, key=lambda t: t.spent / t.weight),
                    budget.meter.spent,
                )
                self._advance(turn)
                turn.spent += budget.meter.spent - before
                self._idle += budget.meter.spent - before

    def cross_check(self) -> None:
        """Run the worst words on the user's own code, and on the forward pass that they deploy.

        A forward pass that differs from stepping is an `InputError`.
        """
        target, deployed = self.target, self.target.subject.deployed
        words = [(row, word[:CROSS_CHECKED]) for row, word in target.suspects]
        if not target.exact and target.best is None:
            for row, word in words:
                target.confirm(row, word, "long words")
        words += [(target.best.row, target.best.word[:CROSS_CHECKED])] if target.best else []
        for row, word in words:
            if deployed and row == 0:
                deployed.compare(word[None])

    def _hopeful(self) -> bool:
        if self.target.best is not self._witness:
            self._witness, self._idle = self.target.best, 0.0
            running = {type(turn.attack) for turn in self._turns}
            now = min((turn.spent / turn.weight for turn in self._turns), default=0)
            for follower, weight in ((Shrinking(), 8), (Editing(), 4)):
                if type(follower) not in running and follower.applies(self.target):
                    self._turns.append(_Turn(follower, weight, now * weight))
        return bool(self._turns) and (self._witness is None or self._idle < self._patience)

    def _advance(self, turn: _Turn) -> None:
        """A model that refuses long words is still attacked on the words that it takes."""
        turn.steps = turn.steps or turn.attack.steps(self.target)
        try:
            next(turn.steps)
        except StopIteration:
            self._turns.remove(turn)
        except InputError as error:
            self._turns.remove(turn)
            self.target.reach = max(1, min(self.target.reach, self.target.depth - 1))
            self.target.longest = min(self.target.longest, self.target.reach)
            self.target.notes["refusal"] = (
                f"The attacks stopped at length {self.target.reach:,}: {error}"
            )


def attack(
    subject: Subject, budget: Budget, longest: int | None = None, seed: int = 0
) -> Break | None:
    """The shortest failing word that the attacks find, of at most `longest` letters."""
    campaign = Campaign(Target(subject, budget, longest, seed))
    campaign.run(budget)
    campaign.cross_check()
    return campaign.target.best
