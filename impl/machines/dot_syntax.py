"""The DOT language, read as Graphviz reads it: nodes, edges and their attributes.

One regular expression does the scanning, which keeps machines of 100,000 states practical.
"""

import re
from dataclasses import dataclass, field
from itertools import pairwise, product

from neuralese.spec.errors import InputError, TooLargeError

Attributes = dict[str, str]

HTML = "\0"
"""Marks a value that was written in angle brackets."""

MAX_NESTING = 200
MAX_GROUP_EDGES = 2**21

_TOKEN = re.compile(
    r"""(?: [\s\ufeff]+ | //[^\n]* | /\*.*?(?:\*/|\Z) | \#[^\n]* )*+
    ( "(?:[^"\\]|\\.)*+" | <(?:[^<>]|<(?:[^<>]|<[^<>]*+>)*+>)*+> | -> | --
    | -?[\w.\xa1-\u1fff\u200b-\U0010ffff]+ | . | \Z )""",
    re.VERBOSE | re.DOTALL,
)
_KEYWORDS = frozenset(("node", "edge", "graph", "digraph", "subgraph", "strict"))
_RUN_TOGETHER = re.compile(r"-?[0-9]*\.?[0-9]++[^0-9.].*|-?[0-9]*\.[0-9]*\..*|[^-0-9.].*\.[0-9].*")
"""One word to a person and two names to Graphviz, such as 1a or s.1."""


@dataclass
class Drawing:
    name: str = ""
    attributes: Attributes = field(default_factory=dict)
    """Of the graph and its subgraphs alike."""
    nodes: dict[str, Attributes] = field(default_factory=dict)
    """In order of first mention."""
    edges: list[tuple[str, str, Attributes]] = field(default_factory=list)


@dataclass
class _Subgraph:
    """What is remembered of a subgraph, since it can be opened again by name."""

    defaults: dict[str, Attributes] = field(default_factory=lambda: {"node": {}, "edge": {}})
    members: set[str] = field(default_factory=set)
    children: dict[str, "_Subgraph"] = field(default_factory=dict)


def is_dot(text: str) -> bool:
    first = _TOKEN.match(text)
    return first is not None and first[1].lower() in ("digraph", "graph", "strict")


def parse_dot(text: str) -> Drawing:
    return _Parser(text).parse()


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens: list[str] = [*_TOKEN.findall(text), ""]
        self.position = 0
        self.graph = Drawing()
        self.strict = self._accept("strict")
        self.order: dict[str, int] = {}
        self.merged: dict[tuple[str, str, str | None], Attributes] = {}

    def parse(self) -> Drawing:
        if self._accept("graph"):
            raise InputError("the graph is undirected; a machine is a digraph, with edges a -> b")
        self._expect("digraph")
        if self.tokens[self.position] != "{":
            self.graph.name = self._name()
        root = _Subgraph()
        self._body(root, root.defaults, 0)
        self._accept(";")
        self._expect("")
        return self.graph

    def _body(self, scope: _Subgraph, inherited: dict[str, Attributes], depth: int) -> None:
        if depth > MAX_NESTING:
            raise TooLargeError(f"subgraphs are nested more than {MAX_NESTING} deep")
        defaults = {kind: inherited[kind] | own for kind, own in scope.defaults.items()}
        self._expect("{")
        while (token := self.tokens[self.position].lower()) != "}":
            if token in (";", ","):
                self.position += 1
            elif token in ("node", "edge", "graph"):
                self.position += 1
                if self.tokens[self.position] != "[":
                    raise self._error(f"'[' after the keyword {token}")
                attributes = self._attributes()
                if token == "graph":
                    self.graph.attributes |= attributes
                else:
                    attributes.pop("key", None)
                    scope.defaults[token] |= attributes
                    defaults[token] |= attributes
            else:
                self._statement(scope, defaults, depth)
        self.position += 1

    def _statement(self, scope: _Subgraph, defaults: dict[str, Attributes], depth: int) -> None:
        ends: list[list[str] | _Subgraph] = []
        while not ends or self._accept("->"):
            if self.tokens[self.position].lower() in ("{", "subgraph"):
                ends.append(self._subgraph(scope, defaults, depth))
                continue
            name = self._node()
            if not ends and self._accept("="):
                self.graph.attributes[name] = self._name()
                return
            names = [name]
            while self.tokens[self.position] == "," and self.tokens[self.position + 1] != "}":
                self.position += 1
                names.append(self._node())
            for name in names:
                if name not in self.order:
                    self.order[name] = len(self.order)
                    self.graph.nodes[name] = dict(defaults["node"])
            if depth:
                scope.members.update(names)
            ends.append(names)
        attributes = self._attributes()
        if len(ends) > 1:
            self._connect(ends, defaults["edge"], attributes)
        elif isinstance(ends[0], list):
            for name in ends[0]:
                self.graph.nodes[name] |= attributes

    def _subgraph(self, scope: _Subgraph, defaults: dict[str, Attributes], depth: int) -> _Subgraph:
        inner = _Subgraph()
        if self._accept("subgraph") and self.tokens[self.position] != "{":
            inner = scope.children.setdefault(self._name().removeprefix(HTML), inner)
        self._body(inner, defaults, depth + 1)
        if depth:
            scope.members |= inner.members
        return inner

    def _connect(
        self, ends: list[list[str] | _Subgraph], defaults: Attributes, own: Attributes
    ) -> None:
        """An edge is restated, not added, if its key repeats or the graph is strict."""
        groups = [
            end if isinstance(end, list) else sorted(end.members, key=self.order.__getitem__)
            for end in ends
        ]
        key, edges = own.get("key"), self.graph.edges
        for tails, heads in pairwise(groups):
            if len(edges) + len(tails) * len(heads) > len(self.tokens) + MAX_GROUP_EDGES:
                raise TooLargeError(f"groups of nodes make over {MAX_GROUP_EDGES:,} edges")
            for tail, head in product(tails, heads):
                attributes = defaults | own
                if self.strict or key is not None:
                    identity = (tail, head, None if self.strict else key)
                    earlier = self.merged.setdefault(identity, attributes)
                    if earlier is not attributes:
                        if key in (None, earlier.get("key")):
                            earlier |= own
                        continue
                edges.append((tail, head, attributes))

    def _node(self) -> str:
        token = self.tokens[self.position]
        if token.lower() in _KEYWORDS:
            raise self._error("a name that is no keyword")
        if not token.isidentifier() and token[:1] not in '"<' and _RUN_TOGETHER.fullmatch(token):
            raise self._error("quotes around a name that Graphviz reads as two,")
        name = self._name().removeprefix(HTML)
        while self._accept(":"):  # a port only says where to draw
            self._name()
        return name

    def _attributes(self) -> Attributes:
        found, tokens = {}, self.tokens
        while tokens[self.position] == "[":
            self.position += 1
            while tokens[self.position] != "]":
                key = self._name().lower()
                self._expect("=")
                found[key] = self._name()
                self.position += tokens[self.position] in (",", ";")
            self.position += 1
        return found

    def _name(self) -> str:
        token = self.tokens[self.position]
        if len(token) > 1 and token[0] == '"':
            name = _unquoted(token)
            while self.tokens[self.position + 1] == "+":
                self.position += 2
                if len(token := self.tokens[self.position]) < 2 or token[0] != '"':
                    raise self._error("a quoted string after +")
                name += _unquoted(token)
        elif len(token) > 1 and token[0] == "<":
            name = HTML + token[1:-1]
        elif token[-1:].isalnum() or token[-1:] in ("_", ".") or not token.isascii():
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


def _unquoted(token: str) -> str:
    if "\\" not in token:
        return token[1:-1]
    meanings = {'\\"': '"', "\\\n": ""}
    return re.sub(r"(?s)\\.", lambda pair: meanings.get(pair[0], pair[0]), token[1:-1])
