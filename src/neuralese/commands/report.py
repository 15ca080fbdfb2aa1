"""`report`."""

import os
from pathlib import Path

from neuralese.commands.ledgers import open_ledger
from neuralese.commands.options import Location
from neuralese.commands.text import View
from neuralese.reporting.findings import Findings, findings_of
from neuralese.reporting.ledgers import LedgerView, ledger_view
from neuralese.reporting.rendering import render
from neuralese.reporting.saved import Reportable, read_result
from neuralese.spec.errors import InputError
from neuralese.spec.reports import Report

_PAGE_SUFFIXES = (".html", ".htm", ".md", ".markdown")


def report(
    source: Location | Reportable | None = None,
    *,
    out: Location,
    bundled: bool = False,
    since: str | None = None,
    signers: Path | None = None,
) -> Report:
    """Write one self-contained HTML page for a ledger, a result or a certificate.

    A ledger is verified first: if it is not what was recorded, nothing is written.

    Args:
        source: A ledger's folder (by default ./ledger), a certificate, or the result of audit,
            certify, check or depth, as an object or as the file that --json printed.
        out: The page to write. A name that ends in .md gives a summary for pull requests.
    """
    target = Path(out)
    _require_page(target)
    markdown = target.suffix.lower() in (".md", ".markdown")
    view: LedgerView | Findings
    disagreements: tuple[str, ...] = ()
    if isinstance(source, str | os.PathLike) and Path(source).is_file():
        source = read_result(Path(source))
    if isinstance(source, Reportable):
        if bundled or since is not None or signers is not None:
            raise InputError("--bundled, --since and --signers apply to a ledger, not to a result")
        template, view = "result", findings_of(source)
    else:
        _require_folder(source)
        ledger = open_ledger(source, bundled=bundled)
        if target.resolve().parent in ((ledger.path / p).resolve() for p in ("entries", "objects")):
            raise InputError(f"{target} lies among the ledger's own files; choose another folder")
        view = ledger_view(ledger, since=since, signers=signers)
        template, disagreements = "ledger", view.verified.disagreements
    page = render(f"{template}.{'md' if markdown else 'html'}", view=view)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(page, encoding="utf-8")
    return Report(
        out=str(target),
        format="markdown" if markdown else "html",
        disagreements=disagreements,
        shallow=isinstance(view, LedgerView) and view.verified.shallow,
    )


def _require_page(target: Path) -> None:
    """A slip in the arguments must not put a page in place of a result or a register."""
    if target.is_dir():
        raise InputError(f"{target} is a folder; name the file to write, such as report.html")
    if target.suffix.lower() not in _PAGE_SUFFIXES and (target.suffix or target.is_file()):
        raise InputError(f"cannot write a report to {target}: its name must end in .html or .md")


def _require_folder(source: object) -> None:
    if not isinstance(source, str | os.PathLike | None):
        raise InputError(
            f"there is no report for a {type(source).__name__}: give a ledger's folder, "
            "a certificate, or the result of audit, certify, check or depth"
        )
    if source is not None and not Path(source).exists():
        raise InputError(f"no ledger or result at {source}")


def view(result: Report) -> View:
    yield f"Wrote {result.out}"
    if result.disagreements:
        yield "The register disagrees with the evidence:"
        yield from (f"- {problem}" for problem in result.disagreements)
