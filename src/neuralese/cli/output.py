"""Printing a result's view. Users' text is never read as markup."""

import io
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table as RichTable

from neuralese.commands.text import Table, View

_MOST_WRAPPED_ROWS = 300
_FOLDED = 24
"""A longer word may be folded over lines."""

_BREAKS_AND_DIRECTIONS = (*range(0x2028, 0x202F), *range(0x2066, 0x206A))
_CONTROLS = {
    **{code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) != "\t"},
    **{code: f"\\u{code:04x}" for code in _BREAKS_AND_DIRECTIONS},
}


class _Unread(io.FileIO):
    """Goes on when its reader has left, as `head` does, so that the status is still the verdict."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def forgiving(stream: Any) -> Any:
    """A standard stream that survives a closed pipe, and spells out what it cannot encode."""
    if stream is None:
        return io.StringIO()
    if stream.isatty():
        stream.reconfigure(errors="backslashreplace")
        return stream
    raw = io.BufferedWriter(_Unread(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(raw, stream.encoding, "backslashreplace", line_buffering=True)


def inert(text: object) -> str:
    """Spell out control characters, which could forge a line or erase a failure from the screen."""
    return str(text).translate(_CONTROLS)


def show(view: View) -> None:
    """Each text of a view is one line."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = max(console.width, 120)
    for part in view:
        shown = _drawn(part, console.width) if isinstance(part, Table) else inert(part)
        console.print(shown, soft_wrap=isinstance(shown, str))


def _drawn(table: Table, width: int) -> RichTable | str:
    """A table whose cells wrap. One that is very long, or too wide even so, is only aligned."""
    title = inert(table.title)
    names, *lines = ([inert(cell) for cell in row] for row in (table.header, *table.rows))
    columns = list(zip(names, *lines, strict=True))
    words = (max(map(len, " ".join(column).split()), default=0) for column in columns)
    if len(lines) > _MOST_WRAPPED_ROWS or sum(3 + min(n, _FOLDED) for n in words) > width:
        widths = [max(map(len, column)) for column in columns]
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
