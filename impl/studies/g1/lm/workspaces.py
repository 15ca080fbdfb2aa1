"""The trainable workspaces. Each learns about a problem only from the backbone's activations."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, layer_norm, normalize, smooth_l1_loss

from neuralese.impl.studies.g1.lm.backbone import Backbone
from neuralese.impl.studies.g1.lm.prompts import Prompts
from neuralese.impl.studies.g1.lm.sources import (
    MOST_STEPS,
    Source,
    numbered_problems,
    streamed_problems,
    whole_problems,
)
from neuralese.impl.studies.g1.lm.task import (
    STATES,
    TRAINED_DEPTHS,
    Problems,
    draw_problems,
    draw_streams,
)
from neuralese.impl.studies.g1.lm.wording import NUMERALS, TALLY

WIDTH = 96
NORM_CAP = 12.0
BATCH = 128

Kind = Literal["paper", "counting", "numeral", "streaming"]


class Trace(NamedTuple):
    states: Tensor
    """Every state on the way, as `[problems, steps + 1, WIDTH]`."""
    gazes: tuple[Tensor, ...] = ()
    """The attention weights of each step, for the problems that took it."""


class Workspace(nn.Module, ABC):
    """A gated recurrent cell between a reader of activations and a writer of injections."""

    draw = staticmethod(draw_problems)
    present: Callable[[Backbone, Problems], Source] = staticmethod(whole_problems)
    wording = TALLY

    def __init__(self, hidden: int, gain: float) -> None:
        super().__init__()
        self.gain = gain
        self.norm = nn.LayerNorm(hidden)
        self.first = nn.Linear(hidden, WIDTH)
        self.reader = nn.Linear(hidden, WIDTH)
        self.gate = nn.Linear(2 * WIDTH, WIDTH)
        self.proposal = nn.Sequential(
            nn.Linear(2 * WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH), nn.Tanh()
        )
        self.writer = Writer(hidden)

    def begin(self, activation: Tensor) -> Tensor:
        return torch.tanh(self.first(self.norm(activation)))

    def update(self, state: Tensor, activation: Tensor) -> Tensor:
        both = torch.cat([state, self.reader(self.norm(activation)).tanh()], dim=1)
        blended = torch.lerp(state, self.proposal(both), self.gate(both).sigmoid())
        return blended.renorm(2, 0, NORM_CAP)

    def injection(self, state: Tensor) -> Tensor:
        """What a state adds to the last token of a query. It does not depend on the query."""
        written: Tensor = self.writer(state)
        return self.gain * written

    @abstractmethod
    def trace(self, source: Source, *, feedback: bool = True) -> Trace:
        """Work on the problems. Without `feedback`, updates read what no injection has touched."""

    @torch.no_grad()
    def final_states(self, source: Source, *, feedback: bool = True) -> Tensor:
        batches = torch.split(torch.arange(len(source)), BATCH)
        traces = (self.trace(source[rows], feedback=feedback) for rows in batches)
        return torch.cat([trace.states[:, -1] for trace in traces])


class Writer(nn.Module):
    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.weight = nn.Parameter(torch.randn(hidden, WIDTH) * 0.001)

    def forward(self, state: Tensor) -> Tensor:
        return nn.functional.linear(self.norm(state), self.weight)


class PaperWorkspace(Workspace):
    """Four shared steps through the middle block. One writer serves the loop and the query."""

    STEPS = 4

    def __init__(self, hidden: int) -> None:
        super().__init__(hidden, gain=0.1)

    def trace(self, source: Source, *, feedback: bool = True) -> Trace:
        prompts = source.opening()
        plain = prompts.run()
        states = [self.begin(plain)]
        for _ in range(self.STEPS):
            activation = prompts.run(self.injection(states[-1])) if feedback else plain
            states.append(self.update(states[-1], activation))
        return Trace(torch.stack(states, dim=1))


class LookupWorkspace(Workspace):
    """The same cell, with a second writer that steers the frozen attention to a rule's entry.

    `probe` reads the state for a training loss, and plays no part in any answer.
    """

    ADDRESS_GAIN = 4.0

    def __init__(self, hidden: int) -> None:
        super().__init__(hidden, gain=1.0)
        self.address = Writer(hidden)
        self.probe = nn.Linear(WIDTH, STATES)

    @abstractmethod
    def steps(self, source: Source) -> Tensor:
        """How many steps each problem takes."""

    @abstractmethod
    def depth_losses(self, source: Source, depth: Tensor) -> list[Tensor]:
        """What teaches `steps`."""

    def opening(self, source: Source) -> Tensor:
        """The activation from which the first state is made."""
        return source.opening().run()

    def look_up(
        self, state: Tensor, prompts: Prompts, *, feedback: bool = True
    ) -> tuple[Tensor, Tensor]:
        """One step: the next state, and where the attention looked."""
        reply, gaze = prompts.attend(self.ADDRESS_GAIN * self.address(state) if feedback else None)
        return self.update(state, reply), gaze

    def trace(self, source: Source, *, feedback: bool = True, steps: Tensor | None = None) -> Trace:
        """Training and a control give `steps`. A problem that has taken its own keeps its state."""
        steps = self.steps(source) if steps is None else steps
        states, gazes = [self.begin(self.opening(source))], []
        for step in range(int(steps.max())):
            rows = (steps > step).nonzero()[:, 0]
            moved, gaze = self.look_up(states[-1][rows], source[rows].at(step), feedback=feedback)
            states.append(states[-1].index_copy(0, rows, moved))
            gazes.append(gaze)
        return Trace(torch.stack(states, dim=1), tuple(gazes))


class CountingWorkspace(LookupWorkspace):
    """Sees the whole prompt, and judges for itself how many steps that asks for."""

    def __init__(self, hidden: int) -> None:
        super().__init__(hidden)
        self.tally = nn.Linear(hidden, 1)
        nn.init.constant_(self.tally.bias, -2.0)

    def count(self, source: Source) -> Tensor:
        """The sum, over the prompt's tokens, of a learned score between 0 and 1."""
        prompts = source.opening()
        tokens = _normed(prompts.activations)
        return (torch.sigmoid(self.tally(tokens)[..., 0]) * prompts.present).sum(dim=1)

    def steps(self, source: Source) -> Tensor:
        return self.count(source).nan_to_num().round().clamp(max=MOST_STEPS)

    def depth_losses(self, source: Source, depth: Tensor) -> list[Tensor]:
        return [smooth_l1_loss(self.count(source), depth.float())]


class NumeralWorkspace(LookupWorkspace):
    """Stops where the backbone's own count is most like the numeral that it finds in the prompt.

    Two learned pointers pick out the start and the numeral. Training compares the numeral with the
    count to 5 alone, so the order of the higher numerals comes from the backbone's pretraining.
    """

    present = staticmethod(numbered_problems)
    wording = NUMERALS
    SHARPNESS = 20.0

    def __init__(self, hidden: int) -> None:
        super().__init__(hidden)
        self.pointers = nn.Linear(hidden, 2, bias=False)
        self.size = nn.Linear(hidden, 1)
        for weight in (self.pointers.weight, self.size.weight):
            nn.init.zeros_(weight)

    def opening(self, source: Source) -> Tensor:
        return self._pointed(source)[:, 0]

    def steps(self, source: Source) -> Tensor:
        return self._likeness(source).argmax(dim=1)

    def regressed_steps(self, source: Source) -> Tensor:
        """The control without the count: a linear readout of the numeral, taught on 1 to 5."""
        return self._size(source).nan_to_num().round().clamp(0, MOST_STEPS)

    def depth_losses(self, source: Source, depth: Tensor) -> list[Tensor]:
        taught = self._likeness(source)[:, : TRAINED_DEPTHS.stop]
        return [
            cross_entropy(self.SHARPNESS * taught, depth),
            smooth_l1_loss(self._size(source), depth.float()),
        ]

    def _pointed(self, source: Source) -> Tensor:
        """The start's and the numeral's activation, as `[problems, 2, width]`."""
        prompts = source.opening()
        tokens = _normed(prompts.activations)
        scores: Tensor = self.pointers(tokens).masked_fill(~prompts.present[..., None], -torch.inf)
        return scores.softmax(dim=1).mT @ tokens

    def _likeness(self, source: Source) -> Tensor:
        """The cosine between the numeral and each token of the count."""
        assert source.count is not None
        return normalize(self._pointed(source)[:, 1]) @ normalize(_normed(source.count)).T

    def _size(self, source: Source) -> Tensor:
        size: Tensor = self.size(self._pointed(source)[:, 1].detach())
        return size[:, 0]


class StreamingWorkspace(LookupWorkspace):
    """Is handed one rule per step, with everything before it hidden."""

    draw = staticmethod(draw_streams)
    present = staticmethod(streamed_problems)

    def steps(self, source: Source) -> Tensor:
        return (source.schedule[:, 1:] >= 0).sum(dim=1)

    def depth_losses(self, source: Source, depth: Tensor) -> list[Tensor]:
        return []


def _normed(activations: Tensor) -> Tensor:
    return layer_norm(activations.float(), activations.shape[-1:])


def new_workspace(kind: Kind, hidden: int, seed: int = 0) -> Workspace:
    """An untrained workspace for a backbone of that width."""
    builders: dict[Kind, Callable[[int], Workspace]] = {
        "paper": PaperWorkspace,
        "counting": CountingWorkspace,
        "numeral": NumeralWorkspace,
        "streaming": StreamingWorkspace,
    }
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return builders[kind](hidden)
