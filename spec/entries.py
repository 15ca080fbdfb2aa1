"""Ledger entries. Each is stored as canonical JSON under the SHA-256 of its bytes."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from neuralese.spec.base import Digest, Result, Schema
from neuralese.spec.contract import Amendment
from neuralese.spec.terms import Name, Outcome, Size, Text

FORMAT_VERSION = 1

Verdicts = dict[Name, Outcome]
"""What the writer computed. Replay trusts none of it and requires the same."""


class Blob(Schema):
    """Bytes bound by digest. A private or very large file is bound without being stored."""

    digest: Digest
    size: Size
    stored: bool


class BaseEntry(Schema):
    version: Annotated[int, Field(ge=FORMAT_VERSION, le=FORMAT_VERSION)]
    parents: tuple[Digest, ...]
    """Every head at the time of writing, sorted. "Before" means "ancestor of"."""

    def blobs(self) -> Iterator[Blob]:
        """Every blob that the entry names."""
        for value in self.__dict__.values():
            values = value.values() if isinstance(value, dict) else [value]
            yield from (blob for blob in values if isinstance(blob, Blob))


class FreezeEntry(BaseEntry):
    """Binds a contract, its source, its bank and any earlier objects that it reads."""

    kind: Literal["freeze"]
    contract: Blob
    source: Blob
    """An inventory of the source files, in the format of `sha256sum`."""
    bank: Blob | None = None
    inputs: dict[Name, Blob]


class CalibrationEntry(BaseEntry):
    """The positive controls, run before the bank opens. A failure stops the study."""

    kind: Literal["calibration"]
    freeze: Digest
    weights: dict[Name, Blob]
    tables: dict[Name, Blob]
    verdicts: Verdicts


class SpendEntry(BaseEntry):
    """The receipt, synced before the bank opens."""

    kind: Literal["spend"]
    freeze: Digest
    source: Digest
    bank: Digest | None = None
    bank_lines: Digest | None = None
    """A digest of the bank file's lines, whatever their order and their endings."""
    weights: dict[Name, Blob]
    resumes: Digest | None = None
    """The receipt under which an interrupted evaluation goes on."""
    nonce: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")]
    """Keeps two branches that spend from the same head from writing the same receipt."""


class Change(Schema):
    """What its author says was changed between a spend and its result, which makes it post hoc."""

    reason: Text
    files: tuple[str, ...]
    """The bound files that were found to differ from the freeze, and how."""
    bank_lines: Digest | None = None
    """The lines of the bank as it then stood, which is spent as well."""


class ResultEntry(BaseEntry):
    """The observations made under a receipt."""

    kind: Literal["result"]
    spend: Digest
    tables: dict[Name, Blob]
    artifacts: dict[Name, Blob]
    change: Change | None = None
    verdicts: Verdicts


class ReportEntry(BaseEntry):
    """Somebody else's figures, which are part of the contract."""

    kind: Literal["report"]
    contract: Blob
    verdicts: Verdicts


class AmendmentEntry(BaseEntry):
    """Post-hoc gates on an earlier result."""

    kind: Literal["amendment"]
    result: Digest
    amendment: Amendment
    verdicts: Verdicts


class AcknowledgementEntry(BaseEntry):
    """Accepts that merged branches each took a one-use step, which voids their results."""

    kind: Literal["acknowledgement"]
    clashing: tuple[Digest, ...] = Field(min_length=2)
    reason: Text


Entry = Annotated[
    FreezeEntry
    | CalibrationEntry
    | SpendEntry
    | ResultEntry
    | ReportEntry
    | AmendmentEntry
    | AcknowledgementEntry,
    Field(discriminator="kind"),
]


class SignedHeads(Result):
    """A ledger's heads with an SSH signature over them, one digest per line."""

    version: Annotated[int, Field(ge=FORMAT_VERSION, le=FORMAT_VERSION)]
    heads: tuple[Digest, ...] = Field(min_length=1)
    signature: Text
