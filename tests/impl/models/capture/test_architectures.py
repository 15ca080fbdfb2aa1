"""Steps as the reference code of well-known models writes them. Capture checks its own graph."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from neuralese.impl.certificates.programs import Bounds
from neuralese.impl.certificates.zonotopes import Zonotope
from neuralese.impl.models.capture.export import flat
from neuralese.impl.models.states import leaves
from neuralese.impl.models.subject import load_subject

D = 4


class Base(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embedding, self.head = nn.Embedding(2, D), nn.Linear(D, 2)
        self.wide, self.recurrent = nn.Linear(D, 4 * D), nn.Linear(D, 4 * D)
        self.convolution, self.norm = nn.Conv1d(D, D, 3, groups=D), nn.LayerNorm(4 * D)
        self.decay, self.bonus = nn.Parameter(torch.randn(D)), nn.Parameter(torch.randn(D))

    def initial(self):
        return torch.zeros(1, D)

    def parts(self, actions):
        return self.wide(self.embedding(actions)).chunk(4, -1)

    def readout(self, state):
        return self.head(leaves(state)[0].real)


class Mamba(Base):
    def initial(self):
        return torch.zeros(1, D), torch.zeros(1, D, 3), torch.zeros(1, D, D)

    def step(self, state, actions):
        (_, window, memory), (x, z, b, c) = state, self.parts(actions)
        window.copy_(torch.roll(window, shifts=-1, dims=-1))
        window[:, :, -1] = x
        x = F.silu(torch.sum(window * self.convolution.weight[:, 0], -1) + self.convolution.bias)
        dt, a = F.softplus(x + self.bonus), -torch.exp(self.decay.float()).expand(D, D)
        kept = torch.exp(torch.einsum("bd,dn->bdn", dt, a))
        memory.copy_(memory * kept + x[..., None] * torch.einsum("bd,bn->bdn", dt, b))
        return torch.einsum("bdn,bn->bd", memory, c) * F.silu(z), window, memory


class Rwkv(Base):
    def initial(self):
        return [*torch.zeros(3, 1, D), torch.full((1, D), -1e30)]

    def step(self, state, actions):
        (_, above, below, top), (r, k, v, _) = state, self.parts(actions)
        p = torch.maximum(top, self.bonus + k)
        old, new = torch.exp(top - p), torch.exp(self.bonus + k - p)
        out = torch.sigmoid(r) * (old * above + new * v) / (old * below + new)
        p = torch.maximum(top := top - self.decay.exp(), k)
        old, new = torch.exp(top - p), torch.exp(k - p)
        return [out, old * above + new * v, old * below + new, p]


class MinGru(Base):
    @torch.inference_mode()
    def step(self, state, actions):
        x, gate, *_ = self.parts(actions)
        return torch.lerp(state, torch.where(x >= 0, x + 0.5, x.sigmoid()), gate.sigmoid())


class Lru(Base):
    def __init__(self):
        super().__init__()
        self.into = nn.Parameter(torch.randn(D, D, dtype=torch.complex64))

    def initial(self):
        return torch.zeros(1, D, dtype=torch.complex64)

    def step(self, state, actions):
        turn = torch.exp(torch.complex(-self.decay.exp(), self.bonus.exp()))
        fed = self.embedding(actions).to(torch.complex64) @ self.into.mH
        return turn * state + torch.sqrt(1 - turn.abs() ** 2) * fed


@dataclass(frozen=True)
class Memory:
    h: torch.Tensor
    matrix: torch.Tensor
    keys: torch.Tensor
    top: torch.Tensor


class Mlstm(Base):
    def initial(self):
        return Memory(torch.zeros(1, D), torch.zeros(1, D, D), torch.zeros(1, D), torch.zeros(1, 1))

    def step(self, state, actions):
        q, k, v, gates = self.parts(actions)
        enter, forget = gates[:, :1], F.logsigmoid(gates[:, 1:2])
        top = torch.max(forget + state.top, enter)
        enter, forget = (enter - top).exp(), (forget + state.top - top).exp()
        matrix = forget[..., None] * state.matrix + enter[..., None] * (k[..., None] @ v[:, None])
        keys = forget * state.keys + enter * k / D**0.5
        below = torch.maximum((q * keys).sum(-1, keepdim=True).abs(), torch.exp(-top)) + 1e-6
        return Memory(F.group_norm((q[:, None] @ matrix)[:, 0] / below, 2), matrix, keys, top)


class NormedLstm(Base):
    def __init__(self):
        super().__init__()
        with pytest.warns(FutureWarning):
            nn.utils.weight_norm(self.recurrent)

    def initial(self):
        return torch.zeros(1, D), torch.zeros(1, D)

    def step(self, state, actions):
        sums = self.norm(self.wide(self.embedding(actions)) + self.recurrent(state[0]))
        enter, forget, new, show = sums.split(D, 1)
        memory = forget.sigmoid() * state[1] + enter.sigmoid() * new.tanh()
        return show.sigmoid() * F.layer_norm(memory, [D]).tanh(), memory


@pytest.mark.parametrize(
    "build", [Mamba, Rwkv, MinGru, Lru, Mlstm, NormedLstm, torch.inference_mode()(lambda: Mamba())]
)
def test_it_is_captured_and_enclosed(build):
    subject = load_subject(build(), "parity")
    assert subject.graph is not None, subject.captured
    bounds, state, dtype = Bounds(subject.graph), subject.code.initial(), subject.graph.dtype
    for letter in np.array([[0], [1], [1]]):
        with np.errstate(all="ignore"):
            low, high = bounds.step(Zonotope.point(flat(state, dtype)), letter).bounds()
        state = subject.code.step(state, torch.tensor(letter))
        assert ((low <= flat(state, dtype)) & (flat(state, dtype) <= high)).all()


def test_capture_works_in_inference_mode():
    with torch.inference_mode():
        assert load_subject(Mamba(), "parity").graph is not None
