"""`neuralese schema`."""

from json import dumps

import neuralese
from neuralese.api.schemas import SchemaName
from neuralese.cli.output import Json


def schema(name: SchemaName, /, *, json: Json = False) -> None:
    """Print the JSON Schema of a contract, gate, claim, entry or other type."""
    print(dumps(neuralese.schema(name), indent=None if json else 2))
