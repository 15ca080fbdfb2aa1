import pytest

import neuralese
from neuralese import InputError, load_task

START = '__start0 [label="", shape=none]; __start0 -> p'
EDGES = "p -> q [label=x]; q -> p [label=x]; p -> p [label=y]; q -> q [label=y]"


@pytest.fixture
def dot(tmp_path):
    def write(body):
        path = tmp_path / "task.dot"
        text = f'// a machine\ndigraph "g" {{\n{body}\n}}\n'
        path.write_text(text, encoding="utf-8-sig", newline="\r\n")
        return path

    return write


@pytest.mark.parametrize(
    ("nodes", "classes"),
    [
        ('p [shape=circle label="0"]; q [shape="doublecircle" label="1"]', ("reject", "accept")),
        ("rankdir=LR; p; {node [shape=doublecircle]; q} /* } */", ("reject", "accept")),
        ('p [label="p|9", shape=record]; q [label="q|10", shape=record]', ("9", "10")),
        ('p [label="{ p | lo }"]; q [label="{ q | up }"]', ("lo", "up")),
        ('p [label="0 / lo"]; q [label="1 / up"]', ("lo", "up")),
        ('p [label="\\"lo\\""]; q [label=<up &amp; away>]', ('"lo"', "up & away")),
    ],
)
def test_each_way_of_writing_outputs_on_states(dot, nodes, classes):
    machine = load_task(dot(f"{nodes}; {EDGES}; {START}"))
    assert (machine.alphabet, machine.classes) == (("x", "y"), classes)
    assert machine.transitions.tolist() == [[1, 0], [0, 1]]
    assert (machine.observations.tolist(), machine.starts.tolist()) == ([0, 1], [0])


def test_a_dfa_that_accepts_nothing_is_not_a_moore_machine(dot):
    assert neuralese.minimize(dot(f"p [label=p]; q [label=q]; {EDGES}; {START}")).states == 1


@pytest.mark.parametrize("label", ['"{} / {}"', '"{}/{}"', "<{}<br />{}>"])
def test_a_mealy_machine_shows_its_last_output(dot, label):
    edges = [("p -> q", "x", "go"), ("q -> p", "x", "a / b"), ("p -> p", "y", "go")]
    path = dot("; ".join([*(f"{e} [label={label.format(*io)}]" for e, *io in edges), START]))
    machine = load_task(path)
    ends = [machine.run(machine.starts, machine.encode(w)[None]) for w in ("", "x", "xx", "xy")]
    assert [machine.observe(end)[0] for end in ends] == [-1, 1, 0, -1]
    assert machine.classes == ("a / b", "go")
    assert neuralese.minimize(path).states == 2


def test_one_edge_can_carry_several_letters(dot):
    mealy = load_task(dot(f"p -> p [label=<x | y<br/>out>]; {START}"))
    dfa = load_task(dot(f'p -> q [label=x]; p -> p [label=y]; q -> q [label="x, y"]; {START}'))
    assert mealy.alphabet == dfa.alphabet == ("x", "y")
    assert mealy.complete and dfa.complete


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"{EDGES}; q -> q [label=x]; {START}", "in state q, letter 'x' leads to both p and q"),
        (f'p -> p [label="x/1"]; p -> p [label="x/2"]; {START}', "state p, letter 'x' gives both"),
        (f'p -> p [label="x/1"]; p -> p [label=y]; {START}', "lacks the /output"),
        (f'p -> p [label="x:0.5"]; {START}', "probabilities"),
        (f'p [label="p|1"]; {EDGES}; {START}', "state q lacks the output"),
        (f"p -> q; {START}", "no letter"),
        (EDGES, "no start state"),
        ("p;\np -> [label=x]", "line 4: expected a name"),
        ("p [label=x", "expected a name"),
    ],
)
def test_refusals_name_the_cause(dot, body, message):
    with pytest.raises(InputError, match=message):
        load_task(dot(body))
