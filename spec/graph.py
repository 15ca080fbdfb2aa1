"""A model as data: the programs of its step and its readout. Its weights are stored beside it.

Every value is a flat vector of the model's dtype, for one word. `shape` says how an operation
groups its inputs. Elementwise operations also take an input of size 1.
"""

from typing import Annotated, Literal

from pydantic import Field

from neuralese.spec.base import Schema

FORMAT: Literal["neuralese-graph-1"] = "neuralese-graph-1"
MAX_SIZE = 2**28

Source = Literal["state", "letter", "constant"]
"""The state, the letter's index, and the array that `weight` names."""

Operation = Literal[
    "number", "take", "lookup", "linear", "sum", "centre", "largest", "argmax",
    "add", "multiply", "divide", "negate", "maximum", "less", "equal", "where",
    "floor", "remainder", "relu", "tanh", "sigmoid", "gelu", "softplus",
    "exp", "log", "sqrt", "square", "sin", "cos", "rnn", "rnn-relu", "gru", "lstm",
]  # fmt: skip

Size = Annotated[int, Field(ge=1, le=MAX_SIZE)]


class Node(Schema):
    """One value. `inputs` are the places of earlier nodes of the same program."""

    operation: Source | Operation
    size: Size
    inputs: tuple[Annotated[int, Field(ge=0)], ...] = ()
    shape: tuple[Size, ...] = ()
    weight: str | None = None
    """The array of a constant, or the positions that `take` picks."""
    number: float = Field(default=0.0, allow_inf_nan=False)
    whole: bool = False
    """The value is an integer, which the model holds exactly."""


Program = Annotated[tuple[Node, ...], Field(min_length=1)]
"""Its value is that of its last node."""


class Programs(Schema):
    """What a graph file holds beside its arrays. The array `initial` has one row per start."""

    format: Literal["neuralese-graph-1"] = FORMAT
    letters: Size
    step: Program
    readout: Program
