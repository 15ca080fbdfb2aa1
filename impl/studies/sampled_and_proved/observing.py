"""Rows from stored models and findings: samples, replayed witnesses and checked certificates."""

from collections.abc import Mapping

import numpy as np
from safetensors.numpy import load

from neuralese.impl.certificates.check import objection
from neuralese.impl.graphs.files import stored_graph
from neuralese.impl.learning.comparing import first_difference
from neuralese.impl.machines.load import load_task
from neuralese.impl.machines.machine import Indices
from neuralese.impl.models.subject import Subject, load_subject
from neuralese.impl.runtime.budget import Budget
from neuralese.impl.runtime.decisions import expected_codes, margins
from neuralese.impl.runtime.replay import Replayer
from neuralese.impl.runtime.stepper import own_stepper
from neuralese.impl.studies.proof_files import CERTIFICATE, MODEL, is_total, stem_of
from neuralese.impl.studies.sampled_and_proved.findings import Bracketed, Learned
from neuralese.impl.studies.sampled_and_proved.settings import Case
from neuralese.impl.studies.study import Row
from neuralese.spec.certificate import Certificate


def bracket_row(case: Case, found: Bracketed, files: Mapping[str, bytes], words: Indices) -> Row:
    """`contradicted` says that a proof covers a word that fails, or that a witness does not."""
    stem = stem_of(found.arm, case.seed)
    graph = stored_graph(load(files[stem + MODEL]), found.dynamics)
    subject, certified = load_subject(graph, case.task), False
    if stem + CERTIFICATE in files:
        proof = Certificate.model_validate_json(files[stem + CERTIFICATE])
        certified = is_total(proof) and objection(proof, graph, subject.machine) is None
    right = sampled(subject, words)
    failures = (np.flatnonzero(~right.all(axis=1)) + 1).tolist()
    word = np.array(found.witness, dtype=np.int64)
    if replayed := Replayer(subject).first_failure(0, word, Budget()):
        failures.append(len(replayed[0]))
    covered = any(certified or length <= found.finite_depth for length in failures)
    return {
        "arm": found.arm,
        "accuracy": float(right[-1].mean()),
        "sampled_errors": int((~right).sum()),
        "certified": certified,
        "finite_depth": found.finite_depth,
        "witness_length": len(replayed[0]) if replayed else 0,
        "refuted": bool(failures),
        "contradicted": covered or bool(found.witness and not replayed),
    }


def machine_row(case: Case, learned: Learned) -> Row:
    machine = load_task(learned.machine)
    same = first_difference(machine, load_task(case.task)) is None
    return {"states": machine.states, "settled": learned.settled, "is_task": same}


def sampled(subject: Subject, words: Indices) -> np.typing.NDArray[np.bool_]:
    """Whether each decision along `words[length, rows]` is right."""
    task, stepper, rows = subject.machine, own_stepper(subject), np.zeros(words.shape[1], np.int64)
    states, task_states = stepper.take(stepper.initial(), rows), task.starts[rows]
    expected, right = expected_codes(task), []
    with np.errstate(all="ignore"):
        for depth, letters in enumerate(words, 1):
            states, task_states = stepper.step(states, letters), task.step(task_states, letters)
            right.append(margins(stepper.logits(states, depth)[0], expected[task_states]) > 0)
    return np.array(right)
