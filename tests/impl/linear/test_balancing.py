import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuralese.checks.claims.units import chains
from neuralese.checks.claims.units import units as definition
from neuralese.impl.linear.kernels import observable_kernels
from neuralese.impl.linear.projective import tangent_gain
from neuralese.impl.linear.ranks import observable_ranks, reachable_ranks
from neuralese.spec.errors import InputError

CHAIN = np.array([[-0.9, 0.3, 0, 0], [0.2, -0.5, 0.7, 0], [0, 0.4, -0.6, 0.8], [0, 0, 0.3, -0.7]])


def in_units(units, operators, readout):
    return np.float32(units[:, None] * operators / units), np.float32(readout / units)


@pytest.mark.parametrize("units", [[1, 1e3, 1, 1e3], [1e-9, 1, 1e9, 1], [1, 1e6, 1e12, 1e18]])
@pytest.mark.parametrize("dust", [0, 1e-17])
def test_a_chain_has_full_rank_in_any_units(units, dust):
    found = observable_ranks(*in_units(np.array(units), CHAIN[None] + dust, np.eye(1, 4) + dust))
    assert (found.ranks, found.decided) == ([1, 2, 3, 4, 4], True)


@given(st.integers(0, 10**6), st.sampled_from([0.2, 0.4, 1]), st.booleans(), st.booleans())
def test_ranks_are_the_exact_ones_under_any_diagonal_scaling(seed, density, turned, centred):
    rng = np.random.default_rng(seed)
    size, letters = rng.integers(2, 8), rng.integers(1, 3)
    operators, readout = (
        rng.integers(-3, 4, shape) * (rng.random(shape) < density)
        for shape in [(letters, size, size), (2, size)]
    )
    seen = rng.integers(1, size + 1)
    operators[:, :seen, seen:] = readout[:, seen:] = 0
    kernels = observable_kernels(operators, np.diff(readout, axis=0) if centred else readout)
    frame = np.linalg.qr(rng.normal(size=(size, size))).Q if turned else np.eye(size)
    operators = frame @ operators @ frame.T * 10 ** rng.uniform(-6, 6, (letters, 1, 1))
    units, readout = 10 ** rng.uniform(-6, 6, size), readout @ frame.T / 3
    plain, scaled = (
        observable_ranks(*in_units(these, operators, readout), centred=centred)
        for these in (np.ones(size), units)
    )
    assert plain.decided == scaled.decided
    if plain.decided:
        assert plain.ranks == scaled.ranks == [size - kernel.dimension for kernel in kernels]


@given(definition.cases, chains.cases)
def test_the_units_are_as_defined_and_show_every_chain(system, chain):
    assert definition.compare(system) in ("rescaled", "unchanged", "blind")
    assert chains.compare(chain) == "decided" or chain.length == 40


def test_hidden_directions_come_back_in_the_units_given():
    units = np.array([1, 1e6, 1e-6])
    operator = np.array([[0.5, 0.25, 0.25], [0, 1, 0], [0, 0, 1]])
    (hidden,) = observable_ranks(*in_units(units, operator[None], np.eye(1, 3))).complement(9)
    assert hidden / hidden[1] / units * units[1] == pytest.approx([0, 1, -1], abs=1e-3)


def test_a_strong_coupling_does_not_hide_what_shows_at_once():
    operators, rows = np.float32([[[1, 1e10], [0, 1]]]), np.float32([[1, 1], [1, -1]])
    assert observable_ranks(operators, rows).ranks == [2, 2]
    assert reachable_ranks(operators.mT, rows).ranks == [2, 2]


def test_a_long_weak_chain_does_not_underflow():
    found = observable_ranks([np.eye(60) + 1e-9 * np.eye(60, k=1)], np.eye(1, 60))
    assert (found.ranks[-1], found.decided) == (60, True)
    assert np.allclose(found.basis @ found.basis.T, np.eye(60))


@pytest.mark.parametrize("scale", [1.7e308, 5e-324])
def test_entries_at_the_limits_of_their_type_are_handled(scale):
    operator = np.array([[1, 1, 0], [1, -1, 1], [1, 1, 1]]) * scale
    assert observable_ranks([operator], np.eye(1, 3) * scale).ranks == [1, 2, 3, 3]


def test_a_gain_that_cannot_be_found_is_an_error_with_a_cause():
    with pytest.raises(InputError, match="could not be decomposed"):
        tangent_gain(np.full((3, 3), np.nan), np.ones(3))
