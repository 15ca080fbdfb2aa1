"""The arguments that every command on a model and a task shares."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from cyclopts import Parameter, Token


def split_names(_: object, tokens: Sequence[Token]) -> list[str]:
    """One value is split at commas; a repeated option gives one name each time, commas and all."""
    if len(tokens) > 1:
        return [token.value for token in tokens]
    return [name.strip() for name in tokens[0].value.split(",")]


ModelArgument = Annotated[
    str,
    Parameter(help="A .npz or .safetensors file, file.py:factory or module:factory."),
]
TaskOption = Annotated[str, Parameter(help="A built-in name, a JSON file or a DOT file.")]
DynamicsOption = Annotated[
    str | None,
    Parameter(help="For array files: linear, projective, tanh, retract, rnn, rnn-relu, gru, lstm."),
]
DeviceOption = Annotated[str | None, Parameter(help="The torch device, such as cuda:0.")]
LettersOption = Annotated[
    list[str] | None,
    Parameter(converter=split_names, help="The task's letters in the model's order, as a,b,c."),
]
ClassesOption = Annotated[
    list[str] | None,
    Parameter(
        converter=split_names, help="The task's classes in the order of the logits, as x,y,z."
    ),
]


def order_lines(letters: Sequence[str], classes: Sequence[str], most: int = 24) -> Iterator[str]:
    """The order of letters and classes, which every command prints."""
    for title, names in (("letters", letters), ("classes", classes)):
        shown = ", ".join(f"{index}={name}" for index, name in enumerate(names[:most]))
        yield f"{title}: {shown}" + (f", … ({len(names):,} in all)" if len(names) > most else "")
