"""Stable Quotient, cut down in a ledger's own copy of its contract, and a cluster to run it on."""

from contextlib import contextmanager

import pytest

from neuralese.impl.studies.imports import PACKAGE

NAME = "stable-quotient"

SMALLER = {
    "steps = 1600, batch = 256": "steps = 8, batch = 16",
    "depth_examples = 2048": "depth_examples = 8",
    "examples = 1024": "examples = 8",
    "32, 64, 128, 256]": "32, 33, 34, 35]",
    "depth = 64": "depth = 33",
    "depth = 128": "depth = 34",
    "depth = 256": "depth = 35",
}


def small_ledger(folder, changes=()):
    text = (PACKAGE / f"ledger/contracts/measured/{NAME}.toml").read_text(encoding="utf-8")
    for old, new in (SMALLER | dict(changes)).items():
        assert old in text
        text = text.replace(old, new)
    path = folder / f"contracts/measured/{NAME}.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def loopback_cluster(workers):
    """Worker processes on this machine, which are restarted when they die."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        yield cluster
