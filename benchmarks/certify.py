"""How tight `certify` brackets trained models, beside 10,000 random words.

python benchmarks/certify.py [FIRST_SEED] [SEEDS]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

import neuralese
from neuralese.impl.graphs.model import array_model
from neuralese.impl.machines.families import GENERATORS, episode_machine, sample_tables
from neuralese.impl.machines.load import load_task
from neuralese.impl.models.states import map_state
from neuralese.impl.training.curriculum import Curriculum, conjugates
from neuralese.impl.training.recipe import Architecture, Recipe
from neuralese.impl.training.trainer import Arm, train

PROJECTIVE = {
    "d=8, the paper's recipe": (
        Architecture(dynamics="projective"),
        Recipe(steps=1600, batch=256, rate=0.001),
    ),
    "d=12": (
        Architecture(dynamics="projective", dimension=12, start="unit"),
        Recipe(steps=1600, batch=128, rate=0.002, clip=5),
    ),
    "d=8, trained longer": (
        Architecture(dynamics="projective"),
        Recipe(steps=4000, batch=128, rate=0.003, schedule="cosine", lengths=(1, 2, 3, 4, 8)),
    ),
}
RANDOM_WORDS = 10_000
RANDOM_LENGTH = 20_000
CELL_BUDGET = 4


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names):
    row(*names)
    row(*["---"] * len(names))


def timed(function, *arguments, **options):
    began = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - began


def first_random_failure(model, machine, rng):
    """The shortest wrong prefix of 10,000 random words, by plain stepping in torch."""
    rows = rng.integers(len(machine.starts), size=RANDOM_WORDS)
    latents, states = model.initial()[rows], machine.starts[rows]
    for length in range(1, RANDOM_LENGTH):
        letters = rng.integers(machine.letters, size=RANDOM_WORDS)
        latents, states = model.step(latents, torch.tensor(letters)), machine.step(states, letters)
        if (model.readout(latents).numpy().argmax(1) != machine.observe(states)).any():
            return length
    return RANDOM_LENGTH


def projective_table(seeds):
    header("Model", "Seed", "K", "W", "W/K", "Random words", "W/random", "Seconds")
    curriculum = Curriculum(conjugates(GENERATORS["d4"]))
    for name, (architecture, recipe) in PROJECTIVE.items():
        families = train(Arm(architecture, recipe, curriculum), seeds)
        for seed, family in zip(seeds, families, strict=True):
            rng = np.random.default_rng(seed)
            tables = sample_tables("d4", 1, rng)[0]
            model, machine = family.bind(tables), episode_machine(tables)
            named = {
                "operators": model.operators,
                "readout": model.decoder,
                "initial": model.starts,
            }
            result, seconds = timed(neuralese.certify, array_model("projective", named), machine)
            proved, broken = result.proved_depth, len(result.witness.word)
            random = first_random_failure(model, machine, rng)
            ratios = f"{broken / proved:.2f}", random, f"{broken / random:.2f}"
            row(name, seed, proved, broken, *ratios, f"{seconds:.1f}")


def scatter(latents, states):
    """The mean squared distance of a latent state from the mean of its task state."""
    groups = (latents[torch.tensor(states == state)] for state in np.unique(states))
    return sum((group - group.mean(0)).square().sum() for group in groups) / states.size


def run(cell, words, noise):
    """The top layer's states, with noise added to the memory after every second letter."""
    latents, memory = [], None
    for pair in torch.eye(2)[torch.tensor(words)].split(2):
        output, memory = cell(pair, memory)
        latents.append(output)
        memory = map_state(lambda part: part + noise * torch.randn_like(part), memory)
    return torch.cat(latents)


def trained_cell(kind, machine, seed, *, hardened):
    """16 units, trained on words of up to 12 letters; if `hardened`, with noise and `scatter`."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    cell, head = kind(2, 16), torch.nn.Linear(16, len(machine.classes))
    optimiser = torch.optim.Adam([*cell.parameters(), *head.parameters()], 0.02)
    for step in range(500):
        words = (rng.random((4 if step < 100 else 12, 64)) < rng.beta(0.5, 0.5, 64)).astype(int)
        states = [machine.starts.repeat(64)]
        for letters in words:
            states.append(machine.step(states[-1], letters))
        hardening = hardened and step >= 200
        latents, states = run(cell, words, 0.3 * hardening), np.array(states[1:])
        targets = torch.tensor(machine.observe(states)).flatten()
        loss = torch.nn.functional.cross_entropy(head(latents).flatten(0, 1), targets)
        if hardening:
            loss = loss + 0.2 * scatter(latents[1::2], states[1::2])
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(cell.parameters(), 1)
        optimiser.step()
    return neuralese.from_recurrent(cell, head)


def cell_table(seeds, folder):
    header("Model", "Task", "Seed", "Verdict", "K", "W", "Seconds", "Check, seconds")
    cells = [("GRU", False), ("RNN", True), ("GRU", True), ("LSTM", True)]
    for task in ("parity", "tomita-4"):
        for kind, hardened in cells:
            for seed in seeds:
                machine, out = load_task(task), folder / "certificate.json"
                model = trained_cell(getattr(torch.nn, kind), machine, seed, hardened=hardened)
                result, seconds = timed(neuralese.certify, model, task, budget=CELL_BUDGET, out=out)
                checked = "–"
                if result.proved_depth == "all":
                    verdict, spent = timed(neuralese.check, out, model, task)
                    checked = f"{spent:.2f}" if verdict.valid else "rejected"
                broken = len(result.witness.word) if result.witness else "–"
                name = kind + ", hardened" * hardened
                figures = result.proved_depth, broken, f"{seconds:.1f}", checked
                row(name, task, seed, result.verdict, *figures)


def main(first=200, count=2):
    torch.set_num_threads(1)
    seeds = list(range(first, first + count))
    projective_table(seeds)
    print()
    with tempfile.TemporaryDirectory() as folder:
        cell_table(seeds[:1], Path(folder))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
