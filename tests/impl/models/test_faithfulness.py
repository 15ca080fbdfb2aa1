"""A verdict is about the model that was given, however ordinary the wrapper that changes it."""

import pytest
import torch
from torch import nn

import neuralese
from neuralese import InputError, from_recurrent, from_sequence
from neuralese.impl.models.subject import load_subject
from tests.planted import constant_task, parity_cell


def adapter(head=None, **options):
    gru, linear = parity_cell(nn.GRU)
    return from_recurrent(gru, head(linear) if head else linear, **options)


class Wrapper:
    """Hands everything on, but for what it does after each step."""

    def __init__(self, after):
        self.inner, self.after = adapter(), after

    def __getattr__(self, name):
        return getattr(self.inner, name)

    def step(self, state, actions):
        return [self.after(h) for h in self.inner.step(state, actions)]


@pytest.mark.parametrize(
    "after",
    [
        lambda h: h * torch.tensor([1.0, 0, 0, 0]),
        lambda h: nn.functional.pad(h[..., :2], (0, 2)),
        lambda h: h.roll(1, -1),
    ],
)
def test_a_wrapper_is_not_taken_for_the_cell_inside_it(after, tmp_path):
    assert neuralese.certify(adapter(), "parity", out=tmp_path / "c").verdict == "proved"
    assert neuralese.certify(Wrapper(after), "parity", depth=6).verdict == "refuted"
    assert neuralese.audit(Wrapper(after), "parity", history=3, horizon=3).errors
    assert not neuralese.check(tmp_path / "c", Wrapper(after), "parity").valid


def test_a_state_that_grows_is_a_black_box():
    class Growing(Wrapper):
        def initial(self):
            return self.inner.initial(), torch.zeros(1, 1)

        def step(self, state, actions):
            return self.inner.step(state[0], actions), nn.functional.pad(state[1], (0, 1))

        def readout(self, state):
            return self.inner.readout(state[0])

    result = neuralese.certify(Growing(None), "parity", depth=3)
    assert (result.certified_depth, result.method) == (0, "enumeration")
    assert "shape" in result.subject.black_box


def deployed(change, every_position=False):
    gru, head = parity_cell(nn.GRU)

    def forward(tokens):
        logits = head(gru(torch.eye(2)[change(tokens)].transpose(0, 1))[0]).transpose(0, 1)
        return logits if every_position else logits[:, -1]

    return from_recurrent(gru, head, forward=forward)


@pytest.mark.parametrize(
    ("change", "every_position"),
    [
        (lambda tokens: tokens[:, -8:], False),
        (lambda tokens: tokens[:, :512], False),
        (lambda tokens: tokens * (torch.arange(tokens.shape[1]) != 2047), True),
    ],
)
def test_a_forward_pass_that_differs_on_long_words_is_refused(change, every_position):
    with pytest.raises(InputError, match="differs from stepping"):
        load_subject(deployed(change, every_position), "parity")


def test_the_length_to_which_the_forward_pass_was_compared_is_stated():
    assert load_subject(deployed(lambda t: t), "parity").about.forward_compared == 2100
    positions = torch.zeros(128, dtype=torch.long)
    limited = deployed(lambda tokens: tokens + positions[torch.arange(tokens.shape[1])])
    assert load_subject(limited, "parity").about.forward_compared == 100


def lead(linear):
    return lambda h: linear(h) @ torch.tensor([[-1.0], [1.0]])


@pytest.mark.parametrize(
    "head",
    [
        lead,
        lambda linear: lambda h: lead(linear)(h).sigmoid(),
        lambda linear: lambda h: linear(h).softmax(-1)[..., 1:],
        lambda linear: lambda h: lead(linear)(h).sigmoid() - 0.5,
    ],
)
def test_one_output_is_judged_as_what_it_is(head):
    assert neuralese.audit(adapter(head), "parity", history=3, horizon=3).errors == 0


@pytest.mark.parametrize(
    "last", [nn.functional.logsigmoid, lambda x: (x.tanh() + 1) / 2, lambda x: (x > 0).float()]
)
def test_one_output_of_one_sign_is_refused(last):
    with pytest.raises(InputError, match="never changes sign"):
        adapter(lambda linear: lambda h: last(lead(linear)(h)))
    with pytest.raises(InputError, match="never changes sign"):
        from_sequence(lambda tokens: last(tokens.cumsum(1)[..., None] % 2 - 0.5))


def test_tf32_is_off_while_the_model_runs_and_is_restored(request):
    seen = set()

    def note(h):
        seen.add((torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.fp32_precision))
        return h

    matmul, before = torch.backends.cuda.matmul, torch.backends.cuda.matmul.fp32_precision
    request.addfinalizer(lambda: setattr(matmul, "fp32_precision", before))
    matmul.fp32_precision = "tf32"
    neuralese.depth(Wrapper(note), "parity", depths=[2], samples=4)
    assert seen == {(False, "ieee")}
    assert torch.backends.cudnn.allow_tf32
    assert torch.backends.cuda.matmul.fp32_precision == "tf32"


def test_code_under_autocast_gets_no_certificate():
    with torch.autocast("cpu"):
        subject = load_subject(adapter(), "parity")
        assert subject.graph is None
    assert "autocast" in subject.about.black_box


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_integers_that_wrap_around_are_not_taken_for_exact(dtype):
    """It is right while the count is positive: in int32, for seven letters."""

    class Counting:
        def initial(self):
            return torch.ones(1, 1, dtype=dtype)

        def step(self, state, actions):
            return state * 16

        def readout(self, state):
            return torch.cat([state, -state], 1)

    subject = load_subject(Counting(), constant_task(2))
    assert (subject.graph is None) == (dtype == torch.int32)
    result = neuralese.certify(Counting(), constant_task(2), depth=9)
    assert (result.verdict == "refuted") == (dtype == torch.int32)


def test_a_models_own_padding_is_not_taken_for_a_single_output():
    def head(linear):
        return lambda h: linear(h) + 0 * nn.functional.pad(h[:, :1].abs(), (1, 0))

    assert load_subject(adapter(head), "parity").graph is not None


def test_a_linear_head_with_one_output_is_still_an_array_file():
    assert load_subject(adapter(lambda linear: nn.Linear(4, 1)), "parity").arrays is not None
