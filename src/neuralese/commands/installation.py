"""Where this copy of neuralese came from, as a requirement that pip can install elsewhere."""

import json
import re
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from neuralese.impl.evidence.store.git import Repository


def own_requirement() -> str | None:
    """None if it was installed from a file or a folder that only this machine has."""
    installed = distribution("neuralese")
    if (recorded := installed.read_text("direct_url.json")) is None:
        return f"neuralese=={installed.version}"
    origin = json.loads(recorded)
    url, commit = origin["url"], origin.get("vcs_info", {}).get("commit_id")
    if "dir_info" in origin:
        folder = Path(url2pathname(urlsplit(url).path))
        if not (folder / ".git").exists():
            return None
        clone = Repository(folder)
        url, commit = clone.ask("config", "remote.origin.url"), clone.commit("HEAD")
    if not (public := _public(url)):
        return None
    return f"git+{public}@{commit}" if commit else public


def _public(url: str) -> str | None:
    """The URL over HTTPS and without credentials, which a fork has no right to."""
    parts = urlsplit(re.sub(r"^[\w.-]+@([\w.-]+):", r"ssh://\1/", url))
    if parts.scheme == "ssh":
        return f"https://{parts.hostname}{parts.path}"
    if parts.scheme == "https":
        return f"https://{parts.netloc.rpartition('@')[2]}{parts.path}"
    return None
