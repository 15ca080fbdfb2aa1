from itertools import islice

import numpy as np
import pytest

from neuralese.impl.machines.families import GENERATORS, episode_machine
from neuralese.impl.machines.groups import all_permutations
from neuralese.impl.training import words
from neuralese.impl.training.curriculum import Curriculum, action, conjugates
from neuralese.impl.training.recipe import Recipe
from neuralese.impl.training.splits import belongs, stays_in_train
from neuralese.spec.errors import InputError

POOL = conjugates(GENERATORS["d4"])


def examples(curriculum):
    recipe = Recipe(steps=8, batch=20, rate=1)
    for batch in islice(curriculum.batches(recipe, [np.random.default_rng(0)], "cpu"), 8):
        parts = batch.tables.transpose(1, 2), batch.words, batch.starts, batch.targets
        yield from zip(*(part[0].numpy() for part in (*parts, batch.composed)), strict=True)


def test_the_pool_is_every_relabelling_of_d4():
    assert len(np.unique(POOL, axis=0)) == 40_320 // 8
    for first, second in words.EQUAL_WORDS:
        assert (action(POOL, words.letters(first)) == action(POOL, words.letters(second))).all()


def test_targets_are_the_machines_answers():
    drawn = list(examples(Curriculum(POOL)))
    assert {len(word) for _, word, *_ in drawn} == {1, 2, 3, 4}
    assert {int(start) for _, _, start, *_ in drawn} == set(range(8))
    for tables, word, start, target, composed in drawn:
        answers = episode_machine(tables).run(np.arange(8), np.tile(word, (8, 1)))
        assert answers[start] == target and (answers == composed).all()


def test_withheld_words_are_counted_as_in_the_paper_and_never_drawn():
    assert sum(not words.is_withheld(word) for word in words.words_through(4)) == 20
    assert sum(map(words.is_withheld, words.words_through(8))) == 171
    curriculum = Curriculum(POOL, lambda _, word: not words.is_withheld(word))
    assert not any(words.is_withheld(word) for _, word, *_ in examples(curriculum))


def test_the_split_has_its_sizes_and_no_subword_leaves_train():
    sizes = [belongs(all_permutations(8), part).sum() for part in ("train", "development", "test")]
    assert sizes == [24_192, 8_064, 8_064]
    for tables, word, *_ in examples(Curriculum(POOL[::31], stays_in_train)):
        for end in range(1, len(word) + 1):
            assert all(belongs(action(tables, word[at:end]), "train") for at in range(end))


def test_a_curriculum_without_examples_is_refused():
    with pytest.raises(InputError, match="no word of length 1"):
        next(examples(Curriculum(POOL, lambda _, word: False)))
