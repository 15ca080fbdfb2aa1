"""Printing a result, as text or as one JSON object."""

from collections.abc import Callable, Iterable
from typing import Annotated, TypeVar

from cyclopts import Parameter
from rich import box
from rich.console import Console, RenderableType
from rich.table import Table

from neuralese.cli.inert import inert
from neuralese.spec.base import Result

R = TypeVar("R", bound=Result)

_MOST_WRAPPED_ROWS = 300

Json = Annotated[bool, Parameter(name="--json", help="Print one JSON object instead of text.")]


def emit(result: R, render: Callable[[R], Iterable[RenderableType]], *, json: bool) -> int:
    """Print `result` and return its exit status. Users' text is never read as markup."""
    if json:
        print(result.model_dump_json())
    else:
        console = Console(markup=False, highlight=False, emoji=False)
        if not console.is_terminal:
            console.width = max(console.width, 120)
        for part in render(result):
            if isinstance(part, str):
                console.print(inert(part), soft_wrap=True)
            else:
                console.print(part)
    return int(result.exit_status)


def table(title: str, header: Iterable[str], rows: Iterable[Iterable[object]]) -> Table | str:
    """A plain table whose cells wrap and are never cut short. A very long one is only aligned."""
    names, *lines = ([inert(cell) for cell in row] for row in (header, *rows))
    if len(lines) > _MOST_WRAPPED_ROWS:
        widths = [max(map(len, column)) for column in zip(names, *lines, strict=True)]
        aligned = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in (names, *lines))
        return "\n".join([title, *aligned])
    shown = Table(
        title=inert(title) or None, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False
    )
    for name in names:
        shown.add_column(name, overflow="fold")
    for line in lines:
        shown.add_row(*line)
    return shown
