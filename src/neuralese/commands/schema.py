"""`schema`."""

import json
from typing import Any, Literal

from pydantic import TypeAdapter

from neuralese.commands.text import View
from neuralese.spec.claims import Claim, Register
from neuralese.spec.contract import Amendment, Contract
from neuralese.spec.entries import Entry
from neuralese.spec.errors import InputError
from neuralese.spec.gates import Gate
from neuralese.spec.outcomes import StudyOutcome
from neuralese.spec.witness import Witness

SchemaName = Literal[
    "amendment", "claim", "contract", "entry", "gate", "outcome", "register", "witness"
]
_TYPES: dict[SchemaName, Any] = {
    "amendment": Amendment,
    "claim": Claim,
    "contract": Contract,
    "entry": Entry,
    "gate": Gate,
    "outcome": StudyOutcome,
    "register": Register,
    "witness": Witness,
}


def schema(name: SchemaName) -> dict[str, Any]:
    """The JSON Schema of a contract, gate, claim, entry or other type."""
    if name not in _TYPES:
        raise InputError(f"unknown schema {name!r}; there are: {', '.join(_TYPES)}")
    return TypeAdapter(_TYPES[name]).json_schema(mode="serialization")


def view(result: dict[str, Any]) -> View:
    return json.dumps(result, indent=2).splitlines()
