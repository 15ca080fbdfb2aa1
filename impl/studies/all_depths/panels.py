"""The sampled measurements, and the bank that they read. None of them is a proof."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch

from neuralese.impl.audits.patches import operator_patches, state_patches
from neuralese.impl.audits.rollouts import Rollout, episode_alphabets
from neuralese.impl.audits.transports import Pairs, transports
from neuralese.impl.checkpoints.translator import Translator
from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.families import STATES, episode_machine, sample_tables
from neuralese.impl.machines.groups import all_permutations
from neuralese.impl.machines.machine import UNDEFINED, Indices
from neuralese.impl.studies.all_depths.arms import AllDepths, Contender
from neuralese.impl.studies.study import Bank, Row

TRANSLATORS = ("matched", "mismatched_reader", "mismatched_writer", "untranslated", "decoded_label")


def draw_bank(settings: AllDepths, rng: np.random.Generator) -> Bank:
    """Each example has its own pair of permutations, its own start and a word over that pair."""
    examples, wide = settings.examples, settings.coverage_examples
    every = all_permutations(STATES)
    derangements = every[(every != np.arange(STATES)).all(axis=1)]
    return {
        "pairs": sample_tables("arbitrary", examples, rng),
        "fitting_pairs": sample_tables("arbitrary", examples, rng),
        "starts": np.argsort(rng.random((examples, STATES)))[:, :3].T,
        "words": rng.integers(2, size=(examples, max(settings.depths))),
        "prefixes": rng.integers(2, size=(examples, settings.prefix)),
        "suffixes": rng.integers(2, size=(examples, settings.suffix)),
        "fitting_words": rng.integers(2, size=(examples, settings.fitting_depth)),
        "arbitrary": sample_tables("arbitrary", wide, rng),
        "fixed_point_free": rng.choice(derangements, size=(wide, 2)),
        "coverage_starts": rng.integers(STATES, size=wide),
        "coverage_words": rng.integers(2, size=(wide, settings.coverage_depth)),
        "control_seed": rng.integers(2**62, size=1),
    }


def by_depth(contender: Contender, depths: Sequence[int], bank: Bank) -> Iterator[Row]:
    """Random words, and apart from them the identity loop of a permutation and its inverse."""
    pairs, words = bank["pairs"], bank["words"]
    inverses = np.stack([pairs[:, 0], pairs[:, 0].argsort()], axis=1)
    paths = {
        "random_words": (pairs, words),
        "identity_loop": (inverses, np.arange(words.shape[1]) % 2),
    }
    for path, (tables, letters) in paths.items():
        ends = _begin(contender, tables, bank["starts"][0]).along(letters, depths)
        for depth, end in zip(depths, ends, strict=True):
            low = float(np.quantile(end.margins().numpy(), 0.1))
            yield {"path": path, "depth": depth, "accuracy": end.accuracy(), "margin_p10": low}


def by_coverage(contender: Contender, bank: Bank) -> Iterator[Row]:
    for pairs in ("arbitrary", "fixed_point_free"):
        end = _begin(contender, bank[pairs], bank["coverage_starts"]).after(bank["coverage_words"])
        yield {"pairs": pairs, "accuracy": end.accuracy()}


def interventions(source: Contender, target: Contender, bank: Bank) -> Iterator[Row]:
    """Patches in the source after the prefix, and its transport into the target."""
    rng = np.random.default_rng(bank["control_seed"])
    recipient, donor, wrong = (_midway(source, bank, start) for start in range(3))
    slots = bank["prefixes"][:, 0]
    foreign = np.roll(recipient.spelled(slots[:, None])[:, 0], 1)
    fitting = [_begin(side, bank["fitting_pairs"], bank["starts"][0]) for side in (source, target)]
    pairs = Pairs.along(fitting[0], fitting[1], bank["fitting_words"])
    anchors = fitting[1].model.initial()
    experiments = {
        "state_patch": state_patches(recipient, donor, rng, wrong=wrong),
        "operator_patch": operator_patches(recipient, slots, 1 - slots, rng, foreign=foreign),
        "transport": transports(recipient, _midway(target, bank), pairs, rng, embeddings=anchors),
    }
    for experiment, conditions in experiments.items():
        for condition, rollout in conditions.items():
            accuracy = rollout.after(bank["suffixes"]).accuracy()
            yield {"experiment": experiment, "condition": condition, "accuracy": accuracy}


def crossings(
    source: Contender, target: Contender, translators: Sequence[Translator], bank: Bank
) -> Iterator[Row]:
    """The source's states, resumed by the target. A withheld state counts as a wrong answer.

    `translators` are the source's, the target's and a third model's.
    """
    reader, writer, stranger = translators
    sent, resumed = _midway(source, bank), _midway(target, bank)
    latents = sent.vectors.cpu().numpy()
    classes = reader.read(latents)
    states: Mapping[str, tuple[Indices, Floats]] = {
        "matched": _written(writer, classes),
        "mismatched_reader": _written(writer, stranger.read(latents)),
        "mismatched_writer": _written(stranger, classes),
        "untranslated": (classes, latents),
        "decoded_label": (classes, writer.model.initial[sent.logits().argmax(1).cpu().numpy()]),
    }
    for translator, (read, vectors) in states.items():
        end = resumed.holding(torch.tensor(vectors).to(sent.vectors)).after(bank["suffixes"])
        admitted = read != UNDEFINED
        right = (end.margins() > 0).numpy() & admitted
        yield {"translator": translator, "admitted": admitted.mean(), "accuracy": right.mean()}


def _written(translator: Translator, classes: Indices) -> tuple[Indices, Floats]:
    return classes, np.stack([translator.write(label) for label in range(STATES)])[classes]


def _begin(contender: Contender, tables: Indices, starts: Indices) -> Rollout:
    alphabets = episode_alphabets(np.arange(len(tables)))
    return Rollout.begin(contender.bind(tables), episode_machine(tables), starts, alphabets)


def _midway(contender: Contender, bank: Bank, start: int = 0) -> Rollout:
    return _begin(contender, bank["pairs"], bank["starts"][start]).after(bank["prefixes"])
