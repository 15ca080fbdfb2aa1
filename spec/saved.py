"""The kind of a result that was saved as JSON."""

from collections.abc import Mapping

_WITHOUT_KIND = {
    "audit": {"decisions", "entry_errors", "witness"},
    "certify": {"proved_depth", "entry_errors", "witness"},
    "check": {"valid", "proved_depth", "assumptions"},
    "depth": {"depths", "errors", "witness"},
}
"""The first release wrote no `kind`. These keys mark its results, and no later one needs them."""


def kind_of(document: Mapping[str, object]) -> str | None:
    if "kind" in document:
        return str(document["kind"])
    if "witness" not in document and "valid" not in document:
        return None
    return next((kind for kind, keys in _WITHOUT_KIND.items() if keys <= document.keys()), None)
