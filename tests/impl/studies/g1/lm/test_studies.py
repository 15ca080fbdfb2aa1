"""The seven studies at their smoke size, from a user's copies of the contracts."""

import re

import numpy as np
import pytest
import torch

import neuralese
from neuralese.impl.evidence.gates.verdicts import judge
from neuralese.impl.evidence.ingest.observations import ingest
from neuralese.impl.evidence.ledger import Ledger
from neuralese.impl.studies import banks, runner
from neuralese.impl.studies.catalogue import load_study
from neuralese.impl.studies.g1 import arms, shared
from neuralese.impl.studies.g1.lm.task import Problems
from neuralese.impl.studies.g1.streaming import recorded_model
from neuralese.impl.studies.rehearsals import rehearsed
from neuralese.impl.studies.sources import PACKAGE, find_contract
from neuralese.impl.studies.study import Run
from neuralese.impl.studies.work import Work
from tests.impl.studies.g1.lm.tiny import small_plan

STUDIES = ["g1", "g1-workspace", "g1-numerals", "g1-controls", "g1-streaming", "g1-drift", "g1-d1"]


def copy_contracts(ledger, backbone):
    contracts = ledger / "contracts" / "measured"
    contracts.mkdir(parents=True)
    for name in STUDIES:
        text = (PACKAGE / "ledger" / "contracts" / "measured" / f"{name}.toml").read_text("utf-8")
        text = text.replace('"distilbert/distilgpt2"', f"'{backbone}'")
        text = re.sub('precision = ".*"', 'precision = "float32"', text)
        (contracts / f"{name}.toml").write_text(text, "utf-8")


@pytest.fixture(scope="module")
def ledger(tmp_path_factory, folder):
    def small(name, ledger):
        contract = rehearsed(find_contract(name, ledger.parent), load_study(name), "smoke")
        return contract.model_copy(update={"study": name})

    path = tmp_path_factory.mktemp("project") / "ledger"
    copy_contracts(path.parent, folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner, "find_contract", small)
        for name in STUDIES:
            runner.Runner(path, path.parent / "work").run(name)
    return Ledger(path)


def columns(table):
    return {name: column.values.copy() for name, column in table.items()}


@pytest.mark.parametrize("name", STUDIES)
def test_each_study_completes_with_sound_engineering_and_no_success(ledger, name):
    outcome = ledger.study(name).outcome
    assert outcome.status == "complete"
    assert {gate.outcome for gate in outcome.gates if gate.layer == "engineering"} == {"pass"}
    assert {gate.outcome for gate in outcome.gates if gate.layer == "scientific"} != {"pass"}


def test_g1_has_ten_engineering_gates_and_five_of_validity(ledger):
    gates = ledger.study("g1").outcome.gates
    layers = [gate.layer for gate in gates]
    assert [layers.count(layer) for layer in ("engineering", "assay", "scientific")] == [10, 5, 11]
    assert {gate.outcome for gate in gates if gate.layer == "assay"} == {"pass"}


def test_both_arms_face_the_same_gates(ledger):
    paper, ours = (ledger.study(name).contract.gates for name in ("g1", "g1-workspace"))
    assert ours[:-1] == paper


def test_the_papers_validity_gates_refuse_a_run_that_is_not_canonical(ledger):
    gates = {gate.id: gate for gate in ledger.study("g1-numerals").outcome.gates}
    failed = [name for name, gate in gates.items() if gate.outcome == "fail"]
    assert failed == ["canonical-profile"] and gates["ood-over-start"].outcome == "not_evaluated"


@pytest.mark.parametrize("logit", [np.nan, np.inf, -np.inf])
def test_a_logit_that_is_not_finite_gives_no_valid_probability(logit):
    logits = torch.zeros(2, 3, 13)
    assert arms._probabilities(logits)["sum_error"] < 1e-6
    logits[1, 2, 4] = logit
    assert np.isnan(arms._probabilities(logits)["sum_error"])


def test_the_rows_are_scored_as_they_read(ledger):
    rows = columns(ledger.study("g1").tables["predictions"])
    assert np.array_equal(rows["correct"], rows["predicted"] == rows["answer"])
    majority = (rows["mode"] == "majority") & (rows["query"] == "parity")
    assert rows["correct"][majority].mean() == 0.5


@pytest.mark.parametrize(
    ("column", "value", "gate"),
    [
        ("unchanged", False, "backbone-frozen"),
        ("trainable_backbone", 1, "backbone-frozen"),
        ("optimised_backbone", 1, "backbone-outside-optimiser"),
        ("boundary_breaks", 1, "token-boundary"),
        ("worst_loss", np.inf, "finite-loss"),
        ("gradient", 0, "gradient"),
        ("change", np.nan, "parameter-change"),
        ("least_state", 0, "state"),
        ("non_finite_weights", 1, "artifacts"),
        ("cache_error", 0.5, "cache-faithful"),
    ],
)
def test_a_fault_in_one_seed_fails_its_gate(ledger, column, value, gate):
    study = ledger.study("g1")
    training = columns(study.tables["training"])
    training[column][1] = value
    tables = study.tables | ingest(study.contract, {"training": training}, "calibration")
    outcomes = {verdict.id: verdict.outcome for verdict in judge(study.contract, tables)}
    assert (outcomes[gate], outcomes["iid"]) == ("fail", "not_evaluated")


def test_validity_counts_planted_leaks(ledger):
    bank = banks.from_bytes(ledger.fetch(ledger.study("g1").run.entry.bank))
    iid = Problems.from_bank(bank, "iid")
    found = arms._validity(iid[:29], {"iid": iid}, np.arange(30))
    assert found["seen_in_training"] >= 29
    assert (found["imbalance"], found["compatible_donors"]) == (1, 90)


def test_a_rerun_repeats_the_stored_predictions(ledger, cli):
    ran = cli("replay", ledger.path, "--rerun", "--study", "g1-workspace", "--json")
    assert [rerun["outcome"] for rerun in ran.json["reruns"]] == ["pass"]


def test_the_recorded_witness_is_the_one_that_audit_finds(ledger):
    model = recorded_model(ledger=ledger.path)
    result = neuralese.audit(model, task="permutations-6", history=0, horizon=1)
    audits = columns(ledger.study("g1-streaming").tables["audits"])
    row = np.flatnonzero(audits["task"] == "permutations-6")[0]
    assert audits["errors"][row] == result.errors
    assert audits["witness"][row] == f"{result.witness.start}: {result.witness.word[0]}"


def test_a_killed_run_trains_only_the_unfinished_seeds(folder, tmp_path, monkeypatch):
    train, trained = shared.train, []

    def dying(plan, seed, device):
        trained.append(seed)
        if trained == [1, 2]:
            raise KeyboardInterrupt
        return train(plan, seed, device)

    monkeypatch.setattr(shared, "train", dying)
    run, plans = Run(None, (1, 2), work=Work(tmp_path)), {"arm": small_plan(folder)}
    with pytest.raises(KeyboardInterrupt):
        shared.train_plans(run, plans)
    assert list(shared.train_plans(run, plans)) == ["arm.1", "arm.2"]
    assert trained == [1, 2, 2]


def test_the_command_names_a_missing_model(cli, tmp_path):
    copy_contracts(tmp_path / "ledger", tmp_path / "absent")
    ran = cli("study", "run", "g1", "--smoke", "--ledger", tmp_path / "ledger", "--work", tmp_path)
    assert ran.status == 2
    assert "cannot load the language model" in ran.err
