"""Options that the ledger's commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

LedgerPath = Annotated[Path | None, Parameter(help="The ledger's folder. By default, ./ledger.")]
Bundled = Annotated[bool, Parameter(help="Use the ledger shipped in the package.")]
Since = Annotated[
    str | None,
    Parameter(help="A git ref or a file of signed heads. Every entry at it must survive."),
]
Signers = Annotated[
    Path | None, Parameter(help="The SSH allowed-signers file that signed heads must match.")
]
