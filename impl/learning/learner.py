"""L*, and the choice of a main machine among its hypotheses.

A model that drifts has no finite machine, and L* alone would add states for ever. A hypothesis
is *settled* once it holds well beyond the words from which it was built. A departure from a settled
machine is taken for drift, unless a machine that is not much larger holds for much longer.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from neuralese.impl.learning.queries import Teacher, Word
from neuralese.impl.learning.sampling import error_share, sampled_departure
from neuralese.impl.learning.table import Hypothesis, Suffix, close, distinguishing_suffix
from neuralese.impl.machines.machine import UNDEFINED, Machine
from neuralese.impl.machines.quotient import minimal_quotient
from neuralese.impl.progress import progress
from neuralese.impl.runtime.budget import Budget
from neuralese.spec.errors import TooLargeError

MAX_STATES = 10_000
MAX_STEPS = 3_000_000
"""No refinement begins after this many model steps."""
LONGEST_REFINED = 512
LONGEST_STRUCTURE = 64
"""A longer departure from a settled machine of several states is always drift."""
LEAST_LEAD = 3
SETTLING_BITS = 8
"""A settled machine holds for as many letters past its deepest state as carry this many bits."""
GAIN = 1.5
COMMON = 0.25


@dataclass(eq=False)
class Candidate:
    hypothesis: Hypothesis
    departure: Word | None
    """The shortest word known on which the model decides otherwise."""
    common: bool | None = None
    """Whether many random words depart too, once that has been sampled."""

    @property
    def machine(self) -> Machine:
        return self.hypothesis.machine

    @property
    def fails_at(self) -> float:
        return len(self.departure.letters) if self.departure else math.inf

    @property
    def lead(self) -> float:
        """How far it holds beyond its deepest state."""
        return self.fails_at - self.hypothesis.depth

    @property
    def settled(self) -> bool:
        return self.lead > max(LEAST_LEAD, SETTLING_BITS / math.log2(max(self.machine.letters, 2)))


class Learner:
    """With `max_states`, every departure is explained that a machine of that size can explain."""

    def __init__(
        self,
        queries: Teacher,
        budget: Budget,
        *,
        seed: int,
        depth: int | None = None,
        max_states: int | None = None,
    ) -> None:
        self.queries, self.budget, self.depth = queries, budget, depth
        self.rng = np.random.default_rng(seed)
        self.max_states = max_states
        self.suffixes: list[Suffix] = []
        self.candidates: list[Candidate] = []
        self._refined: set[tuple[Candidate, Word, int]] = set()
        most = max_states or MAX_STATES
        if not self._propose(most):
            raise TooLargeError(
                f"the model's decisions alone need over {most:,} states; raise --max-states"
            )

    def main(self, *, refining: bool = True) -> Candidate:
        """Refine for as long as that might change the choice."""
        if not refining:
            return self._choose()
        with np.errstate(all="ignore"), progress("learning", None, "machines") as advance:
            while self._refine(self._allowance(chosen := self._choose())):
                advance(1)
        return chosen

    def refute(self, candidate: Candidate, word: Word) -> None:
        """Take note of a departure that a stronger search found."""
        if len(word.letters) < candidate.fails_at:
            candidate.departure, candidate.common = word, None

    def _choose(self) -> Candidate:
        main, *later = self.candidates
        for candidate in later:
            if self.max_states is not None:
                better = candidate.fails_at > main.fails_at
            elif main.settled:
                better = candidate.fails_at >= GAIN * main.fails_at
                better = better and candidate.machine.states <= self._allowance(main)
            else:
                better = candidate.lead >= main.lead
            main = candidate if better else main
        return main

    def _allowance(self, main: Candidate) -> int:
        """The most states that a machine may have to replace this one.

        A settled one may double. Where it tells no words apart, or many long words depart from it,
        it may also gain a state for each letter of the departure, as a counter would.
        """
        if self.max_states is not None or main.lead <= LEAST_LEAD:
            return self.max_states or MAX_STATES
        if not main.settled:
            return min(MAX_STATES, max(256, 16 * main.machine.states))
        table = main.hypothesis.table
        constant = table.states - len(table.starts) == 1
        if main.fails_at > (LONGEST_REFINED if constant else LONGEST_STRUCTURE):
            return 0
        length = int(main.fails_at)
        if main.common is None:
            main.common = (
                constant or error_share(self.queries, table, 3 * length, self.rng) > COMMON
            )
        return 2 * main.machine.states + length * main.common

    def _refine(self, most: int) -> bool:
        last = self.candidates[-1]
        if last.departure is None or last.fails_at > LONGEST_REFINED or not most:
            return False
        if self.queries.steps > MAX_STEPS or (last, last.departure, most) in self._refined:
            return False
        if self.budget.late:
            return False
        self._refined.add((last, last.departure, most))
        suffix = distinguishing_suffix(self.queries, last.hypothesis, last.departure)
        if not suffix or suffix in self.suffixes:  # a tie, or rounding that depends on the batch
            return False
        self.suffixes.append(suffix)
        if not (fits := self._propose(most)):
            self.suffixes.pop()
        return fits

    def _propose(self, most: int) -> bool:
        with np.errstate(all="ignore"):
            if (hypothesis := close(self.queries, self.suffixes, most)) is None:
                return False
            departure = sampled_departure(self.queries, hypothesis, self.rng, self.depth)
        candidate = Candidate(hypothesis, departure)
        for earlier in self.candidates:
            if earlier.departure and self._departs(candidate, earlier):
                self.refute(candidate, earlier.departure)
        self.candidates.append(candidate)
        return True

    @staticmethod
    def _departs(candidate: Candidate, earlier: Candidate) -> bool:
        """Whether it repeats the wrong answer that an earlier machine gives on its departure."""
        assert earlier.departure is not None
        answers = set()
        for table in (candidate.hypothesis.table, earlier.hypothesis.table):
            state = earlier.departure.row
            for letter in earlier.departure.letters:
                state = table.transitions.item(letter, state)
            answers.add(table.observations.item(state))
        return len(answers) == 1


def domain_of(task: Machine) -> Machine:
    """The smallest machine that says which words a task asks about. It keeps no answer."""
    asked = np.where(task.observations == UNDEFINED, UNDEFINED, 0)
    return minimal_quotient(replace(task, observations=asked, state_names=None)).machine
