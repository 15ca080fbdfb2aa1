"""DFAs, Moore and Mealy machines in DOT, as AALpy and LearnLib write them."""

import html
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from neuralese.impl.machines.catalogue import BINARY_CLASSES
from neuralese.impl.machines.dot_syntax import HTML, Attributes, Graph, parse_dot
from neuralese.impl.machines.machine import UNDEFINED, Indices, Machine
from neuralese.impl.machines.mealy import Mealy
from neuralese.spec.errors import InputError, TooLargeError

MAX_TRANSITIONS = 2**25
_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)


class _Edge(NamedTuple):
    source: str
    letter: str
    target: str
    output: str | None


def read_dot(text: str) -> Machine | Mealy:
    """Letters and classes are sorted by name, with numbers by value; states keep their order."""
    graph = parse_dot(text)
    markers = _start_markers(graph)
    nodes = {name: node for name, node in graph.nodes.items() if name not in markers}
    index = {name: number for number, name in enumerate(nodes)}
    starts = [target for source, target, _ in graph.edges if source in markers]
    starts += [name for name, node in nodes.items() if node.get("initial", "").lower() == "true"]
    if not starts:
        raise InputError("no start state; mark one with an edge such as __start0 -> s0")
    labelled = [edge for edge in graph.edges if edge[0] not in markers]
    mealy = _is_mealy(nodes, labelled)
    edges = _edges(labelled, mealy=mealy)
    alphabet = _ordered(edge.letter for edge in edges)
    if len(alphabet) * len(nodes) > MAX_TRANSITIONS:
        raise TooLargeError(f"letters times states is over the limit of {MAX_TRANSITIONS:,}")
    letters = _numbered((edge.letter for edge in edges), alphabet)
    where = (letters, [index[edge.source] for edge in edges])
    transitions = np.full((len(alphabet), len(nodes)), UNDEFINED)
    transitions[where] = [index[edge.target] for edge in edges]
    if mealy:
        classes = _ordered(str(edge.output) for edge in edges)
        observations = np.full(len(nodes), UNDEFINED)
    else:
        classes, observations = _observations(nodes)
    first = np.array([index[name] for name in dict.fromkeys(starts)])
    machine = Machine(alphabet, transitions, observations, first, classes, tuple(nodes))
    if not mealy:
        return machine
    outputs = np.full_like(transitions, UNDEFINED)
    outputs[where] = _numbered((str(edge.output) for edge in edges), classes)
    return Mealy(machine, outputs)


def _start_markers(graph: Graph) -> set[str]:
    """Invisible nodes that only point at a start."""
    entered = {target for _, target, _ in graph.edges}
    working = {source for source, _, edge in graph.edges if edge.get("label")}
    return {
        name
        for name, node in graph.nodes.items()
        if name not in entered
        and (name.lower().startswith("__start") or (_is_hidden(node) and name not in working))
    }


def _is_hidden(node: Attributes) -> bool:
    hidden = node.get("shape", "").lower() in ("none", "point", "plain", "plaintext")
    return hidden or node.get("style", "").lower() == "invis"


def _accepts(node: Attributes) -> bool:
    return node.get("shape", "").lower().startswith("double") or node.get("peripheries") == "2"


def _is_mealy(nodes: dict[str, Attributes], edges: list[tuple[str, str, Attributes]]) -> bool:
    if any(_accepts(node) or "|" in node.get("label", "") for node in nodes.values()):
        return False
    return any("/" in (label := e.get("label", "")) or _BREAK.search(label) for _, _, e in edges)


def _edges(labelled: list[tuple[str, str, Attributes]], *, mealy: bool) -> list[_Edge]:
    labels = {edge.get("label", "") for _, _, edge in labelled}
    if not labels:
        raise InputError("the machine has no transitions")
    if all(re.search(r":\s*[01]\.\d+$", label) for label in labels):
        raise InputError("the edges carry probabilities; a task must be deterministic")
    meanings = {label: _read_label(label, labels, mealy=mealy) for label in labels}
    edges: dict[tuple[str, str], _Edge] = {}
    for source, target, attributes in labelled:
        letters, output = meanings[attributes.get("label", "")]
        if not all(letters):
            raise InputError(f"the edge {source} -> {target} has no letter in its label")
        if mealy and output is None:
            raise InputError(f"the edge {source} -> {target} lacks the /output that others have")
        for letter in letters:
            edge = _Edge(source, letter, target, output)
            other = edges.setdefault((source, letter), edge)
            if other != edge:
                both = f"leads to both {other.target} and {target}"
                if other.target == target:
                    both = f"gives both {other.output!r} and {output!r}"
                raise InputError(f"nondeterministic: in state {source}, letter {letter!r} {both}")
    return list(edges.values())


def _read_label(label: str, labels: set[str], *, mealy: bool) -> tuple[list[str], str | None]:
    """The letters that a label stands for, and its output if it has one."""
    if label.startswith(HTML) and _BREAK.search(label):
        inputs, output = _BREAK.split(label, maxsplit=1)
        return [_text(HTML + letter) for letter in inputs[1:].split("|")], _text(HTML + output)
    letter, slash, output = _text(label).partition("/")
    if mealy and slash:
        return [letter.strip()], output.strip()
    listed = [part.strip() for part in label.split(",")]
    return (listed if labels.issuperset(listed) else [_text(label)]), None


def _observations(nodes: dict[str, Attributes]) -> tuple[tuple[str, ...], Indices]:
    labels = {name: _text(node.get("label", name)) for name, node in nodes.items()}
    only_names = all(
        label in (name, "", "\\N") or (name == f"s{label}" and nodes[name].get("shape") == "circle")
        for name, label in labels.items()
    )
    if only_names or any(map(_accepts, nodes.values())):
        return BINARY_CLASSES, np.array([_accepts(node) for node in nodes.values()], dtype=np.int64)
    separator = next((s for s in "|/" if any(s in label for label in labels.values())), None)
    outputs = []
    for name, label in labels.items():
        if "label" not in nodes[name] or (separator and separator not in label):
            raise InputError(f"the state {name} lacks the output that other states' labels have")
        shown = label.strip("{ }").partition(separator)[2] if separator else label
        outputs.append(shown.strip())
    classes = _ordered(outputs)
    return classes, _numbered(outputs, classes)


def _text(value: str) -> str:
    if value.startswith(HTML):
        value = html.unescape(re.sub(r"<[^<>]*>", " ", value[1:]))
    return value.strip()


def _ordered(names: Iterable[str]) -> tuple[str, ...]:
    def key(name: str) -> tuple[list[str], str]:
        parts = re.split(r"([0-9]+)", name)
        return [part.zfill(20) if odd % 2 else part for odd, part in enumerate(parts)], name

    return tuple(sorted(set(names), key=key))


def _numbered(names: Iterable[str], order: tuple[str, ...]) -> Indices:
    index = {name: number for number, name in enumerate(order)}
    return np.array([index[name] for name in names], dtype=np.int64)
