import math
from fractions import Fraction

import numpy as np
import pytest

from neuralese.impl.linear.anchors import AnchorChart, permutation_matrix
from neuralese.impl.linear.curved import block_system, curved_example, holonomy
from neuralese.impl.linear.intertwining import (
    discrepancies,
    error_bound,
    intertwining_defect,
    reduced_operator,
)
from neuralese.impl.linear.isometry import isometry_defect, projector, split
from neuralese.impl.linear.kernels import observable_kernels
from neuralese.impl.linear.matrices import word_product
from neuralese.spec.errors import InputError

ANCHORS = np.array([[2, 1, 0], [0, 1, 3], [1, 0, 1]])


def test_a_permutation_matrix_sends_each_unit_vector_to_its_image():
    assert (permutation_matrix([1, 2, 0]) @ [10, 20, 30]).tolist() == [30, 10, 20]


def test_an_integer_chart_is_exact():
    chart = AnchorChart.of(ANCHORS)
    cycle = chart.operator([1, 2, 0])
    assert np.array_equal(cycle @ ANCHORS, ANCHORS[:, [1, 2, 0]])
    assert np.array_equal(ANCHORS.T @ chart.metric @ ANCHORS, np.eye(3))
    assert not isometry_defect(cycle, chart.metric).any()
    assert isometry_defect(cycle, np.eye(3, dtype=object)).any()
    assert not holonomy([cycle], [0, 0, 0]).any()


def test_a_float_chart_keeps_its_dtype():
    cycle = AnchorChart.of(np.float32(ANCHORS)).operator([1, 2, 0])
    assert cycle.dtype == np.float32
    assert np.allclose(cycle @ ANCHORS, ANCHORS[:, [1, 2, 0]], atol=1e-5)


def test_the_four_blocks_are_named_by_where_they_lead():
    parts = split([[1, 2], [3, 4]], [[0, 5]])
    assert parts.visible.tolist() == [[1, 0], [0, 0]]
    assert parts.leak.tolist() == [[0, 2], [0, 0]]
    assert parts.write.tolist() == [[0, 0], [3, 0]]
    assert parts.hidden.tolist() == [[0, 0], [0, 4]]


def test_an_isometry_writes_as_much_as_it_leaks():
    rng = np.random.default_rng(0)
    parts = split(np.linalg.qr(rng.normal(size=(5, 5))).Q, rng.normal(size=(2, 5)))
    assert np.linalg.norm(parts.write) == pytest.approx(np.linalg.norm(parts.leak))
    assert np.linalg.norm(parts.write) > 0.1


def test_a_projector_ignores_dependent_rows():
    fifth = Fraction(1, 5)
    assert projector([[1, 2], [2, 4]]).tolist() == [[fifth, 2 * fifth], [2 * fifth, 4 * fifth]]
    assert np.allclose(projector(np.float32([[0.1, 0.2], [0.3, 0.6]])), [[0.2, 0.4], [0.4, 0.8]])


def test_the_curved_example_is_exact_although_its_loop_does_not_return():
    operators, readout = curved_example()
    assert (readout @ word_product(operators, [0] * 101)).tolist() == [[0, 1, 0, 0], [1, 0, 0, 0]]
    assert not isometry_defect(operators[0], np.eye(4, dtype=object)).any()
    assert holonomy(operators, [0, 0])[2:, 2].tolist() == [Fraction(-32, 25), Fraction(24, 25)]
    assert not holonomy(operators, [0, 0])[:2].any()
    assert [kernel.dimension for kernel in observable_kernels(operators, readout)] == [2, 2]


def test_a_block_system_puts_the_permutation_first():
    operators, readout = block_system([[1, 2, 0], [0, 1, 2]], [[[7]], [[8]]])
    assert (operators @ [1, 2, 3, 1]).tolist() == [[3, 1, 2, 7], [1, 2, 3, 8]]
    assert readout.shape == (3, 4)


@pytest.mark.parametrize("steps", [0, 1, 2, 5, 6, 13])
@pytest.mark.parametrize("gain", [Fraction(0), Fraction(1, 2), Fraction(1), Fraction(3)])
def test_the_error_bound_solves_its_recurrence(steps, gain):
    error = 7
    for _ in range(steps):
        error = gain * error + 15
    assert error_bound(steps, gain=gain, defect=3, radius=5, initial=7) == error


def test_the_error_bound_survives_a_gain_near_one_and_overflow():
    assert error_bound(10**6, gain=1 + 2**-52, defect=1.0, radius=1.0) == pytest.approx(10**6)
    assert error_bound(2**20, gain=2.0, defect=1.0, radius=1.0) == math.inf
    assert error_bound(2**20, gain=2.0, defect=0.0, radius=1.0) == 0


def test_a_steady_leak_attains_the_linear_bound():
    quotient, operator = np.array([[1, 0]]), np.array([[1, 2], [0, 1]])
    reduced = reduced_operator(quotient, operator, quotient.T)
    assert intertwining_defect(quotient, operator, reduced).tolist() == [[0, 2]]
    errors = discrepancies(quotient, [operator], [reduced], [5, 1], [0] * 4)
    assert errors[:, 0].tolist() == [error_bound(t, gain=1, defect=2, radius=1) for t in range(5)]


def test_an_exact_quotient_has_no_discrepancy():
    operator = np.array([[1, 2, 0], [3, 4, 0], [5, 6, 7]])
    errors = discrepancies(np.eye(2, 3), [operator], [operator[:2, :2]], [1, 1, 1], [0, 0])
    assert errors.tolist() == [[0, 0]] * 3


def test_measured_errors_stay_within_the_bound():
    rng = np.random.default_rng(1)
    operators, quotient = np.linalg.qr(rng.normal(size=(2, 5, 5))).Q, np.eye(3, 5)
    reduced = reduced_operator(quotient, operators, quotient.T)
    defects = intertwining_defect(quotient, operators, reduced)
    gain, defect = (np.linalg.matrix_norm(m, ord=2).max() for m in (reduced, defects))
    errors = discrepancies(quotient, operators, reduced, np.eye(5)[4], rng.integers(2, size=9))
    for steps, error in enumerate(np.linalg.norm(errors, axis=1)):
        assert error <= error_bound(steps, gain=gain, defect=defect, radius=1.0)
    assert errors.any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: permutation_matrix([0, 0]), r"\[0, 0\] is not a permutation"),
        (lambda: AnchorChart.of([[1, 2], [2, 4]]), "span only 1"),
        (lambda: AnchorChart.of([[0.1, 0.2], [0.3, 0.6]]), "span only 1"),
        (lambda: AnchorChart.of(np.eye(12, 8)), "anchors has shape"),
        (lambda: AnchorChart.of(ANCHORS).operator([1, 0]), "2 images for 3"),
        (lambda: split([[1, 2]], [[1]]), "operator has shape"),
        (lambda: split([[1]], [[1, 0]]), "hidden has shape"),
        (lambda: projector([1]), "vectors has shape"),
        (lambda: block_system([[0], [0]], [[[1]]]), "permutations has shape"),
        (lambda: error_bound(1, gain=-1, defect=1, radius=1), "at least 0"),
        (lambda: discrepancies([[1, 0]], [[[1]]], [[[1]]], [1], []), "quotient has shape"),
        (lambda: discrepancies([[1]], [[[1]]], [[[1]]], [1, 0], []), "state has shape"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
