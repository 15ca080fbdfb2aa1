"""`report`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from neuralese.commands.compare import Several, by_name, opened, result_files
from neuralese.commands.ledgers import open_ledger
from neuralese.commands.options import Location, ReadBy
from neuralese.commands.text import View
from neuralese.impl.files import replace_file
from neuralese.reporting.fields import fields_of
from neuralese.reporting.findings import findings_of
from neuralese.reporting.ledgers import ledger_view
from neuralese.reporting.overlays import overlay
from neuralese.reporting.rendering import render
from neuralese.spec.base import Result
from neuralese.spec.certificate import Certificate
from neuralese.spec.errors import InputError
from neuralese.spec.reports import Report

Source = Location | Result | Certificate | Several | None

_PAGE_SUFFIXES = (".html", ".htm", ".md", ".markdown")


def sources(*source: str) -> Source:
    """What to report, as the command line names it.

    Args:
        source: A ledger's folder (by default ./ledger), a certificate, or a file that a command
            printed with --json. Several such files, each as FILE or NAME=FILE, are overlaid.
    """
    return result_files(*source) if len(source) > 1 else next(iter(source), None)


def report(
    source: Annotated[Source, ReadBy(sources)] = None,
    *,
    out: Location,
    bundled: bool = False,
    since: str | None = None,
    signers: Path | None = None,
) -> Report:
    """Write one self-contained HTML page for a ledger, a certificate, a result or several.

    A ledger is verified first: if it is not what was recorded, nothing is written.

    Args:
        source: A ledger's folder (by default ./ledger), a certificate, or any command's result, as
            an object or as the file that --json printed. A list of results of one kind, or a
            mapping from a name to each, is overlaid.
        out: The page to write. A name that ends in .md gives a summary for pull requests.
    """
    target = Path(out)
    _require_page(target)
    markdown = target.suffix.lower() in (".md", ".markdown")
    suffix = "md" if markdown else "html"
    disagreements: tuple[str, ...] = ()
    shallow = False
    if source is None or (isinstance(source, str | os.PathLike) and not Path(source).is_file()):
        if source is not None and not Path(source).exists():
            raise InputError(f"no ledger or result at {source}")
        ledger = open_ledger(source, bundled=bundled)
        if target.resolve().parent in ((ledger.path / p).resolve() for p in ("entries", "objects")):
            raise InputError(f"{target} lies among the ledger's own files; choose another folder")
        view = ledger_view(ledger, since=since, signers=signers)
        disagreements, shallow = view.verified.disagreements, view.verified.shallow
        page = render(f"ledger.{suffix}", view=view)
    elif bundled or since is not None or signers is not None:
        raise InputError("--bundled, --since and --signers apply to a ledger, not to a result")
    else:
        page = _result_page(source, f"result.{suffix}")
    target.parent.mkdir(parents=True, exist_ok=True)
    _write(target, page.encode())
    return Report(
        out=str(target),
        format="markdown" if markdown else "html",
        disagreements=disagreements,
        shallow=shallow,
    )


def _result_page(source: Source, template: str) -> str:
    if isinstance(source, list | tuple | Mapping):
        return render(template, view=overlay(by_name(source)), fields=None)
    result = opened(source)
    try:
        fields = fields_of(result) if isinstance(result, Result) else None
        return render(template, view=findings_of(result), fields=fields)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        if result is source:
            raise
        raise InputError(f"{source} is not a whole result: its parts disagree ({error})") from error


def _write(target: Path, page: bytes) -> None:
    """A pipe or a device, such as /dev/stdout, is written to and never replaced."""
    if target.exists() and not target.is_file():
        target.write_bytes(page)
    else:
        replace_file(target.resolve(), page)


def _require_page(target: Path) -> None:
    """A slip in the arguments must not put a page in place of a result or a register."""
    if target.is_dir():
        raise InputError(f"{target} is a folder; name the file to write, such as report.html")
    if target.suffix.lower() not in _PAGE_SUFFIXES and (target.suffix or target.is_file()):
        raise InputError(f"cannot write a report to {target}: its name must end in .html or .md")


def view(result: Report) -> View:
    yield f"Wrote {result.out}"
    if result.disagreements:
        yield "The register disagrees with the evidence:"
        yield from (f"- {problem}" for problem in result.disagreements)
