"""Proving from below and attacking from above, within one budget."""

import math

import numpy as np

from neuralese.impl.attacks.campaign import Campaign
from neuralese.impl.attacks.harvest import harvest
from neuralese.impl.attacks.target import Break, Target
from neuralese.impl.certificates.check import objection
from neuralese.impl.graphs.model import OperatorArrays
from neuralese.impl.models.subject import Subject
from neuralese.impl.progress import progress
from neuralese.impl.provers.closure import prove_closure, prove_layers
from neuralese.impl.provers.cones import prove_cones
from neuralese.impl.provers.enumeration import enumerate_words
from neuralese.impl.provers.regions import prove_regions
from neuralese.impl.provers.unrolling import prove_unrolled
from neuralese.impl.runtime.budget import Budget, Deadline
from neuralese.spec.certificate import Certificate
from neuralese.spec.errors import InputError

FIRST_ATTACK = 0.25
"""Work that refutes most wrong models, before any slow search for a proof."""

HARVEST_WORK = 2.0
WITNESS_WORK = 0.03


def bracket(
    subject: Subject,
    budget: Budget,
    *,
    depth: int | None = None,
    seed: int = 0,
    certificate_wanted: bool = False,
    witnesses: int = 1,
) -> "Bracket":
    """How deep the model is right, and the shortest word found on which it is wrong.

    Only words of up to `depth` letters are asked about. With `certificate_wanted`, a finite depth
    that enumeration reaches is also given a certificate if possible.
    """
    found = Bracket(subject, budget, depth, seed)
    extra = HARVEST_WORK + WITNESS_WORK * witnesses if witnesses > 1 else 0
    searching = Budget(budget.left, budget.seconds * (0.5 if extra else 1), budget.meter)
    with np.errstate(all="ignore"), progress("certify", 100, "%") as advance:
        total, outer = budget.left + extra, budget.meter.watch
        budget.meter.watch = outer or (lambda work: advance(100 * work / total))
        found.close(searching, certificate_wanted=certificate_wanted)
        found.witnesses = harvest(found.target, witnesses, budget.further(extra))
        budget.meter.watch = outer
    found.check()
    return found


class Bracket:
    def __init__(self, subject: Subject, budget: Budget, depth: int | None, seed: int) -> None:
        self.subject, self.goal = subject, depth or math.inf
        self.graph = subject.graph
        """None for a black box."""
        self.target = Target(subject, budget, depth, seed)
        self.campaign = Campaign(self.target)
        self.certificate: Certificate | None = None
        self.enumerated = 0
        self.witnesses: list[Break] = []
        self.notes: list[str] = []

    @property
    def witness(self) -> Break | None:
        return self.target.best

    @property
    def cut(self) -> bool:
        return self.target.budget.meter.cut

    @property
    def certified(self) -> float:
        if self.certificate is None:
            return 0
        depth = self.certificate.proved_depth
        return math.inf if depth == "all" else depth

    @property
    def proved(self) -> float:
        return max(self.certified, self.enumerated)

    @property
    def limit(self) -> float:
        """The greatest depth that is both wanted and still possible."""
        return len(self.witness.word) - 1 if self.witness else self.goal

    @property
    def closed(self) -> bool:
        return self.proved >= self.limit

    def close(self, budget: Budget, *, certificate_wanted: bool) -> None:
        """Cheap and decisive searches go first. Each may use a share of what is left."""
        model, arrays, machine = self.graph, self.subject.arrays, self.subject.machine
        linear = model is not None and model.dynamics in ("linear", "projective")
        smooth = model is not None and not linear and model.dynamics != "retract"

        def timed(fraction: float) -> Deadline:
            return Deadline.after(fraction * min(budget.seconds, budget.left))

        if isinstance(arrays, OperatorArrays):
            self._offer(prove_closure(arrays, machine, timed(0.6)))
            if arrays.dynamics != "tanh" and not self.closed:
                self._offer(prove_layers(arrays, machine, timed(0.3)))
            if linear and not self.closed:
                self._offer(prove_cones(arrays, machine, timed(0.6)))
        elif model is not None:
            self._offer(prove_closure(model, machine, timed(0.1)))
        if self.goal < math.inf:
            self._enumerate(budget.share(0.2))
        self.campaign.run(budget.share(0.7, FIRST_ATTACK), self.proved)
        if model is not None and smooth and not self.closed and self.witness is None:
            self._offer(prove_regions(model, machine, timed(0.5)))
        self.campaign.run(budget.share(0.8 if linear else 0.5), self.proved)
        unrolling = smooth and certificate_wanted and self.certified < self.limit
        self._enumerate(budget.share(0.25 if unrolling else 1))
        if model is not None and unrolling and self.enumerated:
            # The checker will repeat the last round, which takes about half of this share.
            self._offer(prove_unrolled(model, machine, self.enumerated, timed(0.7)))
        self.notes += self.campaign.notes

    def _offer(self, certificate: Certificate | None) -> None:
        depth = 0 if certificate is None else certificate.proved_depth
        if depth == "all" or depth > self.certified:
            self.certificate = certificate

    def _enumerate(self, budget: Budget) -> None:
        if not self.closed:
            try:
                depth = enumerate_words(self.target, int(self.proved), budget)
            except InputError as error:
                self.notes.append(f"Enumeration stopped: {error}")
            else:
                self.enumerated = max(self.enumerated, depth)

    def check(self) -> None:
        """Nothing is reported as proved unless the checker and the model itself both agree."""
        self.enumerated = int(min(self.enumerated, self.limit))
        if self.certificate is None or self.graph is None:
            return
        reason = objection(self.certificate, self.graph, self.subject.machine)
        if self.witness and self.limit < self.certified:
            reason = "the model fails within its depth, so it breaks one of the assumptions"
        if reason:
            self.certificate = None
            self.notes.append(f"A proof was found and withheld: {reason}.")
