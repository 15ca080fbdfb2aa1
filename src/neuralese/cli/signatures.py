"""A command's Python function as the command line takes it.

A parameter keeps its name, default and description. Where Python accepts a file name or an object,
the command line takes the name.
"""

import inspect
import json
import re
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType, NoneType, UnionType
from typing import Annotated, Any, ForwardRef, Union, get_args, get_origin

from cyclopts import Parameter, Token
from docstring_parser import parse

from neuralese.cli.output import show
from neuralese.commands.options import ALIASES, HELP, ReadBy
from neuralese.spec.base import Exit, Result

LONGEST_RANGE = 2**20

_JSON = inspect.Parameter(
    "json",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[bool, Parameter(help="Print one JSON object instead of text.")],
)


def command_of(module: ModuleType) -> Callable[..., int]:
    """Calls the module's function, prints the result and returns its exit status."""
    function = getattr(module, module.__name__.rpartition(".")[2])
    signature = inspect.Signature([*sorted(_parameters(function), key=lambda p: p.kind), _JSON])

    def command(*positional: object, **named: object) -> int:
        bound = signature.bind(*positional, **named)
        bound.apply_defaults()
        result = _call(function, bound.arguments)
        if bound.arguments["json"]:
            print(_json(result))
        else:
            show(module.view(result))
        return int(result.exit_status if isinstance(result, Result) else Exit.HOLDS)

    command.__doc__ = function.__doc__.partition("Args:")[0]
    command.__annotations__ = {name: p.annotation for name, p in signature.parameters.items()}
    vars(command)["__signature__"] = signature
    return command


def _json(result: object) -> str:
    """In ASCII, which every encoding of the stream keeps."""
    if isinstance(result, Result):
        return result.model_dump_json(ensure_ascii=True)
    return json.dumps(result)


def _reader(parameter: inspect.Parameter) -> Callable[..., object] | None:
    marks = getattr(parameter.annotation, "__metadata__", ())
    return next((mark.reader for mark in marks if isinstance(mark, ReadBy)), None)


def _parameters(
    function: Callable[..., object], described: dict[str, str] = HELP
) -> Iterator[inspect.Parameter]:
    own = parse(inspect.getdoc(function) or "").params
    described = described | {entry.arg_name: entry.description or "" for entry in own}
    for name, parameter in inspect.signature(function).parameters.items():
        if reader := _reader(parameter):
            yield from _parameters(reader, described)
        else:
            options = Parameter(help=described.get(name), alias=ALIASES.get(name))
            kind, reading = _typed(parameter.annotation)
            kind = kind | None if parameter.default is None else kind
            yield parameter.replace(annotation=Annotated[kind, reading, options])


def _call(function: Callable[..., Any], given: dict[str, Any]) -> Any:
    signature = inspect.signature(function)
    bound = signature.bind_partial()
    for name, parameter in signature.parameters.items():
        reader = _reader(parameter)
        bound.arguments[name] = _call(reader, given) if reader else given[name]
    return function(*bound.args, **bound.kwargs)


def _typed(annotation: Any) -> tuple[Any, Parameter]:
    choices = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    if any(choice is str or isinstance(choice, str | ForwardRef) for choice in choices):
        return str, Parameter()
    if Sequence[str] in choices:
        return Sequence[str], Parameter(converter=_names)
    if Sequence[int] in choices:
        return Sequence[int], Parameter(converter=_numbers, consume_multiple=True)
    if Sequence[float] in choices:
        return Sequence[float], Parameter(converter=_fractions)
    first = next(choice for choice in choices if choice is not NoneType)
    return tuple[str, str] if first == tuple[str | int, str | int] else first, Parameter()


def _names(_: object, tokens: Sequence[Token]) -> list[str]:
    """One value is split at commas; a repeated option gives one name each time, commas and all."""
    if len(tokens) > 1:
        return [token.value for token in tokens]
    return [name.strip() for name in tokens[0].value.split(",")] if tokens[0].value else []


def _fractions(_: object, tokens: Sequence[Token]) -> list[float]:
    return [float(name) for name in _names(_, tokens)]


def _numbers(_: object, tokens: Sequence[Token]) -> tuple[int, ...]:
    """Whole numbers and inclusive ranges, such as `1,2,8-12`."""
    numbers: list[int] = []
    for part in ",".join(token.value for token in tokens).replace(",", " ").split():
        found = re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", part)
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
        if not 0 < len(span) <= LONGEST_RANGE:
            raise ValueError(f"{part!r} is not a whole number or a range such as 8-12")
        numbers.extend(span)
    return tuple(numbers)
