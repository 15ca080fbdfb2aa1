import doctest
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "mathematics.md"


def test_the_examples_give_what_the_page_shows():
    results = doctest.testfile(str(PAGE), module_relative=False, encoding="utf-8")
    assert (results.failed, results.attempted > 0) == (0, True)
