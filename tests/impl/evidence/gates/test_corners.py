"""Corners of the gate evaluator in which a planted fault would otherwise go unseen."""

from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq

from neuralese.impl.evidence.gates import wording
from neuralese.impl.evidence.gates.quantities import evaluate
from neuralese.impl.evidence.gates.references import check_references
from neuralese.impl.evidence.gates.vacuity import check_not_vacuous
from neuralese.impl.evidence.gates.verdicts import amended, judge, stops_study
from neuralese.spec.contract import Amendment
from neuralese.spec.errors import InputError
from neuralese.spec.quantities import Limits
from tests.impl.evidence.test_gates import (
    COLUMNS,
    FAILS,
    HOLDS,
    by_seed,
    contract,
    outcome,
    tables,
    values,
)

TABLE = {"columns": COLUMNS, "rows": 8}
STAGED = {"t": TABLE, "c": TABLE | {"stage": "calibration"}}
REPORTED = {"source": "A paper", "status": "complete"}


def on(table, **bounds):
    return {"value": {"mean": "ok", "table": table}} | bounds


def test_a_ratio_divides():
    assert values({"ratio": [{"sum": "ok"}, {"count": "rows"}]}) == [Fraction(1, 2)]
    found = outcome({"value": {"ratio": [{"sum": "ok"}, {"min": "n"}]}, "above": 0})
    assert found.detail == "not finite: the divisor is zero for all rows"


@pytest.mark.parametrize("order", [1, -1])
def test_a_pair_keeps_the_groups_of_its_grouped_side(order):
    made = contract(
        {"check": {"value": {"ratio": [by_seed("a"), {"max": "n"}][::order]}, "above": 0}}
    )
    assert evaluate(made.gates[0].check.value, made, tables(made)).label(1) == "seed=2"


def test_partners_must_agree_in_every_key():
    sides = [by_seed(arm, by=["seed", "tag"]) for arm in "ab"]
    assert outcome({"value": {"difference": sides}, "below": 9}).outcome == "indeterminate"


def test_a_filter_on_seeds_leaves_no_empty_group():
    assert values({"count": "rows", "where": {"seed": 1}, "by": ["seed"]}) == [4]


def test_a_filter_matches_the_same_number_in_any_spelling():
    assert values({"count": "rows", "where": {"n": "3.0"}}) == [1]
    assert values({"count": "rows", "where": {"x": True}}, x=[1, 0] * 4) == [4]
    assert values({"count": "rows", "where": {"x": "0.69999999999999999999"}}) == [0]


def test_a_non_finite_key_never_passes():
    keyed = {"t": TABLE | {"key": ["x"]}}
    made = contract(
        {"check": {"value": {"count": "rows", "where": {"x": 1}}, "above": 0}}, tables=keyed
    )
    assert judge(made, tables(made, x=[1, 2, 3, np.nan, 1, 5, 6, 7]))[0].outcome == "fail"


def test_the_detail_shows_each_part_and_the_range_of_the_groups():
    spread = {"value": by_seed("a"), "above": 0, "below": 1}
    assert outcome({"all": [{"any": [HOLDS, FAILS]}, spread]}).detail == (
        "0.5 (needs ≥ 0.5) or 0.5 (needs > 0.5); 0.5 to 1 (needs > 0 and < 1: 1 of 2 do, 2 must)"
    )


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (fmpq(10**15 - 1), "999999999999999"),
        (fmpq(10**15), "1.00000e+15"),
        (fmpq(2, 3), "0.666667"),
        (1 + fmpq(1, 3 * 10**7), "1.00000003333"),
        (1 + fmpq(1, 3 * 10**13), "1.00000000000003333"),
        (1 + fmpq(1, 3 * 10**30), "1." + "0" * 30 + "3" * 9),
    ],
)
def test_a_number_gets_the_digits_that_tell_it_from_its_limit(value, shown):
    assert wording.number(value, Limits(at_most=1)) == shown


def test_a_check_reads_as_a_sentence():
    where = {"arm": ["a", "b"], "x": {"at_most": 1}, "ok": True}
    middle = {"quantile": "x", "q": "0.5", "table": "t", "where": where, "by": ["seed", "arm"]}
    lead = {"difference": [{"max": {"ratio": [middle, {"count": "rows"}]}}, {"sum": "n"}]}
    check = {"any": [{"all": [HOLDS, HOLDS]}, {"value": lead, "equals": 0, "k_of_n": [1, 2]}]}
    assert wording.condition(contract({"check": check}).gates[0].check) == (
        "[[mean of ok ≥ 0.5] and [mean of ok ≥ 0.5]] or [(max of ((0.5 quantile of x in t where "
        "arm = a|b, x ≤ 1, ok = True by seed, arm) ÷ (count of rows))) − (sum of n) = 0 "
        "in 1 of 2 groups]"
    )


@pytest.mark.parametrize("change", [{"check": None}, {"reported": "pass"}])
def test_an_amendment_cannot_bring_an_outcome_in_place_of_a_check(change):
    made = contract({"check": HOLDS})
    added = made.gates[0].model_copy(update={"id": "later"} | change)
    with pytest.raises(InputError, match="a measured gate needs a check"):
        check_references(amended(made, Amendment.model_construct(gates=(added,))))


def test_among_several_tables_a_gate_names_its_own():
    with pytest.raises(InputError, match="say which table"):
        check_references(contract({"check": HOLDS}, tables=STAGED))


def test_only_a_registered_calibration_gate_that_does_not_pass_stops_a_study():
    made = contract(
        {"check": on("c", at_least="0.5")},
        {"check": on("c", above="0.5")},
        {"check": on("c", above="0.5"), "post_hoc": True},
        {"check": {"all": [on("c", above=0), on("t", above=0)]}},
        tables=STAGED,
    )
    gates = judge(made, {"c": tables(made)["t"]})
    assert [gate.stage for gate in gates] == ["calibration"] * 3 + ["evaluation"]
    assert [stops_study(gate, made) for gate in gates] == [False, True, False, False]
    waiting = gates[-1]
    assert (waiting.on_values, waiting.basis) == ("not_evaluated", "no_observations")
    assert (waiting.detail, waiting.blocked_by) == ("no observations", ("g1",))


def test_a_gate_without_figures_is_reported_only():
    made = contract(
        {"reported": "fail"}, {"reported": "not_evaluated"}, reported=REPORTED, tables={}
    )
    assert [(gate.outcome, gate.basis, gate.detail) for gate in judge(made, {})] == [
        ("fail", "reported_only", "reported only"),
        ("not_evaluated", "no_observations", "no observations"),
    ]


def test_an_amendment_adds_post_hoc_gates():
    made, later = contract({"check": FAILS}), contract({"check": HOLDS, "id": "later"})
    whole = amended(made, Amendment.model_construct(gates=later.gates))
    assert [(gate.id, gate.timing) for gate in judge(whole, tables(made))] == [
        ("g0", "registered"),
        ("later", "post_hoc"),
    ]


def of(reduction, column, **more):
    return {reduction: column} | more


def x_where(wanted):
    return of("mean", "x", where={"x": wanted})


OK, N, X, ROWS = of("max", "ok"), of("max", "n"), of("mean", "x"), {"count": "rows"}
FRACTIONAL = {"above": 0, "below": 1}


@pytest.mark.parametrize(
    ("value", "bounds", "never"),
    [
        (X, {"above": "1e90"}, None),
        (X, {"below": "-1e90"}, None),
        (of("min", "x"), FRACTIONAL, None),
        (of("min", "n"), FRACTIONAL, "pass"),
        (of("mean", "n"), FRACTIONAL, None),
        (N, {"above": 2, "below": 4}, None),
        (N, {"above": "2.5", "below": "3.5"}, None),
        (ROWS | {"where": {"ok": True}}, FRACTIONAL, "pass"),
        (ROWS | {"by": ["arm"]}, {"at_least": 2}, None),
        (ROWS | {"by": ["arm"]}, {"at_least": 1}, "fail"),
        (of("sum", of("min", "seed", by=["arm"])), {"at_least": 2}, None),
        (of("mean", "seed"), {"above": 1}, None),
        (of("mean", "seed"), {"below": 2}, None),
        ({"difference": [X, X]}, {"equals": 0}, "fail"),
        ({"ratio": [X, X]}, {"equals": 1}, "fail"),
        ({"difference": [OK, of("min", "seed")]}, {"above": 0}, "pass"),
        ({"difference": [N, OK]}, FRACTIONAL, "pass"),
        ({"difference": [N, X]}, FRACTIONAL, None),
        ({"ratio": [N, X]}, {"below": 0}, None),
        ({"ratio": [N, OK]}, {"below": 1}, None),
        (x_where({"equals": 1}), {"equals": 1}, "fail"),
        (x_where({"at_most": 1}), {"above": 1}, "pass"),
        (x_where({"at_most": 1}), {"at_least": 1}, None),
        (x_where({"above": 1}), {"below": 2}, None),
        (x_where({"above": 2, "below": 1}), {"below": 2}, "pass"),
        (of("mean", "x", by=["arm"]), {"above": 0, "k_of_n": [1, 1]}, None),
        ({"mean": "x", "by": ["seed"], "where": {"seed": 1}}, {"above": 0, "k_of_n": [1, 1]}, None),
    ],
)
def test_vacuity_follows_the_span_of_each_quantity(value, bounds, never):
    made = contract({"check": {"value": value} | bounds})
    if never is None:
        assert check_not_vacuous(made) is None
    else:
        with pytest.raises(InputError, match=f"can never {never}"):
            check_not_vacuous(made)
