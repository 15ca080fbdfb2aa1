import numpy as np
import pytest
import torch

import neuralese
from tests.impl.audits.surface.oracle import compiled

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def scheduler():
    options = {"host": "127.0.0.1", "dashboard_address": None, "processes": False}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, protocol="tcp", **options
    ) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize(("dynamics", "history"), [("projective", 8), ("tanh", 3)])
def test_a_cluster_gives_the_same_result(scheduler, dynamics, history):
    arrays = compiled(neuralese.load_task("d4"), np.random.default_rng(0), 0.1, np.float64)
    options = {"dynamics": dynamics, "history": history, "horizon": 8}
    alone = neuralese.audit(arrays, "d4", **options)
    assert alone.witness is not None
    assert neuralese.audit(arrays, "d4", scheduler=scheduler, **options) == alone


def test_a_black_box_travels_to_the_workers(scheduler):
    torch.manual_seed(0)
    model = neuralese.from_recurrent(torch.nn.GRU(2, 2).double(), lambda h: h.sin())
    alone = neuralese.audit(model, "parity", history=3, horizon=4)
    assert neuralese.audit(model, "parity", history=3, horizon=4, scheduler=scheduler) == alone
