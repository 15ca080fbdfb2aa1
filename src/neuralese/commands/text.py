"""The pieces of a result's text view."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from neuralese.spec.about import About


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


View = Iterable[str | Table]


def table(title: str, header: Iterable[str], rows: Iterable[Iterable[object]]) -> Table:
    return Table(title, list(header), [[str(cell) for cell in row] for row in rows])


def missing_lines(missing: int) -> Iterator[str]:
    if missing:
        count = "1 transition is" if missing == 1 else f"{missing:,} transitions are"
        yield f"partial task: {count} missing, and no word that needs one is judged"


def about_lines(about: About | None) -> Iterator[str]:
    """What limits a verdict on this model and task."""
    yield from missing_lines(about.missing_transitions if about else 0)
    if about and about.black_box:
        yield f"black box: {about.black_box}"
    if about and about.forward_compared is not None:
        yield (
            f"forward= matched stepping on trial words of up to {about.forward_compared:,} "
            "letters; the verdict is about stepping"
        )


def order_lines(letters: Sequence[str], classes: Sequence[str], most: int = 24) -> Iterator[str]:
    """The order of letters and classes, which every command prints."""
    for title, names in (("letters", letters), ("classes", classes)):
        shown = ", ".join(f"{index}={name}" for index, name in enumerate(names[:most]))
        yield f"{title}: {shown}" + (f", … ({len(names):,} in all)" if len(names) > most else "")


def right_through(depth: int | str) -> str:
    if depth == "all":
        return "right at every depth"
    return f"right on every word of length 1 to {depth:,}" if depth else "no depth proved"
