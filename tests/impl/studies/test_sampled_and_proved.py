from pathlib import Path
from typing import get_args

import numpy as np
import pytest
import torch

from neuralese.impl.graphs.folding import is_affine
from neuralese.impl.graphs.graph import CAPTURED, Graph
from neuralese.impl.graphs.running import GraphModel
from neuralese.impl.machines.load import load_task
from neuralese.impl.machines.writing import task_fields
from neuralese.impl.models.subject import load_subject
from neuralese.impl.studies.rehearsals import rehearsed
from neuralese.impl.studies.sampled_and_proved import controls, fitting, study
from neuralese.impl.studies.sampled_and_proved.findings import Findings, Learned, findings_name
from neuralese.impl.studies.sampled_and_proved.networks import network
from neuralese.impl.studies.sampled_and_proved.observing import bracket_row, machine_row, sampled
from neuralese.impl.studies.sampled_and_proved.searches import Examiner, investigate
from neuralese.impl.studies.sampled_and_proved.settings import Case, Kind, SampledAndProved
from neuralese.impl.studies.sources import find_contract
from neuralese.impl.studies.study import Run
from neuralese.impl.studies.threads import threads
from neuralese.impl.studies.work import Work
from tests.checks.test_certificates import recheck

CONTRACT = find_contract("sampled-and-proved", Path("nowhere"))
FULL = SampledAndProved.model_validate(CONTRACT.settings)
SMOKE = SampledAndProved.model_validate(rehearsed(CONTRACT, study.STUDY, "smoke").settings)
PARITY, S3 = load_task("parity"), load_task("s3-all")
ONES = np.ones((8, 2), np.int64)
ZEROS = np.zeros((48, 2), np.int64)


@pytest.fixture(autouse=True)
def one_thread():
    with threads(1):
        yield


def examined(build):
    examiner = Examiner(FULL, Case("control", "parity", 0))
    return examiner.case, examiner.bracketed("trained", build(PARITY))[0], examiner.files


@pytest.fixture(scope="module")
def exact():
    return examined(controls.exact)


@pytest.fixture(scope="module")
def planted():
    return examined(controls.planted)


@pytest.mark.parametrize("kind", get_args(Kind))
def test_the_graph_that_is_judged_is_the_network_that_is_trained(kind):
    model = network(FULL.architectures[kind], S3, 0)
    words = np.random.default_rng(0).integers(6, size=(7, 5))
    trained = model(torch.from_numpy(words)).detach().numpy()
    graph = model.graph(S3)
    assert is_affine(graph, graph.programs.step) == (kind not in ("gru", "lstm"))
    judged = GraphModel(graph)
    states = [judged.initial().repeat(5, axis=0)]
    for letters in words:
        states.append(judged.step(states[-1], letters))
    np.testing.assert_allclose([judged.readout(state) for state in states], trained, atol=1e-4)


def test_training_learns_the_task_in_its_order_of_composition():
    design, rng = FULL.architectures["lstm"], np.random.default_rng(0)
    model, descent = network(design, S3, 0), design.descent.model_copy(update={"steps": 200})
    fitting.fit(model, S3, descent, lambda: rng.integers(6, size=(2, 64)))
    assert sampled(load_subject(model.graph(S3), S3), np.indices((6, 6)).reshape(2, -1)).all()


def test_retraining_shows_each_witness_beside_random_words(monkeypatch):
    calls, witnesses = [], [np.full(50, 3), np.full(30, 4)]
    monkeypatch.setattr(fitting, "fit", lambda *arguments: calls.append(arguments))
    fitting.retrain(None, S3, witnesses, FULL, np.random.default_rng(0))
    *_, descent, draw = calls[0]
    words = draw().T
    counts = [(words[:, : len(word)] == word).all(axis=1).sum() for word in witnesses]
    assert min(counts) > 0 and sum(counts) == FULL.batch // 2
    assert descent.steps * words.shape[1] == FULL.retraining.positions


def test_a_sample_sees_a_planted_failure_only_on_its_word():
    subject = load_subject(controls.planted(PARITY), PARITY)
    assert sampled(subject, ZEROS).all(axis=1).tolist() == [True] * 39 + [False] * 9
    assert sampled(subject, ONES).all()


def test_the_controls_get_their_known_brackets(exact, planted):
    columns = ("certified", "witness_length", "refuted", "contradicted")
    assert [bracket_row(*exact, ZEROS)[name] for name in columns] == [True, 0, False, False]
    assert [bracket_row(*planted, ONES)[name] for name in columns] == [False, 40, True, False]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"finite_depth": 40}, ONES),
        ({"finite_depth": 40, "witness": ()}, ZEROS),
        ({"witness": (0,) * 39}, ONES),
    ],
)
def test_a_false_finding_is_contradicted(planted, change, words):
    case, found, files = planted
    assert bracket_row(case, found.model_copy(update=change), files, words)["contradicted"]


def test_a_certificate_counts_only_for_its_own_model(exact, planted):
    case, found, files = planted
    assert len(exact[2] | files) == 2
    assert not bracket_row(case, found, exact[2] | files, ONES)["certified"]


@pytest.mark.parametrize(("name", "same"), [("s3-all", True), ("s3-all-reversed", False)])
def test_a_machine_is_the_task_only_if_it_answers_alike(name, same):
    learned = Learned(machine=task_fields(load_task(name)), settled=True)
    assert machine_row(Case("gru", "s3-all", 0), learned)["is_task"] is same


def test_a_finished_model_survives_a_kill(tmp_path, monkeypatch):
    calls = []

    def dying_once(settings, case):
        calls.append(case.seed)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return {f"model.{case.seed}": bytes([case.seed])}

    monkeypatch.setattr(study, "investigate", dying_once)
    run = Run(SMOKE, (1, 2), work=Work(tmp_path))
    with pytest.raises(KeyboardInterrupt):
        study.train(run)
    assert study.train(run) == {"model.1": b"\1", "model.2": b"\2"} and calls == [1, 2, 2]


@pytest.mark.slow
def test_a_gru_goes_through_every_stage_alike_twice():
    case = Case("gru", "s3-all", 0)
    files = investigate(FULL, case)
    findings = Findings.from_bytes(files[findings_name(case)])
    rows = [bracket_row(case, found, files, ONES) for found in findings.stages.values()]
    assert len({row["arm"] for row in rows}) == 3
    assert [row["certified"] for row in rows] == [False, False, True]
    assert investigate(FULL, case) == files


def test_verify_rechecks_the_certificate_of_a_graph_file(tmp_path):
    built, examiner = controls.exact(PARITY), Examiner(FULL, Case("control", "parity", 0))
    found, _ = examiner.bracketed("trained", Graph(built.programs, built.weights))
    assert found.dynamics == CAPTURED
    stored = {name.removeprefix(f"{found.arm}.0"): data for name, data in examiner.files.items()}
    assert recheck(tmp_path, stored, task="parity").problems == ()
