"""The templates. Every value that they print is escaped, as HTML or as Markdown by their suffix."""

import html
import re
from functools import cache
from typing import get_args

from jinja2 import Environment, PackageLoader, StrictUndefined

from neuralese.reporting import charts, diagrams
from neuralese.reporting.fields import cell
from neuralese.spec.terms import Layer
from neuralese.spec.words import pieces, word_text

_SIGNS = {
    "pass": "✓",
    "supported": "✓",
    "fail": "✗",
    "refuted": "✗",
    "not_evaluated": "–",
    "indeterminate": "?",
}
_MARKDOWN_MARKS = re.compile(r"[\\`*\[\]|~#$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.I)


def render(template: str, **context: object) -> str:
    markdown = template.endswith(".md")
    text = _environment(markdown).get_template(template).render(context)
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"


def markdown_text(value: object) -> str:
    """One line that shows as itself: no tag, link, table cell, formula or mention."""
    text = _MARKDOWN_MARKS.sub(r"\\\g<0>", re.sub(r"\s+", " ", str(value)))
    return html.escape(text, quote=False).replace("@", "@&#8203;")


def _brief(count: int) -> str:
    """A count in at most four characters, such as 1.2k."""
    if count < 1000:
        return str(count)
    for power, unit in enumerate("kMGT", start=1):
        if (scaled := count / 1000**power) < 999.5:
            return f"{scaled:.{int(scaled < 9.95)}f}{unit}"
    return f"{count:.0e}".replace("+", "")


@cache
def _environment(markdown: bool) -> Environment:
    environment = Environment(
        loader=PackageLoader("neuralese.reporting"),
        autoescape=not markdown,
        finalize=markdown_text if markdown else None,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "words": lambda term: term.replace("_", " "),
        "count": "{:,}".format,
        "brief": _brief,
        "word": word_text,
        "pieces": pieces,
        "cell": lambda value: cell("", value),
    }
    environment.globals |= {
        "LAYERS": get_args(Layer),
        "SIGNS": _SIGNS,
        "charts": charts,
        "diagrams": diagrams,
    }
    return environment
