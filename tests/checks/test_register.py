import pytest

import neuralese
from neuralese.spec.proofs import ClaimCheck
from tests.simulator import items


@pytest.fixture
def done(project):
    project.ready()
    project.finish()
    return project


def test_an_honestly_refuted_claim_is_green(recorded, cli):
    ran = cli("verify")
    assert ran.status == 0
    assert "refuted" in ran.out


@pytest.mark.parametrize(
    ("status", "more", "message"),
    [
        ("supported", "", "works is asserted supported, but is refuted (gate accuracy: fail)"),
        ("refuted", 'gates = ["margin"]', "asserted refuted, but is supported (gate margin: pass)"),
        ("supported", 'gates = ["margin"]', "no claim cites the failed gate accuracy"),
        (
            "supported",
            'gates = ["control"]',
            "compiled_control evidence, and cannot support a learned",
        ),
        ("supported", 'gates = ["margn"]', "unknown gate 'margn'; did you mean 'margin'"),
        ("refuted", 'provenance = "reported"', "unknown reported study 'demo'"),
        (
            "refuted",
            'evidence = "analyst_probe"',
            "has no registered analyst_probe scientific gate",
        ),
    ],
)
def test_disagreements_name_the_claim_and_the_gate(done, cli, status, more, message):
    done.claim(status, more=more)
    ran = cli("verify")
    assert ran.status == 1
    assert message in ran.out


def test_a_post_hoc_gate_supports_only_a_post_hoc_claim(project):
    contract = project.draft()
    gates = (*contract.gates[:2], contract.gates[2].model_copy(update={"post_hoc": True}))
    (project.path / "contracts" / "demo.toml").unlink()
    neuralese.freeze(contract.model_copy(update={"gates": gates}))
    neuralese.calibrate("demo", [{"accuracy": 1}])
    project.finish(rows=[row | {"correct": True} for row in items()])
    project.claim("supported", id="late", more='timing = "post_hoc"')
    assert neuralese.verify().disagreements == ()
    project.claim("supported", more='gates = ["margin"]')
    (problem,) = neuralese.verify().disagreements
    assert "gate margin is post hoc, and cannot support a registered claim" in problem


def test_a_blocked_claim_is_not_evaluated(project):
    project.ready(control=0.5)
    project.claim("not_evaluated")
    verified = neuralese.verify()
    assert verified.disagreements == ()
    assert "blocked by control" in verified.claims[0].because


def test_a_draft_supports_nothing(project):
    project.draft()
    project.claim("supported")
    assert "but is not_evaluated" in neuralese.verify().disagreements[0]


def test_a_claim_needs_neither_rung_nor_scope(done, cli):
    claim = 'id = "works"\nstatement = "It works."\nstatus = "refuted"\nstudy = "demo"'
    (done.path / "register.toml").write_text(f"[[claims]]\n{claim}")
    assert cli("verify").status == 0
    assert cli("report", "--out", "page.html").status == 0


@pytest.mark.parametrize(
    ("found", "recomputed"), [("refuted", "refuted"), ("undecided", "indeterminate")]
)
def test_a_check_that_fails_or_times_out_is_no_pass(project, monkeypatch, found, recomputed):
    check = ClaimCheck(claim="N7", statement="", status=found, summary="z3: gave up", evidence=())
    monkeypatch.setattr("neuralese.checks.claims.check.check_claim", lambda name: check)
    project.claim("supported")
    path = project.path / "register.toml"
    path.write_text(path.read_text().replace('study = "demo"', 'check = "N7"'))
    expected = f"claim works is asserted supported, but is {recomputed} (z3: gave up)"
    assert neuralese.verify().disagreements == (expected,)


def test_a_statement_cannot_steer_the_terminal(recorded, cli):
    path = recorded.path / "register.toml"
    path.write_text(path.read_text().replace("It works.", r"\u001b[2K[red]x"))
    assert r"\x1b[2K[red]x" in cli("verify").out
