from fractions import Fraction

import numpy as np
import pytest
import sympy

from neuralese.impl.linear.exact import Subspace, fractions, pseudoinverse, rank
from neuralese.impl.linear.kernels import observable_kernels, refine
from neuralese.impl.linear.matrices import checked, operator_stack, square, word_product
from neuralese.impl.linear.quotients import Obstruction, linear_quotient
from neuralese.spec.errors import InputError

UP, DOWN = [[1, 1], [0, 1]], [[1, 0], [1, 1]]


def test_the_first_letter_acts_first():
    assert word_product([UP, DOWN], [0, 1]).tolist() == [[1, 1], [1, 2]]
    assert word_product([UP, DOWN, UP], []).tolist() == [[1, 0], [0, 1]]


def test_integer_products_do_not_overflow():
    assert word_product([[[2]]], [0] * 100).item() == 2**100


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: checked("x", [[1], [1, 2]], None, None), "differ in length"),
        (lambda: checked("x", [[1, 2]], None, 3), r"shape \[1, 2\]; expected \[any, 3\]"),
        (lambda: checked("x", [1], None, None), "shape"),
        (lambda: checked("x", [1.0, np.nan], None), "finite real"),
        (lambda: checked("x", [1j], None), "finite real"),
        (lambda: square("x", [[1, 2]]), "shape"),
        (lambda: operator_stack([[[1, 2]]]), "operators has shape"),
        (lambda: operator_stack([[1]]), "operators has shape"),
        (lambda: operator_stack(np.zeros((0, 2, 2))), "empty"),
        (lambda: word_product([UP], [1]), "letter 1"),
        (lambda: word_product([UP], [-1]), "letter -1"),
        (lambda: fractions([None]), "exact arithmetic"),
        (lambda: rank([1]), "matrix has shape"),
        (lambda: Subspace.kernel([[1]]) & Subspace.kernel([[1, 0]]), "1 and 2 dimensions"),
        (lambda: Subspace.kernel([[1]]).preimage(UP), "matrix has shape"),
        (lambda: [1, 2] in Subspace.kernel([[1]]), "vector has shape"),
        (lambda: observable_kernels([UP], [[1]]), "readout has shape"),
        (lambda: linear_quotient([[1]], [UP]), "quotient has shape"),
        (lambda: linear_quotient([[0, 1]], [UP], [[1]]), "readout has shape"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_float_is_the_fraction_that_it_stores():
    assert fractions(np.float32([0.1])).item() == Fraction(13421773, 2**27)
    assert rank([[1, 3], [Fraction(1, 3), 1]]) == 1
    assert rank([[1, 3], [1 / 3, 1]]) == 2


@pytest.mark.parametrize(
    "matrix", [[[1, 2], [3, 4]], [[1, 2, 3], [2, 4, 6]], [[0, 0]], [[1, 0], [2, 1], [3, 5]]]
)
def test_the_pseudoinverse_matches_sympy(matrix):
    assert sympy.Matrix(pseudoinverse(matrix)) == sympy.Matrix(matrix).pinv()


def test_subspaces_compare_as_sets():
    plane, line = Subspace.kernel([[0, 2, 4], [0, 1, 2]]), Subspace.span([[0, -4, 2]])
    assert (plane.ambient, plane.dimension, line.dimension) == (3, 2, 1)
    assert plane.constraints.tolist() == [[0, 1, 2]]
    assert plane.basis.tolist() == [[1, 0, 0], [0, -2, 1]]
    assert line <= plane
    assert not plane <= line
    assert plane & Subspace.kernel([[1, 0, 0]]) == line
    assert plane.complement() == Subspace.span([[0, 1, 2]])
    assert [5, 2, -1] in plane
    assert [0, 2, -1] in line
    assert [5, 2, -1] not in line


def test_a_preimage_under_a_singular_map_holds_its_kernel():
    zero = Subspace.span([[0, 0]])
    assert zero.preimage([[0, 1], [0, 0]]) == Subspace.span([[1, 0]])
    assert zero.is_invariant([[0, 1], [0, 0]])
    assert Subspace.span([[1, 0]]).is_invariant(UP)
    assert not Subspace.span([[1, 0]]).is_invariant(DOWN)


def test_only_a_mixed_word_shows_the_last_direction():
    operators = np.zeros((2, 4, 4), dtype=int)
    operators[0, 0, 1] = operators[1, 1, 2] = operators[1, 3, 3] = 1
    kernels = observable_kernels(operators, [[1, 0, 0, 0]])
    assert [kernel.dimension for kernel in kernels] == [3, 2, 1, 1]
    assert kernels[-1] == Subspace.span([[0, 0, 0, 1]]) == refine(kernels[-1], operators)


def test_a_quotient_has_the_planted_operators():
    found = linear_quotient([[0, 2]], [UP, [[5, 1], [0, 3]]], [[0, 1]])
    assert found.operators.tolist() == [[[1]], [[3]]]
    assert found.readout.tolist() == [[Fraction(1, 2)]]
    assert found.unique
    assert not linear_quotient([[0, 1], [0, 2]], [UP]).unique


@pytest.mark.parametrize(("operators", "letter"), [([UP, DOWN], 1), ([UP], None)])
def test_an_obstruction_names_the_direction_and_its_cause(operators, letter):
    found = linear_quotient([[0, 1], [0, 0]], operators, [[1, 0], [0, 0]])
    assert isinstance(found, Obstruction)
    assert (found.direction.tolist(), found.letter) == ([1, 0], letter)
