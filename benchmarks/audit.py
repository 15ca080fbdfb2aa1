"""The exhaustive audit against a batched torch loop and AALpy, on one thread, in CPU seconds.

The loop and AALpy cost the same for each decision, so on a large rectangle they are timed on a
sample and scaled up. The default sizes take about a minute. `--full` uses larger ones, runs the
loop to the end (about 15 minutes) and compares its counts. `--model FILE.py:NAME TASK` times a
model of your own, and `--threads` compares two threads with one on the clock.
"""

import argparse
import itertools
import math
import time

import numpy as np
import torch
from aalpy.base import SUL
from threadpoolctl import threadpool_limits
from torch import nn

import neuralese
from neuralese.impl.audits.surface.audit import Origin, audit_surface
from neuralese.impl.models.states import concatenate, map_state, take
from neuralese.impl.models.subject import load_subject

TASK = neuralese.load_task("d4")
ONE_START = neuralese.load_task("dihedral-4")
BATCHES = (2**12, 2**14, 2**16)
SAMPLE_SECONDS = 0.2


def noisy_d4(noise, seed=0):
    """D4 and four spare dimensions, in a random basis, with noise on the operators."""
    rng = np.random.default_rng(seed)
    basis = np.linalg.qr(rng.normal(size=(12, 12)))[0]
    operators = np.zeros((2, 12, 12))
    for operator, table in zip(operators, TASK.transitions, strict=True):
        operator[table, np.arange(8)] = 1
        operator[8:, 8:] = np.linalg.qr(rng.normal(size=(4, 4)))[0]
    operators = basis @ operators @ basis.T + noise * rng.normal(size=operators.shape)
    arrays = {"operators": operators, "readout": basis.T[:8], "initial": basis.T[:8]}
    return {name: array.astype(np.float32) for name, array in arrays.items()}


class Projective:
    """A black box to the audit. The loop may use `children`, which needs no selection of rows."""

    def __init__(self, arrays):
        self.operators, self.decoder, self.starts = map(torch.tensor, arrays.values())

    def initial(self):
        return self.starts

    def children(self, state):
        images = (state @ self.operators.flatten(0, 1).T).view(-1, 12)
        return images / images.norm(dim=1, keepdim=True)

    def step(self, state, actions):
        assert actions[0].item() < 2
        images = (state @ self.operators.flatten(0, 1).T).view(-1, 12)
        images = images.index_select(0, 2 * torch.arange(len(state)) + actions)
        return images / images.norm(dim=1, keepdim=True)

    def readout(self, state):
        return state @ self.decoder.T


class Stock(nn.Module):
    """One of torch's layers with 32 units, wrapped as a user would. It is not trained."""

    def __init__(self, kind):
        super().__init__()
        self.layer, self.head = kind(2, 32), nn.Linear(32, 8)
        self.parts = 2 if kind is nn.LSTM else 1

    def initial(self):
        return torch.zeros(1, 32 * self.parts)

    def step(self, state, actions):
        inputs = torch.eye(2)[actions][None]
        if self.parts == 1:
            return self.layer(inputs, state[None])[1][0]
        return torch.cat(self.layer(inputs, state[None].chunk(2, dim=2))[1], dim=2)[0]

    def readout(self, state):
        return self.head(state[:, :32])


class Opaque(Stock):
    """The same with a value read in Python, so that it cannot be captured."""

    def step(self, state, actions):
        assert actions.max().item() < 2
        return super().step(state, actions)


def torch_loop(model, task, side, batch, *, whole_tree, seconds=float("inf")):
    """Decisions and errors: all histories level by level, then their suffixes in batches."""
    successors, classes = torch.tensor(task.transitions.T), torch.tensor(task.observations)

    def extend(state, where):
        after = successors.index_select(0, where).flatten()
        if whole_tree:
            return model.children(state), after
        copies = map_state(lambda part: part.repeat_interleave(task.letters, 0), state)
        return model.step(copies, torch.arange(task.letters).repeat(len(where))), after

    levels = [(model.initial(), torch.tensor(task.starts))]
    for _ in range(side):
        levels.append(extend(*levels[-1]))
    states, wheres = concatenate([s for s, _ in levels]), torch.cat([w for _, w in levels])
    stride = max(1, batch // task.letters**side)
    decisions, errors, start = 0, 0, time.process_time()
    for first in range(0, len(wheres), stride):
        state, where = take(states, slice(first, first + stride)), wheres[first : first + stride]
        for length in range(side + 1):
            if length:
                state, where = extend(state, where)
            logits, target = model.readout(state), classes.index_select(0, where)[:, None]
            own = logits.gather(1, target)[:, 0]
            errors += len(own) - int((own > logits.scatter_(1, target, -torch.inf).amax(1)).sum())
            decisions += len(own)
        if time.process_time() - start > seconds:
            break
    return decisions / (time.process_time() - start), errors


class Queried(SUL):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def pre(self):
        self.state = take(self.model.initial(), slice(1))

    def post(self):
        pass

    def step(self, letter):
        self.state = self.model.step(self.state, torch.tensor([letter]))
        return int(self.model.readout(self.state).argmax())


def aalpy_rate(model, side):
    """Decisions a second, crediting AALpy with one for every letter of every query."""
    system, start = Queried(model), time.process_time()
    for word in itertools.product((0, 1), repeat=2 * side):
        system.query(word)
        if time.process_time() - start > SAMPLE_SECONDS:
            break
    return system.num_steps / (time.process_time() - start)


def timed(function, clock=time.process_time):
    """The result and the better of two times."""
    times = []
    for _ in range(2):
        start = clock()
        result = function()
        times.append(clock() - start)
    return result, min(times)


def compare(label, target, model, side, full, task=None):
    is_arrays = isinstance(model, dict)
    code = Projective(model) if is_arrays else model
    task = task or (TASK if isinstance(code, Projective) else ONE_START)
    options = {"history": side, "horizon": side, "dynamics": "projective" if is_arrays else None}
    result, seconds = timed(lambda: neuralese.audit(model, task, **options))
    rate, batch = max(
        (torch_loop(code, task, side, n, whole_tree=is_arrays, seconds=SAMPLE_SECONDS)[0], n)
        for n in BATCHES
    )
    if full:
        rate, errors = torch_loop(code, task, side, batch, whole_tree=is_arrays)
        assert abs(errors - result.errors) <= result.near_ties
    loop, aalpy = result.decisions / rate, result.decisions / aalpy_rate(code, side)
    print(
        f"| {label} | {side} | {result.decisions:,} | {result.errors:,} | {seconds:.2f} s "
        f"| {loop:,.1f} s | {aalpy:,.0f} s | {loop / seconds:,.1f}× | {target} |",
        flush=True,
    )


def papers_decisions():
    """Sixteen rectangles of 8 by 8; then 84 loops after 64 histories in 32 episodes, through 8."""
    subjects = [load_subject(noisy_d4(0.01, s), TASK, dynamics="projective") for s in range(32)]
    surfaces = [audit_surface(subject, 8, 8) for subject in subjects[:16]]
    relations = {(1, 1): 32, (0, 0, 0, 0): 16, (1, 0, 1, 0): 16, (0, 1, 0, 1): 16}
    for subject in subjects:
        rows, words = np.arange(64) % 8, np.arange(64)[:, None] >> np.arange(3, 6) & 1
        model, bases, states = subject.model, subject.model.initial()[rows], []
        for letters in words.T:
            bases = model.step(bases, letters)
        for relation, repeats in relations.items():
            states.append(state := bases)
            for _ in range(repeats):
                for letter in relation:
                    state = model.step(state, np.full(64, letter))
                states.append(state)
        origin = Origin(np.vstack(states), np.tile(TASK.run(rows, words), len(states)))
        surfaces.append(audit_surface(subject, 0, 8, origin=origin, by_start=True))
    counts = [surface.total(surface.decisions) for surface in surfaces]
    return sum(counts[:16]), sum(counts[16:])


def two_threads(label, model, task, side, **options):
    """Wall-clock seconds, which mean something only while two cores are free."""
    figures = []
    for count in (1, 2):
        torch.set_num_threads(count)
        with threadpool_limits(count):
            start = time.process_time()
            _, wall = timed(
                lambda: neuralese.audit(model, task, history=side, horizon=side, **options),
                time.perf_counter,
            )
            figures.append((wall, (time.process_time() - start) / 2))
    (wall, cpu), (shared_wall, shared_cpu) = figures
    print(
        f"{label}: {wall / shared_wall:.2f}× on the clock, for {shared_cpu / cpu:.2f}× the CPU time"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--threads", action="store_true")
    parser.add_argument("--model", nargs=2, action="append", metavar=("FILE.py:NAME", "TASK"))
    arguments = parser.parse_args()
    full = arguments.full
    torch.manual_seed(0)
    gru, lstm = Stock(nn.GRU), Stock(nn.LSTM)
    neuralese.audit(gru, ONE_START, history=1, horizon=1)  # loads torch.export
    if arguments.threads:
        two_threads("Stock GRU", gru, ONE_START, 11)
        two_threads("Arrays, tanh", noisy_d4(0.04), TASK, 10, dynamics="tanh")
        return
    print("| Model | L = H | Decisions | Errors | `audit` | Torch loop | AALpy | Ratio | Target |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    for reference, task in arguments.model or ():
        subject = load_subject(reference, task)
        side = round(math.log(2 ** (22 if full else 20), subject.machine.letters) / 2)
        compare(reference.rpartition(":")[2], "3×", subject.code.inner, side, full, subject.machine)
    if arguments.model:
        return
    side = 12 if full else 11
    compare("Projective, accurate", "200×", noisy_d4(0.008), 14, full)
    compare("Projective, few errors", "20×", noisy_d4(0.025), side, full)
    compare("Projective, many errors", "20×", noisy_d4(0.04), side, full)
    compare("Projective, random weights", "20×", noisy_d4(1), side, full)
    compare("Black box: projective", "2×", Projective(noisy_d4(0.025)), side - 2, full)
    compare("Black box: GRU", "2×", Opaque(nn.GRU), side - 2, full)
    compare("Stock GRU", "4×", gru, 11, full)
    compare("Stock LSTM", "4×", lstm, 11, full)
    (rectangles, loops), seconds = timed(papers_decisions)
    print(f"\nThe paper's {rectangles:,} + {loops:,} decisions: {seconds:.1f} s")
    options = {"dynamics": "projective", "history": 1000, "horizon": 1000}
    exact = dict.fromkeys(["readout", "initial"], np.eye(8))
    exact["operators"] = np.eye(8)[TASK.transitions].mT
    _, seconds = timed(lambda: neuralese.audit(exact, TASK, **options))
    print(f"A proved model at L = H = 1,000: {seconds:.2f} s")


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1), torch.no_grad():
        main()
