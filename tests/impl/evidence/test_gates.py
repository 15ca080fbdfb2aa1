"""The evaluator against plain `Fraction` arithmetic, and each way of passing by accident."""

import json
from fractions import Fraction
from statistics import mean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuralese.impl.evidence.gates.quantities import evaluate
from neuralese.impl.evidence.gates.references import check_references
from neuralese.impl.evidence.gates.vacuity import check_not_vacuous
from neuralese.impl.evidence.gates.verdicts import judge
from neuralese.impl.evidence.shape import dtype_of
from neuralese.impl.evidence.tables import Column
from neuralese.spec.contract import Contract
from neuralese.spec.errors import InputError

COLUMNS = {
    "seed": "seed",
    "arm": ["a", "b"],
    "tag": "text",
    "ok": "boolean",
    "x": "number",
    "n": "count",
}
ROWS = {
    "seed": [1, 1, 1, 1, 2, 2, 2, 2],
    "arm": ["a", "a", "b", "b"] * 2,
    "tag": ["p", "q", "p", "q", "p", "q", "p", "r"],
    "ok": [True, True, True, False, True, False, False, False],
    "x": [0.1, 0.2, 0.7, 0.7, -1.0, 3.0, 0.0, 0.5],
    "n": [0, 1, 2, 3, 4, 5, 6, 2**53 + 1],
}


def contract(*gates, **more):
    gates = [{"id": f"g{i}", "layer": "scientific", "says": "?"} | g for i, g in enumerate(gates)]
    tables = {"t": {"columns": COLUMNS, "rows": 8}}
    fields = {"study": "s", "title": "t", "seeds": [1, 2], "tables": tables, "gates": gates}
    return Contract.model_validate_json(json.dumps(fields | more))


def tables(made, **changes):
    kinds = made.tables["t"].columns
    return {
        "t": {k: Column.of(np.array(v, dtype_of(kinds[k]))) for k, v in (ROWS | changes).items()}
    }


def values(quantity, **changes):
    made = contract({"check": {"value": quantity, "above": 0}})
    series = evaluate(made.gates[0].check.value, made, tables(made, **changes))
    return [Fraction(str(value)) for value in series.values]


def outcome(check, policy="fail", **changes):
    made = contract({"check": check}, non_finite=policy)
    check_references(made)
    return judge(made, tables(made, **changes))[0]


def by_seed(arm, **more):
    return {"mean": "ok", "where": {"arm": arm}, "by": ["seed"]} | more


def quantile(numbers, q):
    ordered, position = sorted(numbers), (len(numbers) - 1) * q
    low = int(position)
    return ordered[low] + (ordered[min(low + 1, len(ordered) - 1)] - ordered[low]) * (
        position - low
    )


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=8, max_size=8),
    st.sampled_from(["0", "0.1", "0.5", "0.95", "1"]),
)
def test_reductions_are_exact(x, q):
    seeds = [[Fraction(repr(value)) for value in half] for half in (x[:4], x[4:])]
    plain = {"sum": sum, "mean": mean, "min": min, "max": max}
    for name, reduce in (plain | {"quantile": lambda v: quantile(v, Fraction(q))}).items():
        extra = {"q": q} if name == "quantile" else {}
        assert values({name: "x", "by": ["seed"]} | extra, x=x) == list(map(reduce, seeds))
        inner = {"mean": "x", "by": ["seed"]}
        assert values({name: inner} | extra, x=x) == [reduce(list(map(mean, seeds)))]


@pytest.mark.parametrize(
    ("quantity", "expected"),
    [
        ({"count": "rows", "where": {"ok": True}, "by": ["seed", "arm"]}, [2, 1, 1, 0]),
        ({"count": "rows", "where": {"x": {"above": "0.1", "at_most": "0.7"}}}, [4]),
        ({"count": "rows", "where": {"x": {"at_least": "0.1", "below": "0.7"}}}, [3]),
        ({"count": "rows", "where": {"x": {"above": "0.69999999999999999999"}}}, [3]),
        ({"count": "rows", "where": {"x": ["0.7", 3], "tag": ["p", "q"]}}, [3]),
        ({"count": "rows", "where": {"n": {"above": 2**53 - 1}}}, [1]),
        ({"count": "rows", "where": {"tag": ["p", "r"]}, "by": ["tag"]}, [4, 1]),
        ({"sum": "n"}, [2**53 + 22]),
        ({"sum": "x", "where": {"seed": 1, "arm": "a"}}, ["3/10"]),
        ({"mean": "x", "where": {"ok": True}, "by": ["seed"]}, ["1/3", -1]),
        ({"difference": [by_seed("a"), by_seed("b")]}, ["1/2", "1/2"]),
        ({"difference": [{"mean": "ok"}, by_seed("b")]}, [0, "1/2"]),
        ({"ratio": [by_seed("b"), by_seed("a")]}, ["1/2", 0]),
        ({"max": {"mean": "ok", "by": ["seed", "arm"]}, "by": ["arm"]}, [1, "1/2"]),
    ],
)
def test_quantities(quantity, expected):
    assert values(quantity) == [Fraction(value) for value in expected]


HALF = {"value": {"mean": "ok"}}
HOLDS, FAILS = HALF | {"at_least": "0.5"}, HALF | {"above": "0.5"}


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        (HOLDS, "pass"),
        (FAILS, "fail"),
        (HALF | {"at_most": "0.5", "equals": "0.50"}, "pass"),
        (HALF | {"below": "0.5"}, "fail"),
        ({"value": by_seed("a"), "at_least": 1}, "fail"),
        ({"value": by_seed("a"), "at_least": 1, "k_of_n": [1, 2]}, "pass"),
        ({"value": by_seed("a"), "at_least": 1, "k_of_n": [2, 2]}, "fail"),
        ({"value": by_seed("a"), "at_least": 1, "k_of_n": [1, 3]}, "indeterminate"),
        ({"all": [HOLDS, HOLDS]}, "pass"),
        ({"all": [HOLDS, FAILS]}, "fail"),
        ({"any": [FAILS, {"all": [HOLDS]}]}, "pass"),
        ({"any": [FAILS, FAILS]}, "fail"),
    ],
)
def test_conditions(check, expected):
    assert outcome(check).outcome == expected


@pytest.mark.parametrize(
    ("quantity", "message"),
    [
        ({"count": "rows", "where": {"tag": "misspelt"}}, "no selected row has tag = 'misspelt'"),
        ({"mean": "x", "where": {"tag": ["p", "z"]}}, "no selected row has tag = 'z'"),
        ({"mean": "x", "where": {"tag": "r"}}, "no selected row has seed = 1"),
        ({"mean": "x", "where": {"seed": {"above": 2}}}, "keeps no rows"),
        ({"mean": "x", "where": {"ok": True}, "by": ["arm", "seed"]}, "no rows for arm=b, seed=2"),
        ({"difference": [by_seed(arm, by=["tag"]) for arm in "ab"]}, "tag=r is on one side"),
    ],
)
def test_missing_rows_never_pass(quantity, message):
    found = outcome({"any": [HOLDS, {"value": quantity, "below": 100}]})
    assert found.outcome == "indeterminate"
    assert message in found.detail


@pytest.mark.parametrize("policy", ["fail", "indeterminate"])
@pytest.mark.parametrize("broken", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(
    "quantity",
    [
        {"min": "x"},
        {"max": "x"},
        {"count": "rows", "where": {"x": 3}},
        {"count": "rows", "by": ["x"]},
    ],
)
def test_non_finite_values_never_pass(quantity, broken, policy):
    found = outcome({"value": quantity, "below": 100}, policy, x=[1, 1, broken, 1, 1, 1, 1, 3])
    assert (found.outcome, found.detail) == (policy, f"not finite: row 3, column 'x' is {broken}")


def test_a_non_finite_value_outside_the_selection_is_harmless():
    check = {"value": {"mean": "x", "where": {"arm": "a"}}, "equals": 1}
    assert outcome(check, x=[1, 1, np.nan, np.inf] * 2).outcome == "pass"


def test_a_zero_divisor_never_passes():
    found = outcome({"value": {"ratio": [by_seed("a"), by_seed("b")]}, "above": 0})
    assert (found.outcome, found.detail) == ("fail", "not finite: the divisor is zero for seed=2")


def test_a_near_miss_does_not_print_as_its_limit():
    found = outcome({"value": {"min": "x"}, "at_least": "0.7"}, x=[0.69999999] * 8)
    assert found.detail == "0.69999999 (needs ≥ 0.7)"


def test_a_failed_prerequisite_blocks_whatever_the_values():
    made = contract(
        {"check": HOLDS, "layer": "engineering"},
        {"check": FAILS, "layer": "assay", "id": "A15"},
        {"check": HOLDS, "layer": "assay"},
        {"check": HOLDS},
        {"check": HOLDS, "layer": "assay", "requires": ["A15"]},
    )
    found = [(gate.outcome, gate.on_values, gate.blocked_by) for gate in judge(made, tables(made))]
    passed, blocked = ("pass", "pass", ()), ("not_evaluated", "pass", ("A15",))
    assert found == [passed, ("fail", "fail", ()), passed, blocked, blocked]


def test_a_post_hoc_gate_blocks_nothing():
    made = contract({"check": FAILS, "layer": "assay", "post_hoc": True}, {"check": HOLDS})
    assert [gate.outcome for gate in judge(made, tables(made))] == ["fail", "pass"]


def reading(**aggregate):
    return {"check": {"value": aggregate, "above": 0}}


@pytest.mark.parametrize(
    ("gates", "message"),
    [
        ([{"requires": ["g1"]}, {"requires": ["g0"]}], "cycle of prerequisites"),
        ([{"requires": ["g1"], "layer": "assay"}, {}], "cycle of prerequisites"),
        ([{"requires": ["g9"]}], "unknown prerequisite 'g9'"),
        ([{"requires": ["g1"]}, {"post_hoc": True}], "cannot require the post-hoc gate"),
        ([{}, {"id": "g0"}], "two gates have the id g0"),
        ([reading(mean="okk")], "unknown column 'okk'; did you mean 'ok'"),
        ([reading(mean="ok", table="u")], "unknown table 'u'"),
        ([reading(mean="ok", where={"arm": "c"})], "unknown arm 'c'; there are: a, b"),
        ([reading(mean="ok", where={"seed": 3})], "unknown seed 3"),
        ([reading(mean="tag")], "is text, and has no mean"),
        ([reading(mean="ok", where={"tag": 1})], "needs quotes"),
        ([reading(mean="ok", where={"tag": {"above": 1}})], "cannot be filtered by a range"),
        ([reading(mean="ok", where={"x": "high"})], "cannot hold 'high'"),
    ],
)
def test_bad_references(gates, message):
    with pytest.raises(InputError, match=message):
        check_references(contract(*({"check": HOLDS} | gate for gate in gates)))


X = {"value": {"mean": "x"}}
LEAD = {"value": {"difference": [by_seed("a"), by_seed("b")]}}


@pytest.mark.parametrize(
    ("check", "never"),
    [
        (HALF | {"at_least": 0}, "fail"),
        (HALF | {"at_most": 1}, "fail"),
        (HALF | {"above": 1}, "pass"),
        (HALF | {"at_least": 98}, "pass"),
        (HALF | {"at_least": 1}, None),
        (HALF | {"above": 0}, None),
        (X | {"at_least": 2, "at_most": 1}, "pass"),
        (X | {"above": 1, "below": 2}, None),
        ({"all": [X | {"above": 1}, X | {"below": 1}]}, "pass"),
        ({"any": [X | {"above": 1}, X | {"at_most": 1}]}, "fail"),
        ({"any": [X | {"above": 1}, HALF | {"at_least": 0}]}, "fail"),
        ({"all": [X | {"above": 1}, HALF | {"at_least": 0}]}, None),
        ({"any": [LEAD | {"above": 0}, LEAD | {"at_most": 0}]}, None),
        (LEAD | {"at_least": -1}, "fail"),
        (LEAD | {"above": 1}, "pass"),
        (LEAD | {"above": 0, "k_of_n": [0, 2]}, "fail"),
        (LEAD | {"above": 0, "k_of_n": [3, 2]}, "pass"),
        (LEAD | {"above": 0, "k_of_n": [2, 3]}, "pass"),
        (LEAD | {"above": 0, "k_of_n": [1, 1]}, "pass"),
        (LEAD | {"above": 0, "k_of_n": [2, 2]}, None),
        ({"value": {"difference": [by_seed("a")] * 2}, "at_least": 0}, "fail"),
        ({"value": {"ratio": [by_seed("a"), by_seed("b")]}, "below": 0}, "pass"),
        ({"value": {"count": "rows"}, "equals": 8}, "fail"),
        ({"value": {"count": "rows", "where": {"ok": False}}, "equals": 0}, None),
        ({"value": {"sum": "ok"}, "at_least": 9}, "pass"),
        ({"value": {"sum": "ok"}, "at_least": 8}, None),
        ({"value": {"max": "n"}, "above": 1, "below": 2}, "pass"),
        ({"value": {"mean": "ok", "where": {"ok": True}}, "at_least": "0.9"}, "fail"),
        ({"value": {"min": "x", "where": {"x": {"at_least": 1}}}, "above": 0}, "fail"),
        ({"value": {"min": "x", "where": {"x": {"above": 0}}}, "above": 0}, "fail"),
        ({"value": {"max": "x", "where": {"x": {"below": 0}}}, "at_least": 0}, "pass"),
    ],
)
def test_vacuous_gates(check, never):
    if never is None:
        assert check_not_vacuous(contract({"check": check})) is None
    else:
        with pytest.raises(InputError, match=f"can never {never}"):
            check_not_vacuous(contract({"check": check}))
