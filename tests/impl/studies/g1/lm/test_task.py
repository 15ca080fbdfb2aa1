import numpy as np
import pytest

from neuralese.impl.studies.g1.lm import task
from neuralese.impl.studies.g1.lm.task import PERMUTATIONS, TEST_POOL, WORDS, Problems
from neuralese.impl.studies.g1.lm.wording import NUMERALS, TALLY
from neuralese.spec.errors import InputError


def rule(*images):
    return PERMUTATIONS.tolist().index(list(images))


def test_a_problem_worked_by_hand():
    cycle, reverse = rule(1, 2, 0, 4, 5, 3), rule(5, 4, 3, 2, 1, 0)
    problems = Problems(np.array([[cycle, cycle, 0]]), np.array([3]), np.array([reverse]))
    assert problems.paths.tolist() == [[3, 4, 5, 5]]
    assert TALLY.problems(problems) == ["Rule: 0>1 1>2 2>0 3>4 4>5 5>3. Steps: move move. Start: 3"]
    assert TALLY.queries(problems.code)[2].startswith("Code: 0 F, 1 E, 2 D, 3 C, 4 B, 5 A.")
    assert [WORDS[answer] for answer in problems.answers()[0]] == ["five", "odd", "A"]


def test_the_first_rule_of_a_stream_acts_first():
    word = np.array([[rule(1, 0, 2, 3, 4, 5), rule(0, 2, 1, 3, 4, 5)]])
    assert Problems(word, np.array([0]), np.array([1])).final.tolist() == [2]


def test_the_pools_share_nothing_and_lack_the_identity():
    pools = np.concatenate([task.TRAINING_POOL, task.VALIDATION_POOL, TEST_POOL])
    assert sorted(pools) == list(range(1, 720))


@pytest.mark.parametrize("draw", [task.draw_problems, task.draw_streams])
def test_draws_are_balanced_and_stay_in_their_pool(draw):
    problems = draw(480, task.UNSEEN_DEPTHS, TEST_POOL, np.random.default_rng(0))
    cells, counts = np.unique([problems.depth, problems.final], axis=1, return_counts=True)
    assert set(cells[0]) == {6, 7, 8, 9, 10}
    assert counts.tolist() == [16] * 30
    assert set(problems.word.ravel()) | set(problems.code) <= {0, *TEST_POOL}


def test_a_whole_pool_gives_distinct_problems_and_no_more():
    most, rng = 30 * len(TEST_POOL), np.random.default_rng(0)
    problems = task.draw_problems(most, task.TRAINED_DEPTHS, TEST_POOL, rng)
    assert len(set(TALLY.problems(problems))) == most
    with pytest.raises(InputError, match="only 4,290 problems"):
        task.draw_problems(most + 30, task.TRAINED_DEPTHS, TEST_POOL, rng)
    with pytest.raises(InputError, match="multiple of 30"):
        task.draw_problems(100, task.TRAINED_DEPTHS, TEST_POOL, rng)


def test_donors_are_a_shuffle_that_changes_every_answer():
    rng = np.random.default_rng(1)
    problems = task.draw_problems(90, task.TRAINED_DEPTHS, TEST_POOL, rng)
    donors = task.incompatible_donors(problems.final, rng)
    assert sorted(donors) == list(range(90))
    assert (problems.answers(problems.final[donors]) != problems.answers()).all()


def test_the_papers_wording_has_a_numeral_and_thirteen_labels():
    problems = Problems(np.ones((1, 10), dtype=int), np.array([3]), np.array([0]))
    assert NUMERALS.problems(problems) == ["Rule: 0>0 1>1 2>2 3>3 4>5 5>4. Start: 3. Steps: 10."]
    assert sorted("".join(NUMERALS.labels).split()) == list("012345ABCDEFO")
