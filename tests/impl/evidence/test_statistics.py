"""Scores and confidence bounds, against SciPy, against brute force and in simulation."""

import itertools
import math
import re
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from neuralese.impl.evidence.gates import numerics, wording
from neuralese.impl.evidence.gates.selection import MissingRowsError, NonFiniteError
from neuralese.impl.evidence.gates.vacuity import check_not_vacuous
from neuralese.spec.errors import InputError
from tests.impl.evidence.simulated import SCENARIOS, bound, value_of
from tests.impl.evidence.test_gates import contract, values

RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(2, 60)).round(2)
TRUTH, ITEM = X + NOISE > 0, np.arange(60)
MEAN = {"mean": "x"}
LEAD = {"difference": [{"mean": "x", "where": {"arm": arm}} for arm in (0, 1)]}
ARM = np.arange(2)[:, None]


def interval(value, units=("item",), **columns):
    return [value_of(bound(side, value, units), **columns)[0] for side in ("lower", "upper")]


def test_arithmetic():
    half, rows = {"mean": "ok"}, {"count": "rows", "by": ["seed"]}
    assert values({"sum": [half, rows, "0.25"]}) == [Fraction(19, 4)] * 2
    assert values({"product": [{"constant": -3}, half, rows]}) == [-6, -6]
    assert values({"difference": [1, {"ratio": [half, 4]}]}) == [Fraction(7, 8)]


def test_standard_deviation():
    assert value_of({"std": "x"}, x=X) == pytest.approx(np.std(X, ddof=1), rel=1e-14)
    assert values({"std": "x", "by": ["seed"]}, x=[0.1, 0.1, 0.1, 0.7] * 2) == [Fraction(3, 10)] * 2
    with pytest.raises(MissingRowsError, match="needs two values"):
        value_of({"std": "x", "by": ["item"]}, x=X, item=ITEM)


def test_scores_of_a_classifier():
    halves = ITEM % 2
    for half in (0, 1):
        x, truth = X[halves == half].round(0), TRUTH[halves == half]
        hits = np.sum((x > 0) & truth)
        precision, recall = hits / np.sum(x > 0), hits / truth.sum()
        wins = stats.mannwhitneyu(x[truth], x[~truth]).statistic
        for score, column, expected in [
            ("precision", "said", precision),
            ("recall", "said", recall),
            ("f1", "said", stats.hmean([precision, recall])),
            ("auc", "x", wins / truth.sum() / (~truth).sum()),
        ]:
            value = {score: column, "truth": "y", "by": ["half"]}
            columns = {"x": X.round(0), "said": X.round(0) > 0, "y": TRUTH, "half": halves}
            assert value_of(value, **columns)[half] == pytest.approx(expected, rel=1e-14)


def test_classes_by_name_and_scores_without_a_value():
    said, truth = (np.array(list(letters), dtype=object) for letters in ("aabc", "abbb"))
    value = {"recall": "said", "truth": "y"}
    assert value_of(value | {"positive": "b"}, said=said, y=truth) == 1 / 3
    with pytest.raises(NonFiniteError, match="no row counts towards the recall"):
        value_of(value | {"positive": "c"}, said=said, y=truth)
    with pytest.raises(NonFiniteError, match="both classes"):
        value_of({"auc": "x", "truth": "y"}, x=X, y=np.True_)
    with pytest.raises(InputError, match="name its positive class"):
        value_of(value, said=said, y=truth)


@pytest.mark.parametrize("k", [1, 2, 5])
def test_pass_at_k_is_the_share_of_subsets_with_a_right_sample(k):
    right = (X > 0.8).reshape(12, 5)
    subsets = [any(some) for problem in right for some in itertools.combinations(problem, k)]
    value, item = {"pass_at_k": "x", "k": k, "per": ["item"]}, ITEM[:12, None]
    assert value_of(value, x=right, item=item) == pytest.approx(np.mean(subsets), rel=1e-14)
    with pytest.raises(MissingRowsError, match="needs 6 samples, and item=0 has 5"):
        value_of(value | {"k": 6}, x=right, item=item)


@pytest.mark.parametrize("freedom", [1, 2, 100, 3000, 10_000])
@pytest.mark.parametrize("risk", ["0.25", "0.05", "0.000001"])
def test_quantiles_match_scipy(freedom, risk):
    t, ratio = stats.t.isf(float(risk), freedom), freedom / stats.chi2.ppf(float(risk), freedom)
    assert numerics.student(Fraction(risk), freedom) == pytest.approx(t, rel=1e-8)
    if freedom <= 100:
        found = numerics.deviation_ratio(Fraction(risk), freedom)
        assert found == pytest.approx(ratio**0.5, rel=1e-8)


@pytest.mark.parametrize(("right", "n"), [(0, 20), (1, 20), (14, 20), (20, 20), (9990, 10_000)])
def test_a_proportion_gets_the_exact_bound_however_often_its_rows_are_repeated(right, n):
    exact = stats.binomtest(right, n).proportion_ci(0.9)
    for repeats in (1, 3):
        item = np.arange(n).repeat(repeats)
        assert interval(MEAN, x=item < right, item=item) == pytest.approx(exact, abs=1e-9)


def test_a_symmetric_lead_gets_the_paired_t_bound():
    lead = np.concatenate([ITEM[:30], -ITEM[:30]]) / 100 + 0.1
    x = np.array([10 * X + lead, 10 * X])
    expected = stats.ttest_rel(*x).confidence_interval(0.9)
    assert interval(LEAD, x=x, item=ITEM, arm=ARM) == pytest.approx(expected, rel=1e-7)
    low, high = interval(LEAD, ("arm", "item"), x=x, item=ITEM, arm=ARM)
    welch = stats.ttest_ind(*x, equal_var=False).confidence_interval(0.9)
    assert 1 <= (high - low) / (welch.high - welch.low) < 1.06


def test_clusters_and_inner_means_are_the_same_draws():
    columns = {"x": X.reshape(3, 20), "seed": np.arange(3)[:, None], "item": ITEM[:20]}
    per_item = interval(MEAN, x=X.reshape(3, 20).mean(0), item=ITEM[:20])
    for value in (MEAN, *({"mean": MEAN | {"by": [name]}} for name in ("seed", "item"))):
        assert interval(value, **columns) == pytest.approx(per_item, rel=1e-9)
    assert interval({"sum": "x"}, **columns) == pytest.approx(60 * np.array(per_item), rel=1e-9)
    scaled = interval({"sum": [{"product": [-2, MEAN]}, 1]}, **columns)
    assert scaled == pytest.approx([1 - 2 * end for end in per_item[::-1]], rel=1e-9)


@pytest.mark.parametrize("q", [0.1, 0.5, 0.8])
def test_a_quantile_gets_the_exact_order_statistics(q):
    exact = stats.quantile_test(X, p=q).confidence_interval(0.9)
    for repeats in (1, 3):
        columns = {"x": X.repeat(repeats), "item": ITEM.repeat(repeats)}
        assert interval({"quantile": "x", "q": str(q)}, **columns) == list(exact)


def test_the_auc_is_near_the_bootstrap():
    def area(x, truth, axis):
        ranks, n = stats.rankdata(x, axis=axis), truth.sum(axis)
        return ((ranks * truth).sum(axis) - n * (n + 1) / 2) / (n * (truth.shape[axis] - n))

    x, noise = np.random.default_rng(1).normal(size=(2, 400))
    truth, rng = x + 2 * noise > 0, np.random.default_rng(2)
    found = stats.bootstrap(
        (x, truth), area, paired=True, confidence_level=0.9, n_resamples=2000, random_state=rng
    )
    ours = interval({"auc": "x", "truth": "y"}, x=x, y=truth, item=np.arange(400))
    assert ours == pytest.approx(found.confidence_interval, abs=0.005)


def test_agreement_on_few_items_is_no_certainty():
    same = np.array([TRUTH, TRUTH])
    unseen = 1 - 0.05 ** (1 / 60)
    assert interval(LEAD, x=same, item=ITEM, arm=ARM) == pytest.approx([-unseen, unseen])
    arm = (np.arange(1010) >= 10) * 1
    perfect = np.concatenate([np.ones(10), np.arange(1000) % 10]) > 0
    assert interval(LEAD, x=perfect, item=np.arange(1010), arm=arm)[0] < -0.15


def test_extremes_over_groups_share_the_risk_only_where_they_must():
    columns = {"x": X.reshape(3, 20), "seed": np.arange(3)[:, None], "item": ITEM[:20]}
    each = MEAN | {"by": ["seed"]}
    alone, shared = (
        value_of(bound("lower", each, confidence=c), **columns) for c in ("0.97", "0.99")
    )
    for name, expected in [("min", alone.min()), ("max", shared.max())]:
        assert value_of(bound("lower", {name: each}, confidence="0.97"), **columns) == expected
    low, high = interval({"std": each}, **columns)
    assert low == 0 < value_of({"std": each}, **columns) < high
    median = {"quantile": "x", "q": "0.5"}
    low, high = interval({"product": [median, -1]}, **columns)
    assert low < -np.median(X) < high


@pytest.mark.parametrize(
    ("value", "items", "error", "message"),
    [
        (MEAN, ITEM * 0, MissingRowsError, "needs two units"),
        ({"quantile": "x", "q": "0.01"}, ITEM, MissingRowsError, "too few units"),
        ({"ratio": [1, {"difference": [MEAN, "0.07"]}]}, ITEM, MissingRowsError, "could be zero"),
        ({"min": "x"}, ITEM, InputError, "bound a quantile"),
        (MEAN | {"by": ["item"]}, ITEM, ValueError, "each group has only one"),
        (bound("upper", MEAN), ITEM, ValueError, "cannot hold another"),
    ],
)
def test_no_bound_is_made_up(value, items, error, message):
    with pytest.raises(error, match=message):
        interval(value, x=X, item=items)


def test_huge_values_give_no_bound():
    with pytest.raises(NonFiniteError, match="too large"):
        interval({"std": "x"}, x=X * 1e300, item=ITEM)


def test_sums_do_not_depend_on_their_order():
    terms = RNG.normal(size=5000) * 10.0 ** RNG.integers(-12, 12, size=5000)
    group = np.zeros(5000, dtype=np.intp)
    found = {numerics.sums(RNG.permutation(terms), group, 1)[0] for _ in range(20)}
    assert len(found) == 1
    assert found.pop() == pytest.approx(math.fsum(terms), rel=1e-15)


PINNED = [
    (LEAD, ["-0x1.2844541f60cdap-4", "0x1.8683275b36239p-6"]),
    ({"mean": "y"}, ["0x1.9c93635755fd1p-2", "0x1.dc7f704ff620ep-2"]),
    ({"std": "x"}, ["0x1.fc4c454973e62p-3", "0x1.6a24b51e8d16cp-2"]),
    ({"auc": "x", "truth": "y"}, ["0x1.9f3b85e1da59cp-2", "0x1.163dfa2a58f50p-1"]),
    ({"ratio": [MEAN, {"mean": "y"}]}, ["0x1.f7b9e05638619p-1", "0x1.42f26c47180c1p+0"]),
    (
        {"count": "rows", "where": {"x": {"above": "0.98"}}},
        ["0x1.c7d90dbb54da0p-4", "0x1.0bad463799772p+4"],
    ),
    ({"mean": {"max": "y", "by": ["item"]}}, ["0x1.e062494dc8000p-1", "0x1.0000000000000p+0"]),
]


@pytest.mark.parametrize(("value", "expected"), PINNED)
def test_stored_verdicts_rest_on_these_very_bits(value, expected):
    row = np.arange(240)
    columns = {"x": row**3 % 101 / 101, "y": row**2 % 7 < 2, "arm": row % 2, "item": row // 2 % 47}
    for order in (row, row[::-1], row * 77 % 240):
        found = interval(value, **{name: column[order] for name, column in columns.items()})
        assert [float(end).hex() for end in found] == expected


@pytest.mark.parametrize("studies", [200, pytest.param(4000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", SCENARIOS)
def test_coverage(name, studies):
    """Within three standard errors of 95%, or of 92.5% for a skewed mean."""
    nominal = 0.925 if re.match("Mean of .*(exponential|log-normal)", name) else 0.95
    error = math.sqrt(nominal * (1 - nominal) / studies)
    assert min(SCENARIOS[name].coverage(studies)) >= nominal - 3 * error


def test_new_values_read_as_sentences_and_can_be_vacuous():
    score = {"f1": "tag", "truth": "arm", "positive": "a"}
    solved = {"pass_at_k": "ok", "k": 2, "per": ["n"]}
    value = bound("lower", {"product": [{"sum": [score, solved]}, "0.5"]}, ["n"], "0.975")
    made = contract({"check": {"value": value, "above": 1}})
    assert wording.quantity(made.gates[0].check.value) == (
        "97.5% lower bound on (((f1 of tag against arm for the class a) + (pass@2 of ok per n)) "
        "× 0.5) over draws of n"
    )
    for vacuous in (made, contract({"check": {"value": 2, "above": 1}})):
        with pytest.raises(InputError, match="can never"):
            check_not_vacuous(vacuous)
