"""The paper's headline outcomes, as replay recomputes them from the bundled ledger."""

from collections import Counter

import pytest

from neuralese.checks.register import Studies, disagreements
from neuralese.checks.replay import replay_ledger
from neuralese.commands.ledgers import open_ledger
from neuralese.impl.evidence.documents import read_toml
from neuralese.impl.evidence.figures import judge_reported
from neuralese.spec.claims import Register
from neuralese.spec.contract import Contract
from neuralese.spec.errors import InputError

LEDGER = open_ledger(None, bundled=True)
CONTRACTS = LEDGER.path / "contracts" / "reported"


@pytest.fixture(scope="module")
def replayed():
    return replay_ledger(LEDGER)


@pytest.fixture(scope="module")
def paper(replayed):
    return {s.name: s for s in replayed.result.studies if s.provenance == "reported"}


@pytest.fixture(scope="module")
def claims(replayed):
    register = read_toml(LEDGER.path / "register.toml", Register)
    studies = Studies(replayed)
    return {c.id: studies.recompute(c) for c in register.claims if c.id.startswith("paper-")}


def gates(study):
    return {gate.id: gate for gate in study.gates}


def tally(study, layer):
    return Counter(gate.outcome for gate in study.gates if gate.layer == layer)


def test_every_branch_and_the_laboratory_is_recorded(paper):
    assert len(paper) == 13
    assert paper.keys() == {path.stem for path in CONTRACTS.glob("*.toml")}


@pytest.mark.parametrize(
    ("name", "expected"),
    [("stable-quotient", {"pass": 14}), ("operator-workspace", {"pass": 8, "fail": 18})],
)
def test_the_trained_studies_are_recomputed_in_full(paper, name, expected):
    assert tally(paper[name], "scientific") == expected
    assert {gate.basis for gate in paper[name].gates} == {"recomputed"}


def test_the_surface_keeps_its_six_failures(paper):
    found = {gate.id: (gate.outcome, gate.basis) for gate in paper["completion-surface"].gates}
    assert found == dict.fromkeys(["E0", "H1"], ("pass", "reported_only")) | dict.fromkeys(
        ["H0", "S0", "D0", "W0", "W1", "C0"], ("fail", "recomputed")
    )


def test_a15_blocks_its_claim_despite_passing_patches(paper, claims):
    found = gates(paper["packet-closure"])
    assert (found["A15"].outcome, found["A15"].basis) == ("fail", "recomputed")
    assert (found["T02"].on_values, found["T02"].blocked_by) == ("pass", ("A15",))
    assert tally(paper["packet-closure"], "scientific").keys() == {"not_evaluated"}
    assert claims["paper-packet-closure"].recomputed == "not_evaluated"


def test_the_kernel_stops_at_calibration_and_its_controls_are_not_learned(paper):
    study = paper["observable-kernel"]
    assert study.status == "stopped_at_calibration"
    assert gates(study)["pilot"].blocked_by == ("control-d4-512", "control-relation")
    control = gates(study)["curved-control"]
    assert (control.evidence, control.timing) == ("compiled_control", "post_hoc")


def test_the_retraction_bank_is_unspent(paper):
    assert paper["semantic-retraction"].status == "unspent"
    assert {gate.outcome for gate in paper["semantic-retraction"].gates} == {"not_evaluated"}


def test_g1_runs_but_fails_its_science(paper):
    assert tally(paper["g1"], "engineering") == {"pass": 10}
    assert tally(paper["g1"], "scientific") == {"pass": 6, "fail": 10}


@pytest.mark.parametrize("name", ["ambient-packets", "packet-closure"])
def test_a_timed_out_verifier_is_no_pass(paper, name):
    assert gates(paper[name])["package-verifier"].outcome == "indeterminate"


def test_the_register_agrees_and_cites_every_failure(replayed, paper, claims):
    reported = [judged for judged in replayed.studies if judged.contract.reported]
    assert list(disagreements(list(claims.values()), reported)) == []
    assert {found.claim.study for found in claims.values()} == paper.keys()


@pytest.mark.parametrize(
    ("name", "figure", "wrong", "message"),
    [
        ("completion-surface", "equals = 33423488", "equals = 33423489", "arithmetic"),
        ("completion-surface", '"controls", 317', '"controls", 336', "gate C0"),
        ("packet-closure", "17802, 17801", "17802, 17802", "gate A15"),
        ("operator-workspace", "0.2886, 7", "0.2886, 8", "gate correct-shuffled-d4-64"),
    ],
)
def test_outcomes_follow_from_the_figures(tmp_path, name, figure, wrong, message):
    text = (CONTRACTS / f"{name}.toml").read_text(encoding="utf-8")
    (tmp_path / "edited.toml").write_text(text.replace(figure, wrong), encoding="utf-8")
    contract = read_toml(tmp_path / "edited.toml", Contract)
    with pytest.raises(InputError, match=message):
        judge_reported(contract, contract.reported)
