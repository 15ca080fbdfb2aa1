"""The result of `compare`."""

from typing import Literal

from pydantic import JsonValue

from neuralese.spec.base import Result


class Collation(Result):
    """Results of one kind, side by side. Their verdicts are its content, not its status."""

    kind: Literal["compare"] = "compare"
    of: str
    """Their kind."""
    rows: tuple[dict[str, JsonValue], ...]
