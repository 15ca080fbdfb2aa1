"""An exported program, node by node, as a graph.

Each node is also run on an example, which gives its shape, strides, dtype and aliasing. An
example's values are used only for a discrete choice that depends on the weights alone.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx

from neuralese.impl.graphs.running import largest_integer
from neuralese.impl.models.capture import activations, formulas, layers
from neuralese.impl.models.capture.formulas import nonzero, truncated
from neuralese.impl.models.capture.terms import Circuit, Term, Uncaptured

FORMULAS = formulas.FORMULAS | activations.FORMULAS | layers.FORMULAS

_MOVES = {
    *("alias", "cat", "chunk", "clone", "concat", "concatenate", "contiguous", "detach", "diag"),
    *("diag_embed", "diagonal", "expand", "expand_as", "flatten", "flip", "hstack", "imag", "mT"),
    *("lift_fresh_copy", "moveaxis", "movedim", "narrow", "numpy_T", "permute", "real", "repeat"),
    *("reshape", "reshape_as", "roll", "select", "slice", "split", "split_with_sizes", "squeeze"),
    *("stack", "swapaxes", "t", "tensor_split", "tile", "transpose", "tril", "triu", "unbind"),
    *("unflatten", "unfold", "unsafe_chunk", "unsqueeze", "view", "view_as", "view_as_complex"),
    *("view_as_real", "broadcast_to", "broadcast_tensors", "resolve_conj", "pad", "copy", "fill"),
    *("zero", "index", "index_select", "index_put", "gather", "embedding", "repeat_interleave"),
    *("_unsafe_view", "atleast_2d", "block_diag", "constant_pad_nd", "ravel", "unsafe_split"),
}  # fmt: skip
_POSITIONS = ("index", "indices", "repeats")
"""The arguments of a move that say where elements go."""

_CASTS = ("to", "_to_copy", "type_as")
_FACTORIES = {
    *("zeros", "ones", "full", "eye", "arange", "scalar_tensor", "zeros_like", "ones_like"),
    *("full_like", "new_zeros", "new_ones", "new_full"),
}  # fmt: skip
_UNWRITTEN = ("empty", "empty_like", "new_empty")
_LOGICAL = {
    **{f"__{name}__": f"logical_{name}" for name in ("and", "or", "xor")},
    **{f"bitwise_{name}": f"logical_{name}" for name in ("and", "or", "xor", "not")},
}
_INDICES = {torch.int32, torch.int64}
_TESTS = (
    *("lt", "gt", "le", "ge", "eq", "ne", "any", "all", "where", "index", "gather"),
    "index_select",
)  # fmt: skip
_HARMLESS = (
    "dtype",
    "layout",
    "device",
    "pin_memory",
    "memory_format",
    "cudnn_enable",
    "cudnn_enabled",
)


class Traced(NamedTuple):
    term: Term
    example: Tensor


class Lowering:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit, self.dtype = circuit, getattr(torch, circuit.dtype.name)
        self._held: set[int] = set()
        limit = largest_integer(circuit.dtype)
        self._wide = {kind for kind in _INDICES if torch.iinfo(kind).max >= limit}
        """The integer types that cannot wrap around below the limit that a proof keeps to."""

    def constant(self, tensor: Tensor, name: str, node: fx.Node) -> Traced:
        with _locating(next(iter(node.users), node)):
            self._require_dtype(tensor)
            self._held.add(_storage(tensor))
            return Traced(self.circuit.tensor(tensor, name), tensor.detach())

    def run(self, module: fx.GraphModule, inputs: Sequence[Any]) -> Any:
        given, values = iter(inputs), dict[fx.Node, Any]()
        for node in module.graph.nodes:
            args, kwargs = fx.node.map_arg((node.args, node.kwargs), values.__getitem__)
            if node.op == "output":
                return args[0]
            if node.op == "placeholder":
                values[node] = next(given)
            elif node.op == "get_attr":
                values[node] = getattr(module, node.target)
            else:
                values[node] = self._located(node, args, kwargs)
        raise AssertionError("an exported program ends in its output")

    def _located(self, node: fx.Node, args: Any, kwargs: Any) -> Any:
        name = _name(node)
        if name == "wrap_with_set_grad_enabled":
            return self.run(args[1], args[2:])
        if name == "wrap_with_autocast" and args[2] is False:
            return self.run(args[4], args[5:])
        with _locating(node):
            return self._call(name, node.target, args, kwargs)

    def _call(self, name: str, target: Any, args: Any, kwargs: Any) -> Any:
        if target is operator.getitem:
            return args[0][args[1]]
        if name == "_assert_tensor_metadata":
            return None
        if name == "wrap_with_autocast":
            raise Uncaptured("code under autocast rounds in another dtype")
        if getattr(target, "namespace", None) != "aten" or "out" in kwargs:
            raise Uncaptured("the graph has no such operation")
        in_place = name.endswith("_") and not name.startswith("_")
        writes = target._schema.is_mutable and name != "detach_"
        if writes and (not in_place or _storage(args[0].example) in self._held):
            raise Uncaptured("it writes to a tensor of the model, or to one with a conjugate view")
        named = _named(target, args, kwargs)
        base = name.removesuffix("_") if in_place else name
        if base not in {*_MOVES, *_CASTS, *_FACTORIES, *_UNWRITTEN, *_LOGICAL, *FORMULAS}:
            raise Uncaptured("the graph has no such operation")
        example = target(*_each(args, lambda t: t.example), **_each(kwargs, lambda t: t.example))
        for tensor in example if isinstance(example, tuple | list) else [example]:
            self._require_dtype(tensor)
        if base in _UNWRITTEN:
            wires = torch.full(example.shape, math.nan, dtype=torch.float64, device="cpu")
            wires = torch.complex(wires, wires) if example.is_complex() else wires
            return self._laid(Term(self.circuit, wires), example.zero_())
        if base in _CASTS:
            kept = example is args[0].example
            return args[0] if kept else self._laid(self._cast(args[0], example), example)
        if base in _MOVES and (moved := self._moved(base, target, named, example)) is not None:
            return moved
        terms = self._computed(base, named, example)
        if in_place:
            args[0].term.wires.copy_(terms.wires)
            return args[0]
        if isinstance(example, Tensor):
            if args and isinstance(args[0], Traced) and example is args[0].example:
                return args[0]
            if _is_view(example, named):  # a conjugate, whose wires cannot follow a later write
                self._held.add(_storage(example))
            return self._laid(terms, example)
        return [self._laid(term, part) for term, part in zip(terms, example, strict=True)]

    def _moved(self, name: str, target: Any, named: dict[str, Any], example: Any) -> Any:
        """torch moves the wires. None if it takes positions that are not known in advance."""
        positions = [part for key in _POSITIONS for part in _found(named.get(key))]
        known = {id(part): part.term.known() for part in positions}
        if any(value is None for value in known.values()):
            kinds = {part.example.dtype for part in positions}
            if name == "index_put" and kinds == {torch.bool} and len(positions) == 1:
                named["mask"] = True
            elif name not in FORMULAS or not kinds <= _INDICES:
                raise Uncaptured("where it moves elements depends on the state or the letter")
            return None
        if named.get("accumulate") or "dtype" in named or next(iter(named)) in _POSITIONS:
            raise Uncaptured("it does more than move elements")
        like = example if isinstance(example, Tensor) else example[0]
        arguments = {}
        for key, value in named.items():
            if key in _POSITIONS:
                arguments[key] = _each(value, lambda t: known[id(t)].to(t.example.dtype))  # type: ignore[union-attr]
            elif key == "value" and isinstance(value, int | float | complex):
                number = like.new_tensor(value).item() if is_whole(like) else value
                arguments[key] = self.circuit.number(number).wires.item()
            elif key in ("src", "value", "values"):
                arguments[key] = _each(value, lambda t: self._cast(t, like).wires)
            else:
                arguments[key] = _each(value, lambda t: t.term.wires)
        first, *_ = arguments
        wires = target(arguments.pop(first), **arguments)
        if isinstance(example, Tensor):
            if not _is_view(example, named):  # other strides may have spared the wires a copy
                return self._laid(Term(self.circuit, wires), example)
            return self._traced(wires, example)
        return [self._traced(*pair) for pair in zip(wires, example, strict=True)]

    def _computed(self, name: str, named: dict[str, Any], example: Any) -> Any:
        parts = _found(named)
        if isinstance(example, Tensor):
            fixed = is_whole(example) and all(part.term.fixed for part in parts)
            if name == "arange" and not (example % 1 == 0).all():
                raise Uncaptured("it is known only for whole numbers")
            if name in _FACTORIES or fixed:
                return self.circuit.tensor(example)
            if example.dtype == torch.bool:
                name = {**_LOGICAL, "mul": "logical_and", "add": "logical_or"}.get(name, name)
                named = {k: v for k, v in named.items() if (k, v) != ("alpha", 1)}
            narrow = is_whole(example) and example.dtype not in self._wide
            if name in _LOGICAL or (narrow and not (name in _TESTS or name.startswith("logical"))):
                raise Uncaptured(f"it is not known in {example.dtype}")
        first, *_ = arguments = {
            key: _each(value, lambda t: t.term)
            for key, value in named.items()
            if key not in _HARMLESS
        }
        if named.get("dtype") not in (None, self.dtype):
            raise Uncaptured("it changes the dtype")
        return FORMULAS[name](arguments.pop(first), **arguments)

    def _cast(self, given: Traced, like: Tensor) -> Term:
        term, before = given.term, given.example
        if before.dtype == like.dtype or not (is_whole(like) or term.is_complex):
            return term
        if term.is_complex or not (
            before.dtype == torch.bool or like.dtype in (torch.bool, *self._wide)
        ):
            raise Uncaptured(f"it changes {before.dtype} to {like.dtype}")
        if like.dtype == torch.bool:
            return nonzero(term)
        return term if term.whole else truncated(term)

    def _laid(self, term: Term, example: Tensor) -> Traced:
        """Wires of their own, with the example's strides."""
        if term.shape != example.shape or (term.is_complex and not example.is_complex()):
            raise Uncaptured("this use of it is not known")
        kind = torch.complex128 if example.is_complex() else torch.float64
        wires = torch.empty_strided(example.shape, example.stride(), dtype=kind, device="cpu")
        return self._traced(wires.copy_(term.wires), example)

    def _traced(self, wires: Tensor, example: Tensor) -> Traced:
        return Traced(Term(self.circuit, wires, whole=is_whole(example)), example)

    def _require_dtype(self, tensor: Tensor) -> None:
        if not is_whole(tensor) and tensor.dtype.to_real() != self.dtype:
            raise Uncaptured(f"it computes in both {self.dtype} and {tensor.dtype}")


@contextmanager
def _locating(node: fx.Node) -> Iterator[None]:
    """A formula that fails in any way has met a use that it was not written for."""
    try:
        yield
    except Exception as error:
        why = error if isinstance(error, Uncaptured) else "this use of it is not known"
        raise Uncaptured(f"{_name(node)}: {why}{_place(node)}") from error


def _place(node: fx.Node) -> str:
    """The user's line. A node that export added itself has that of its first use."""
    while not (place := node.meta.get("custom", {}).get("place", "")) and node.users:
        node = next(iter(node.users))
    return str(place)


def _name(node: fx.Node) -> str:
    return getattr(node.target, "__name__", str(node.target)).partition(".")[0]


def _storage(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _is_view(example: Tensor, named: dict[str, Any]) -> bool:
    return _storage(example) in {_storage(part.example) for part in _found(named)}


def is_whole(tensor: Tensor) -> bool:
    return not (tensor.is_floating_point() or tensor.is_complex())


def _named(target: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    """Every argument of the operation's schema, in its order."""
    schema = target._schema.arguments
    given = dict(zip((argument.name for argument in schema), args, strict=False)) | kwargs
    return {argument.name: given.get(argument.name, argument.default_value) for argument in schema}


def _each(value: Any, function: Callable[[Traced], Any]) -> Any:
    if isinstance(value, Traced):
        return function(value)
    if isinstance(value, dict):
        return {key: _each(item, function) for key, item in value.items()}
    return [_each(item, function) for item in value] if isinstance(value, list | tuple) else value


def _found(value: Any) -> list[Traced]:
    found: list[Traced] = []
    _each(value, found.append)
    return found
