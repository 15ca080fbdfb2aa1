"""Ordinary git slips, none of which may lose a failure quietly."""

import shlex
import shutil
import subprocess

import pytest

import neuralese
from neuralese.spec.errors import EvidenceError, UnavailableError
from tests.simulator import Project, passing


@pytest.fixture
def failed(project):
    """The last commit records a failure, and nothing else."""
    project.ready()
    project.ledger.spend("demo")
    project.claim("not_evaluated")
    project.commit()
    project.record()
    project.commit()
    return project


def lost(*arguments, match="history was deleted or rewritten: 1 of", **options):
    with pytest.raises(EvidenceError, match=match) as caught:
        neuralese.verify(*arguments, **options)
    assert caught.value.exit_status == 1
    return str(caught.value)


def test_a_reverted_failure_is_missed_until_it_is_restored(failed):
    assert neuralese.verify().history == "the 4 entries in the history of HEAD survive"
    failed.git("revert", "--no-edit", "HEAD")
    failed.record(passing())
    failed.commit()
    failed.commit()
    lost(since="HEAD^")
    failed.git(*shlex.split(lost().split("`")[1])[1:])
    neuralese.acknowledge("Recorded twice.")
    assert neuralese.verify().claims[0].recomputed == "refuted"


def test_a_merge_that_keeps_nothing_of_its_branch(failed):
    failed.git("switch", "-c", "clean", "HEAD^")
    failed.commit()
    failed.git("merge", "-s", "ours", "main")
    lost()


def test_an_entry_that_only_a_merge_commit_had(failed):
    failed.git("switch", "-c", "side", "HEAD^")
    failed.commit()
    failed.git("merge", "--no-commit", "main")
    failed.ledger.freeze(failed.draft("later"))
    failed.commit()
    (head,) = failed.ledger.history().ancestry.heads
    (failed.path / "entries" / f"{head}.json").unlink()
    lost()


@pytest.mark.parametrize("committed", [False, True])
def test_a_moved_ledger_answers_for_its_past(failed, committed):
    result = failed.entry("result")[0].name
    moved = failed.path.rename(failed.root / "évi dence")
    if committed:
        failed.commit()
    assert neuralese.verify(moved, since="main").history.startswith("the 4 entries at main survive")
    (moved / "entries" / result).unlink()
    lost(moved, match="1 of the entries in the history of HEAD are gone")


@pytest.mark.parametrize("folder", [".", "elsewhere"])
def test_a_fresh_ledger_does_not_replace_one_that_vanished(failed, folder):
    shutil.rmtree(failed.path)
    fresh = Project(failed.root / folder)
    failed.commit()
    lost(fresh.path, match="4 of the entries")


def test_a_ledger_that_was_renamed_and_rewritten_is_missed_at_the_old_commit(failed):
    before = failed.git("rev-parse", "HEAD").stdout.strip()
    failed.git("switch", "--orphan", "rewritten")
    failed.git("branch", "-D", "main")
    fresh = Project(failed.root / "elsewhere")
    failed.commit()
    lost(fresh.path, since=before, match="history had a ledger at ledger, and now there is none")


def test_two_ledgers_in_one_repository_mind_their_own(failed):
    other = Project(failed.root / "other")
    assert neuralese.verify(other.path).history == "no entry of this ledger has been committed yet"
    failed.entry("result")[0].unlink()
    assert neuralese.verify(other.path).exit_status == 0
    failed.git("restore", ".")
    failed.path.rename(failed.root / "archive")
    assert neuralese.verify(other.path).exit_status == 0


def test_a_hook_in_a_linked_worktree(failed, monkeypatch):
    failed.git("worktree", "add", "linked")
    monkeypatch.chdir("linked")
    monkeypatch.setenv("GIT_DIR", str(failed.root / ".git/worktrees/linked"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(failed.root / ".git/worktrees/linked/index"))
    assert "the 4 entries at HEAD survive" in neuralese.replay(since="HEAD").history
    (failed.root / "linked/ledger/entries" / failed.entry("result")[0].name).unlink()
    lost()


def test_a_hook_does_not_lend_its_head_to_another_work_tree(failed, monkeypatch):
    failed.git("worktree", "add", "linked", "HEAD^")
    monkeypatch.setenv("GIT_DIR", str(failed.root / ".git/worktrees/linked"))
    failed.entry("result")[0].unlink()
    lost()


def test_a_repository_named_by_the_environment(failed, monkeypatch):
    failed.entry("result")[0].unlink()
    monkeypatch.setenv("GIT_DIR", str((failed.root / ".git").rename(failed.root / "store")))
    monkeypatch.setenv("GIT_WORK_TREE", ".")
    lost()


def test_a_shallow_clone_is_undecided(failed, cli):
    failed.git("revert", "--no-edit", "HEAD")
    failed.git("clone", "--depth", "1", failed.root.as_uri(), "shallow")
    ran = cli("verify", "shallow/ledger")
    assert (ran.status, "too shallow" in ran.out, "agrees" in ran.out) == (3, True, False)
    assert cli("report", "shallow/ledger", "--out", "summary.md").status == 3
    assert "Undecided" in (failed.root / "summary.md").read_text()


def test_a_repository_that_git_cannot_read_is_no_pass(failed):
    (failed.root / ".git/HEAD").write_text("")
    with pytest.raises(UnavailableError, match="git cannot read"):
        neuralese.verify()


@pytest.mark.parametrize("diverged", [False, True])
def test_a_branch_behind_main_has_rewritten_nothing(failed, diverged):
    tip = failed.git("rev-parse", "HEAD").stdout.strip()
    failed.git("switch", "-c", "behind", "HEAD^")
    if diverged:
        failed.ledger.freeze(failed.draft("later"))
        failed.commit()
    for ref in ("main", tip):
        verified = neuralese.verify(since=ref)
        assert verified.exit_status == 0
        assert f"behind {ref}, which has 1 more" in verified.history


def test_a_forced_push_is_not_taken_for_being_behind(failed):
    before = failed.git("rev-parse", "HEAD").stdout.strip()
    failed.git("branch", "old-feature")
    failed.git("tag", "v1")
    failed.git("update-ref", "refs/remotes/origin/main", before)
    failed.git("reset", "--hard", "HEAD^")
    lost(since=before)
    lost(since="v1")
    with pytest.raises(UnavailableError, match="behind origin/main"):
        neuralese.verify(since="origin/main")


def test_a_clone_with_autocrlf_goes_on(project, monkeypatch):
    (project.root / "train.py").write_bytes(b"mixed = 1\r\nendings = 2\n")
    contract = project.draft()
    (project.root / "demo.bank").write_bytes(b"one\ntwo\n")
    frozen = neuralese.freeze(contract)
    project.git("init", "-b", "main")
    project.git("config", "core.autocrlf", "input")
    project.commit()
    project.git("clone", "-c", "core.autocrlf=true", ".", "windows")
    monkeypatch.chdir("windows")
    assert (project.root / "windows/train.py").read_bytes().count(b"\r\n") == 2
    assert neuralese.freeze("demo") == frozen
    neuralese.calibrate("demo", [{"accuracy": 1}])
    neuralese.spend("demo")
    assert neuralese.record("demo", passing()).marks == ()


@pytest.mark.parametrize(
    "signers",
    [
        "# Keys\r\nauthor {key}\r\n",
        "\ufeffauthor {key}",
        'git namespaces="git" {key}\nauthor {key}\n',
        'old valid-before="20000101" {key}\nauthor {key}\nauthor {key}\n',
    ],
)
def test_signatures_survive_line_endings_and_repeated_keys(recorded, signers):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key"], check=True)
    key, path = (recorded.root / "key.pub").read_text().strip(), recorded.root / "heads.json"
    neuralese.sign("key", path)
    path.write_bytes(path.read_bytes().replace(b"\\n", b"\\r\\n").replace(b"\n", b"\r\n"))
    (trusted := recorded.root / "signers").write_bytes(signers.format(key=key).encode())
    assert "signed by author" in neuralese.replay(since=str(path), signers=trusted).history
    trusted.write_text(f'author namespaces="git" {key}\n')
    with pytest.raises(EvidenceError, match="namespace"):
        neuralese.replay(since=str(path), signers=trusted)
