"""What every schema and every command's result has in common."""

import hashlib
import reprlib
from enum import IntEnum
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Any, Self, cast

from pydantic import BaseModel, ConfigDict, StringConstraints

from neuralese.spec.words import word_text

if TYPE_CHECKING:
    import polars

Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
"""A SHA-256 digest in lower-case hexadecimal."""

_TELLING = (
    *("name", "study", "verdict", "status", "valid", "states", "proved_depth", "weight_change"),
    *("errors", "decisions", "witness", "ranks", "beats_random", "against_label", "reason"),
    *("gates", "claims", "disagreements"),
)
_SHORT = reprlib.Repr()
_SHORT.maxstring = 70


class Schema(BaseModel):
    """Immutable, without coercion, and closed to unknown fields."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", defer_build=True)


class Sealed(Schema):
    """A stored file whose last field, `checksum`, covers all the others."""

    def sealed(self) -> Self:
        """The same with the checksum of its other fields."""
        content = self.model_dump_json(exclude={"checksum"}).encode()
        return self.model_copy(update={"checksum": hashlib.sha256(content).hexdigest()})


class Exit(IntEnum):
    """The exit status of every command."""

    HOLDS = 0
    REFUTED = 1
    BAD_INPUT = 2
    UNDECIDED = 3


class Result(Schema):
    """What a command returns. Its fields are the keys that `--json` prints."""

    @property
    def exit_status(self) -> Exit:
        return Exit.HOLDS

    def summary(self) -> str:
        """The few fields that say the most, on one line."""
        fields = {name: value for name, value in self if value is not None and name != "kind"}
        names = [name for name in _TELLING if name in fields] or list(fields)
        return ", ".join(f"{name}={_brief(fields[name])}" for name in names[:5])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.summary()}>"

    __str__ = __repr__

    def to_rows(self, table: str | None = None) -> list[dict[str, Any]]:
        """The main table, or the one named, as flat rows. `pandas.DataFrame` takes them."""
        return list(_views().rows_of(self, table))

    def to_frame(self, table: str | None = None) -> "polars.DataFrame":
        """The same rows as a polars frame."""
        return cast("polars.DataFrame", _views().frame_of(self.to_rows(table)))

    def _repr_html_(self) -> str:
        return str(_views().inline_page(self))


def _views() -> ModuleType:
    """Loaded on first use, since a schema must import with pydantic alone."""
    return import_module("neuralese.reporting.notebooks")


def _brief(value: object) -> str:
    if word := getattr(value, "word", None):
        return f"[{_brief(word_text(word, 20))[1:-1]}] of length {len(word)}"
    if isinstance(value, Result):
        return repr(value)
    if isinstance(value, tuple) and value and isinstance(value[0], Schema | dict):
        return f"({len(value)} items)"
    return f"{type(value).__name__}(…)" if isinstance(value, Schema) else _SHORT.repr(value)
