"""Printing a result's view. Users' text is never read as markup."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable

from neuralese.commands.text import Table, View

_MOST_WRAPPED_ROWS = 300
_CONTROLS = {
    code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"
}


def inert(text: object) -> str:
    """Spell out control characters, which could otherwise erase a failure from the screen."""
    return str(text).translate(_CONTROLS)


def show(view: View) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = max(console.width, 120)
    for part in view:
        shown = _drawn(part) if isinstance(part, Table) else inert(part)
        console.print(shown, soft_wrap=isinstance(shown, str))


def _drawn(table: Table) -> RichTable | str:
    """A plain table whose cells wrap and are never cut short. A very long one is only aligned."""
    title = inert(table.title)
    names, *lines = ([inert(cell) for cell in row] for row in (table.header, *table.rows))
    if len(lines) > _MOST_WRAPPED_ROWS:
        widths = [max(map(len, column)) for column in zip(names, *lines, strict=True)]
        aligned = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in (names, *lines))
        return "\n".join([title, *aligned])
    shown = RichTable(
        title=title or None, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False
    )
    for name in names:
        shown.add_column(name, overflow="fold")
    for line in lines:
        shown.add_row(*line)
    return shown
