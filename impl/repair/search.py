"""From a model to weights that are proved right at every depth, or to the reason for none."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import torch

from neuralese.impl.attacks.campaign import attack
from neuralese.impl.certificates.check import objection
from neuralese.impl.graphs.model import GATES as STOCK
from neuralese.impl.machines.quotient import minimal_quotient
from neuralese.impl.models.subject import Subject
from neuralese.impl.progress import progress
from neuralese.impl.provers.bracket import FIRST_ATTACK, bracket
from neuralese.impl.provers.transitions import prove_transitions
from neuralese.impl.repair.boxing import fit_boxes
from neuralese.impl.repair.coding import Attempt, fit_codes
from neuralese.impl.repair.gates import gates_of
from neuralese.impl.repair.lesson import Lesson, Repaired
from neuralese.impl.repair.obstacles import obstacle
from neuralese.impl.repair.weights import Values, Weights
from neuralese.impl.repair.wiring import wire
from neuralese.impl.runtime.budget import DEFAULT_WORK, Budget
from neuralese.spec.certificate import Certificate

FIRST_ATTEMPTS = (Attempt(200, kept=1), Attempt(200, kept=0.3))
LATER_ATTEMPTS = (
    Attempt(300, kept=0.3, noise=0.5),
    Attempt(400, kept=0.6, noise=1),
    Attempt(600, kept=0.3, noise=0.5),
)
FIRST_SHARE = 0.7
"""Of the training time, so that wiring still has its turn."""

TRAINING_SHARE = 0.9
"""Of the time. The rest is for the last check."""

CUT = "The budget ended the search for a smaller change, so another run may give other weights."
WIRED = (
    "No code near the model's own states closed, so its cells were wired anew, with one unit for "
    "each task state and last letter. What it had learned is not kept."
)
TIED = "The empty word is not covered: at a start the logits tie, whatever the weights are."


@dataclass(frozen=True)
class Outcome:
    """There is a checked certificate or else a reason. No values means that no weight moved."""

    certificate: Certificate | None = None
    values: Values = field(default_factory=dict)
    reason: str | None = None
    steps: int = 0
    notes: tuple[str, ...] = ()


def search(
    subject: Subject, weights: Weights, seconds: float, seed: int, *, checking: float = DEFAULT_WORK
) -> Outcome:
    """`checking` is the work spent on proving the model as it is."""
    assert subject.graph is not None
    budget = Budget(seconds=seconds)
    reason = obstacle(weights, subject.graph.dynamics, subject.machine)
    given = _certificate(subject, Budget(checking, seconds if reason else seconds / 3), seed)
    if given and given.empty_word:
        return Outcome(given)
    if reason:
        return Outcome(reason=reason)
    with torch.enable_grad(), progress("repair", None, "steps") as advance:
        lesson = Lesson(weights, subject.machine, budget.share(TRAINING_SHARE), seed, advance)
        notes: tuple[str, ...] = () if lesson.empty_word else (TIED,)
        if given and not lesson.empty_word:
            return Outcome(given, notes=notes)
        proved, wired = _train(lesson)
    if proved is None:
        return Outcome(reason=_failure(lesson, seconds), steps=lesson.steps)
    with weights.loaded(proved.values) as repaired:
        found = _confirmed(repaired, proved.certificate, seed)
    if isinstance(found, str):
        return Outcome(reason=f"a proof was found and withheld: {found}", steps=lesson.steps)
    notes += (WIRED,) * wired + (CUT,) * budget.meter.cut
    return Outcome(found, proved.values, None, lesson.steps, notes)


def _certificate(subject: Subject, budget: Budget, seed: int) -> Certificate | None:
    """What `certify` proves of the model as it is. Most wrong models are known at once."""
    graph, machine, work = subject.graph, subject.machine, budget.left
    assert graph is not None
    found = prove_transitions(graph, machine, budget.further(math.inf))
    if found and objection(found, graph, machine) is None:
        return found
    if attack(subject, budget.share(1, FIRST_ATTACK), seed=seed):
        return None
    found = bracket(subject, budget.further(work), seed=seed).certificate
    return found if found and found.proved_depth == "all" else None


def _train(lesson: Lesson) -> tuple[Repaired | None, bool]:
    """The nearest proved weights, and whether they were wired. Gentler ways are tried first."""
    if not gates_of(lesson.graph.programs.step):
        return fit_boxes(lesson, None) or fit_boxes(lesson, None), False
    whole, lesson.budget = lesson.budget, lesson.budget.share(FIRST_SHARE)
    proved = _attempt(lesson, FIRST_ATTEMPTS)
    lesson.budget = whole
    if proved is None and (proved := wire(lesson)):
        return fit_boxes(lesson, proved), True
    return proved or _attempt(lesson, LATER_ATTEMPTS), False


def _attempt(lesson: Lesson, attempts: Iterable[Attempt]) -> Repaired | None:
    """Boxes may finish what codes left nearly right, or a step that codes do not describe."""
    step = lesson.graph.programs.step
    stock = all(step[place].operation in STOCK for place in gates_of(step))
    for attempt in attempts:
        proved = fit_codes(lesson, attempt)
        if proved or not stock or lesson.accuracy() == 1:
            proved = fit_boxes(lesson, proved)
        if proved or lesson.budget.late:
            return proved
    return None


def _confirmed(repaired: Subject, certificate: Certificate, seed: int) -> Certificate | str:
    """Code is captured anew, so that the proof is of the model that the user will load."""
    graph, machine = repaired.graph, repaired.machine
    if graph is None:
        return f"with the new weights the model is a black box: {repaired.captured}"
    same = certificate.model == graph.digest
    found = certificate if same else prove_transitions(graph, machine, Budget())
    if found is None:
        return "the model's code does not compute with the new weights what was trained"
    if attack(repaired, Budget(FIRST_ATTACK), seed=seed):
        return "the model itself still fails, so it breaks one of the checker's assumptions"
    return objection(found, graph, machine) or found


def _failure(lesson: Lesson, seconds: float) -> str:
    if lesson.budget.late:
        return f"the budget of {seconds:g} s ended before any boxes closed; a larger one may do"
    if not gates_of(lesson.graph.programs.step):
        return "no boxes closed, and the step has no tanh or sigmoid that could absorb an error"
    minimal = minimal_quotient(lesson.machine).machine
    return (
        f"no attempt closed the boxes. The state has {lesson.graph.dimension:,} "
        f"coordinates for {minimal.states:,} task states and {minimal.letters:,} letters, so "
        "there may be too few units. Another seed may also do"
    )
