"""Tensors whose elements are wires: each names one coordinate of one node of the graph.

An operation that only moves elements is run by torch itself on the wires, so views, slices and
writes in place mean exactly what they mean in the user's code. Wire 0 is the number zero, NaN is
an element that nothing has written, and a complex element has one wire for each part.
"""

import math
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from neuralese.impl.graphs.graph import Depends, depends_on
from neuralese.impl.graphs.model import Floats
from neuralese.impl.graphs.running import largest_integer
from neuralese.impl.graphs.writer import Writer
from neuralese.spec.graph import Operation

MAX_WIRES = 2**25

Operand: TypeAlias = "Term | float"


class Uncaptured(Exception):
    """Why the model is a black box."""


class Circuit(Writer):
    """A writer that numbers the coordinates of its nodes."""

    def __init__(self, initial: Floats) -> None:
        self._firsts = [0]
        self.depends: list[Depends] = []
        super().__init__(initial)
        self._zero = self.constant([0])

    def node(self, operation: Any, *inputs: int, **fields: Any) -> int:
        place = super().node(operation, *inputs, **fields)
        if place == len(self.depends):
            self._firsts.append(max(1, self._firsts[-1]) + self.size(place))
            self.depends.append(depends_on(self.nodes[place], self.depends))
        return place

    def wires(self, place: int) -> Tensor:
        if self.size(place) > MAX_WIRES:
            raise Uncaptured(f"it moves a tensor of more than {MAX_WIRES:,} numbers")
        end = self._firsts[place + 1]
        return torch.arange(end - self.size(place), end, dtype=torch.float64, device="cpu")

    def sources(self, wires: Tensor) -> tuple[list[int], np.ndarray[Any, Any]]:
        """The nodes that some wires come from, and their positions in those laid end to end."""
        if wires.isnan().any():
            raise Uncaptured("it reads elements of an empty tensor that were never written")
        numbers = wires.numpy().astype(np.int64).ravel()
        numbers[numbers == 0] = self._firsts[self._zero]
        firsts = np.maximum(self._firsts, 1)
        places, which = np.unique(
            np.searchsorted(firsts, numbers, "right") - 1, return_inverse=True
        )
        sizes = firsts[places + 1] - firsts[places]
        return places.tolist(), numbers + (np.cumsum(sizes) - sizes - firsts[places])[which]

    def number(self, value: complex) -> "Term":
        if isinstance(value, complex):
            return self.number(value.real).with_imaginary(self.number(value.imag))
        whole = isinstance(value, int)
        if not abs(value) < (largest_integer(self.dtype) if whole else np.finfo(self.dtype).max):
            raise Uncaptured(f"it uses the number {value}, which {self.dtype} does not hold")
        return Term(self, self.node("number", size=1, number=float(value)), (), whole=whole)

    def tensor(self, values: Tensor, name: str | None = None) -> "Term":
        """A constant. The name of a complex one holds its real and imaginary parts in turn."""
        values = values.detach().cpu().resolve_conj().resolve_neg()
        real = torch.view_as_real(values) if values.is_complex() else values
        whole, array = not real.is_floating_point(), real.numpy()
        limit = largest_integer(self.dtype) if whole else math.inf
        if not array.size or not -limit < array.min().item() <= array.max().item() < limit:
            raise Uncaptured("it uses a tensor that is empty, infinite or too large an integer")
        term = Term(self, self.constant(array.copy(), name), real.shape, whole=whole)
        return term.like(torch.view_as_complex(term.wires)) if values.is_complex() else term


class Term:
    """A tensor of the user's code. `whole` marks integers and booleans."""

    def __init__(
        self, circuit: Circuit, source: int | Tensor, shape: Any = None, *, whole: bool = False
    ) -> None:
        self.circuit, self.whole, self._source = circuit, whole, source
        self.shape = torch.Size(shape) if isinstance(source, int) else source.shape
        self.is_complex = isinstance(source, Tensor) and source.is_complex()

    @cached_property
    def wires(self) -> Tensor:
        """Made on demand: most weights are used whole, and never need them."""
        source = self._source
        return self.circuit.wires(source).view(self.shape) if isinstance(source, int) else source

    @property
    def place(self) -> int:
        """A node that holds the elements in order."""
        if self.is_complex:
            raise Uncaptured("it is not known for complex numbers")
        if isinstance(self._source, int) and "wires" not in vars(self):
            return self._source
        places, positions = self.circuit.sources(self.wires)
        return self.circuit.take(positions, *places)

    @property
    def fixed(self) -> bool:
        """Whether it depends on neither the state nor the letter."""
        if self.is_complex:
            return self.real.fixed and self.imag.fixed
        return not self.circuit.depends[self.place]

    def known(self) -> Tensor | None:
        """The elements, if all are constants that no arithmetic has touched."""
        places, positions = self.circuit.sources(self.wires)
        nodes = [self.circuit.nodes[place] for place in places]
        if any(node.operation not in ("constant", "number") for node in nodes):
            return None
        parts = [self.circuit.weights[n.weight].ravel() if n.weight else [n.number] for n in nodes]
        return torch.tensor(np.concatenate(parts)[positions]).view(self.shape)

    def like(self, wires: Tensor) -> "Term":
        return Term(self.circuit, wires, whole=self.whole)

    def made(self, place: int, shape: Any, *, whole: bool = False) -> "Term":
        return Term(self.circuit, place, shape, whole=whole)

    def term(self, operand: Operand) -> "Term":
        return operand if isinstance(operand, Term) else self.circuit.number(operand)

    def view(self, *shape: int) -> "Term":
        if isinstance(self._source, int) and "wires" not in vars(self):
            return self.made(
                self._source,
                torch.empty(self.shape, device="meta").view(shape).shape,
                whole=self.whole,
            )
        return self.like(self.wires.reshape(shape))

    @property
    def real(self) -> "Term":
        return self.like(self.wires.real) if self.is_complex else self

    @property
    def imag(self) -> "Term":
        return self.like(self.wires.imag if self.is_complex else torch.zeros_like(self.wires))

    def with_imaginary(self, imag: "Term") -> "Term":
        return Term(self.circuit, torch.complex(self.wires, imag.wires))

    def apply(self, operation: Operation, *others: Operand, **fields: Any) -> "Term":
        """An elementwise operation, with torch's broadcasting."""
        terms = [self, *map(self.term, others)]
        shape = np.broadcast_shapes(*(term.shape for term in terms))
        spread = (
            term
            if term.shape.numel() in (1, math.prod(shape))
            else term.like(term.wires.expand(shape))
            for term in terms
        )
        whole = fields.pop("whole", False)
        place = self.circuit.node(
            operation, *(term.place for term in spread), whole=whole, **fields
        )
        return self.made(place, shape, whole=whole)

    def arithmetic(self, operation: Operation, *others: Operand) -> "Term":
        """One that takes integers to integers."""
        terms = [self.term(other) for other in others]
        return self.apply(operation, *terms, whole=all(term.whole for term in (self, *terms)))

    def __neg__(self) -> "Term":
        return (
            (-self.real).with_imaginary(-self.imag)
            if self.is_complex
            else self.arithmetic("negate")
        )

    def __add__(self, operand: Operand) -> "Term":
        other = self.term(operand)
        if self.is_complex or other.is_complex:
            return (self.real + other.real).with_imaginary(self.imag + other.imag)
        return self.arithmetic("add", other)

    def __sub__(self, operand: Operand) -> "Term":
        return self + -self.term(operand)

    def __mul__(self, operand: Operand) -> "Term":
        other = self.term(operand)
        if self.is_complex or other.is_complex:
            (a, b), (c, d) = (self.real, self.imag), (other.real, other.imag)
            return (a * c - b * d).with_imaginary(a * d + b * c)
        return self.arithmetic("multiply", other)

    def __truediv__(self, operand: Operand) -> "Term":
        if self.is_complex:
            return (self.real / operand).with_imaginary(self.imag / operand)
        if isinstance(operand, Term) and operand.shape.numel() < self.shape.numel():
            return self * (self.term(1.0) / operand)  # its bound is then shared, as it is in a norm
        return self.apply("divide", operand)

    def reduced(self, operation: Operation, dim: Any, keepdim: bool = False) -> "Term":
        """`sum`, `largest`, `argmax` or `centre` over some axes, or over all."""
        if self.is_complex and operation == "sum":
            real, imag = (part.reduced("sum", dim, keepdim) for part in (self.real, self.imag))
            return real.with_imaginary(imag)
        count = len(self.shape)
        axes = sorted(
            axis % count for axis in ([dim] if isinstance(dim, int) else dim or range(count))
        )
        last = list(range(count - len(axes), count))
        moved = self.like(self.wires.movedim(axes, last))
        size = math.prod(self.shape[axis] for axis in axes)
        shape = (self.shape.numel() // size, size)
        if operation == "centre":
            place = self.circuit.node(operation, moved.place, shape=shape)
            return Term(self.circuit, self.made(place, moved.shape).wires.movedim(last, axes))
        whole = self.whole or operation == "argmax"
        place = self.circuit.node(operation, moved.place, size=shape[0], shape=shape, whole=whole)
        left = [
            1 if axis in axes else n
            for axis, n in enumerate(self.shape)
            if keepdim or axis not in axes
        ]
        return self.made(place, left, whole=whole)

    def transposed(self) -> "Term":
        return self.like(self.wires.mT)

    def product(self, other: "Term", bias: "Term | None" = None) -> "Term":
        """`self[g, m, k] @ other[g, k, n] + bias`. The factor that varies less is the weight."""
        (g, m, k), n = self.shape, other.shape[2]
        shift = None if bias is None else bias.like(bias.wires.expand(g, m, n))
        if self.is_complex or other.is_complex:
            right = Term(self.circuit, torch.cat([other.real.wires, other.imag.wires], 1))
            rows = ((self.real, -self.imag), (self.imag, self.real))
            real, imag = (
                Term(self.circuit, torch.cat([a.wires, b.wires], 2)).product(
                    right, shift and getattr(shift, part)
                )
                for (a, b), part in zip(rows, ("real", "imag"), strict=True)
            )
            return real.with_imaginary(imag)
        left, right_place = self.place, other.place
        if self.circuit.depends[left].value > self.circuit.depends[right_place].value:
            return (
                other.transposed()
                .product(self.transposed(), shift and shift.transposed())
                .transposed()
            )
        inputs = [left, right_place, *([] if shift is None else [shift.place])]
        whole, shape = self.whole and other.whole, (g, m, k, n, k + 1)
        place = self.circuit.node("linear", *inputs, size=g * m * n, shape=shape, whole=whole)
        return self.made(place, (g, m, n), whole=whole)

    def rows(self, positions: "Term") -> "Term":
        """`self[positions]`, for positions that are not known in advance."""
        if self.is_complex:
            return self.real.rows(positions).with_imaginary(self.imag.rows(positions))
        place = self.circuit.lookup(self.place, self.shape[0], positions.place)
        return self.made(place, positions.shape + self.shape[1:], whole=self.whole)

    def counting(self, count: int) -> "Term":
        return self.circuit.tensor(torch.arange(count, device="cpu"))

    def below(self, count: int) -> "Term":
        """The same positions, of which a proof must show that they lie in 0..count-1."""
        return self.counting(count).rows(self)
