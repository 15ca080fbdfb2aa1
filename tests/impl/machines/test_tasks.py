import json
import re
from itertools import product

import numpy as np
import pytest

from neuralese import InputError, Machine, load_task
from neuralese.impl.machines.families import GENERATORS, disguise
from neuralese.impl.machines.quotient import reachable
from neuralese.impl.machines.writing import task_fields

FIELDS = {
    "alphabet": ["a", "b"],
    "transitions": [[1, 0], [0, 1]],
    "observations": [0, 1],
    "starts": [0],
}

LANGUAGES = {
    "tomita-1": lambda w: "0" not in w,
    "tomita-2": lambda w: w == "10" * (len(w) // 2),
    "tomita-3": lambda w: not re.search(r"(?<!1)(11)*1(?!1).*(?<!0)(00)*0(?!0)", w),
    "tomita-4": lambda w: "000" not in w,
    "tomita-5": lambda w: w.count("0") % 2 == w.count("1") % 2 == 0,
    "tomita-6": lambda w: (w.count("0") - w.count("1")) % 3 == 0,
    "tomita-7": lambda w: bool(re.fullmatch("0*1*0*1*", w)),
    "parity": lambda w: w.count("1") % 2,
    "mod-5": lambda w: w.count("1") % 5,
}


def answer(machine, word):
    return machine.observe(machine.run(machine.starts[:1], machine.encode(word)[None]))[0]


@pytest.mark.parametrize("name", LANGUAGES)
def test_languages_match_their_definitions(name):
    machine = load_task(name)
    for word in ("".join(w) for length in range(8) for w in product("01", repeat=length)):
        assert answer(machine, word) == LANGUAGES[name](word), word


@pytest.mark.parametrize(
    ("name", "order", "letters"),
    [
        *[("S5", 120, 2), ("s5-all", 120, 120), ("a5", 60, 2), ("a5-all", 60, 60)],
        *[("alternating-4", 12, 2), ("symmetric-3", 6, 2), ("cyclic-7", 7, 1)],
        *[("cyclic-7-all", 7, 7), ("dihedral-5", 10, 2), ("dihedral-5-all", 10, 10)],
    ],
)
def test_groups_have_their_order_and_an_associative_product(name, order, letters):
    machine = load_task(name)
    assert (machine.letters, machine.states, reachable(machine).sum()) == (letters, order, order)
    assert (np.sort(machine.transitions) == np.arange(order)).all()
    if letters == order:
        times = machine.transitions  # times[b, a] is a followed by b
        assert np.array_equal(times[:, times], times[times])


def test_the_first_letter_acts_first():
    machine = load_task("symmetric-3-all")
    assert machine.classes[answer(machine, ["102", "120"])] == "210"


def test_episodes_keep_the_relations_of_d4():
    tables, swapped = disguise(GENERATORS["d4"], 200, np.random.default_rng(0))
    assert 60 < swapped.sum() < 140
    assert len(np.unique(tables, axis=0)) > 150
    for pair, swap in zip(tables, swapped, strict=True):
        turn, flip = pair[swap], pair[1 - swap]
        for identity in (turn[turn[turn[turn]]], flip[flip], turn[flip[turn[flip]]]):
            assert np.array_equal(identity, np.arange(8))
        assert (turn[turn] != np.arange(8)).all()


def test_json_round_trips_with_a_bom_and_gaps(tmp_path):
    path = tmp_path / "task.json"
    path.write_text(json.dumps(FIELDS | {"transitions": [[1, None], [0, 1]]}), encoding="utf-8-sig")
    machine = load_task(path)
    assert not machine.complete
    assert load_task(task_fields(machine)).digest == machine.digest != load_task(FIELDS).digest


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": [[1, 2], [0, 1]]}, r"transitions\[0\]\[1\] is 2"),
        ({"transitions": [[1], [0, 1]]}, "differ in length"),
        ({"transitions": [[1, 0]]}, "one row per letter"),
        ({"transitions": [[1.5, 0], [0, 1]]}, "integers"),
        ({"alphabet": ["a", "a"]}, "listed twice"),
        ({"alphabet": "ab"}, "list of names"),
        ({"starts": []}, "starts is empty"),
        ({"starts": [-1]}, r"starts\[0\]"),
        ({"classes": ["only"]}, r"observations\[1\]"),
    ],
)
def test_bad_fields_are_named(change, message):
    with pytest.raises(InputError, match=message):
        load_task(FIELDS | change)


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"a": 1, "a": 2}', "twice"), ("[1]", "object"), ("{}", "lacks alphabet"), ("", "is empty")],
)
def test_bad_files_are_named(tmp_path, text, message):
    (tmp_path / "t.json").write_text(text)
    with pytest.raises(InputError, match=message):
        load_task(tmp_path / "t.json")


@pytest.mark.parametrize(("name", "message"), [("s55", "from 2 to 9"), ("nope", "Built in: d4")])
def test_bad_names(name, message):
    with pytest.raises(InputError, match=message):
        load_task(name)


def test_orders_can_be_set_but_not_left_incomplete():
    machine = load_task("tomita-1", letters=["1", "0"], classes=["accept", "unused", "reject"])
    assert machine.transitions.tolist() == [[0, 1], [1, 1]]
    assert machine.observations.tolist() == [0, 2]
    for order in ({"letters": ["1"]}, {"classes": ["accept"]}):
        with pytest.raises(InputError, match="leaves out"):
            load_task("tomita-1", **order)


def test_only_unnamed_classes_admit_extra_logits():
    size = {"starts": 1, "letters": 2, "logits": 3}
    assert Machine(**FIELDS).fitted(**size).classes == ("0", "1", "2")
    with pytest.raises(InputError, match="3 logits, but the task has 2 classes"):
        load_task("parity").fitted(**size)
