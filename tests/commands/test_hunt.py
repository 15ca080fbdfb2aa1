import json

import pytest

from neuralese.checks.claims import n7
from neuralese.checks.claims.check import load_claim
from neuralese.commands.hunt import hunt
from neuralese.spec.proofs import CLAIM_IDS


def test_a_true_claim_survives_and_reports_its_cases(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = cli("hunt", "n2", "N7", "--budget", 0.01, "--seed", 1, "--json")
    assert ran.status == 0
    assert [check["claim"] for check in ran.json["claims"]] == ["N2", "N7"]
    assert all(check["evidence"][0]["nontrivial"] >= 5 for check in ran.json["claims"])
    assert not list(tmp_path.iterdir())


def test_proofs_are_shown_on_request(cli):
    ran = cli("hunt", "N5", "--budget", 0.01, "--seed", 1, "--proofs")
    assert ran.status == 0
    assert "proved up to dimension 4" in ran.out


def test_a_dropped_qualification_gives_a_shrunk_counterexample(cli):
    ran = cli("hunt", "--drop", "Strict bound", "--seed", 1)
    assert ran.status == 1
    assert 'Shrunk counterexample: {"logits": [0.0, 1.0], "changes": [[0.5, -0.5]]' in ran.out


def test_a_real_counterexample_is_stored_and_replayed_until_mended(cli, tmp_path, monkeypatch):
    arguments = "hunt", "N7", "--budget", 0.01, "--seed", 1, "--store", tmp_path / "found", "--json"
    with monkeypatch.context() as patch:
        patch.setattr(n7, "margin", lambda logits, label: 1)
        assert cli(*arguments).status == 1
        assert cli(*arguments).json["claims"][0]["evidence"][-1]["status"] == "refuted"
    stored = [json.loads(line) for line in (tmp_path / "found").read_text().splitlines()]
    assert [(c["claim"], c["comparison"]) for c in stored] == [("N7", None), ("N7", "radii")]
    assert cli(*arguments).status == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["N10"], "unknown claim 'N10'"),
        (["N2", "--drop", "isometry"], "choose from source-horizon (N2)"),
        (["--drop", "kernel"], "ambiguous"),
        (["--drop", ""], "unknown qualification"),
        (["--budget", 0], "positive"),
        (["--budget", "nan"], "positive"),
        (["--drop", "isometry", "--proofs"], "no proofs"),
    ],
)
def test_bad_usage_is_named(cli, arguments, message):
    ran = cli("hunt", *arguments)
    assert ran.status == 2
    assert message in ran.err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("my notes", "line 1"),
        ('{"claim":"N5","dropped":"x","case":{}}', "N5 lacks"),
        ('{"claim":"N5","dropped":null,"comparison":"x","case":{}}', "N5 lacks"),
        ('{"claim":"N5","dropped":null,"case":{}}', "malformed"),
    ],
)
def test_a_bad_store_is_refused_and_left_alone(cli, tmp_path, text, message):
    (tmp_path / "store").write_text(text)
    ran = cli("hunt", "N5", "--store", tmp_path / "store")
    assert (ran.status, (tmp_path / "store").read_text()) == (2, text)
    assert message in ran.err


def test_the_help_names_every_qualification():
    for name in CLAIM_IDS:
        assert f"{name}: {', '.join(load_claim(name).qualifications)}." in hunt.__doc__
