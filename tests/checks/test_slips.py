"""Ordinary slips in the protocol and the register, none of which may end green unmarked."""

from pathlib import Path

import pytest

import neuralese
from neuralese.spec.errors import InputError, ProtocolError
from tests.simulator import items, passing

VIEWS = [("study",), ("study", "demo"), ("study", "demo", "margin"), ("replay",), ("verify",)]


def every_view(cli, views=VIEWS):
    for name in ("page.html", "summary.md"):
        cli("report", "--out", name)
        yield Path(name).read_text(encoding="utf-8")
    yield from (" ".join(cli(*arguments).out.split()) for arguments in views)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("train.py", "edited", "train.py (changed)"),
        ("train.py", None, "train.py (missing)"),
        ("train2.py", "added", "train2.py (extra)"),
        ("demo.bank", "easier", "the bank demo.bank differs"),
        ("demo.bank", None, "the bank demo.bank is gone"),
    ],
)
def test_a_change_after_the_spend_is_refused_or_post_hoc(project, cli, file, text, message):
    project.ready(edits={'"train.py"': '"train*"'})
    neuralese.spend("demo")
    Path("train.log").write_text("An output of the evaluation, which is no source.")
    Path(file).write_text(text) if text else Path(file).unlink()
    with pytest.raises(ProtocolError, match="--changed") as caught:
        neuralese.record("demo", passing())
    assert message in str(caught.value)
    outcome = neuralese.record("demo", passing(), changed="Mended the scorer.")
    assert outcome.change.files == (message,)
    assert {outcome.timing, *(gate.timing for gate in outcome.gates)} == {"post_hoc"}
    project.claim("supported")
    assert 'need timing = "post_hoc"' in neuralese.verify().disagreements[0]
    project.assert_only("supported", more='timing = "post_hoc"')
    assert cli("verify").status == 0


def test_a_bank_that_was_swapped_in_is_spent_too(project):
    project.ready()
    neuralese.spend("demo")
    retry = project.draft("retry")
    Path("demo.bank").write_bytes(Path("retry.bank").read_bytes())
    neuralese.record("demo", items(), changed="Another bank.")
    with pytest.raises(ProtocolError, match="already spent, by demo"):
        neuralese.freeze(retry)


def test_a_stated_change_hides_no_failure(project, cli):
    project.ready()
    neuralese.spend("demo")
    with pytest.raises(InputError, match="reason"):
        neuralese.record("demo", items(), changed=" ")
    neuralese.record("demo", items(), changed="Mended the scorer.")
    project.claim("supported", more='timing = "post_hoc"\ngates = ["margin"]')
    assert "no claim cites the failed gate accuracy" in neuralese.verify().disagreements[0]
    assert all("post hoc" in view for view in every_view(cli))
    assert "Mended the scorer." in cli("study", "demo").out


@pytest.mark.parametrize(
    "again", [b"c\na\nb\n", b"a\r\nb\r\nc\r\n", b"b\rc\ra", b"\xef\xbb\xbfb \n\nc\na", b"a\nb\nc"]
)
def test_a_bank_is_known_by_its_lines(project, again):
    first, early, late = (project.draft(name) for name in ("first", "early", "late"))
    Path("first.bank").write_bytes(b"a\nb\nc\n")
    for name in ("early", "late"):
        Path(f"{name}.bank").write_bytes(again)
    for contract in (first, early):
        neuralese.freeze(contract)
        neuralese.calibrate(contract.study, [{"accuracy": 1}])
    neuralese.spend("first")
    Path("first.bank").unlink()
    for step, argument in ((neuralese.spend, "early"), (neuralese.freeze, late)):
        with pytest.raises(ProtocolError, match="already spent, by first"):
            step(argument)
    Path("late.bank").write_bytes(b"a\nb\nd\n")
    assert neuralese.freeze(late).status == "unspent"


@pytest.mark.parametrize(
    ("dropped", "mark"),
    [(["source", "bank"], "unbound"), (["bank"], "bank unbound"), (["source"], "source unbound")],
)
def test_every_view_marks_what_is_unbound(project, cli, dropped, mark):
    project.ready(edits={f"\n{field} =": "\n#" for field in dropped})
    assert "unbound" in cli("spend", "demo").out
    assert project.record().outcome.marks == (mark,)
    project.claim("refuted")
    assert all(mark in view for view in every_view(cli))
    assert cli("study", "demo", "--json").json["binding"] == mark.replace(" ", "_")


def test_every_view_flags_seeds_that_look_copied(project, cli):
    project.ready()
    project.finish(rows=[row | {"margin": 1} for row in passing()])
    project.claim("supported")
    assert all("flagged" in view for view in every_view(cli))
    assert "seeds 1 and 2 have identical rows" in cli("study", "demo").out


def test_seeds_that_could_not_be_recorded_are_refused_before_the_freeze(project):
    with pytest.raises(InputError, match="one seed could pass for all"):
        neuralese.freeze(
            project.draft(edits={'"seed", mode': '"count", mode', "[1, 2]": "[1, 2, 3]"})
        )


def test_a_bound_study_has_no_such_mark(recorded, cli):
    assert not any("unbound" in view for view in every_view(cli))


PROTOCOL = 'protocol = { history = 4, horizon = 2, interfaces = ["hard", "margin"] }'


@pytest.mark.parametrize(
    ("terms", "claimed", "message"),
    [
        (PROTOCOL, 'scope = { history = 1, horizon = 5, interface = "margin" }', None),
        (PROTOCOL, "scope = { history = 5, horizon = 2 }", "length 7, and the contract's only 6"),
        (PROTOCOL, 'scope = { history = "all" }', 'the history is "all"'),
        (PROTOCOL, 'scope = { horizon = "all" }', 'the horizon is "all"'),
        (PROTOCOL, 'scope = { interface = "state" }', "the interface state"),
        ("", 'scope = { history = "all" }', 'the history is "all"'),
        ("", 'scope = { history = 9, interface = "state" }', None),
        ("protocol.depths = [2, 64]", "scope = { history = 65 }", "length 65"),
        ('protocol.depths = ["all"]', 'scope = { history = "all" }', None),
        ("", 'rung = "task_relevant_state"', None),
        ("", 'rung = "causal_state_use"', "needs a causal gate"),
        ("", 'rung = "stable_composition"', "needs a continuation gate"),
        ('rung = "causal_state_use"', 'rung = "causal_state_use"', None),
        ('rung = "causal_state_use"', 'rung = "transport"', "above the contract's"),
    ],
)
def test_a_claim_stays_within_its_contract(project, terms, claimed, message):
    project.ready(edits={"seeds =": f"{terms}\nseeds ="})
    project.finish(rows=passing())
    claim = 'id = "wide"\nstatement = "It works."\nstatus = "supported"\nstudy = "demo"'
    (project.path / "register.toml").write_text(f"[[claims]]\n{claim}\n{claimed}")
    problems = neuralese.verify().disagreements
    assert [message in problem for problem in problems] == [True] * bool(message)


def test_a_rung_does_not_rest_on_a_failed_gate(project):
    causal = {'id = "accuracy"': 'id = "accuracy"\naspect = "causal"'}
    project.ready(edits=causal | {"seeds =": 'rung = "transport"\nseeds ='})
    project.finish()
    project.claim("refuted", id="parked", more='gates = ["accuracy"]')
    project.claim("supported", more='gates = ["margin"]', rung="causal_state_use")
    (problem,) = neuralese.verify().disagreements
    assert "needs a causal gate that passed" in problem


@pytest.mark.parametrize("recorded", [False, True])
def test_every_spent_study_needs_a_claim(project, recorded):
    project.ready()
    assert neuralese.verify().disagreements == ()
    neuralese.spend("demo")
    if recorded:
        project.record(passing())
    assert "no claim accounts for the measured study demo" in neuralese.verify().disagreements[0]
    project.claim("supported" if recorded else "not_evaluated")
    assert neuralese.verify().disagreements == ()


def test_attempts_are_shown_together(recorded, cli):
    recorded.ledger.freeze(recorded.draft("between"))
    with pytest.raises(InputError, match="follows: unknown study 'dem'"):
        neuralese.freeze(recorded.draft("retry", edits={"seeds =": 'follows = "dem"\nseeds ='}))
    recorded.ready("retry", edits={"seeds =": 'follows = "demo"\nseeds ='})
    recorded.finish("retry", passing())
    recorded.claim("supported", id="at-last", study="retry")
    verified = neuralese.verify()
    assert [study.name for study in verified.studies] == ["demo", "retry", "between"]
    assert verified.claims[1].account.endswith("earlier attempt demo: failed accuracy")
    assert all("followed by retry" in view for view in every_view(cli))
    assert "follows demo" in cli("study", "retry").out


def test_a_claim_lists_the_failures_that_it_leaves_to_another(recorded, cli):
    recorded.claim("supported", id="headline", more='gates = ["margin"]')
    parked, headline = neuralese.verify().claims
    assert (headline.gates, headline.uncited_failures) == (("margin",), ("accuracy",))
    assert parked.uncited_failures == ()
    assert all("not cited" in view for view in every_view(cli, [("verify",)]))


def test_a_void_failure_stays_on_show_and_cited(project, cli):
    project.ready()
    neuralese.spend("demo")
    project.record()
    path, _ = project.entry("result")
    aside = path.rename("aside")
    project.record(passing())
    aside.rename(path)
    neuralese.acknowledge("Both of us ran it.")
    project.claim("not_evaluated", more='gates = ["margin"]')
    (problem,) = neuralese.verify().disagreements
    assert "no claim cites the failed gate accuracy" in problem
    project.assert_only("refuted")
    assert neuralese.verify().disagreements == ()
    views = every_view(cli, [("study",), ("study", "demo"), ("verify",)])
    assert all("✗ 1 fail" in view or "FAIL" in view for view in views)
    assert neuralese.study("demo", "accuracy").gate.standing == "fail"
