"""Slips of design that would end green, and perfect scores that must."""

import json

import numpy as np
import pytest

from neuralese.impl.evidence.design.rules import check_amendment, check_design, doubts
from neuralese.impl.evidence.gates.verdicts import judge
from neuralese.impl.evidence.ingest.observations import ingest
from neuralese.impl.evidence.shape import check_shape
from neuralese.impl.evidence.tables import Column, from_bytes, to_bytes
from neuralese.spec.contract import Amendment, Contract
from neuralese.spec.errors import InputError

COLUMNS = {"seed": "seed", "arm": ["a", "b"], "item": "count", "ok": "boolean"}
KEY = ["seed", "arm", "item"]


def contract(value, rows, columns=COLUMNS, seeds=(1, 2), limit=None, **spec):
    check = {"value": value} | (limit or {"at_least": 0})
    gates = [{"id": "g", "layer": "scientific", "says": "?", "check": check}]
    tables = {"t": {"rows": len(rows), "columns": columns} | spec}
    fields = {"study": "s", "title": "t", "seeds": seeds, "tables": tables, "gates": gates}
    return Contract.model_validate_json(json.dumps(fields))


def recorded(value, rows, *arguments, **options):
    """The gate's outcome and the doubts, from the stored bytes."""
    made = contract(value, rows, *arguments, **options)
    check_design(made)
    table = from_bytes(to_bytes(ingest(made, {"t": rows}, "evaluation")["t"]), "t")
    check_shape(table, made.tables["t"], made)
    return judge(made, {"t": table})[0].outcome, doubts(made, {"t": table})


def scored(items=lambda seed, arm: range(4), arms="ab", **more):
    return [
        {"seed": seed, "arm": arm, "item": item, "ok": arm == "a" or item % 4 < seed}
        | {name: value(seed, arm, item) for name, value in more.items()}
        for seed in (1, 2)
        for arm in arms
        for item in items(seed, arm)
    ]


def mean(arm, **more):
    return {"mean": "ok", "where": {"arm": arm}} | more


LEAD = {"difference": [mean("a"), mean("b")]}
COUNTS = [{"count": "rows", "where": {"arm": arm, "ok": True}} for arm in "ab"]
SHIFTED = scored(lambda seed, arm: range(4) if arm == "a" else range(1, 5))


@pytest.mark.parametrize("key", [KEY, []])
@pytest.mark.parametrize(
    "value",
    [
        LEAD,
        {"ratio": [mean("a", by=["seed"]), mean("b", by=["seed"])]},
        {"lower_bound": LEAD, "units": ["item"]},
        {"difference": COUNTS},
        {"difference": [mean("a"), {"max": mean("b", by=["seed"])}]},
    ],
)
def test_arms_scored_on_different_items_are_refused(value, key):
    recorded(value, scored(), key=key)
    with pytest.raises(InputError, match=r"different items: arm=a lacks .* item=4.*unpaired"):
        recorded(value, SHIFTED, key=key)


def test_each_seed_and_each_of_several_arms_must_be_paired():
    swapped = scored(lambda seed, arm: range(4) if (seed == 1) == (arm == "a") else range(4, 8))
    with pytest.raises(InputError, match="different items"):
        recorded(LEAD, swapped, key=KEY)
    short = scored(lambda seed, arm: range(3 if arm == "c" else 4), arms="abc")
    best = {"difference": [mean("a"), {"max": mean(["b", "c"], by=["arm"])}]}
    with pytest.raises(InputError, match="arm=c lacks 2 of 8"):
        recorded(best, short, COLUMNS | {"arm": ["a", "b", "c"]}, key=KEY)


def test_a_contract_may_say_that_arms_are_unpaired():
    assert recorded(LEAD | {"unpaired": True}, SHIFTED, key=KEY) == ("pass", ())


def test_arms_that_the_key_keeps_apart_are_refused_before_the_freeze():
    with pytest.raises(InputError, match="arm, which is not in the key"):
        check_design(contract(LEAD, SHIFTED, key=["seed", "item"]))


def test_an_amendment_cannot_compare_unpaired_arms():
    made = contract(mean("a"), SHIFTED, key=KEY)
    later = Amendment(reason="?", gates=contract(LEAD, SHIFTED).gates)
    with pytest.raises(InputError, match="different items"):
        check_amendment(made, later, ingest(made, {"t": SHIFTED}, "evaluation"))


def test_pairing_that_cannot_be_checked_is_flagged():
    columns = {name: kind for name, kind in COLUMNS.items() if name != "item"}
    assert recorded(LEAD, SHIFTED, columns)[1][0].startswith("No key shows that gate g")


@pytest.mark.parametrize("seed", [{}, {"seed": "integer"}, {"seed": [1]}])
def test_declared_seeds_need_a_seed_column(seed):
    with pytest.raises(InputError, match="declares 3 seeds, and no evaluation table"):
        check_design(contract({"mean": "ok"}, [0], {"ok": "boolean"} | seed, (1, 2, 3)))


def copied(**more):
    first = [row for row in scored(lambda *_: range(8), **more) if row["seed"] == 1]
    return first + [row | {"seed": 2} for row in reversed(first)]


def test_a_copied_seed_is_refused_or_flagged():
    flagged = ("pass", ("In table t, seeds 1 and 2 have identical rows, as copies would.",))
    assert recorded(LEAD, copied(), key=KEY) == flagged
    rows, columns = copied(x=lambda s, a, i: np.sin(i + 1.0)), COLUMNS | {"x": "number"}
    with pytest.raises(InputError, match="seeds 1 and 2 agree in every row to the last digit"):
        recorded(LEAD, rows, columns, key=KEY)
    assert recorded(LEAD, rows, columns, key=KEY, identical_seeds=True) == flagged
    assert recorded(LEAD, [rows[0] | {"x": 0.5}, *rows[1:]], columns, key=KEY) == ("pass", ())


NONE = {"equals": 0}
LEVELS = ["correct", "incorrect"]


def errors(value="incorrect", **where):
    return {"count": "rows", "where": {"said": value} | where, "by": ["seed"]}


@pytest.mark.parametrize("key", [KEY, []])
@pytest.mark.parametrize("kind", [LEVELS, "text"])
@pytest.mark.parametrize(
    ("wrong", "outcome"), [("", "pass"), ("b", "pass"), ("a", "fail"), ("ab", "fail")]
)
def test_a_count_of_errors_may_be_zero(kind, key, wrong, outcome):
    rows = scored(said=lambda seed, arm, item: LEVELS[arm in wrong and item == seed == 1])
    found = recorded(errors(arm="a"), rows, COLUMNS | {"said": kind}, limit=NONE, key=key)
    assert found[0] == outcome


@pytest.mark.parametrize("said", [lambda s, a, i: LEVELS[i == 0], lambda *_: "incorrect"])
def test_a_misspelt_text_is_no_perfect_score(said):
    found = recorded(errors("incorect"), scored(said=said), COLUMNS | {"said": "text"}, limit=NONE)
    assert found[0] == "indeterminate"


def test_a_contract_can_name_its_outcomes():
    rows, columns = scored(said=lambda s, a, i: "ab"[i % 2]), COLUMNS | {"said": "text"}
    found = recorded(errors("crash"), rows, columns, limit=NONE, outcomes=["said"])
    assert found == ("pass", ("No row of table t has said = 'crash'.",))


@pytest.mark.parametrize(
    "value",
    [
        {"count": "rows", "where": {"split": "ood", "ok": False}},
        {"mean": "ok", "by": ["split"]},
        errors(split="ood"),
    ],
)
def test_a_condition_without_rows_is_still_refused(value):
    rows = scored(split=lambda *_: "iid", said=lambda s, a, i: LEVELS[i == 0])
    with pytest.raises(InputError, match="has no rows for split ood"):
        recorded(value, rows, COLUMNS | {"split": ["iid", "ood"], "said": LEVELS}, limit=NONE)


def test_a_table_stored_without_outcomes_replays_as_it_did():
    made = contract(errors(), [0, 0], {"seed": "seed", "said": "text"}, limit=NONE)
    table = {"seed": Column.of(np.array([1, 2])), "said": Column.of(np.array(["correct"] * 2, "O"))}
    assert judge(made, {"t": from_bytes(to_bytes(table), "t")})[0].outcome == "indeterminate"
