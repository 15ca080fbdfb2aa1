"""`neuralese report`."""

from collections.abc import Iterator
from pathlib import Path

import neuralese
from neuralese.cli.ledger_options import Bundled, Signers, Since
from neuralese.cli.output import Json, emit
from neuralese.spec.reports import Report


def report(
    source: Path | None = None,
    /,
    *,
    out: Path,
    bundled: Bundled = False,
    since: Since = None,
    signers: Signers = None,
    json: Json = False,
) -> int:
    """Write one self-contained HTML page for a ledger, an audit or a certificate.

    Args:
        source: A ledger's folder (by default ./ledger), a certificate, or a file holding what
            audit, certify, check or depth printed with --json.
        out: The page to write. A name that ends in .md gives a summary for pull requests.
    """
    result = neuralese.report(source, out=out, bundled=bundled, since=since, signers=signers)
    return emit(result, _written, json=json)


def _written(result: Report) -> Iterator[str]:
    yield f"Wrote {result.out}"
    if result.disagreements:
        yield "The register disagrees with the evidence:"
        yield from (f"- {problem}" for problem in result.disagreements)
