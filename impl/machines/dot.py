"""DFAs, Moore and Mealy machines in DOT, as people and the usual libraries draw them."""

import re
from dataclasses import replace
from urllib.parse import unquote

from neuralese.impl.machines.dot_syntax import HTML, Attributes, Drawing, parse_dot
from neuralese.impl.machines.labels import (
    BREAK,
    Meaning,
    expanded,
    is_full,
    read_labels,
    refuse_empty_moves,
    refuse_wildcards,
    text_of,
)
from neuralese.impl.machines.listed import Edge, FileOptions, Listed
from neuralese.impl.machines.machine import Machine
from neuralese.impl.machines.mealy import Mealy
from neuralese.impl.machines.mona import mona_edges
from neuralese.impl.machines.openfst import read_fstdraw
from neuralese.spec.errors import InputError

_START_WORDS = ("", "start", "init", "initial")


def read_dot(text: str, reading: FileOptions) -> Machine | Mealy:
    """States keep the order of their first mention. `start` may also be a state's label."""
    graph, start = parse_dot(text), reading.start
    if isinstance(start, str) and start not in graph.nodes:
        labelled = [name for name, node in graph.nodes.items() if _label(name, node) == start]
        start = labelled[0] if len(labelled) == 1 else start
    by_fstdraw = graph.name == "FST" and all(
        node.get("style") in ("bold", "solid") for node in graph.nodes.values()
    )
    if "neuralese_letters" in graph.attributes:
        return _read_own(graph, reading).tabulated(start)
    return (read_fstdraw if by_fstdraw else _read_graph)(graph, reading).tabulated(start)


def _read_own(graph: Drawing, reading: FileOptions) -> Listed:
    """`task_dot` states the order of letters and classes, and leaves an unasked output empty."""
    alphabet, classes = (
        [unquote(name) for name in graph.attributes.get(f"neuralese_{kind}", "").split()]
        for kind in ("letters", "classes")
    )
    listed = _read_graph(graph, reading._replace(labels="whole"))
    shown = listed.shown and [None if output == "" else output for output in listed.shown]
    return replace(listed, shown=shown, alphabet=alphabet, classes=classes)


def _read_graph(graph: Drawing, reading: FileOptions) -> Listed:
    markers = _start_markers(graph)
    nodes = {name: node for name, node in graph.nodes.items() if name not in markers}
    starts = [target for source, target, _ in graph.edges if source in markers]
    starts += [name for name, node in nodes.items() if node.get("initial", "").lower() == "true"]
    if "neuralese_letters" not in graph.attributes:  # there a start is a row of the model
        starts = list(dict.fromkeys(starts))
    drawn = _drawn(graph, markers)
    if graph.name == "MONA_DFA" and reading.labels != "whole":
        cares = [None if node.get("shape") == "box" else _accepts(node) for node in nodes.values()]
        return Listed(list(nodes), mona_edges(drawn), starts, cares)
    if reading.labels is None and any(markers[name].get("tooltip") == "." for name in markers):
        meanings = {edge.letter: _automata_lib_letters(edge.letter) for edge in drawn}
        edges, mealy = expanded(drawn, meanings), False
    elif "fake" in markers and any(node.get("root") == "true" for node in nodes.values()):
        edges, mealy = _pythomata_edges(drawn, reading), False
    else:
        mealy = _is_mealy(nodes, drawn, reading)
        edges = read_labels(drawn, reading, mealy=mealy)
    for source, letter, target, output in edges:
        if not letter:
            raise InputError(f"the edge {source} -> {target} has no letter in its label")
        if mealy and output is None:
            raise InputError(f"the edge {source} -> {target} lacks the /output that others have")
    refuse_empty_moves(edges, reading)
    refuse_wildcards(edges, reading)
    return Listed(list(nodes), edges, starts, None if mealy else _shown(nodes))


def _start_markers(graph: Drawing) -> dict[str, Attributes]:
    """Nodes that only point at a start."""
    entered = {target for _, target, _ in graph.edges}
    said: dict[str, set[str]] = {name: set() for name in graph.nodes if name not in entered}
    for source, _, edge in graph.edges:
        if source in said:
            said[source].add(text_of(edge.get("label", "")).lower())

    def is_marker(name: str, node: Attributes) -> bool:
        if name.lower().startswith("__start"):
            return True
        if node.get("shape", "").lower() == "point" or _is_invisible(node):
            return said[name] <= set(_START_WORDS)
        if node.get("shape", "").lower() in ("none", "plain", "plaintext"):
            return said[name] <= ({""} if _label(name, node) else set(_START_WORDS))
        return said[name] == {""} and _label(name, node).lower() in _START_WORDS

    return {name: graph.nodes[name] for name in said if is_marker(name, graph.nodes[name])}


def _drawn(graph: Drawing, markers: dict[str, Attributes]) -> list[Edge]:
    """The transitions with their labels as written. Invisible edges only arrange the picture."""
    drawn = []
    for source, target, edge in graph.edges:
        label = edge.get("label") or edge.get("xlabel", "")
        if source in markers or (not label and _is_invisible(edge)):
            continue
        if edge.get("dir", "") not in ("", "forward"):
            raise InputError(
                f"the edge {source} -> {target} has dir={edge['dir']}, so it is not drawn as it "
                "is written; write each transition from its source to its target"
            )
        drawn.append(Edge(source, label, target))
    if drawn and all(re.search(r":\s*[01]\.\d+$", edge.letter) for edge in drawn):
        raise InputError("the edges carry probabilities; a task must be deterministic")
    return drawn


def _automata_lib_letters(label: str) -> Meaning:
    """It joins letters with commas, and numbers the edges of a word that it was asked to trace."""
    if label.startswith(HTML):
        return [(re.sub(r"\[ *#\d+ *\]$", "", text_of(label)).strip(), None)]
    characters = len(label) % 2 and set(label[1::2]) <= {","}
    return [(letter, None) for letter in (label[::2] if characters else label.split(","))]


def _pythomata_edges(drawn: list[Edge], reading: FileOptions) -> list[Edge]:
    """It draws an edge per letter, or for a symbolic automaton an edge per formula."""
    for edge in drawn:
        if reading.labels is None and re.search(r"~\w| [&|] ", edge.letter):
            raise InputError(
                f"the label {edge.letter!r} is a formula; draw an edge per letter, or give "
                "--labels whole if each label is one letter"
            )
    return read_labels(drawn, reading._replace(labels=reading.labels or "whole"), mealy=False)


def _is_mealy(nodes: dict[str, Attributes], drawn: list[Edge], reading: FileOptions) -> bool:
    labels = {edge.letter for edge in drawn}
    slashed = {label for label in labels if re.search(r"(?s)[^,\s]\s*/(?!\s*,)", text_of(label))}
    if any("|" in node.get("label", "") for node in nodes.values()):
        return False
    if not any(map(_accepts, nodes.values())):
        return bool(slashed) or any(map(BREAK.search, labels))
    if not labels or slashed != labels or reading.labels == "whole":
        return False
    if reading.labels == "split":
        return True
    if is_full(drawn) or set(map(text_of, labels)) == set(reading.letters or ()):
        return False
    raise InputError(
        f"the machine has accepting states, and the slash in {text_of(min(labels))!r} may be part "
        "of a letter or may precede an output; say which with --labels whole or --labels split"
    )


def _is_invisible(attributes: Attributes) -> bool:
    return "invis" in attributes.get("style", "").lower()


def _accepts(node: Attributes) -> bool:
    if (rings := node.get("peripheries", "")).isdecimal():
        return rings.lstrip("0") not in ("", "1")
    return node.get("shape", "").lower().startswith("double")


def _label(name: str, node: Attributes) -> str:
    return text_of(node.get("label", "\\N")).replace("\\N", name)


def _shown(nodes: dict[str, Attributes]) -> list[bool] | list[str]:
    """Whether each state of a DFA accepts, or the output of each state of a Moore machine."""
    if any(accepting := [_accepts(node) for node in nodes.values()]):
        return accepting
    labels = {name: _label(name, node) for name, node in nodes.items()}
    if all(
        label in (name, "") or (name == f"s{label}" and nodes[name].get("shape") == "circle")
        for name, label in labels.items()
    ):
        if len({(node.get("shape"), node.get("fillcolor")) for node in nodes.values()}) > 1:
            raise InputError(
                "the states differ in shape or fill, but none accepts or has an output; "
                "mark accepting states with shape=doublecircle"
            )
        return accepting
    separator = next((s for s in "|/" if any(s in label for label in labels.values())), "")
    if all(label.startswith(f"{name}\n") for name, label in labels.items()):
        separator = "\n"
    outputs = []
    for name, label in labels.items():
        if nodes[name].get("label", "\\N") == "\\N" or separator not in label:
            raise InputError(f"the state {name} lacks the output that other states' labels have")
        head, _, output = label.partition(separator) if separator else ("", "", label)
        if head.count("{") > head.count("}"):  # the braces of a record, as in { s0 | out }
            output = output.removesuffix("}")
        if nodes[name].get("shape", "").lower().endswith("record"):
            output = re.sub(r"\\([][{}|<>\\])", r"\1", output)
        outputs.append(output.strip())
    return outputs
