"""Five recurrent architectures, each with the input and the head that its field gives it."""

from abc import ABC, abstractmethod
from typing import Any, assert_never

import torch
from torch import Tensor, nn
from torch.nn import functional

from neuralese.impl.graphs.builders import graph_of
from neuralese.impl.graphs.graph import Graph
from neuralese.impl.graphs.model import CellDynamics, array_model
from neuralese.impl.machines.machine import Machine
from neuralese.impl.models.subject import load_subject
from neuralese.impl.studies.sampled_and_proved.settings import Design

HEAD_SIZE = 4
REFLECTIONS = 2


class Network(nn.Module, ABC):
    @abstractmethod
    def forward(self, words: Tensor) -> Tensor:
        """Logits after every prefix of `words[length, rows]`, the empty one first."""

    @abstractmethod
    def graph(self, task: Machine) -> Graph:
        """The model with its weights as they stand."""


class Stock(Network):
    """torch's own layer from a state of zeros, on one-hot letters, under a linear head."""

    def __init__(self, dynamics: CellDynamics, task: Machine, width: int) -> None:
        super().__init__()
        self.dynamics, self.inputs = dynamics, torch.eye(task.letters)
        self.layer = {"gru": nn.GRU, "lstm": nn.LSTM}[dynamics](task.letters, width)
        self.head = nn.Linear(width, len(task.classes))

    def forward(self, words: Tensor) -> Tensor:
        outputs = self.layer(self.inputs[words])[0]
        logits: Tensor = self.head(functional.pad(outputs, (0, 0, 0, 0, 1, 0)))
        return logits

    def graph(self, task: Machine) -> Graph:
        size = self.head.in_features * (2 if self.dynamics == "lstm" else 1)
        tensors = {"inputs": self.inputs, "initial": torch.zeros(1, size)}
        tensors |= {"readout": self.head.weight, "readout_bias": self.head.bias}
        tensors |= self.layer.state_dict()
        arrays = {name: tensor.detach().numpy().copy() for name, tensor in tensors.items()}
        return graph_of(array_model(self.dynamics, arrays))


class Affine(Network):
    """h ← A[a] h + b[a] from zero. The last token is a start token, fed before every word."""

    def __init__(self, task: Machine) -> None:
        super().__init__()
        self.start = task.letters

    @abstractmethod
    def tables(self) -> tuple[Tensor, Tensor]:
        """A and b for every token."""

    @abstractmethod
    def act(self, operators: Tensor, states: Tensor) -> Tensor: ...

    @abstractmethod
    def readout(self, state: Any) -> Tensor: ...

    def carried(self, states: Tensor, tokens: Tensor) -> Any:
        """All that the readout needs."""
        return states

    def initial(self) -> Any:
        tokens = torch.tensor([self.start])
        return self.carried(self.tables()[1][tokens], tokens)

    def step(self, state: Any, tokens: Tensor) -> Any:
        operators, writes = self.tables()
        states = state[0] if isinstance(state, tuple) else state
        return self.carried(self.act(operators[tokens], states) + writes[tokens], tokens)

    def forward(self, words: Tensor) -> Tensor:
        tokens = functional.pad(words, (0, 0, 1, 0), value=self.start)
        operators, writes = (_looked_up(table, tokens).unbind() for table in self.tables())
        states = [writes[0]]
        for operator, write in zip(operators[1:], writes[1:], strict=True):
            states.append(self.act(operator, states[-1]) + write)
        logits = self.readout(self.carried(torch.cat(states), tokens.flatten()))
        return logits.view(*tokens.shape, -1)

    def graph(self, task: Machine) -> Graph:
        subject = load_subject(self.eval(), task)
        if subject.graph is None:
            raise RuntimeError(f"{type(self).__name__} was not captured: {subject.captured}")
        return subject.graph


class Diagonal(Affine):
    """A selective diagonal recurrence with eigenvalues in (−1, 1), under an MLP head."""

    def __init__(self, task: Machine, width: int) -> None:
        super().__init__(task)
        self.embedding = nn.Parameter(torch.randn(task.letters + 1, width))
        self.interval, self.write = nn.Linear(width, width), nn.Linear(width, width)
        self.log_rate = nn.Parameter(torch.empty(width).uniform_(-1, 1))
        self.head = _mlp(width, len(task.classes))

    def tables(self) -> tuple[Tensor, Tensor]:
        inputs = _normed(self.embedding)
        intervals = functional.softplus(3 * self.interval(inputs))
        decays = torch.exp(-intervals * self.log_rate.exp())
        return 2 * decays - 1, 0.1 * intervals * self.write(inputs)

    def act(self, operators: Tensor, states: Tensor) -> Tensor:
        return operators * states

    def readout(self, state: Tensor) -> Tensor:
        logits: Tensor = self.head(state)
        return logits


class DeltaRule(Affine):
    """Each token applies two steps S ← S + βk(v − Sᵀk)ᵀ to each head's matrix, with β in (0, 2).

    The token then queries the matrices, and the answer joins its embedding under an MLP head.
    """

    def __init__(self, task: Machine, width: int) -> None:
        super().__init__(task)
        self.heads = max(1, width // (2 * HEAD_SIZE))
        size = self.heads * HEAD_SIZE
        self.embedding = nn.Parameter(torch.randn(task.letters + 1, width))
        self.key, self.value = (nn.Linear(width, REFLECTIONS * size) for _ in range(2))
        self.strength = nn.Linear(width, REFLECTIONS * self.heads)
        self.query, self.out = nn.Linear(width, size), nn.Linear(size, width)
        self.head = _mlp(width, len(task.classes))

    def tables(self) -> tuple[Tensor, Tensor]:
        inputs, shape = _normed(self.embedding), (self.start + 1, REFLECTIONS, self.heads, -1, 1)
        keys = functional.normalize(self.key(inputs).view(shape), dim=-2)
        scaled = 2 * torch.sigmoid(2 * self.strength(inputs) + 1).view(shape) * keys
        first, second = (torch.eye(HEAD_SIZE) - scaled * keys.mT).unbind(1)
        early, late = (scaled * self.value(inputs).view(shape).mT).unbind(1)
        return second @ first, second @ early + late

    def act(self, operators: Tensor, states: Tensor) -> Tensor:
        return operators @ states

    def carried(self, states: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        return states, tokens

    def readout(self, state: tuple[Tensor, Tensor]) -> Tensor:
        matrices, tokens = state
        queries = self.query(_normed(self.embedding)).view(-1, self.heads, HEAD_SIZE, 1)
        queries = functional.embedding(tokens, functional.normalize(queries, dim=-2).flatten(1))
        answers = (queries.view(-1, self.heads, HEAD_SIZE, 1) * matrices).sum(-2)
        stream = functional.embedding(tokens, self.embedding)
        logits: Tensor = self.head(stream + self.out(_normed(answers).flatten(1)))
        return logits


class OneHotComplex(Affine):
    """A matrix with one-hot columns times a complex diagonal inside the unit circle.

    Each column's place is an argmax, whose gradient is that of the softmax.
    """

    def __init__(self, task: Machine, width: int) -> None:
        super().__init__(task)
        tokens = task.letters + 1
        self.places = nn.Parameter(0.1 * torch.randn(tokens, width, width))
        self.modulus = nn.Parameter(torch.full((tokens, width), 4.0))
        self.angle = nn.Parameter(0.1 * torch.randn(tokens, width))
        self.write = nn.Parameter(0.1 * torch.randn(tokens, width, 2))
        self.head = nn.Sequential(nn.LayerNorm(2 * width), nn.Linear(2 * width, len(task.classes)))

    def tables(self) -> tuple[Tensor, Tensor]:
        columns = functional.one_hot(self.places.argmax(1), self.angle.shape[1]).mT.float()
        if self.training:
            soft = self.places.softmax(1)
            columns = columns + (soft - soft.detach())
        diagonal = torch.polar(self.modulus.sigmoid(), self.angle)
        return columns * diagonal[:, None], torch.view_as_complex(self.write)

    def act(self, operators: Tensor, states: Tensor) -> Tensor:
        return (operators @ states[..., None])[..., 0]

    def readout(self, state: Tensor) -> Tensor:
        logits: Tensor = self.head(torch.cat([state.real, state.imag], -1))
        return logits


def network(design: Design, task: Machine, seed: int) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        match design.kind:
            case "gru" | "lstm":
                return Stock(design.kind, task, design.width)
            case "diagonal":
                return Diagonal(task, design.width)
            case "delta_rule":
                return DeltaRule(task, design.width)
            case "one_hot_complex":
                return OneHotComplex(task, design.width)
            case _:
                assert_never(design.kind)


def _looked_up(table: Tensor, tokens: Tensor) -> Tensor:
    """`table[tokens]` as a product, whose gradient is several times quicker than a scatter."""
    chosen = functional.one_hot(tokens, len(table)).to(table.dtype)
    return (chosen @ table.flatten(1)).view(*tokens.shape, *table.shape[1:])


def _normed(values: Tensor) -> Tensor:
    return functional.rms_norm(values, values.shape[-1:], eps=1e-5)


def _mlp(width: int, classes: int) -> nn.Module:
    layers = nn.Linear(width, width), nn.GELU(), nn.Linear(width, classes)
    return nn.Sequential(nn.RMSNorm(width, eps=1e-5), *layers)
