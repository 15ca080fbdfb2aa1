"""The DOT language, as far as automata use it: nodes, edges and their attributes.

One regular expression does the scanning, which keeps machines of 100,000 states practical.
"""

import re
from dataclasses import dataclass, field

from neuralese.spec.errors import InputError

Attributes = dict[str, str]

HTML = "\0"
"""Marks a value that was written in angle brackets."""

_TOKEN = re.compile(
    r"""(?: \s+ | //[^\n]* | /\*.*?(?:\*/|\Z) | \#[^\n]* )*+
    ( "(?:[^"\\]|\\.)*+" | <(?:[^<>]|<[^<>]*+>)*+> | -> | -- | -?[\w.]+ | . | \Z )""",
    re.VERBOSE | re.DOTALL,
)


@dataclass
class Graph:
    nodes: dict[str, Attributes] = field(default_factory=dict)
    """In order of first mention."""
    edges: list[tuple[str, str, Attributes]] = field(default_factory=list)


def is_dot(text: str) -> bool:
    first = _TOKEN.match(text)
    return first is not None and first[1].lower() in ("digraph", "graph", "strict")


def parse_dot(text: str) -> Graph:
    return _Parser(text).parse()


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens: list[str] = [*_TOKEN.findall(text), ""]
        self.position = 0
        self.graph = Graph()

    def parse(self) -> Graph:
        self._accept("strict")
        self._expect("digraph")
        if self.tokens[self.position] != "{":
            self._name()
        self._expect("{")
        scopes: list[dict[str, Attributes]] = [{"node": {}, "edge": {}, "graph": {}}]
        while scopes:
            token = self.tokens[self.position].lower()
            if token not in ("{", "}", ";", ",", "subgraph", *scopes[-1]):
                self._statement(scopes[-1])
                continue
            self.position += 1
            if token == "{":
                scopes.append(dict(scopes[-1]))
            elif token == "}":
                scopes.pop()
            elif token == "subgraph" and self.tokens[self.position] != "{":
                self._name()
            elif token in scopes[-1]:
                scopes[-1][token] = scopes[-1][token] | self._attributes()
        self._accept(";")
        self._expect("")
        return self.graph

    def _statement(self, defaults: dict[str, Attributes]) -> None:
        names = [self._node()]
        if self._accept("="):
            self._name()
            return
        while self._accept("->"):
            names.append(self._node())
        attributes = self._attributes()
        for name in names:
            if name not in self.graph.nodes:
                self.graph.nodes[name] = dict(defaults["node"])
        if len(names) == 1:
            self.graph.nodes[names[0]] |= attributes
        for index in range(1, len(names)):
            self.graph.edges.append((names[index - 1], names[index], defaults["edge"] | attributes))

    def _node(self) -> str:
        name = self._name()
        while self._accept(":"):  # a port only says where to draw
            self._name()
        return name

    def _attributes(self) -> Attributes:
        found = {}
        while self._accept("["):
            while not self._accept("]"):
                key = self._name().lower()
                self._expect("=")
                found[key] = self._name()
                if self.tokens[self.position] in (",", ";"):
                    self.position += 1
        return found

    def _name(self) -> str:
        token = self.tokens[self.position]
        if len(token) > 1 and token[0] == '"':
            name = token[1:-1].replace("\\\n", "").replace('\\"', '"')
        elif len(token) > 1 and token[0] == "<":
            name = HTML + token[1:-1]
        elif token[-1:].isalnum() or token[-1:] in ("_", "."):
            name = token
        else:
            raise self._error("a name")
        self.position += 1
        return name

    def _accept(self, token: str) -> bool:
        found = self.tokens[self.position].lower() == token
        self.position += found
        return found

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise self._error(repr(token) if token else "the end of the file")

    def _error(self, wanted: str) -> InputError:
        offsets = [*(match.start(1) for match in _TOKEN.finditer(self.text)), len(self.text)]
        line = self.text.count("\n", 0, offsets[self.position]) + 1
        token = self.tokens[self.position]
        found = repr(token[:40]) if token else "the end of the file"
        return InputError(f"line {line}: expected {wanted} but found {found}")
