"""What a result's own methods call: its rows, its data frame and its view in a notebook."""

import html

from neuralese.reporting.fields import frame_of, rows_of
from neuralese.reporting.findings import findings_of
from neuralese.reporting.rendering import render
from neuralese.spec.base import Result

__all__ = ["frame_of", "inline_page", "rows_of"]


def inline_page(result: Result) -> str:
    """The report in a frame, which keeps its styles and the notebook's apart."""
    page = html.escape(render("result.html", view=findings_of(result), fields=None))
    style = "width: 100%; height: 34rem; border: 0; resize: vertical"
    return f'<iframe sandbox title="neuralese result" style="{style}" srcdoc="{page}"></iframe>'
