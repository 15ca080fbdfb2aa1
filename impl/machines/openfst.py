"""The AT&T text format that OpenFst prints, and the drawings that its fstdraw makes."""

import re
from collections.abc import Sequence

from neuralese.impl.machines.dot_syntax import Drawing
from neuralese.impl.machines.labels import refuse_empty_moves
from neuralese.impl.machines.listed import Edge, FileOptions, Listed, ordered
from neuralese.spec.errors import InputError

_WEIGHT = r"-?(?:[0-9]+\.?[0-9]*(?:e[-+]?[0-9]+)?|Infinity)"


def is_att(text: str) -> bool:
    return re.match(r"\s*[0-9]+(?:[ \t]+\S+){0,4}[ \t]*(?:\n|\Z)", text) is not None


def read_att(text: str, reading: FileOptions) -> Listed:
    """Lines `source target input [output] [weight]` and `state [weight]`. The first starts."""
    lines = enumerate(map(str.split, text.split("\n")), 1)
    rows = [(f"line {number}", row) for number, row in lines if row]
    arcs = [row for _, row in rows if len(row) > 2]
    fourth = [row[3] for row in arcs if len(row) > 3 and row[3] != row[2]]
    transducer = all(len(row) > 3 for row in arcs) and not (
        len(fourth) == len(arcs)
        and all(len(row) == 4 and re.fullmatch(_WEIGHT, row[3]) for row in arcs)
        and (set(fourth) == {"0"} or not all(map(str.isdecimal, fourth)))
    )
    edges, finals = [], {}
    for place, row in rows:
        width = 1 if len(row) < 3 else 3 + transducer
        if len(row) > width + 1 or (len(row) > width and not re.fullmatch(_WEIGHT, row[-1])):
            raise InputError(
                f"{place}: expected the AT&T format's 'source target letter', with an output on "
                f"every arc or on none, or a final state, but found {' '.join(row)[:60]!r}"
            )
        if row[0] == "--":
            raise InputError(f"{place}: a second machine begins; a task file holds one")
        if width == 1:
            finals[row[0]] = row[1:] != ["Infinity"]
        else:
            edges.append(Edge(row[0], row[2], row[1], row[3] if transducer else None))
        if len(row) > width and (width > 1 or finals[row[0]]):
            _require_unweighted(place, row[-1])
    states = ordered([*finals, *(e.source for e in edges), *(e.target for e in edges)])
    accepts = [finals.get(state, False) for state in states]
    return _listed(states, edges, [row[0] for _, row in rows[:1]], accepts, reading)


def read_fstdraw(graph: Drawing, reading: FileOptions) -> Listed:
    """The start is bold, and labels are `input[:output][/weight]`."""
    for name, node in graph.nodes.items():
        if weighted := re.fullmatch(rf".+/({_WEIGHT})", node.get("label", "")):
            _require_unweighted(f"state {name}", weighted[1])
    edges = []
    for source, target, attributes in graph.edges:
        label = attributes.get("label", "")
        if reading.labels != "whole" and (weighted := re.fullmatch(rf"(.+)/({_WEIGHT})", label)):
            _require_unweighted(f"the edge {source} -> {target}", weighted[2])
            label = weighted[1]
        edges.append(Edge(source, label, target))
    if reading.labels != "whole" and all(re.fullmatch(".+:.+", edge.letter) for edge in edges):
        edges = [_input_and_output(edge) for edge in edges]
    starts = [name for name, node in graph.nodes.items() if node.get("style") == "bold"]
    accepts = [node.get("shape") == "doublecircle" for node in graph.nodes.values()]
    return _listed(list(graph.nodes), edges, starts, accepts, reading)


def _input_and_output(edge: Edge) -> Edge:
    found = re.fullmatch(r"(.+):(\1)", edge.letter) or re.fullmatch("(.+?):(.+)", edge.letter)
    assert found is not None
    return edge._replace(letter=found[1], output=found[2])


def _listed(
    states: Sequence[str],
    edges: list[Edge],
    starts: list[str],
    accepts: list[bool],
    reading: FileOptions,
) -> Listed:
    """An acceptor, or a transducer that copies its input, is a DFA. Any other is Mealy."""
    numeric = all(edge.letter.isdecimal() for edge in edges)
    refuse_empty_moves(edges, reading, *["0"] * numeric)
    if all(edge.output in (None, edge.letter) for edge in edges):
        return Listed(states, [Edge(*edge[:3]) for edge in edges], starts, accepts)
    if len(set(accepts)) > 1:
        raise InputError(
            "the machine has both outputs on its arcs and states that are not final, and a task "
            "asks for one answer; keep its language with fstproject, or make every state final"
        )
    return Listed(states, edges, starts, None)


def _require_unweighted(place: str, weight: str) -> None:
    if float(weight) != 0:
        raise InputError(
            f"{place} has the weight {weight}, and a task has no weights; "
            "remove them with fstmap --map_type=rmweight"
        )
