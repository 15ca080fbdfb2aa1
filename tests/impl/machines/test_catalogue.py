"""The field's tasks against their definitions, and tasks from step functions."""

import random
from itertools import pairwise, product

import pytest

from neuralese import InputError, load_task
from neuralese.impl.machines import exploring
from neuralese.impl.machines.exploring import task_from_step
from neuralese.impl.machines.quotient import reachable


def shown(machine, word):
    end = machine.run(machine.starts, machine.encode(word)[None])
    return (*machine.classes, None)[machine.observe(end)[0]]


def test_arithmetic_agrees_with_python():
    usual, plain = load_task("modular_arithmetic"), load_task("left-to-right-arithmetic-5")
    rng = random.Random(0)
    for _ in range(300):
        word = "".join(
            rng.choice("+-*" if i % 2 else "01234") for i in range(rng.randrange(1, 12, 2))
        )
        bracketed = "(" * (len(word) // 2 + 1) + "".join(c + ")" * c.isdigit() for c in word)
        assert shown(usual, word) == str(eval(word) % 5)
        assert shown(plain, word) == str(eval(bracketed) % 5)
        assert shown(usual, word + "+") is shown(usual, word + "1") is None


@pytest.mark.parametrize(
    ("name", "definition"),
    [
        ("cycle-navigation", lambda w: (w.count("right") - w.count("left")) % 5),
        ("even-pairs", lambda w: ("even", "odd")[sum(a != b for a, b in pairwise(w)) % 2]),
        ("flip-flop-3", lambda w: ["0", *(a[3:] for a in w if a != "keep")][-1]),
    ],
)
def test_regular_tasks_match_their_definitions(name, definition):
    machine = load_task(name)
    for word in (w for length in range(5) for w in product(machine.alphabet, repeat=length)):
        assert shown(machine, word) == str(definition(word))


def test_the_flip_flop_language_asks_after_a_read():
    machine = load_task("flip-flop-language")
    words = ("w1i0r", "w1r1w0i1r", "w1i0", "w1r0r", "r")
    assert [shown(machine, word) for word in words] == ["1", "0", None, None, None]


@pytest.mark.parametrize(
    ("name", "order", "letters"),
    [
        *[("A4×Z5", 60, 3), ("A4_x_Z5-all", 60, 60), ("z2xz2xd4", 32, 4), ("s5-swaps", 120, 10)],
        *[("s5-adjacent-swaps", 120, 4), ("s5-upto-3", 120, 31), ("a5-reversed", 60, 2)],
    ],
)
def test_groups_are_generated_by_their_letters(name, order, letters):
    machine = load_task(name)
    assert (machine.letters, machine.states, reachable(machine).sum()) == (letters, order, order)


def test_a_product_multiplies_each_factor():
    both, left, right = map(load_task, ("s3xdihedral-3-all", "s3-all", "dihedral-3-all"))
    for word in product(both.alphabet[::5], repeat=3):
        firsts, seconds = zip(*(letter.split(":") for letter in word), strict=True)
        assert shown(both, word) == f"{shown(left, firsts)}:{shown(right, seconds)}"


@pytest.mark.parametrize("name", ["s4", "s3-all", "s4-swaps", "dihedral-5", "a4xz3"])
def test_reversed_lets_the_last_letter_act_first(name):
    forward, backward = load_task(name), load_task(f"{name}-reversed")
    assert forward.digest != backward.digest
    for word in product(forward.alphabet, repeat=3):
        assert shown(backward, word) == shown(forward, word[::-1])


@pytest.mark.parametrize("name", ["s9xs9", "a5xa5-all", "a5-swaps", "s9-upto-9", "flip-flop-1"])
def test_names_past_a_limit_are_refused(name):
    with pytest.raises(InputError, match=r"limit|only a symmetric|must be from"):
        load_task(name)


def test_a_step_function_gives_the_machine_that_it_reaches():
    machine = task_from_step(lambda ones, bit: (ones + bit) % 5, alphabet=[0, 1], start=0)
    assert machine.digest == load_task("mod-5").digest


def test_a_task_can_be_named_in_a_python_file(tmp_path):
    (tmp_path / "dyck.py").write_text(
        "from neuralese.impl.machines.exploring import task_from_step\n"
        "def step(depth, c): return {('(', 2): None, (')', 0): None}.get((c, depth), depth + (c == '(') * 2 - 1)\n"  # noqa: E501
        "task = task_from_step(step, alphabet='()', start=0, observe=lambda d: 'open' if d else 'shut')"  # noqa: E501
    )
    machine = load_task(f"{tmp_path}/dyck.py:task")
    assert [shown(machine, word) for word in ("()", "((", "(((")] == ["shut", "open", None]
    with pytest.raises(InputError, match="TypeError"):
        load_task(f"{tmp_path}/dyck.py:step")


@pytest.mark.parametrize(
    ("step", "options", "message"),
    [
        (lambda count, _: count + 1, {}, "over 50 states"),
        (lambda *_: [], {}, "unhashable"),
        (lambda *_: 1 / 0, {}, r"ZeroDivisionError.*test_catalogue.py"),
        (lambda *_: 1, {"classes": [0]}, "returns 1, which the classes leave out"),
        (lambda *_: 1, {"alphabet": {"a", "b"}}, "no order"),
    ],
)
def test_a_bad_step_function_gets_one_clear_error(monkeypatch, step, options, message):
    monkeypatch.setattr(exploring, "MAX_STATES", 50)
    with pytest.raises(InputError, match=message):
        task_from_step(step, **{"alphabet": "a", "start": 0} | options)
