"""MkDocs hooks: the home page is the README, and the reference is made from the code."""

import ast
import io
import os
import re
from contextlib import redirect_stdout
from pathlib import Path

from mkdocs.structure.files import File

from neuralese.cli.main import COMMANDS, run

ROOT = Path(__file__).parents[1]


def on_files(files, config):
    pages = {
        "index.md": _included("README.md"),
        "changelog.md": _included("CHANGELOG.md"),
        "reference/commands.md": "\n".join(_commands()),
        "reference/api.md": "\n".join(_api()),
    }
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def _included(name):
    text = (ROOT / name).read_text(encoding="utf-8")
    return re.sub(r"\]\(docs/", "](", text).replace("](CHANGELOG.md", "](changelog.md")


def _commands():
    os.environ["COLUMNS"] = "96"
    yield "# Commands\n\nEach has a [Python function](api.md) of the same name, and takes `--json`."
    for title, names in COMMANDS.items():
        yield f"\n## {title}"
        for words in (name.split("_") for name in names):
            with redirect_stdout(io.StringIO()) as text:
                run([*words, "--help"])
            yield f"\n### {' '.join(words)}\n\n```text\n{text.getvalue().strip()}\n```"


def _api():
    exported = ast.parse((ROOT / "src/neuralese/__init__.pyi").read_bytes()).body
    paths = {name.name: f"{line.module}.{name.name}" for line in exported for name in line.names}
    yield "# Python API\n\nEvery name here is imported from `neuralese`."
    for title, wanted in (("Functions", str.islower), ("Types", lambda name: name[0].isupper())):
        yield f"\n## {title}"
        yield from (f"\n::: neuralese.{paths[name]}" for name in sorted(filter(wanted, paths)))
