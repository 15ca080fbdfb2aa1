"""Proving from below and attacking from above, within one budget."""

import math
from dataclasses import dataclass, field

import numpy as np

from neuralese.impl.attacks.beam import beam
from neuralese.impl.attacks.rollouts import powers, random_words, shrink
from neuralese.impl.attacks.squaring import squaring
from neuralese.impl.attacks.target import Target, is_linear
from neuralese.impl.certificates.check import objection
from neuralese.impl.graphs.model import ArrayModel, OperatorArrays
from neuralese.impl.models.subject import Subject
from neuralese.impl.provers.closure import prove_closure, prove_layers
from neuralese.impl.provers.cones import prove_cones
from neuralese.impl.provers.enumeration import enumerate_words
from neuralese.impl.provers.regions import prove_regions
from neuralese.impl.provers.unrolling import prove_unrolled
from neuralese.impl.runtime.budget import Deadline
from neuralese.spec.certificate import Certificate
from neuralese.spec.errors import InputError

NARROW = 256
WIDE = 2048


@dataclass
class Bracket:
    """`goal` is the depth asked for, or infinite. `arrays` is None for a black box."""

    subject: Subject
    arrays: ArrayModel | None
    target: Target
    goal: float
    certificate: Certificate | None = None
    enumerated: int = 0
    notes: list[str] = field(default_factory=list)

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
        return self.target.longest if self.target.best else self.goal

    @property
    def closed(self) -> bool:
        return self.proved >= self.limit

    def close(self, deadline: Deadline, *, certificate_wanted: bool) -> None:
        """Cheap and decisive searches go first. Each may use a share of the time that is left."""
        model, machine = self.arrays, self.subject.machine
        linear = isinstance(model, OperatorArrays) and is_linear(model)
        smooth = model is not None and not linear and model.dynamics != "retract"
        with np.errstate(all="ignore"):
            if isinstance(model, OperatorArrays):
                self._prove_operators(model, deadline)
            if self.goal < math.inf:
                self._enumerate(deadline.share(0.2))
            if model is not None and smooth and not self.closed:
                self._attack(deadline.share(0.15))
                if self.target.best is None:
                    self._offer(prove_regions(model, machine, deadline.share(0.7)))
            if not self.closed and not (smooth and self.target.best):
                self._attack(deadline.share(0.8 if linear else 0.5))
            unrolling = smooth and certificate_wanted and self.certified < self.limit
            self._enumerate(deadline.share(0.25 if unrolling else 1))
            if model is not None and unrolling and self.enumerated:
                # The checker will repeat the last round, which takes about half of this share.
                self._offer(prove_unrolled(model, machine, self.enumerated, deadline.share(0.7)))
        self._check()

    def _prove_operators(self, model: OperatorArrays, deadline: Deadline) -> None:
        machine = self.subject.machine
        self._offer(prove_closure(model, machine, deadline.share(0.6)))
        if model.dynamics != "tanh" and not self.closed:
            self._offer(prove_layers(model, machine, deadline.share(0.3)))
        if is_linear(model) and not self.closed:
            self._offer(prove_cones(model, machine, deadline.share(0.6)))

    def _offer(self, certificate: Certificate | None) -> None:
        depth = 0 if certificate is None else certificate.proved_depth
        if depth == "all" or depth > self.certified:
            self.certificate = certificate

    def _attack(self, deadline: Deadline) -> None:
        """A model that refuses long words still gets a bracket on the words that it takes."""
        try:
            self._run_attacks(deadline)
        except InputError as error:
            self.notes.append(f"The attack stopped early: {error}")

    def _run_attacks(self, deadline: Deadline) -> None:
        target, model = self.target, self.arrays
        beam(target, deadline.share(0.3), width=NARROW, relative=True)
        if isinstance(model, OperatorArrays) and is_linear(model) and not self.closed:
            squaring(target, model, deadline)
        if not self.closed:
            powers(target, deadline.share(0.25))
            beam(target, deadline.share(0.4), width=WIDE, relative=False)
            random_words(target, deadline.share(0.7))
            shrink(target, deadline)

    def _enumerate(self, deadline: Deadline) -> None:
        if not self.closed:
            depth = enumerate_words(self.subject, self.target, int(self.proved), deadline)
            self.enumerated = max(self.enumerated, depth)

    def _check(self) -> None:
        """Nothing is reported as proved unless the checker and the model itself both agree."""
        if self.target.best:
            self.enumerated = min(self.enumerated, self.target.longest)
        if self.certificate is None or self.arrays is None:
            return
        reason = objection(self.certificate, self.arrays, self.subject.machine)
        if self.target.best and self.target.longest < self.certified:
            reason = "the model fails within its depth, so it breaks one of the assumptions"
        if reason:
            self.certificate = None
            self.notes.append(f"A proof was found and withheld: {reason}.")
