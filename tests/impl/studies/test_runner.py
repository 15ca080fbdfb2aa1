from dataclasses import replace

import pytest
from filelock import FileLock

import neuralese
from neuralese.impl.evidence.ledger import Ledger
from neuralese.impl.studies import cells, sources, stable_quotient
from neuralese.impl.studies.catalogue import MODULES, load_study
from neuralese.impl.studies.rehearsals import rehearsed
from neuralese.impl.studies.work import Work
from neuralese.spec.errors import ProtocolError
from tests.small_study import NAME, contents, small_ledger

RETIRED = ("packet-closure", "observable-kernel")


def smoke_case(name):
    """The language-model studies need their backbone, and the others named here take seconds."""
    if name.startswith("g1"):
        return pytest.param(name, marks=[pytest.mark.download, pytest.mark.slow])
    slow = name.startswith(("all-depths", "twelve-seeds")) or f"{name}-2" in MODULES
    return pytest.param(name, marks=pytest.mark.slow) if slow else name


class Killed(BaseException):
    pass


def killed(*arguments):
    raise Killed


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ledger(tmp_path):
    return small_ledger(tmp_path / "ledger")


@pytest.fixture
def study_with(monkeypatch):
    """Replace parts of the study; with none, restore it."""
    real = stable_quotient.STUDY
    return lambda **parts: monkeypatch.setattr(stable_quotient, "STUDY", replace(real, **parts))


@pytest.mark.parametrize("name", [smoke_case(name) for name in MODULES if name not in RETIRED])
def test_every_study_runs_at_smoke_size_and_never_as_itself(cli, tmp_path, name):
    ran = cli("study", "run", name, "--smoke", "--ledger", "real", "--json")
    assert ran.status == 0, ran.err
    study = ran.json["study"]
    assert study["name"] == f"{name}-smoke"
    assert study["status"] in ("complete", "stopped_at_calibration")
    assert any(gate["basis"] == "recomputed" for gate in study["gates"])
    assert not (tmp_path / "real").exists()


@pytest.mark.parametrize("name", RETIRED)
@pytest.mark.parametrize("options", [["--smoke"], ["--ledger", "new"]])
def test_a_contract_with_guessed_losses_is_not_trained_with_others(cli, tmp_path, name, options):
    ran = cli("study", "run", name, *options)
    assert ran.status == 2 and f"{name}-2" in ran.err and not list(tmp_path.iterdir())


def test_a_study_is_recorded_once(cli, ledger):
    first = cli("study", "run", NAME, "--json")
    assert first.status == 0 and first.json["ran"] and first.json["study"]["status"] == "complete"
    assert "fail" in {gate["outcome"] for gate in first.json["study"]["gates"]}
    before = contents(ledger)
    again = cli("study", "run", NAME)
    assert again.status == 0 and "nothing ran" in again.out
    assert contents(ledger) == before and cli("replay").status == 0


def test_finished_cells_survive_a_kill(ledger, tmp_path, monkeypatch):
    real, trained = cells.train, []

    def dying_once(arm, seeds, **options):
        trained.append(arm.architecture.dynamics)
        if len(trained) == 3:
            raise Killed
        return real(arm, seeds, **options)

    monkeypatch.setattr(cells, "train", dying_once)
    with pytest.raises(Killed):
        neuralese.study_run(NAME)
    assert Ledger(ledger).study(NAME).outcome.status == "unspent"
    assert not neuralese.study_run(NAME).study.resumed
    assert trained == ["linear", "linear", "projective", "projective"]
    neuralese.study_run(NAME, ledger=small_ledger(tmp_path / "unbroken"))
    assert len(trained) == 7, "a repeat trains afresh"
    assert Ledger(ledger).study(NAME).weights == Ledger("unbroken").study(NAME).weights


def test_a_kill_after_the_spend_resumes_under_its_receipt(ledger, study_with):
    study_with(evaluate=killed)
    with pytest.raises(Killed):
        neuralese.study_run(NAME)
    assert Ledger(ledger).study(NAME).outcome.status == "spent_without_result"
    study_with(arms=killed, calibrate=killed)
    outcome = neuralese.study_run(NAME).study
    assert outcome.status == "complete" and outcome.resumed


def test_a_contract_edited_after_the_spend_is_refused(ledger, study_with):
    study_with(evaluate=killed)
    with pytest.raises(Killed):
        neuralese.study_run(NAME)
    small_ledger(ledger, {"at_least = 0.98": "at_least = 0.01"})
    with pytest.raises(ProtocolError, match="differs from its freeze"):
        neuralese.study_run(NAME)


def test_a_failed_positive_control_keeps_the_bank_closed(ledger, study_with):
    def spoiled(run):
        assert not run.bank
        tables = stable_quotient.calibrate(run)
        tables["compiled-depth"][0]["accuracy"] = 0.5
        return tables

    study_with(calibrate=spoiled, evaluate=killed)
    assert neuralese.study_run(NAME).study.status == "stopped_at_calibration"
    assert not Ledger(ledger).study(NAME).run.receipts
    assert not neuralese.study_run(NAME).ran


def test_a_second_run_does_not_take_over_a_live_one(ledger):
    held = FileLock(ledger / ".neuralese" / f"{NAME}.lock")
    with held, pytest.raises(ProtocolError, match="another process"):
        neuralese.study_run(NAME)


def test_development_shares_no_seed_with_the_real_run(ledger):
    contract = sources.find_contract(NAME, ledger)
    development = rehearsed(contract, load_study(NAME), "development")
    assert not set(development.seeds) & set(contract.seeds)
    assert development.study != contract.study and development.gates == contract.gates


def test_earlier_checkpoints_come_from_this_ledger_before_the_bundled_one(ledger):
    needs = {NAME: ("projective.*",)}
    bundled = sources.find_inputs(needs, ledger)
    assert sorted(bundled) == [f"{NAME}.projective.0", f"{NAME}.projective.1"]
    neuralese.study_run(NAME)
    own = sources.find_inputs(needs, ledger)
    assert own.keys() == bundled.keys() and own != bundled
    with pytest.raises(ProtocolError, match="run that one first"):
        sources.find_inputs({"never-run": ("*",)}, ledger)


def test_damaged_work_is_made_again(tmp_path):
    work = Work(tmp_path)
    assert work.keep("cell", lambda: b"first") == work.keep("cell", killed) == b"first"
    (tmp_path / "cell").write_bytes((tmp_path / "cell").read_bytes()[:-1])
    assert work.keep("cell", lambda: b"second") == b"second"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["stable-quotent", "--smoke"], "did you mean 'stable-quotient'"),
        ([NAME], "no ledger at ./ledger"),
        ([NAME, "--smoke", "--development"], "not both"),
        ([NAME, "--ledger", "new", "--device", "cuda:99"], "cuda:99"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(cli, tmp_path, arguments, message):
    ran = cli("study", "run", *arguments)
    assert ran.status == 2 and message in ran.err and not list(tmp_path.iterdir())


def test_a_bad_setting_is_named(cli, tmp_path):
    small_ledger(tmp_path / "ledger", {"steps = 8": "steps = 0"})
    ran = cli("study", "run", NAME)
    assert ran.status == 2 and "recipe.steps" in ran.err
