import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuralese.spec.words import pieces, word_text

BLOCKS = st.lists(st.tuples(st.text("abc", min_size=1, max_size=5), st.integers(1, 40)), max_size=9)


@pytest.mark.parametrize(
    ("word", "text"),
    [
        ("", "the empty word"),
        ("abaab", "a b a a b"),
        ("b" + "a" * 255, "b (a)×255"),
        ("aaaaab" * 50 + "c", "(a a a a a b)×50 c"),
        ("ab" * 500_000, "(a b)×500000"),
        (["a b", "x\ny", "(a)×9", ""], '"a b" "x\\ny" "(a)×9" ""'),
    ],
    ids=range(6),
)
def test_repeats_are_compressed(word, text):
    assert word_text(list(word)) == text


@given(BLOCKS, st.integers(0, 60))
def test_the_pieces_are_the_word_with_any_gap_counted(blocks, most):
    word = "".join(block * times for block, times in blocks)
    found = list(pieces(word, most))
    spelt = "".join("".join(piece.letters or "?") * piece.times for piece in found)
    assert all(shown in ("?", letter) for shown, letter in zip(spelt, word, strict=True))
    assert not spelt.endswith("?")


def test_a_cut_is_stated():
    word = [str(index) for index in range(256)]
    assert " 87 … 160 letters left out … 248 " in word_text(word)
