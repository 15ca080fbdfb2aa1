"""Learning a machine, and holding the model to it with the attacks and provers of `certify`."""

import numpy as np

from neuralese.impl.attacks.campaign import attack
from neuralese.impl.attacks.target import Break
from neuralese.impl.learning.learner import Candidate, Learner, domain_of
from neuralese.impl.learning.queries import Teacher, Word
from neuralese.impl.learning.subjects import held_to
from neuralese.impl.models.subject import Subject
from neuralese.impl.provers.bracket import Bracket, bracket
from neuralese.impl.runtime.budget import Budget
from neuralese.impl.runtime.stepper import own_stepper

SCREENING_WORK = 0.1
"""A short attack, which spares the provers most machines that are about to be replaced."""

CHALLENGE_WORK = 0.6
"""A machine that explains one departure of a drifting model mostly falls to this longer attack."""

MOST_BRACKETS = 20
"""No refinement begins after the work of this many, or a chaotic model would run to the clock."""


def learner_for(
    subject: Subject,
    budget: Budget,
    *,
    seed: int = 0,
    depth: int | None = None,
    max_states: int | None = None,
) -> Learner:
    """Of the subject's machine it knows only which words are asked about."""
    queries = Teacher(own_stepper(subject), domain_of(subject.machine))
    return Learner(queries, budget, seed=seed, depth=depth, max_states=max_states)


def learn_checked(
    subject: Subject, budget: Budget, *, seed: int, depth: int | None, max_states: int | None
) -> tuple[Candidate, Bracket]:
    """Each departure that is found goes back to the learner, until its choice stands."""
    work, whole = budget.left, budget.further(MOST_BRACKETS * budget.left)
    learner = learner_for(subject, budget.share(0.5), seed=seed, depth=depth, max_states=max_states)
    screened: set[Candidate] = set()
    brackets: dict[Candidate, Bracket] = {}
    while (chosen := learner.main(refining=whole.left > 0)) not in brackets:
        subject = held_to(subject, chosen.machine)
        longest = len(chosen.departure.letters) if chosen.departure else depth
        challenger = bool((screened | brackets.keys()) - {chosen})
        if chosen not in screened and (longest is None or challenger):
            screened.add(chosen)
            effort = CHALLENGE_WORK if challenger else SCREENING_WORK
            found = attack(subject, budget.further(effort), longest, seed)
        else:
            brackets[chosen] = _bracket(subject, chosen, budget.further(work), longest, seed)
            found, learner.budget = brackets[chosen].witness, budget
            if budget.meter.cut:
                break
        if found:
            learner.refute(chosen, _word(found))
    return chosen, brackets[chosen]


def _bracket(
    subject: Subject, chosen: Candidate, budget: Budget, longest: int | None, seed: int
) -> Bracket:
    """The departure that is already known counts only once it has been replayed alone."""
    found = bracket(subject, budget, depth=longest, seed=seed)
    if chosen.departure and not found.witness:
        found.target.confirm(chosen.departure.row, np.array(chosen.departure.letters), "learning")
        found.settle()
    return found


def _word(failure: Break) -> Word:
    return Word(failure.row, tuple(failure.word.tolist()))
