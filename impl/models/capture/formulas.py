"""torch's arithmetic, written in the graph's operations.

Each formula has the parameter names of torch's schema. An argument that it does not name makes
the model a black box, so nothing is ever ignored.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from neuralese.impl.models.capture.terms import Operand, Term, Uncaptured
from neuralese.spec.graph import Operation


def _each(operation: Operation) -> Callable[..., Term]:
    return lambda x: x.apply(operation)


def scaled(x: Term, other: Operand, alpha: float) -> Term:
    return x.term(other) if alpha == 1 else x.term(other) * alpha


def less(x: Term, first: Operand, second: Operand) -> Term:
    return x.term(first).apply("less", second, whole=True)


def _equal(x: Term, other: Operand) -> Term:
    return x.apply("equal", other, whole=True)


def _not(x: Term) -> Term:
    return _equal(x, 0)


def where(condition: Term, self: Operand, other: Operand) -> Term:
    first, second = condition.term(self), condition.term(other)
    if first.is_complex or second.is_complex:
        real = where(condition, first.real, second.real)
        return real.with_imaginary(where(condition, first.imag, second.imag))
    return condition.apply("where", first, second, whole=first.whole and second.whole)


def maximum(x: Term, other: Operand) -> Term:
    return x.arithmetic("maximum", other)


def _minimum(x: Term, other: Operand) -> Term:
    return -maximum(-x, -x.term(other))


def clamp(x: Term, min: "Operand | None" = None, max: "Operand | None" = None) -> Term:
    x = x if min is None else maximum(x, min)
    return x if max is None else _minimum(x, max)


def absolute(x: Term) -> Term:
    return _squares(x).apply("sqrt") if x.is_complex else maximum(x, -x)


def _squares(x: Term) -> Term:
    return x.real.apply("square") + x.imag.apply("square") if x.is_complex else x.apply("square")


def _polar(x: Term, angle: Term) -> Term:
    return (x * angle.apply("cos")).with_imaginary(x * angle.apply("sin"))


def _exp(x: Term) -> Term:
    return _polar(x.real.apply("exp"), x.imag) if x.is_complex else x.apply("exp")


def power(x: Operand, exponent: Any) -> Term:
    if not isinstance(x, Term):
        if x <= 0 or (isinstance(x, int) and exponent.whole):
            raise Uncaptured("a number to a tensor's power is known only for positive real ones")
        return _exp(exponent * exponent.term(x).apply("log"))
    powers: dict[float, Callable[[], Term]] = {
        1: lambda: x * 1,
        2: lambda: x * x if x.is_complex else x.arithmetic("square"),
        3: lambda: power(x, 2) * x,
        0.5: lambda: x.apply("sqrt"),
        -0.5: lambda: x.term(1.0) / x.apply("sqrt"),
        -1: lambda: x.term(1.0) / x,
        -2: lambda: x.term(1.0) / power(x, 2),
    }
    if exponent in powers:
        return powers[exponent]()
    if isinstance(exponent, Term) or not (exponent > 0 and exponent % 1):
        raise Uncaptured("only the powers ±1, ±2, 3, -0.5 and positive fractions are known")
    return _exp(x.apply("log") * exponent)


def _divide(x: Term, other: Operand, rounding_mode: str | None = None) -> Term:
    if rounding_mode is None:
        return x / other
    if rounding_mode != "floor" or not (x.whole and x.term(other).whole):
        raise Uncaptured("only integers are divided with rounding, and only downwards")
    return (x - _remainder(x, other)).apply("divide", other, whole=True)


def _remainder(x: Term, other: Operand) -> Term:
    if not (x.whole and x.term(other).whole):
        raise Uncaptured("a remainder is known only for integers")
    return x.arithmetic("remainder", other)


def truncated(x: Term) -> Term:
    down, up = x.apply("floor", whole=True), -(-x).apply("floor", whole=True)
    return where(less(x, x, 0), up, down)


def nonzero(x: Term) -> Term:
    return _not(_not(x))


def _round(x: Term) -> Term:
    """Halves go to the even neighbour."""
    down = x.apply("floor", whole=True)
    rest = x - down
    return down + where(_equal(rest, 0.5), _remainder(down, 2), less(x, 0.5, rest))


def total(x: Term, dim: Any = None, keepdim: bool = False) -> Term:
    return x.reduced("sum", dim, keepdim)


def mean(x: Term, dim: Any = None, keepdim: bool = False) -> Term:
    summed = total(x, dim, keepdim)
    return summed / float(x.shape.numel() // summed.shape.numel())


def _variance(
    x: Term, dim: Any = None, unbiased: bool = True, keepdim: bool = False, correction: Any = None
) -> Term:
    summed = total(x.reduced("centre", dim).apply("square"), dim, keepdim)
    lost = unbiased if correction is None else correction
    return summed / float(x.shape.numel() // summed.shape.numel() - lost)


def norm(x: Term, ord: Any = 2, dim: Any = None, keepdim: bool = False) -> Term:
    if ord == 1:
        return total(absolute(x), dim, keepdim)
    if ord != 2:
        raise Uncaptured("only the norms of order 1 and 2 are known")
    return total(_squares(x), dim, keepdim).apply("sqrt")


def _vector_order(x: Term, ord: Any, dim: Any) -> Any:
    if ord is not None and len(dim or x.shape) != 1:
        raise Uncaptured("of the norms of a matrix, only the default is known")
    return 2 if ord is None else ord


def _largest(x: Term, dim: Any = None, keepdim: bool = False, other: Any = None) -> Any:
    if other is not None:
        return maximum(x, other)
    value = x.reduced("largest", dim, keepdim)
    return (value, x.reduced("argmax", dim, keepdim)) if isinstance(dim, int) else value


def _smallest(x: Term, **rest: Any) -> Any:
    if (other := rest.get("other")) is not None:
        return _minimum(x, other)
    found = _largest(-x, **rest)
    return (-found[0], found[1]) if isinstance(found, tuple) else -found


def _lerp(x: Term, end: Term, weight: Operand) -> Term:
    """torch starts from the nearer end."""
    share, gap = x.term(weight), end - x
    return where(less(x, absolute(share), 0.5), x + share * gap, end + (share - 1.0) * gap)


def _conjugate(x: Term) -> Term:
    return x.real.with_imaginary(-x.imag) if x.is_complex else x


def _any(x: Term, dim: Any = None, keepdim: bool = False) -> Term:
    return nonzero(x).reduced("largest", dim, keepdim)


FORMULAS: dict[str, Callable[..., Any]] = {
    **{name: _each(name) for name in ("tanh", "sigmoid", "log", "sqrt", "sin", "cos", "floor")},
    "add": lambda x, other, alpha=1: x + scaled(x, other, alpha),
    "sub": lambda x, other, alpha=1: x - scaled(x, other, alpha),
    "rsub": lambda x, other, alpha=1: -scaled(x, x, alpha) + other,
    "mul": lambda x, other: x * other,
    "addcmul": lambda x, tensor1, tensor2, value: x + scaled(x, tensor1 * tensor2, value),
    "addcdiv": lambda x, tensor1, tensor2, value: x + scaled(x, tensor1, value) / tensor2,
    "lerp": _lerp,
    **dict.fromkeys(("conj", "_conj", "conj_physical", "_conj_physical"), _conjugate),
    **dict.fromkeys(("mH", "matrix_H", "adjoint"), lambda x: _conjugate(x.transposed())),
    "div": _divide,
    "floor_divide": partial(_divide, rounding_mode="floor"),
    "remainder": _remainder,
    "neg": lambda x: -x,
    "abs": absolute,
    "sign": lambda x: less(x, 0, x) - less(x, x, 0),
    "round": _round,
    "ceil": lambda x: -(-x).apply("floor"),
    "trunc": truncated,
    "pow": power,
    **{
        name: partial(power, exponent=p)
        for name, p in (("square", 2), ("rsqrt", -0.5), ("reciprocal", -1))
    },
    "exp": _exp,
    "polar": _polar,
    "complex": lambda x, imag: x.with_imaginary(imag),
    "maximum": maximum,
    "minimum": _minimum,
    **dict.fromkeys(("clamp", "clip", "clamp_min", "clamp_max"), clamp),
    "relu": lambda x: x.arithmetic("relu"),
    "lt": lambda x, other: less(x, x, other),
    "gt": lambda x, other: less(x, other, x),
    "le": lambda x, other: _not(less(x, other, x)),
    "ge": lambda x, other: _not(less(x, x, other)),
    "eq": _equal,
    "ne": lambda x, other: _not(_equal(x, other)),
    "logical_not": _not,
    "logical_and": lambda x, other: nonzero(x) * nonzero(x.term(other)),
    "logical_or": lambda x, other: maximum(nonzero(x), nonzero(x.term(other))),
    "logical_xor": lambda x, other: _not(_equal(nonzero(x), nonzero(x.term(other)))),
    "any": _any,
    "all": lambda x, **rest: _not(_any(_not(x), **rest)),
    "where": where,
    "masked_fill": lambda x, mask, value: where(mask, value, x),
    "sum": total,
    "mean": mean,
    "var": _variance,
    "std": lambda x, **rest: _variance(x, **rest).apply("sqrt"),
    "linalg_vector_norm": norm,
    "linalg_norm": lambda x, ord, dim, keepdim: norm(x, _vector_order(x, ord, dim), dim, keepdim),
    "max": _largest,
    "min": _smallest,
    "amin": lambda x, dim, keepdim: -(-x).reduced("largest", dim, keepdim),
    "argmin": lambda x, dim, keepdim: (-x).reduced("argmax", dim, keepdim),
    "amax": lambda x, dim, keepdim: x.reduced("largest", dim, keepdim),
    "argmax": lambda x, dim, keepdim: x.reduced("argmax", dim, keepdim),
}
