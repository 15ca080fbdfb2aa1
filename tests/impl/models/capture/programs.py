"""Random small torch programs, written in the ways that people write them."""

import itertools
import time

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

WIDTH = 4


def in_place(m, h, a):
    out = h.clone()
    view = out.view(len(h), 2, 2).transpose(1, 2)
    view[:, 0] *= 0.5
    view[:, 1, 0] = h[:, 0].tanh()
    out[:, 3] = 0.25
    return out.add_(m.table[a], alpha=0.5)


def written_into_zeros(m, h, a):
    out = torch.zeros(len(h), WIDTH, dtype=h.dtype)
    out[:, :2], out[:, [3, 2]] = h[:, 2:], h[:, :2]
    return out.scatter(1, a[:, None], 0.5)


def copied_by_reshape(m, h, a):
    turned = h.view(-1, 2, 2).mT * 1.5
    turned.reshape(len(h), -1).mul_(2)  # a copy: the product keeps the transposed layout
    return turned.flatten(1)


def complex_turn(m, h, a):
    z = torch.view_as_complex(h.reshape(-1, 2, 2).contiguous())
    z = z * torch.polar(m.table[:, :2].sigmoid(), m.table[:, 2:])[a] + 0.25j
    z = z @ torch.complex(m.matrix[:2, :2], m.matrix[2:, 2:])
    return torch.cat([z.real, z.imag.sin() + z.abs().mean(-1, keepdim=True)], -1)


def delta_rule(m, h, a):
    memory, key = h.view(-1, 2, 2), F.normalize(m.table[a][:, :2], dim=-1)
    error = m.table[a][:, 2:] - torch.einsum("bk,bkv->bv", key, memory)
    return (memory + torch.einsum("...k,...v->...kv", key, error)).flatten(1)


def stacked_lstm(m, h, a):
    before = h.view(1, -1, WIDTH).expand(2, -1, -1).contiguous()
    return m.lstm(m.embedding(a)[None], (before[..., :3].contiguous(), before))[1][1].mean(0)


@torch.no_grad()
def without_gradients(m, h, a):
    return h - m.table.index_select(0, a)


def written_into_empty(m, h, a):
    out = torch.empty_like(h)
    out[:, :2], out[:, 2:] = h[:, 2:], h[:, :2].cumsum(1)
    return out


def written_by_index(m, h, a):
    out = h.clone()
    out[h > 0.5] = 0.125
    out[torch.arange(len(h)), a] = h[:, 3]
    return out


def conjugated(m, h, a):
    z, filled = torch.complex(h[:, :2], h[:, 2:]), torch.complex(h[:, :2], h[:, :2]).fill_(0.5j)
    turn = torch.exp(-m.table[0, :2].exp() + 1j * m.table[1, :2])
    return torch.view_as_real(z.conj() * turn + z * turn.conj() + filled).flatten(1)


def copied_weight(m, h, a):
    own = m.turned.contiguous().mul_(0.5)
    return h @ own + h @ m.turned


def without_autocast(m, h, a):
    with torch.autocast("cpu", enabled=False):
        return m.linear(h)


PIECES = {
    "linear": lambda m, h, a: m.linear(h),
    "right product": lambda m, h, a: h @ m.matrix.T + F.one_hot(a, 2).to(h.dtype) @ m.table,
    "addmm": lambda m, h, a: torch.addmm(m.table[0], h, m.matrix),
    "switched": lambda m, h, a: torch.bmm(m.operators[a], h[..., None]).squeeze(-1),
    "state by state": lambda m, h, a: (
        (h.view(-1, 2, 2) @ h.flip(1).view(-1, 2, 2)).flatten(1).tanh()
    ),
    "gru": lambda m, h, a: m.gru(m.embedding(a), h),
    "rnn": lambda m, h, a: m.rnn(m.table[a][None], h[None])[0][0],
    "lstm": lambda m, h, a: m.cell(m.table[a], (h, h.roll(1, 1)))[1],
    "stacked lstm": stacked_lstm,
    "gate": lambda m, h, a: (
        (2 * m.table[a].sigmoid() - 1) * h + 0.1 * F.softplus(m.embedding(a), 2)
    ),
    "layer norm": lambda m, h, a: m.norm(h + m.table[a]),
    "rms norm": lambda m, h, a: F.rms_norm(h + m.table[a], [WIDTH], m.table[0]),
    "batch norm": lambda m, h, a: m.batch_norm(h),
    "variance": lambda m, h, a: h / (1 + h.var(1, keepdim=True)) + h.std(-1, correction=0)[:, None],
    "softmax": lambda m, h, a: h.softmax(-1) + h.log_softmax(1) / 4,
    "gelu": lambda m, h, a: F.gelu(2 * h) + F.gelu(h, approximate="tanh") - F.silu(h),
    "kinks": lambda m, h, a: F.leaky_relu(h, 0.1).clamp(-0.3, 0.7) + h.abs() - F.hardtanh(h).relu(),
    "waves": lambda m, h, a: h.sin() * (3 * h).cos() + (-h.square()).exp(),
    "roots": lambda m, h, a: (h * h + 2).log() + (h**2 + 1).rsqrt() + F.logsigmoid(h),
    "where": lambda m, h, a: torch.where((a[:, None] == 1) & ~(h <= 0.1), -h, h).masked_fill(
        h > 2, 2
    ),
    "largest": lambda m, h, a: m.matrix[h.argmax(1)] + h.max(1, keepdim=True).values / 2,
    "gather": lambda m, h, a: h.gather(1, (a[:, None] * 3 + torch.arange(WIDTH)) % WIDTH),
    "choice": lambda m, h, a: torch.stack([h, -h])[a, torch.arange(len(a))],
    "rounding": lambda m, h, a: (4 * h).round() / 4 + h.sign() - h.long() + (a // 2)[:, None],
    "slices": lambda m, h, a: F.pad(torch.cat(h.chunk(2, 1)[::-1], 1)[:, 1:], (0, 1), value=0.3),
    "convolution": lambda m, h, a: m.convolution(h.view(-1, 2, 2))[..., :2].flatten(1),
    "in place": in_place,
    "into zeros": written_into_zeros,
    "copied": copied_by_reshape,
    "complex": complex_turn,
    "delta rule": delta_rule,
    "no_grad": without_gradients,
    "dropout": lambda m, h, a: m.dropout(h),
    "lerp": lambda m, h, a: h.lerp(m.table[0], m.table[a].sigmoid()).addcdiv(h, 1 + h * h, value=2),
    "more activations": lambda m, h, a: (
        F.elu(h, 0.7) + F.mish(h) + F.hardsigmoid(4 * h) - F.relu6(h) + F.glu(h).repeat(1, 2)
    ),
    "logarithms": lambda m, h, a: (
        h.expm1() / 8 + h.exp().log1p() + h.logaddexp(m.table[a]) - h.logsumexp(1, keepdim=True)
    ),
    "powers": lambda m, h, a: 0.5**h + (h * h + 1) ** 0.3 + (h * h + 1) ** -2,
    "smallest": lambda m, h, a: (
        torch.min(h, m.table[a]) + h.min(1).values[:, None] + h.amin(1, True) - h.argmin(1, True)
    ),
    "norms": lambda m, h, a: (
        F.group_norm(h + m.table[a], 1, m.table[0], m.table[1])
        + m.weight_normed(h) / 4
        + torch.norm(h, dim=1, keepdim=True)
        - torch.linalg.norm(h, 1, dim=-1)[:, None]
    ),
    "vectors": lambda m, h, a: (
        torch.outer(h.mv(m.table[0]), m.table[1]) / 4 + m.table[0].dot(m.table[1])
    ),
    "masks": lambda m, h, a: (
        (h > 1).any(1, True) * h.ceil() - ((h > 0) * (h < 1) + (h < -1)).all(1, True) * h.trunc()
    ),
    "into empty": written_into_empty,
    "by index": written_by_index,
    "conjugated": conjugated,
    "copied weight": copied_weight,
    "without autocast": without_autocast,
}

CALLS = 0


def global_counter(m, h, a):
    global CALLS
    CALLS += 1
    return h * (CALLS < 10**9)


def attribute_counter(m, h, a):
    m.calls += 1
    return h * (m.calls < 10**9)


def buffer_counter(m, h, a):
    return h * (m.ticks.add_(1) < 10**9)


def remembered(m, h, a):
    m.last = h
    return h


def closure_counter():
    count = itertools.count()
    return lambda m, h, a: h * (next(count) < 10**9)


def autocast(m, h, a):
    with torch.autocast("cpu"):
        return h + 0 * m.linear(h).to(h.dtype)


def hidden_branch(m, h, a):
    try:
        return -h if h.max() > 1e6 else h
    except Exception:
        return h


def written_under_a_conjugate(m, h, a):
    z = torch.complex(h, h)
    view = z.conj()
    z.mul_(1 + 2**-20)
    return view.real


OPAQUE = {
    "conjugate view": (written_under_a_conjugate, "conjugate view"),
    "unwritten": (lambda m, h, a: h + (h.new_empty(WIDTH) * 0 > 1), "never written"),
    "wider constant": (
        lambda m, h, a: (h * torch.from_numpy(np.ones(WIDTH))).to(h.dtype),
        r"float64 \(programs.py, line \d+\)",
    ),
    "data counter": (lambda m, h, a: h * (m.ticks.data.add_(1) < 10**9), "`ticks` changes"),
    "clock": (lambda m, h, a: h * (time.time() > 0), r"reads the clock \(programs.py, line \d+\)"),
    "hidden branch": (hidden_branch, "reaches Python"),
    "global counter": (global_counter, "`CALLS` changes"),
    "attribute counter": (attribute_counter, "`calls` changes"),
    "buffer counter": (buffer_counter, "`ticks` changes"),
    "closure counter": (closure_counter(), "`count` changes"),
    "remembered": (remembered, "`last` changes"),
    "branch": (
        lambda m, h, a: -h if h.max() > 1e6 else h,
        r"branch on it \(programs.py, line \d+\)",
    ),
    "item": (lambda m, h, a: h + 0 * h.sum().item(), r"reaches Python.*\(programs.py, line \d+\)"),
    "numpy": (lambda m, h, a: torch.from_numpy(h.numpy()), r"programs.py, line \d+"),
    "half": (lambda m, h, a: h.half().to(h.dtype), r"float16.*programs.py, line \d+"),
    "autocast": (autocast, "autocast"),
    "unknown": (lambda m, h, a: h.atan(), r"atan: .* no such operation \(programs.py, line \d+\)"),
    "large batch": (lambda m, h, a: -h if len(h) > 100 else h, "on 300 rows"),
}

NOISY = {
    "torch": lambda m, h, a: h * (torch.rand(len(h), 1) < 2),
    "own generator": lambda m, h, a: h * (torch.rand(1, generator=m.generator) < 2),
    "numpy": lambda m, h, a: h * (np.random.rand() < 2),
    "numpy generator": lambda m, h, a: h * (m.rng.random() < 2),
    "fresh generator": lambda m, h, a: h * (np.random.default_rng().random() < 2),
    "python": lambda m, h, a: h * (__import__("random").random() < 2),
}


class Program(nn.Module):
    """The pieces in turn, on a state that is a dict. Its head is hooked if `hooked`."""

    def __init__(self, pieces, seed=0, dtype=torch.float32, hooked=False, squash=1.0):
        super().__init__()
        torch.manual_seed(seed)
        self.pieces, self.squash, self.calls = pieces, squash, 0
        self.generator, self.rng = torch.Generator(), np.random.default_rng(0)
        self.register_buffer("ticks", torch.zeros((), dtype=torch.long))
        self.table = nn.Parameter(torch.randn(2, WIDTH))
        self.matrix = nn.Parameter(torch.randn(WIDTH, WIDTH) / 2)
        self.operators = nn.Parameter(torch.randn(2, WIDTH, WIDTH) / 2)
        self.start = nn.Parameter(torch.randn(1, WIDTH))
        self.embedding, self.linear = nn.Embedding(2, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.gru, self.cell = nn.GRUCell(WIDTH, WIDTH), nn.LSTMCell(WIDTH, WIDTH, bias=False)
        self.rnn, self.lstm = nn.RNN(WIDTH, WIDTH), nn.LSTM(WIDTH, WIDTH, 2, proj_size=3)
        self.norm, self.batch_norm = nn.LayerNorm(WIDTH), nn.BatchNorm1d(WIDTH)
        self.convolution, self.dropout = nn.Conv1d(2, 2, 2, padding=1, groups=2), nn.Dropout()
        self.head = nn.Sequential(nn.Linear(WIDTH, 5), nn.GELU(), nn.Linear(5, 2))
        if hooked:
            self.head[0].register_forward_hook(lambda module, inputs, output: -output)
            self.linear.register_forward_pre_hook(lambda module, inputs: inputs[0].flip(1))
        self.weight_normed = nn.utils.parametrizations.weight_norm(nn.Linear(WIDTH, WIDTH))
        self.to(dtype)
        self.turned = self.matrix.detach().clone().T

    def initial(self):
        return {"h": self.start, "last": torch.zeros(1, dtype=torch.long)}

    def step(self, state, actions):
        h = state["h"]
        for piece in self.pieces:
            h = piece(self, h, actions)
        return {"last": actions, "h": self.squash * h + self.table[state["last"]] / 8}

    def readout(self, state):
        return self.head(state["h"])
