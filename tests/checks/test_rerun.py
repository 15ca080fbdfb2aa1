from dataclasses import replace

import numpy as np
import pytest
import torch

import neuralese
from neuralese.checks import rerun
from neuralese.checks.rerun import compare
from neuralese.impl.evidence.ledger import Ledger
from neuralese.impl.evidence.tables import Column
from neuralese.impl.studies import stable_quotient
from tests.small_study import NAME, contents, small_ledger


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rerun")
    neuralese.study_run(NAME, ledger=small_ledger(folder / "ledger"), work=folder / "work")
    return folder / "ledger"


def altered(now, table, column, change):
    values = change(now.tables[table][column].values)
    return {**now.tables, table: {**now.tables[table], column: Column.of(values)}}


def test_stored_weights_give_the_observations_on_other_threads_without_a_write(
    cli, ledger, monkeypatch
):
    counts = []

    def evaluate(run):
        counts.append(torch.get_num_threads())
        return stable_quotient.evaluate(run)

    study = replace(stable_quotient.STUDY, evaluate=evaluate, arms=None)
    monkeypatch.setattr(stable_quotient, "STUDY", study)
    before = contents(ledger.parent)
    ran = cli("replay", ledger, "--rerun", "--json")
    assert ran.status == 0 and [found["outcome"] for found in ran.json["reruns"]] == ["pass"]
    assert counts == [2] and contents(ledger.parent) == before


def test_observations_that_the_weights_do_not_give_fail(cli, tmp_path, monkeypatch):
    def flattering(run):
        tables = stable_quotient.evaluate(run)
        tables["depth"][9]["accuracy"] = 1.0
        return tables

    with monkeypatch.context() as patch:
        patch.setattr(stable_quotient, "STUDY", replace(stable_quotient.STUDY, evaluate=flattering))
        neuralese.study_run(NAME, ledger=small_ledger(tmp_path), work=tmp_path / "work")
    assert cli("replay", tmp_path).status == 0
    ran = cli("replay", tmp_path, "--rerun", "--json")
    assert ran.status == 1
    assert "depth.accuracy at arm=projective, seed=0" in ran.json["reruns"][0]["detail"]


@pytest.mark.parametrize(
    ("table", "column", "change", "outcome"),
    [
        ("loops", "accuracy", lambda values: values + 0.005, "pass"),
        ("loops", "accuracy", lambda values: values + 0.02, "fail"),
        ("loops", "accuracy", lambda values: values * np.nan, "fail"),
        ("loops", "repeats", lambda values: values + 1, "fail"),
        ("compiled-depth", "accuracy", lambda values: values - 0.005, "indeterminate"),
    ],
)
def test_the_frozen_tolerance_decides(ledger, table, column, change, outcome):
    now = Ledger(ledger).study(NAME)
    assert compare(now, altered(now, table, column, change))[0] == outcome


def test_the_order_of_rows_does_not_matter(ledger):
    now = Ledger(ledger).study(NAME)
    backwards = {name: Column.of(c.values[::-1]) for name, c in now.tables["depth"].items()}
    assert compare(now, {**now.tables, "depth": backwards})[0] == "pass"


def test_a_study_outside_the_table_of_names_is_never_run(cli, ledger, monkeypatch):
    monkeypatch.setattr(rerun, "MODULES", {})
    ran = cli("replay", ledger, "--rerun")
    assert ran.status == 3 and "not a built-in study" in ran.out


@pytest.mark.slow
def test_the_bundled_studies_are_reproduced():
    bundled = neuralese.replay(bundled=True).studies
    for name in {study.name for study in bundled if study.provenance == "measured"}:
        if not name.startswith("g1"):
            (found,) = neuralese.replay(bundled=True, rerun=True, study=name).reruns
            assert found.outcome == "pass", found
