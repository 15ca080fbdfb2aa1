"""Everything that trains or searches. What it finds is stored, and judged in `observing`.

Searches improve from release to release, so a rerun repeats none of them. It checks what they left.
"""

import math

import numpy as np
from safetensors.numpy import save

from neuralese.impl.attacks.campaign import attack
from neuralese.impl.attacks.harvest import harvest
from neuralese.impl.attacks.target import Break
from neuralese.impl.certificates.check import objection
from neuralese.impl.graphs.files import stored_arrays
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.learning.checking import learn_checked
from neuralese.impl.machines.load import load_task
from neuralese.impl.machines.machine import Indices
from neuralese.impl.machines.writing import task_fields
from neuralese.impl.models.subject import Subject, load_subject
from neuralese.impl.provers.bracket import Bracket, bracket
from neuralese.impl.provers.transitions import prove_transitions
from neuralese.impl.repair.obstacles import obstacle
from neuralese.impl.repair.saving import movement
from neuralese.impl.repair.search import search
from neuralese.impl.repair.weights import weights_of
from neuralese.impl.runtime.budget import Budget
from neuralese.impl.studies.proof_files import CERTIFICATE, MODEL, is_total, stem_of
from neuralese.impl.studies.sampled_and_proved.findings import (
    Bracketed,
    Files,
    Findings,
    Learned,
    Repair,
    findings_name,
)
from neuralese.impl.studies.sampled_and_proved.fitting import fit, retrain
from neuralese.impl.studies.sampled_and_proved.networks import network
from neuralese.impl.studies.sampled_and_proved.settings import (
    Case,
    Retraining,
    SampledAndProved,
    Stage,
)
from neuralese.spec.certificate import Certificate


def investigate(settings: SampledAndProved, case: Case) -> Files:
    """Train one model. Retraining and repair both begin from its trained weights."""
    design, task = settings.architectures[case.architecture], load_task(case.task)
    model, rng = network(design, task, case.seed), np.random.default_rng(case.seed)
    shape = settings.training_length, settings.batch
    fit(model, task, design.descent, lambda: rng.integers(task.letters, size=shape))
    graph, examiner = model.graph(task), Examiner(settings, case)
    trained, found = examiner.bracketed("trained", graph)
    retrained = repaired = trained
    if shown := _witnesses(found, settings.retraining):
        retrain(model, task, shown, settings, rng)
        retrained, _ = examiner.bracketed("retrained", model.graph(task))
    repair = Repair(outcome="not_needed")
    if stem_of(trained.arm, case.seed) + CERTIFICATE not in examiner.files:
        repair, proved = _repair(load_subject(graph, task), settings.bracket_work, case.seed)
        if proved:
            repaired = examiner.attacked("repaired", *proved)
    findings = Findings(
        stages={"trained": trained, "retrained": retrained, "repaired": repaired},
        learned=examiner.learned(graph),
        witnesses_shown=len(shown),
        repair=repair,
    )
    return examiner.files | {findings_name(case): findings.to_bytes()}


class Examiner:
    """Runs the searches on one case, and collects the files to store."""

    def __init__(self, settings: SampledAndProved, case: Case) -> None:
        self.settings, self.case, self.task = settings, case, load_task(case.task)
        self.files: Files = {}

    def bracketed(self, stage: Stage, graph: Graph) -> tuple[Bracketed, Bracket]:
        """What `certify` finds, and then a try with the prover that `repair` trains for."""
        work = self.settings.bracket_work
        found = bracket(load_subject(graph, self.task), Budget(work), seed=self.case.seed)
        if found.proved == math.inf:
            return self._stored(stage, graph, found.certificate, 0, found.witness), found
        proof = None if found.witness else prove_transitions(graph, self.task, Budget(work))
        return self._stored(stage, graph, proof, int(found.proved), found.witness), found

    def attacked(self, stage: Stage, graph: Graph, proof: Certificate) -> Bracketed:
        """A model that comes with a proof gets the attacks' half of the work."""
        budget = Budget(self.settings.bracket_work / 2)
        witness = attack(load_subject(graph, self.task), budget, seed=self.case.seed)
        return self._stored(stage, graph, proof, 0, witness)

    def learned(self, graph: Graph) -> Learned:
        subject, budget = load_subject(graph, self.task), Budget(self.settings.learning_work)
        chosen, _ = learn_checked(subject, budget, seed=self.case.seed, depth=None, max_states=None)
        return Learned(machine=task_fields(chosen.machine), settled=chosen.settled)

    def _stored(
        self, stage: Stage, graph: Graph, proof: Certificate | None, depth: int, found: Break | None
    ) -> Bracketed:
        stem = stem_of(arm := self.case.arm(stage), self.case.seed)
        self.files[stem + MODEL] = save(stored_arrays(graph))
        if proof and is_total(proof) and objection(proof, graph, self.task) is None:
            self.files[stem + CERTIFICATE] = proof.model_dump_json().encode()
        witness = tuple(found.word.tolist()) if found else ()
        return Bracketed(arm=arm, dynamics=graph.dynamics, finite_depth=depth, witness=witness)


def _witnesses(found: Bracket, plan: Retraining) -> list[Indices]:
    """What `certify --witnesses` adds to a bracket."""
    if found.witness is None or len(found.witness.word) > plan.longest:
        return []
    failures = harvest(found.target, plan.witnesses, found.target.budget.further(plan.work))
    return [failure.word for failure in failures if len(failure.word) <= plan.longest]


def _repair(
    subject: Subject, work: float, seed: int
) -> tuple[Repair, tuple[Graph, Certificate] | None]:
    """`repair` with no cap on the clock, so that only its fixed list of attempts ends it."""
    assert subject.graph is not None
    weights = weights_of(subject)
    if reason := obstacle(weights, subject.graph.dynamics, subject.machine):
        return Repair(outcome="refused", reason=reason), None
    ended = search(subject, weights, math.inf, seed, checking=work)
    if ended.certificate is None:
        return Repair(outcome="failed", reason=ended.reason or "", steps=ended.steps), None
    repair = Repair(
        outcome="repaired" if ended.values else "already_proved",
        steps=ended.steps,
        weight_change=movement(weights.stored({}), weights.stored(ended.values))[0],
    )
    return repair, (weights.graph_with(ended.values), ended.certificate)
