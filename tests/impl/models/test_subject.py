from collections import namedtuple

import pytest
import torch

import neuralese
from neuralese import InputError
from neuralese.impl.audits.rollouts import margins
from neuralese.impl.models.states import flatten, unflatten
from neuralese.impl.models.subject import load_subject


class Parity:
    def __init__(self, **methods):
        vars(self).update(methods)

    def initial(self):
        return torch.ones(1, 1)

    def step(self, state, actions):
        return state * (1 - 2 * actions[:, None])

    def readout(self, state):
        return torch.cat([state, -state], dim=1)


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"step": lambda z, a: 1 / 0}, r"step\(\) raised ZeroDivisionError.*test_subject.py, line"),
        ({"step": lambda z, a: None}, "returned None"),
        ({"step": lambda z, a: z[:1]}, r"shape \[1, 1\] for 7 rows"),
        ({"step": lambda z, a: z.expand(-1, 2)[:, :1, None]}, r"readout\(\) returned shape"),
        ({"step": lambda z, a: z + torch.rand_like(z)}, "draws random numbers"),
        ({"step": lambda z, a: z + a.float().mean()}, "rows are not independent"),
        ({"readout": lambda z: z}, "1 logits, but the task has 2"),
        ({"readout": lambda z: z.numpy()}, "must return a tensor"),
        ({"initial": lambda: torch.ones(2, 1)}, "2 initial states"),
        ({"initial": lambda: "zero"}, "found str"),
        ({"weight": [torch.tensor([torch.nan])]}, "weight holds NaN"),
        ({"readout": None}, "no method readout"),
    ],
)
def test_a_bad_model_is_named(methods, message):
    with pytest.raises(InputError, match=message):
        load_subject(Parity(**methods), "parity")


Pair = namedtuple("Pair", "sign count")


def test_nested_states_that_are_written_in_place():
    def step(state, actions):
        state["pair"].sign.mul_(1 - 2 * actions[:, None])
        state["pair"].count.add_(1)
        return state

    start = {"pair": Pair(torch.ones(1, 1), torch.zeros(1, dtype=torch.int64))}
    model = Parity(
        initial=lambda: start, step=step, readout=lambda z: Parity().readout(z["pair"].sign)
    )
    assert neuralese.audit(model, "parity", history=4, horizon=4).errors == 0
    assert start["pair"].count.item() == 0
    assert unflatten(2 * flatten(start), start)["pair"] == (2, 0)


def test_a_missing_device_is_named():
    with pytest.raises(InputError, match="'cuda:99' is not available"):
        load_subject(Parity(), "parity", device="cuda:99")


def test_ties_and_non_finite_logits_have_no_positive_margin():
    logits = torch.tensor(
        [[2.0, 1], [1, 1], [torch.inf, 0], [1, -torch.inf], [torch.nan, 0], [0, 1]]
    )
    found = margins(logits, torch.tensor([0, 0, 0, 0, 0, -1]).numpy())
    assert found.tolist() == [1, 0, *[-torch.inf] * 3, torch.inf]
