"""Whether an edge's label is one letter or several. It is decided only where that is plain."""

import html
import re
from collections import Counter
from collections.abc import Callable, Sequence

from neuralese.impl.machines.dot_syntax import HTML
from neuralese.impl.machines.listed import Edge, FileOptions
from neuralese.spec.errors import InputError

Meaning = list[tuple[str, str | None]]
"""The letters that a label stands for, each with its output if it has one."""

BREAK = re.compile(r"<br\b[^<>]*>", re.IGNORECASE)
_EPSILONS = ("ε", "ϵ", "λ", "<eps>", "<epsilon>", "&epsilon;", "\\epsilon", "\\lambda", "@0@")
_ANY = ("Σ", "∑", "\\Sigma", "&Sigma;", "*", "X", "any", "true")
_REST = ("else", "other", "otherwise", "default")
_ITEM = re.compile(
    r"(?:\((?!\s*,)[^()]*\)|\[(?!\s*,)[^][]*\]|\{(?!\s*,)[^{}]*\}|[^,;|\n])+"
)  # Brackets protect their commas, as in SYN(V,V,0), but "(,)" lists two brackets.


def text_of(value: str) -> str:
    """An attribute's value without markup, and with its line breaks as newlines."""
    if value.startswith(HTML):
        return html.unescape(re.sub(r"<[^<>]*>", " ", BREAK.sub("\n", value[1:]))).strip()
    if "\\" in value:
        value = re.sub(r"\\.", lambda m: "\n" if m.start() and m[0][1] in "nlr" else m[0], value)
    return value.strip()


def read_labels(drawn: Sequence[Edge], reading: FileOptions, *, mealy: bool) -> list[Edge]:
    """One edge per letter, from edges whose `letter` is still the label as it was written."""
    labels = dict.fromkeys(edge.letter for edge in drawn)
    whole = {label: _meaning(label, lambda text: [text], mealy) for label in labels}
    alone = {letter for meaning in whole.values() for letter, _ in meaning}

    def by_words(text: str) -> list[str]:
        words = re.split(r"[\s+]+", text)
        listed = alone.issuperset(words) or reading.labels == "split"
        return words if listed and all(words) else [text]

    split = {label: _meaning(label, _items, mealy) for label in labels}
    punctuated = split != whole
    if not punctuated:
        split = {label: _meaning(label, by_words, mealy) for label in labels}
    if reading.labels == "whole" or split == whole:
        return expanded(drawn, whole)
    one, several = expanded(drawn, whole), expanded(drawn, split)
    if reading.labels == "split":
        return several
    for edges in (one, several):
        if {edge.letter for edge in edges} == set(map(str, reading.letters or ())):
            return edges
    lists = [[letter for letter, _ in split[k]] for k in labels if split[k] != whole[k]]
    parts = {letter for letters in lists for letter in letters}
    if _overlap(several) > _overlap(one):
        tuples = len({len(meaning) for meaning in split.values()}) == 1
        repeats = any(len(set(letters)) < len(letters) for letters in lists)
        if not punctuated or (tuples and repeats) or (is_full(one) and (tuples or parts <= alone)):
            return one
    elif is_full(one) and not is_full(several):
        return one
    elif (punctuated and parts <= alone) or (parts & alone and is_full(several)):
        return several
    label = next(label for label in labels if split[label] != whole[label])
    marks = (("comma", ","), ("semicolon", ";"), ("bar", "|"), ("line break", "\n"), ("plus", "+"))
    mark = next((name for name, sign in marks if sign in text_of(label)), "space")
    raise InputError(
        f"the {mark} in the label {text_of(label)!r} may be part of one letter, or may separate "
        "several; say which with --labels whole or --labels split"
    )


def expanded(drawn: Sequence[Edge], meanings: dict[str, Meaning]) -> list[Edge]:
    return [
        Edge(source, letter, target, output)
        for source, label, target, _ in drawn
        for letter, output in meanings[label]
    ]


def is_full(edges: Sequence[Edge]) -> bool:
    """Whether every state that has a letter has them all."""
    pairs = {(edge.source, edge.letter) for edge in edges}
    return len(pairs) == len({state for state, _ in pairs}) * len({letter for _, letter in pairs})


def refuse_empty_moves(edges: Sequence[Edge], reading: FileOptions, *more: str) -> None:
    """A usual name for the empty word is a letter only if the user says so, or all states use it.

    `more` are further names that mean the empty word in this kind of file.
    """
    suspects = {*_EPSILONS, *more}.difference(map(str, reading.letters or ()))
    uses = Counter(edge.letter for edge in {edge for edge in edges if edge.letter in suspects})
    for name, count in uses.items():
        everywhere = count == len({edge.source for edge in edges}) and not name.startswith("<")
        if reading.labels != "whole" and not everywhere:
            raise InputError(
                f"the label {name} usually marks a move that reads no letter, which a task cannot "
                "have; determinise the machine, or give --labels whole if it is a letter"
            )


def refuse_wildcards(edges: Sequence[Edge], reading: FileOptions) -> None:
    """Refuse a label such as Σ, else or 0-9 where it seems to stand for other letters."""
    letters = {edge.letter for edge in edges}
    if reading.labels == "whole" or letters == set(map(str, reading.letters or ())):
        return
    suspects = {name for name in letters if name in _ANY or name in _REST}
    for name in letters:
        span = re.fullmatch(r"\[?(\w) ?(?:-|–|\.\.+) ?(\w)\]?", name)
        if span and any(len(other) == 1 and span[1] <= other <= span[2] for other in letters):
            suspects.add(name)
    if not suspects or is_full(edges):
        return
    for name in sorted(suspects):
        states = {edge.source for edge in edges if edge.letter == name}
        if name not in _ANY or all(e.letter == name for e in edges if e.source in states):
            raise InputError(
                f"the label {name} seems to stand for other letters; list those in its place, "
                "or give --labels whole if it is a letter"
            )


def _meaning(label: str, parts: Callable[[str], list[str]], mealy: bool) -> Meaning:
    text = text_of(label)
    if not mealy:
        return [(letter, None) for letter in parts(text)]
    pairs = parts(text)
    if len(pairs) < 2 or not all(re.fullmatch(r"[^/]+/.+", pair) for pair in pairs):
        pairs = [text]
        if label.startswith(HTML) and BREAK.search(label):  # LearnLib's <in1 | in2<br/>out>
            inputs, output = BREAK.split(label[1:], maxsplit=1)
            shown = text_of(HTML + BREAK.sub(" ", output))
            return [(text_of(HTML + letter), shown) for letter in inputs.split("|")]
    return [
        (letter, output.strip() if slash else None)
        for inputs, slash, output in (pair.partition("/") for pair in pairs)
        for letter in parts(inputs.strip())
    ]


def _items(text: str) -> list[str]:
    items = [item for found in _ITEM.findall(text) if (item := found.strip())]
    return items if len(items) > 1 else [text]


def _overlap(edges: Sequence[Edge]) -> int:
    return len(edges) - len({(edge.source, edge.letter) for edge in edges})
