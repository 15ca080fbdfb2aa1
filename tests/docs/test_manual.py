"""Every example of the README and the manual runs, and prints what its page shows."""

import sys
from pathlib import Path

import pytest

from tests.docs.pages import examples, run_page

ROOT = Path(__file__).parents[2]
PAGES = [page for page in sorted(ROOT.glob("docs/**/*.md")) if examples(page)]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    yield
    sys.modules.pop("model", None)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_of_a_page(page, cli):
    run_page(page, cli)


def test_the_example_of_the_readme_is_from_the_tutorial():
    tutorial = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    shown = [text for kind, text in examples(ROOT / "README.md") if kind == "console"]
    commands = [line for text in shown for line in text.splitlines() if line.startswith("$")]
    assert commands
    assert all(command in tutorial for command in commands)
