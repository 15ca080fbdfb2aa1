"""`depth` and `loops` against plain batched torch loops, on one thread, in CPU seconds.

No other tool runs these audits, so the baseline is the loop that a researcher writes: one batch for
each depth, or for each repeat count and suffix length. It only counts errors. Ours also derives
the loops, and gives intervals, margins, sequence accuracy, angles and gains.
"""

import argparse
import itertools
import time

import numpy as np
import torch
from torch import nn

import neuralese

TASK = neuralese.load_task("dihedral-4")
TABLE = torch.tensor(TASK.transitions)
DEPTHS = (1, 2, 4, 8, 16, 32, 64, 128, 256)
REPEATS = (1, 2, 4, 8, 16, 32)
HISTORY, HORIZON = 6, 8


class Gru(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru, self.head = nn.GRU(2, 32), nn.Linear(32, 8)

    def initial(self):
        return torch.zeros(1, 32)

    def step(self, state, actions):
        return self.gru(torch.eye(2)[actions][None], state[None])[1][0]

    def readout(self, state):
        return self.head(state)


def run(model, state, truth, words):
    for letters in words.T:
        state, truth = model.step(state, letters), TABLE[letters, truth]
    return state, truth


def random_histories(model, samples, length):
    start = model.initial().expand(samples, -1), torch.zeros(samples, dtype=torch.int64)
    return run(model, *start, torch.randint(2, (samples, length)))


def errors(model, state, truth):
    return int((model.readout(state).argmax(1) != truth).sum())


@torch.no_grad()
def plain_depth(model, samples):
    return sum(errors(model, *random_histories(model, samples, depth)) for depth in DEPTHS)


@torch.no_grad()
def plain_loops(model, samples, loops):
    total = 0
    for loop in loops:
        base = random_histories(model, samples, HISTORY)
        paths = [[]] + [loop * count for count in REPEATS]
        for path in paths + [[*path[:-1], 1 - path[-1]] for path in paths[1:]]:
            state, truth = run(model, *base, torch.tensor(path).long().expand(samples, -1))
            for length in range(HORIZON + 1):
                words = torch.tensor(list(itertools.product((0, 1), repeat=length))).long()
                rows = torch.arange(samples).repeat_interleave(len(words))
                ends = run(model, state[rows], truth[rows], words.repeat(samples, 1))
                total += errors(model, *ends)
    return total


def seconds(job, *arguments, **options):
    start = time.process_time()
    job(*arguments, **options)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="also run the larger sizes")
    full = parser.parse_args().full
    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = Gru()
    found = neuralese.loops(model, TASK, loops=2, repeats=[1], samples=1).loops
    loops = [TASK.encode(report.word).tolist() for report in found]
    rows = []
    for samples in (2048, 20480) if full else (2048,):
        ours = seconds(neuralese.depth, model, TASK, samples=samples)
        rows.append((f"`depth`, {samples:,} words", ours, seconds(plain_depth, model, samples)))
    options = {"loops": 2, "history": HISTORY, "horizon": HORIZON, "width": 2**HORIZON}
    ours = seconds(neuralese.loops, model, TASK, samples=128, **options)
    rows.append(("`loops`, horizon 8, 128 cases", ours, seconds(plain_loops, model, 128, loops)))
    rows.append(("`patch`, defaults", seconds(neuralese.patch, model, TASK), np.nan))
    rows.append(("`transport`, defaults", seconds(neuralese.transport, model, Gru(), TASK), np.nan))
    print("| GRU of 32 units | Ours (s) | Plain loop (s) | Ratio |\n|---|---|---|---|")
    for name, ours, plain in rows:
        compared = " | " if np.isnan(plain) else f"{plain:.2f} | {plain / ours:.1f}×"
        print(f"| {name} | {ours:.2f} | {compared} |")
    large_inputs(10**6 if full else 10**5)


def large_inputs(letters):
    def exact(task):
        machine = neuralese.load_task(task)
        states = np.eye(machine.states, dtype=np.float32)
        operators = states[machine.transitions].mT
        return {"operators": operators, "readout": states, "initial": states[machine.starts]}

    options = {"dynamics": "projective", "depths": [letters], "samples": 1}
    spent = seconds(neuralese.depth, exact("d4"), "d4", **options)
    print(f"\nOne word of {letters:,} letters: {spent:.1f} s")
    spent = seconds(neuralese.loops, exact("s5-all"), "s5-all", dynamics="linear")
    print(f"`loops` on s5-all: {spent:.1f} s")
    runs = np.random.default_rng(0).standard_normal((200_000, 16, 4), np.float32)
    print(f"`trajectories` on 200,000 runs: {seconds(neuralese.trajectories, runs):.1f} s")


if __name__ == "__main__":
    main()
