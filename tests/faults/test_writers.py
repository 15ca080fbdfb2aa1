"""Real processes that are killed mid-write, or write at once."""

import multiprocessing
import os
import random
import signal
import sys
from itertools import count

import pytest

import neuralese
from neuralese.impl.evidence.store import disk as store
from neuralese.spec.errors import ProtocolError
from tests.simulator import Project, items

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    ["neuralese.impl.evidence.ingest.observations", "neuralese.commands.record"]
)


def run_study(project, study):
    """Take whichever steps are left, as a script run again after a crash would."""
    ledger = project.ledger
    now = ledger.freeze(project.draft(study))
    if not now.run.calibrations:
        ledger.calibrate(study, {"control": [{"accuracy": 1}]})
    if now.outcome.status != "complete":
        ledger.spend(study, weights={"model": b"w"}, resume=bool(now.run.receipts))
        with (project.root / "opened").open("a") as log:
            log.write("bank\n")
        ledger.record(study, {"items": items()})


def die_at_line(project, line):
    """Run a study, and take SIGKILL at the n-th line that the writing code executes."""
    lines = count()
    writers = {
        store.Store.append.__code__,
        store.Store._place.__code__,
        store._sync_folder.__code__,
    }

    def trace(frame, event, _):
        if frame.f_code not in writers:
            return None
        if event == "line" and next(lines) == line:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    sys.settrace(trace)
    run_study(project, "demo")


@pytest.mark.parametrize("kills", [6, pytest.param(200, marks=pytest.mark.slow)])
def test_a_kill_loses_and_tears_nothing(tmp_path, kills):
    states = set()
    for line in random.Random(0).sample(range(280), kills):
        project = Project(tmp_path / str(line))
        process = CONTEXT.Process(target=die_at_line, args=(project, line))
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        survivors = set(project.entries())
        states.add(neuralese.replay(project.path).entries)
        if (project.root / "opened").exists():
            assert len(survivors) >= 3, "the bank opened without its receipt"
        run_study(project, "demo")
        assert survivors <= set(project.entries())
        assert len(project.ledger.study("demo").run.receipts) == 1
        assert [study.status for study in neuralese.replay(project.path).studies] == ["complete"]
    assert len(states) > 2, "the kills did not reach different steps"


def race(project, index, studies, barrier, wins):
    for turn in range(studies):
        contract = project.draft(f"own-{index}-{turn}")
        barrier.wait()
        try:
            project.ledger.spend(f"shared-{turn}")
            wins.put(turn)
        except ProtocolError:
            pass
        project.ledger.freeze(contract)


@pytest.mark.parametrize("studies", [1, pytest.param(10, marks=pytest.mark.slow)])
def test_eight_writers_open_each_bank_once(project, studies):
    for turn in range(studies):
        project.ready(f"shared-{turn}")
    barrier, wins = CONTEXT.Barrier(8, timeout=120), CONTEXT.Queue()
    arguments = [(project, index, studies, barrier, wins) for index in range(8)]
    processes = [CONTEXT.Process(target=race, args=each) for each in arguments]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 8
    assert sorted(wins.get() for _ in range(wins.qsize())) == list(range(studies))
    replayed = neuralese.replay()
    assert (replayed.entries, len(replayed.heads)) == (studies * (3 + 8), 1)
