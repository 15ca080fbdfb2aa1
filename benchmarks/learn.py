"""`learn` against AALpy's L* with a random-walk oracle, in CPU seconds on one thread.

python benchmarks/learn.py [SEED]
"""

import random
import statistics
import sys
import time

import numpy as np
import torch
from aalpy.base import SUL
from aalpy.learning_algs import run_Lstar
from aalpy.oracles import RandomWalkEqOracle
from threadpoolctl import threadpool_limits

import neuralese
from neuralese.impl.learning.checking import learner_for
from neuralese.impl.learning.comparing import first_difference
from neuralese.impl.learning.subjects import load_alone
from neuralese.impl.runtime.budget import Budget

TASKS = ("parity", "mod-5", "dihedral-4", "tomita-3", "tomita-4", "tomita-7")
UNITS, LENGTH, BATCH = 32, 24, 64
CLEAN_BATCHES, MOST_BATCHES = 30, 3000
DEPTH = 12
"""AALpy's walks have a mean length of 11."""

ROUNDS = 8
"""On a model that drifts, AALpy would not stop by itself."""


def trained(kind, task, seed):
    """A stock layer and a linear head, trained until 30 batches in a row are right."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    layer = getattr(torch.nn, kind.upper())(task.letters, UNITS, batch_first=True)
    head = torch.nn.Linear(UNITS, len(task.classes))
    optimiser = torch.optim.Adam([*layer.parameters(), *head.parameters()], 0.01)
    clean = 0
    for _ in range(MOST_BATCHES):
        words = (rng.random((BATCH, LENGTH)) < rng.uniform(0.1, 0.9, (BATCH, 1))).astype(int)
        states = task.starts.repeat(BATCH)
        labels = [task.observe(states := task.step(states, letters)) for letters in words.T]
        labels = torch.tensor(np.array(labels).T)
        logits = head(layer(torch.eye(task.letters)[words])[0])
        clean = clean + 1 if (logits.argmax(-1) == labels).all() else 0
        if clean == CLEAN_BATCHES:
            break
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits.mT, labels).backward()
        optimiser.step()
    return layer.requires_grad_(False), head.requires_grad_(False)


def arrays_of(layer, head):
    width = UNITS * (2 if isinstance(layer, torch.nn.LSTM) else 1)
    ends = {"readout": head.weight, "readout_bias": head.bias, "initial": torch.zeros(1, width)}
    return {**layer.state_dict(), **ends, "inputs": torch.eye(layer.input_size)}


class Stepped(SUL):
    """The same weights in torch's single-step cell, the quickest stock way to take one letter."""

    def __init__(self, layer, head):
        super().__init__()
        self.cell = getattr(torch.nn, f"{type(layer).__name__}Cell")(layer.input_size, UNITS)
        self.cell.load_state_dict({k[:-3]: v for k, v in layer.state_dict().items()})
        self.head, self.inputs = head, list(torch.eye(layer.input_size)[:, None])

    def pre(self):
        self.state = None

    def post(self):
        pass

    def step(self, letter):
        if letter is None:
            return int(self.head.bias.argmax())
        self.state = self.cell(self.inputs[letter], self.state)
        return int(self.head(self.state[0]).argmax())


@torch.inference_mode()
def by_aalpy(layer, head):
    system, letters = Stepped(layer, head), list(range(layer.input_size))
    oracle = RandomWalkEqOracle(letters, system)
    return run_Lstar(letters, system, oracle, "moore", max_learning_rounds=ROUNDS, print_level=0)


def machine_alone(arrays, kind):
    return learner_for(load_alone(arrays, kind, None, None), Budget()).main().machine


def timed(function, *arguments, **options):
    began = time.process_time()
    return function(*arguments, **options), time.process_time() - began


def compare(kind, name, seed):
    task = neuralese.load_task(name)
    model = trained(kind, task, seed)
    arrays = arrays_of(*model)
    neuralese.learn(arrays, dynamics=kind, depth=2)  # imports
    random.seed(seed)
    rival, theirs = timed(by_aalpy, *model)
    alone, extraction = timed(machine_alone, arrays, kind)
    shallow, proving = timed(neuralese.learn, arrays, dynamics=kind, depth=DEPTH)
    whole, bracketing = timed(neuralese.learn, arrays, dynamics=kind)
    machines = [alone, *(neuralese.load_task(result.machine) for result in (shallow, whole))]
    right = all(first_difference(machine, task) is None for machine in machines)
    print(
        f"| {kind} | `{name}` | {rival.size} | {theirs:.2f} s | {whole.states}"
        f"{'' if right else ', not the task'} | {theirs / extraction:.0f}× | "
        f"{theirs / proving:.0f}× | {bracketing:.1f} s | {whole.proved_depth} | "
        f"{len(whole.witness.word) if whole.witness else 'none'} |",
        flush=True,
    )
    return theirs / extraction, theirs / proving, theirs / bracketing


if __name__ == "__main__":
    torch.set_num_threads(1)
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    print(
        "| Cell | Task | AALpy's states | AALpy | Our states | Machine alone "
        f"| `--depth {DEPTH}` | Default | Proved to | Departs at |"
    )
    print("|---|---|" + "--:|" * 8)
    with threadpool_limits(1):
        ratios = [compare(kind, name, seed) for name in TASKS for kind in ("gru", "lstm")]
    medians = ", ".join(f"{statistics.median(column):.2g}" for column in zip(*ratios, strict=True))
    print(f"Median ratios (machine alone, --depth {DEPTH}, default): {medians}")
