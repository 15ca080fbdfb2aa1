import math
from fractions import Fraction

import numpy as np
import pytest

from neuralese.impl.linear.margins import (
    centred,
    margin,
    probabilities,
    protects,
    safe_radius,
    winner,
)
from neuralese.impl.linear.projective import (
    normalise,
    projective_derivative,
    projective_step,
    ray_angle,
    tangent_gain,
)
from neuralese.impl.linear.rotation import drifted, first_flip, first_flip_of_turns, rotation
from neuralese.spec.errors import InputError

ULP = math.ulp(1.0)


def test_normalising_keeps_the_sign_and_does_not_overflow():
    assert np.allclose(normalise([[-3e200, 4e200], [3e-200, 0]]), [[-0.6, 0.8], [1, 0]])
    assert normalise([-2]).tolist() == [-1]
    exact = np.array([[3, 4], [0, 2]], dtype=object)
    assert normalise(exact).tolist() == [[0.6, 0.8], [0, 1]]


def test_the_derivative_matches_differences_in_a_batch():
    rng = np.random.default_rng(0)
    operators, (states, nudges) = rng.normal(size=(5, 3, 4)), rng.normal(size=(2, 5, 4))
    ahead, behind = (projective_step(operators, states + h * nudges) for h in (1e-6, -1e-6))
    slopes = np.einsum("bij,bj->bi", projective_derivative(operators, states), nudges)
    assert np.allclose(slopes, (ahead - behind) / 2e-6)


def test_a_bounded_state_can_have_an_amplifying_tangent():
    assert tangent_gain(np.diag([1, 5, 2]), [[7, 0, 0], [0, 3, 0]]) == pytest.approx([5, 0.4])


def test_ray_angles_are_oriented_and_accurate_when_tiny():
    angles = ray_angle([2, 0], [[5, 0], [-1, 0], [1, 1], [1, 1e-12]])
    assert angles == pytest.approx([0, math.pi, math.pi / 4, 1e-12], rel=1e-9, abs=0)


def test_every_function_takes_several_batch_axes():
    states = np.random.default_rng(0).normal(size=(2, 3, 4))
    for function in (ray_angle, lambda z, y: projective_step(np.outer(y, y) + np.eye(4), z)):
        assert np.allclose(function(states, np.ones(4))[1, 2], function(states[1, 2], np.ones(4)))
    assert np.allclose(normalise(states.astype(object)).astype(float), normalise(states))


def test_the_rotation_turns_anticlockwise():
    assert np.allclose(rotation(math.pi / 2) @ [1, 2], [-2, 1])
    assert np.allclose(drifted(0.1, 3), [math.cos(0.3), math.sin(0.3)])


@pytest.mark.parametrize("angle", [0.001, 0.3, 1.5, math.pi / 4, math.pi / 2])
def test_the_first_flip_is_the_first_negative_cosine(angle):
    assert first_flip(angle) == next(k for k in range(9999) if math.cos(k * angle) < 0)


def test_the_first_flip_is_exact_for_the_smallest_float():
    assert str(first_flip(2.0**-1074))[:8] == str(314159265358979 * 2**1073)[:8]


def test_a_step_can_land_on_zero_and_the_class_later_returns():
    assert first_flip_of_turns(Fraction(1, 8)) == (3, True)
    assert first_flip_of_turns(Fraction(2, 9)) == (2, False)
    assert drifted(math.tau / 8, 7)[0] > 0


def test_soft_readouts_work_on_the_last_axis():
    logits = np.array([[1.0, 2, 6], [1000, 1000, -1000]])
    assert centred(logits)[0].tolist() == [-2, -1, 3]
    assert np.allclose(probabilities(logits), [np.exp([1, 2, 6]) / 413.53613, [0.5, 0.5, 0]])
    assert centred(logits[None]).tolist() == [centred(logits).tolist()]
    assert probabilities(logits[None]).tolist() == [probabilities(logits).tolist()]


def test_margins_and_winners():
    assert [margin([1, 5, 4], label) for label in range(3)] == [-4, 1, -1]
    assert [winner(logits) for logits in ([1, 5, 4], [5, 5], [0.5, 0])] == [1, None, 0]


def test_protection_needs_a_strict_bound_and_a_unique_winner():
    assert protects([0, 2], 0)
    assert protects([0, 2], Fraction(99, 100))
    assert not protects([0, 2], 1)
    assert not protects([2, 2], 0)


def test_rounding_defeats_the_exact_bound_but_not_the_safe_radius():
    logits, change = np.array([1, 1 + 2 * ULP]), np.array([0.75, -0.75]) * ULP
    assert protects(logits, 0.75 * ULP)
    assert winner(logits + change) is None
    assert safe_radius(logits) == 0


def test_the_safe_radius_is_half_the_margin_less_two_roundings():
    logits = np.float32([[[-100, 4, 1], [3, 3, 0], [np.inf, 5, 0], [-1, -8, -9]]])
    assert safe_radius(logits).tolist() == [[1.5 - 2**-20, 0, 0, 3.5 - 2**-19]]
    assert safe_radius([0, 3 * 5e-324]) == 0
    assert safe_radius([-1e308, 1e308]) == pytest.approx(1e308)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: projective_step([[1, -1]], [[1, 1], [1, 0]]), "zero vector"),
        (lambda: projective_step([[1, 2]], [1]), "misfits"),
        (lambda: projective_step([1], [1]), "misfits"),
        (lambda: first_flip(0.0), "between 0 and π/2"),
        (lambda: first_flip(1.6), "between 0 and π/2"),
        (lambda: first_flip_of_turns(Fraction(0)), "1/4 turn"),
        (lambda: first_flip_of_turns(Fraction(1, 4)), "1/4 turn"),
        (lambda: margin([1, 2], 2), "label 2"),
        (lambda: margin([1, 2], -1), "label -1"),
        (lambda: winner([1]), "two classes"),
        (lambda: winner([1, np.nan]), "logits must hold finite"),
        (lambda: protects([1, 2], -1), "at least 0"),
        (lambda: safe_radius([1, 2]), "floating-point"),
        (lambda: safe_radius([[1.0], [2.0]]), "two classes"),
        (lambda: safe_radius(1.0), "two classes"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
