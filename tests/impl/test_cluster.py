import os
import socket
import threading
import time

import pytest

import neuralese
from neuralese.impl import cluster
from neuralese.impl.cluster import ordered_map
from neuralese.impl.evidence.ledger import Ledger
from neuralese.spec.errors import InputError
from tests.small_study import NAME, loopback_cluster, small_ledger


@pytest.fixture(scope="module")
def local():
    with loopback_cluster(2) as running:
        yield running


def test_without_a_scheduler_jobs_run_here_and_lazily():
    assert next(ordered_map(lambda item: (1 / item, os.getpid()), [2, 0])) == (0.5, os.getpid())


def test_values_come_in_order_though_a_worker_dies(local, tmp_path):
    def job(item):
        if item == (3, "x") and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return item, os.getpid()

    items = [(index, "x") for index in range(12)]
    values = list(ordered_map(job, items, scheduler=local.scheduler_address))
    assert [item for item, _ in values] == items
    assert (tmp_path / "died").exists() and os.getpid() not in {pid for _, pid in values}


def test_a_jobs_error_reaches_the_caller(local):
    def job(item):
        raise InputError(f"bad item {item}")

    with pytest.raises(InputError, match="bad item 5"):
        list(ordered_map(job, [5], scheduler=local.scheduler_address))


def test_a_study_survives_a_killed_worker_and_gives_the_same_result(local, tmp_path):
    longer = {"steps = 8": "steps = 60"}
    here, there = (small_ledger(tmp_path / name, longer) for name in ("here", "there"))
    neuralese.study_run(NAME, ledger=here, work=tmp_path / "work")
    killed, finished = [], threading.Event()

    def kill_a_training_worker():
        while not killed and not finished.is_set():
            for nanny in list(local.workers.values()):
                worker = local.scheduler.workers.get(nanny.worker_address)
                if worker and any("_apply" in task.key for task in list(worker.processing)):
                    killed.append(nanny.pid)
                    os.kill(nanny.pid, 9)
                    break
            time.sleep(0.01)

    killer = threading.Thread(target=kill_a_training_worker)
    killer.start()
    try:
        address = local.scheduler_address
        ran = neuralese.study_run(NAME, ledger=there, work=tmp_path / "work", scheduler=address)
    finally:
        finished.set()
        killer.join()
    assert killed and ran.study.status == "complete"
    ours, theirs = (Ledger(folder).study(NAME) for folder in (here, there))
    assert ours.weights == theirs.weights
    assert ours.outcome.gates == theirs.outcome.gates


def test_a_scheduler_that_does_not_answer_is_named_before_anything_is_frozen(
    cli, tmp_path, monkeypatch
):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        ran = cli("study", "run", NAME, "--ledger", tmp_path / "new", "--scheduler", address)
    assert ran.status == 2 and f"cannot reach a Dask scheduler at {address}" in ran.err
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("lost", "message"),
    [("worker", "last worker"), pytest.param("scheduler", "lost the", marks=pytest.mark.slow)],
)
def test_losing_the_last_worker_or_the_scheduler_is_an_error(lost, message, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "REPLACEMENT_SECONDS", 0.2)
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, **options
    ) as one:
        values = ordered_map(time.sleep, [0.2] * 50, scheduler=one.scheduler_address)
        next(values)
        one.sync((one.workers[0] if lost == "worker" else one.scheduler).close)
        with pytest.raises(InputError, match=message):
            list(values)
