"""How `certify` does on models that it trains afresh, beside 10,000 random words.

python benchmarks/certify.py [--seeds 300 301] [--tasks parity mod-5] [--budget 60] [--projective]
"""

import argparse
import time
from itertools import product

import numpy as np
import torch

import neuralese
from neuralese.impl.attacks.campaign import Campaign
from neuralese.impl.attacks.target import Target
from neuralese.impl.graphs.model import array_model
from neuralese.impl.machines.families import GENERATORS, episode_machine, sample_tables
from neuralese.impl.machines.load import load_task
from neuralese.impl.models.subject import load_subject
from neuralese.impl.provers.bracket import bracket
from neuralese.impl.runtime.budget import Budget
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
RANDOM_CELL_LENGTH = 256
TRAINED_LENGTH = 24
RIGHT_IN_A_ROW = 100
MOST_STEPS = 3000


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names):
    row(*names)
    row(*["---"] * len(names))


def timed(function, *arguments, **options):
    began = time.process_time()
    return function(*arguments, **options), time.process_time() - began


def first_random_failure(model, machine, rng, longest=RANDOM_LENGTH):
    """The shortest wrong prefix of 10,000 random words, by plain stepping."""
    rows = rng.integers(len(machine.starts), size=RANDOM_WORDS)
    latents, states = model.initial()[rows], machine.starts[rows]
    for length in range(1, longest):
        letters = rng.integers(machine.letters, size=RANDOM_WORDS)
        latents, states = model.step(latents, torch.tensor(letters)), machine.step(states, letters)
        if (np.asarray(model.readout(latents)).argmax(1) != machine.observe(states)).any():
            return length
    return None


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
            random = first_random_failure(model, machine, rng) or RANDOM_LENGTH
            ratios = f"{broken / proved:.2f}", random, f"{broken / random:.2f}"
            row(name, seed, proved, broken, *ratios, f"{seconds:.1f}")


def trained_cell(kind, machine, seed, units):
    """Trained until 100 batches of uniform words in a row are right; None if they never are."""
    torch.manual_seed(seed)
    rng, right = np.random.default_rng(seed), 0
    cell, head = kind(machine.letters, units), torch.nn.Linear(units, len(machine.classes))
    weights = [*cell.parameters(), *head.parameters()]
    optimiser = torch.optim.Adam(weights, 0.01)
    for step in range(MOST_STEPS):
        words = rng.integers(machine.letters, size=(min(TRAINED_LENGTH, 4 + step // 8), 64))
        states = [machine.starts.repeat(64)]
        for letters in words:
            states.append(machine.step(states[-1], letters))
        logits = head(cell(torch.eye(machine.letters)[torch.tensor(words)])[0]).flatten(0, 1)
        targets = torch.tensor(machine.observe(np.array(states[1:]))).flatten()
        right = (right + 1) * (len(words) == TRAINED_LENGTH and logits.argmax(1).equal(targets))
        if right == RIGHT_IN_A_ROW:
            return neuralese.from_recurrent(cell.requires_grad_(False), head.requires_grad_(False))
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits, targets).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1)
        optimiser.step()
    return None


def first_witness_seconds(arrays, machine):
    target = Target(load_subject(arrays, machine), Budget.of(None))
    campaign, began = Campaign(target), time.process_time()
    while not (target.best or target.budget.passed):
        campaign.run(target.budget.share(1, 0.005))
    return time.process_time() - began


def cell_table(seeds, tasks, units, budget):
    header("Model", "Task", "Seed", "Verdict", "K", "W", "First witness", "Random words", "Seconds")
    for task, kind, seed in product(tasks, ("GRU", "LSTM"), seeds):
        machine = load_task(task)
        if (model := trained_cell(getattr(torch.nn, kind), machine, seed, units)) is None:
            row(kind, task, seed, "not learned", *"–" * 5)
            continue
        arrays = load_subject(model, machine).arrays
        work = Budget.of(budget).left  # without the cap, so that the load changes nothing
        found, seconds = timed(bracket, load_subject(arrays, machine), Budget(work))
        verdict = f"proved ({found.method})" if found.proved == np.inf else "undecided"
        broken = first = random = "–"
        if found.witness:
            verdict, broken, rng = "refuted", len(found.witness.word), np.random.default_rng(seed)
            first = f"{first_witness_seconds(arrays, machine):.2f}"
            random = (
                first_random_failure(found.subject.model, machine, rng, RANDOM_CELL_LENGTH)
                or "none"
            )
        proved = "all" if found.proved == np.inf else found.proved
        row(kind, task, seed, verdict, proved, broken, first, random, f"{seconds:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[300])
    parser.add_argument("--tasks", nargs="+", default=["parity", "tomita-4"])
    parser.add_argument("--units", type=int, default=32)
    parser.add_argument("--budget", type=float)
    parser.add_argument("--projective", action="store_true", help="the paper's models instead")
    options = parser.parse_args()
    torch.set_num_threads(1)
    if options.projective:
        projective_table(options.seeds)
    else:
        cell_table(options.seeds, options.tasks, options.units, options.budget)


if __name__ == "__main__":
    main()
