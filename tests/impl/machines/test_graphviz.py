"""The DOT parser against Graphviz itself, on generated files."""

import random
import shutil
import subprocess

import pytest

from neuralese import load_task
from neuralese.impl.machines.dot_syntax import HTML, parse_dot
from neuralese.impl.machines.writing import task_dot

pytestmark = pytest.mark.skipif(not shutil.which("gvpr"), reason="needs Graphviz")

DUMP = r"""
BEG_G { printf("\004") }
N { printf("N\002%s\002%s\002%s\003", name, aget($, "shape"), aget($, "label")) }
E { printf("E\002%s\002%s\002%s\003", tail.name, head.name, aget($, "label")) }
"""
NAMES = ["a", "b", '"a"', "c_1", "7", "-1.5", ".5", '"x y"', '"node"', "é", "→", '"p" + "q"', "pq"]
LABELS = [*NAMES, r'"q\"r"', r'"s\\"', '"t\\\nu"', '"v\nw"', '"//;]"', "<<b>i</b>>", '""']
GAPS = [" ", " ", "\n", "\t", " /* -> } */ ", " // {\n", "\n# ]\n"]


def generated(seed):
    rng = random.Random(seed)
    pick, strict = rng.choice, rng.random() < 0.3

    def attributes(*more):
        options = [("label", pick(LABELS)), ("shape", pick(["box", "doublecircle"])), *more]
        pairs = [f"{key} = {value}" for key, value in rng.sample(options, pick([1, 2]))]
        return "[" + pick([", ", "; ", " ", "]["]).join(pairs) + "]"

    def end(depth):
        if depth < 3 and rng.random() < 0.3:
            return pick(["", "subgraph", "subgraph s", "SUBGRAPH t"]) + body(depth + 1, 3)
        ports = ["", "", "", ":n", ":p:sw"]
        return ", ".join(pick(NAMES) + pick(ports) for _ in range(pick([1, 1, 2])))

    def statement(depth):
        kind = pick(["default", "graph", "node", "edge", "edge"])
        if kind == "default":
            return pick(["node", "edge", "Node", "EDGE", "graph"]) + attributes()
        if kind == "graph":
            return "rankdir = LR"
        keys = [("key", pick("jk"))] * (kind == "edge" and not strict)
        ends = [end(depth) for _ in range(1 if kind == "node" else pick([2, 2, 3]))]
        return " -> ".join(ends) + pick(["", attributes(*keys)])

    def body(depth, most):
        parts = (statement(depth) + pick([";", ""]) for _ in range(rng.randint(0, most)))
        return "{" + "".join(part + pick(GAPS) for part in parts) + "}"

    return "strict " * strict + pick(["digraph", "DiGraph g", 'digraph "a b"']) + body(0, 10) + "\n"


def ours(text):
    def value(attributes, key):
        return attributes.get(key, "").removeprefix(HTML)

    graph = parse_dot(text)
    nodes = [("N", name, value(a, "shape"), value(a, "label")) for name, a in graph.nodes.items()]
    return nodes, sorted(("E", tail, head, value(a, "label")) for tail, head, a in graph.edges)


@pytest.mark.parametrize("count", [300, pytest.param(20_000, marks=pytest.mark.slow)])
def test_nodes_edges_and_attributes_are_those_of_graphviz(count):
    texts = [generated(seed) for seed in range(count)]
    dump = subprocess.run(
        ["gvpr", "-q", DUMP],
        input="".join(texts),
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    for text, graph in zip(texts, dump.stdout.split("\4")[1:], strict=True):
        rows = [tuple(row.split("\2")) for row in graph.split("\3")[:-1]]
        nodes, edges = ([row for row in rows if row[0] == kind] for kind in "NE")
        assert ours(text) == (nodes, sorted(edges)), text


@pytest.mark.parametrize("name", ["d4", "tomita-3", "modular-arithmetic-2"])
def test_a_written_machine_survives_being_laid_out(name, tmp_path):
    machine = load_task(name)
    laid_out = subprocess.check_output(["dot", "-Tcanon"], input=task_dot(machine), text=True)
    (tmp_path / "m.dot").write_text(laid_out)
    again = load_task(tmp_path / "m.dot")
    assert (again.alphabet, again.classes) == (machine.alphabet, machine.classes)
    order = [again.state_number(f"s{state}") for state in range(machine.states)]
    assert again.observations[order].tolist() == machine.observations.tolist()
    moved = [[*order, -1][target] for target in machine.transitions.ravel()]
    assert again.transitions[:, order].ravel().tolist() == moved
