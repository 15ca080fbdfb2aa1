"""The examples in the manual of version 0.1.0 still run, as they were written."""

from pathlib import Path

import pytest

from tests.docs.pages import run_page

PAGES = sorted(Path(__file__).with_name("programs").iterdir())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(page, cli, compare=False)
