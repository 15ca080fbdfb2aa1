"""What every schema and every command's result has in common."""

import hashlib
from enum import IntEnum
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, StringConstraints

Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
"""A SHA-256 digest in lower-case hexadecimal."""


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
