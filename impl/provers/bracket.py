"""Proving from below and attacking from above, within one budget."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np

from neuralese.impl.attacks.campaign import Campaign
from neuralese.impl.attacks.harvest import harvest
from neuralese.impl.attacks.target import Break, Target
from neuralese.impl.certificates.check import objection
from neuralese.impl.models.subject import Subject
from neuralese.impl.progress import progress
from neuralese.impl.provers.catalogue import ENDLESS, FINITE, QUICK, SLOW, Prover, is_curved
from neuralese.impl.provers.enumeration import enumerate_words
from neuralese.impl.provers.finite import closed_states
from neuralese.impl.provers.unrolling import prove_unrolled
from neuralese.impl.runtime.budget import BACKSTOP, Budget
from neuralese.spec.certificate import Certificate
from neuralese.spec.errors import InputError

FIRST_ATTACK = 0.4
"""Work that refutes most wrong models, before any slow search for a proof."""

SECOND_ATTACK = 1.0
SPARED = 2.0
"""Work that the slowest provers leave for enumeration and the last attacks."""

FINITE_STATES = 0.5
LAST_ENUMERATION = 0.05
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
    found = Bracket(subject, budget, depth, seed, certificate_wanted=certificate_wanted)
    extra = HARVEST_WORK + WITNESS_WORK * witnesses if witnesses > 1 else 0
    searching = Budget(budget.left, budget.seconds * (0.5 if extra else 1), budget.meter)
    with np.errstate(all="ignore"), progress("certify", 100, "%") as advance:
        total, outer = budget.left + extra, budget.meter.watch
        budget.meter.watch = outer or _in_percent(advance, total)
        found.close(searching)
        found.witnesses = harvest(found.target, witnesses, budget.further(extra))
        budget.meter.watch = outer
    found.settle()
    return found


def _in_percent(advance: Callable[[float], object], total: float) -> Callable[[float], None]:
    spent, shown = 0.0, 0

    def watch(work: float) -> None:
        nonlocal spent, shown
        spent += work
        step = int(min(100, 100 * spent / total)) - shown
        shown += step
        advance(step)

    return watch


def prove(subject: Subject, work: float, *, depth: int) -> Certificate | None:
    """A checked certificate for at least that depth, if this much work finds one."""
    if subject.graph is None:
        return None
    budget = Budget(work, BACKSTOP)
    found = Bracket(subject, budget, depth, 0, certificate_wanted=True)
    with np.errstate(all="ignore"):
        found.prove(budget, enumerating=False)
    found.settle()
    return found.certificate if found.certified >= depth else None


class Bracket:
    def __init__(
        self,
        subject: Subject,
        budget: Budget,
        depth: int | None,
        seed: int,
        *,
        certificate_wanted: bool,
    ) -> None:
        self.certificate_wanted = certificate_wanted
        self.subject, self.goal = subject, depth or math.inf
        self.graph = subject.graph
        """None for a black box."""
        self.target = Target(subject, budget, depth, seed)
        self.campaign = Campaign(self.target)
        self.certificate: Certificate | None = None
        self.enumerated = 0
        self.finite_states: int | None = None
        """How many states the model can reach, if they were all visited and are all right."""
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
        return math.inf if self.finite_states else max(self.certified, self.enumerated)

    @property
    def method(self) -> str | None:
        """What showed `proved`."""
        if self.proved > self.certified:
            return "finite states" if self.finite_states else "enumeration"
        return self.certificate.proof.method if self.certificate else None

    @property
    def limit(self) -> float:
        """The greatest depth that is both wanted and still possible."""
        return len(self.witness.word) - 1 if self.witness else self.goal

    @property
    def closed(self) -> bool:
        return self.proved >= self.limit

    def close(self, budget: Budget) -> None:
        """Cheap and decisive searches go first. Each may use a share of what is left."""
        self.prove(budget, enumerating=self.goal < math.inf)
        deep = self.certified > 0
        self.campaign.run(
            budget.share(0.8 if deep else 0.5 if self.witness or not self.graph else 0.25),
            self.proved,
        )
        wanted = self.certificate_wanted and self.certified < self.limit
        graph = self.graph if wanted and self.graph and is_curved(self.graph) else None
        self._enumerate(budget.share(0.25 if graph else 1))
        if not self.proved:  # failing provers have spent a small budget
            self._enumerate(budget.further(LAST_ENUMERATION))
        if graph and self.enumerated > self.certified:
            # The checker will repeat the last round, which takes about half of this share.
            share = budget.share(0.65)
            self._offer(prove_unrolled(graph, self.subject.machine, self.enumerated, share))

    def prove(self, budget: Budget, *, enumerating: bool) -> None:
        """Every prover, around an attack that spares a wrong model the slow ones."""
        self._run(QUICK, budget)
        if not self.closed:
            self._close_states(budget.share(0.2, FINITE_STATES))
        if enumerating:
            self._run(FINITE, budget)
            self._enumerate(budget.share(0.2))
        self.campaign.run(budget.share(0.7, FIRST_ATTACK), self.proved)
        if not enumerating and (self.witness is None or self.goal == math.inf):
            self._run(FINITE, budget)
        if self.witness is None and self.enumerated < self.limit:
            self._run(ENDLESS, budget)
            self.campaign.run(budget.share(0.25, SECOND_ATTACK), self.proved)
        if self.witness is None and self.enumerated < self.limit:
            self._run(SLOW, budget.share(0.9, max(budget.left / 4, budget.left - SPARED)))

    def _run(self, provers: Iterable[Prover], budget: Budget) -> None:
        for prover in provers:
            if self.graph and self._wanting() and prover.applies(self.graph) and not budget.passed:
                share, longest = budget.share(prover.share, prover.most), self.target.longest
                self._offer(prover.prove(self.graph, self.subject.machine, share, longest))

    def _wanting(self) -> bool:
        return (self.certified if self.certificate_wanted else self.proved) < self.limit

    def _offer(self, certificate: Certificate | None) -> None:
        """A proof counts only once the checker accepts it."""
        if certificate is None or self.graph is None:
            return
        if certificate.proved_depth == "all" or certificate.proved_depth > self.certified:
            if reason := objection(certificate, self.graph, self.subject.machine):
                self.notes.append(f"A proof was found and withheld: {reason}.")
            else:
                self.certificate = certificate

    def _close_states(self, budget: Budget) -> None:
        with suppress(InputError):  # a model that refuses long words has no such proof
            self.finite_states = closed_states(self.subject, budget)

    def _enumerate(self, budget: Budget) -> None:
        if not self.closed:
            try:
                depth = enumerate_words(self.target, int(self.proved), budget)
            except InputError as error:
                self.notes.append(f"Enumeration stopped: {error}")
            else:
                self.enumerated = max(self.enumerated, depth)

    def settle(self) -> None:
        """Nothing is reported as proved if the model itself disagrees."""
        self.campaign.cross_check()
        self.notes += self.target.notes.values()
        if self.witness and not self.witnesses:
            self.witnesses = [self.witness]
        if self.witness:
            self.finite_states = None
        elif self.method == "finite states":
            self.notes.append(
                f"It reaches {self.finite_states:,} states, compared bit for bit on this machine."
            )
        self.enumerated = int(min(self.enumerated, self.limit))
        if self.witness and self.limit < self.certified:
            self.certificate = None
            self.notes.append(
                "A proof was found and withheld: the model fails within its depth, "
                "so it breaks one of the assumptions."
            )
