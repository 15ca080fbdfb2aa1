"""What both stages of training share: every transition of the task, and the weights that learn it.

States are `[dimension, transitions]`, and what the letters make of them is
`[size, letters, transitions]`.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from neuralese.impl.certificates.check import starts_decide
from neuralese.impl.graphs.running import Folded
from neuralese.impl.machines.machine import UNDEFINED, Machine
from neuralese.impl.machines.quotient import minimal_quotient
from neuralese.impl.provers.transitions import Transitions, prove_transitions
from neuralese.impl.repair.bounds import TORCH
from neuralese.impl.repair.weights import Values, Weights
from neuralese.impl.runtime.budget import Budget
from neuralese.spec.certificate import Certificate
from neuralese.spec.graph import Program

RATE, FASTEST = 0.17, 0.1
"""A weight's learning rate is `RATE` over the root of its fan-in, and at most `FASTEST`."""

SETTLING = 6
"""Letters for which mean states are followed after every transition is reached."""


class Repaired(NamedTuple):
    values: Values
    certificate: Certificate
    distance: float


class Lesson:
    """Training sees the task's minimal machine. Proofs are about the task as it was given."""

    def __init__(
        self,
        weights: Weights,
        machine: Machine,
        budget: Budget,
        seed: int,
        advance: Callable[[float], object],
    ) -> None:
        self.weights, self.graph, self.machine = weights, weights.graph, machine
        self.budget, self.steps, self._advance = budget, 0, advance
        self.random = torch.Generator().manual_seed(seed)
        minimal = minimal_quotient(machine).machine
        self.transitions = Transitions.of(minimal)
        self.early = self.transitions.early
        successors = self.transitions.successors
        self.live = torch.tensor(successors != UNDEFINED)
        self.taught = torch.tensor(successors >= self.early)
        """Where a letter leads to a later transition, whose state training is free to choose."""
        self._targets = torch.tensor(successors.clip(0).ravel())
        self._first = torch.tensor(np.argwhere(successors[:, : len(machine.starts)].T >= 0).T)
        self.original = {
            name: torch.tensor(self.graph.weights[name], dtype=torch.float32)
            for name in weights.trainable
        }
        self.restart()
        classes = torch.tensor(minimal.observe(self.transitions.states))
        self._classes = classes.clamp(min=0)[None]
        self._rivals = (torch.arange(self.graph.classes)[:, None] != classes) & (classes >= 0)
        self.empty_word = self._starts_can_decide()
        self._rivals[:, : self.transitions.starts] &= self.empty_word

    def restart(self, kept: float = 1) -> None:
        self.values = {name: (kept * v).requires_grad_() for name, v in self.original.items()}

    def program(self, program: Program, kind: type[Folded] = Folded) -> Folded:
        return kind(self.graph, program, TORCH, np.float32, self.values)

    def early_states(self, step: Folded) -> Tensor:
        """The starts and the states after one letter. These are single points, and known."""
        starts = torch.tensor(self.weights.starts(self.values), dtype=torch.float32).T
        after = step(starts[:, None], slice(None))
        after = after.expand(-1, self.graph.letters, starts.shape[1])
        return torch.cat([starts, after[:, self._first[1], self._first[0]]], dim=1)

    def at_targets(self, states: Tensor) -> Tensor:
        """For each letter and transition, the column of the transition that follows."""
        return states.index_select(1, self._targets).view(-1, *self.live.shape)

    def mean(self, images: Tensor, counted: Tensor | None = None) -> Tensor:
        """For each transition, the mean of the images that arrive there."""
        counted = self.live if counted is None else counted
        sums = torch.zeros(len(images) + 1, self.live.shape[1])
        parts = torch.cat([images * counted, counted[None]]).flatten(1)
        sums.index_add_(1, self._targets, parts)
        return sums[:-1] / sums[-1].clamp(min=1)

    @torch.no_grad()
    def centres(self) -> Tensor:
        """The model's own typical state at each transition."""
        step = self.program(self.graph.programs.step)
        early, reached = self.early_states(step), torch.arange(self.live.shape[1]) < self.early
        states, rounds = functional.pad(early, (0, len(reached) - self.early)), 0
        while rounds < SETTLING:
            rounds += bool(reached.all())
            counted = self.live & reached
            states = self.mean(step(states[:, None], slice(None)), counted)
            states[:, : self.early] = early
            reached[self._targets[counted.flatten()]] = True
        return states

    @torch.no_grad()
    def accuracy(self) -> float:
        """The share of the typical states that decide rightly."""
        logits = self.program(self.graph.programs.readout)(self.centres()[:, None])[:, 0]
        beaten = (logits >= logits.gather(0, self._classes)) & self._rivals
        return 1 - float(beaten.any(dim=0).float().mean())

    def misread(self, low: Tensor, high: Tensor, margin: float) -> Tensor:
        """A loss on each logit whose upper bound is within `margin` of the right one's lower."""
        short = (margin + high - low.gather(0, self._classes)).relu() * self._rivals
        return 2 * functional.huber_loss(short, torch.zeros_like(short), reduction="sum", delta=4)

    def optimiser(self, others: Iterable[Tensor], rate: float, pace: float) -> torch.optim.Adam:
        """`others` learn at `rate`, and the weights at `pace` times their usual rates."""
        groups = [{"params": list(others), "lr": rate}]
        for value in self.values.values():
            fan_in = value.shape[-1] if value.ndim > 1 else 1
            groups.append({"params": [value], "lr": pace * min(FASTEST, RATE / fan_in**0.5)})
        return torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)

    def descend(
        self, optimiser: torch.optim.Adam, loss: Tensor, pull: float, kept: float = 1
    ) -> bool:
        """One step, or False if there can be none.

        `pull` weighs the squared distance from `kept` times the given weights.
        """
        if self.budget.late or not loss.requires_grad or not loss.isfinite():
            return False
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        for name, value in self.values.items():
            if value.grad is not None:
                value.grad.nan_to_num_(0, 0, 0)
                value.grad.add_(value.detach() - kept * self.original[name], alpha=2 * pull)
        optimiser.step()
        self.steps += 1
        self._advance(1)
        return True

    def proved(self) -> Repaired | None:
        """The weights as they stand, if boxes close around them."""
        values = {name: value.detach().clone() for name, value in self.values.items()}
        graph = self.weights.graph_with(values)
        certificate = prove_transitions(graph, self.machine, self.budget)
        if certificate is None or (self.empty_word and not starts_decide(graph, self.machine)):
            return None
        squares = sum((values[name] - self.original[name]).square().sum() for name in values)
        return Repaired(values, certificate, float(squares) ** 0.5)

    @torch.no_grad()
    def _starts_can_decide(self) -> bool:
        """A readout without a bias ties at a start of zeros, whatever its weights are."""
        noise = {n: torch.rand(v.shape, generator=self.random) for n, v in self.values.items()}
        starts = torch.tensor(self.weights.starts(noise), dtype=torch.float32).T
        readout = Folded(self.graph, self.graph.programs.readout, TORCH, np.float32, noise)
        logits = readout(starts[:, None])
        return self.graph.classes == 1 or not (logits == logits[0]).all(dim=0).any()
