import math

import numpy as np
import pytest

from neuralese.impl.linear.kernels import observable_kernels
from neuralese.impl.linear.matrices import word_product
from neuralese.impl.linear.ranks import observable_ranks, reachable_ranks
from neuralese.impl.linear.tolerance import Cut, gap, is_decided, precision, rounding_level
from neuralese.spec.errors import InputError


def planted(seed, *, size=12, rank=7, letters=2, outputs=2):
    rng = np.random.default_rng(seed)
    operators, readout = rng.normal(size=(letters, size, size)), rng.normal(size=(outputs, size))
    operators[:, :rank, rank:] = readout[:, rank:] = 0
    frame = np.linalg.qr(rng.normal(size=(size, size))).Q
    return frame @ operators @ frame.T, readout @ frame.T, frame[:, rank:]


def sparse(seed):
    rng = np.random.default_rng(seed)
    return rng.choice([0] * 9 + [1, -1, 2], (3, 7, 7)), rng.choice([0, 0, 1], (2, 7))


@pytest.mark.parametrize("seed", range(12))
def test_ranks_equal_the_exact_ones_and_the_words_span_them(seed):
    operators, rows = sparse(seed)
    seen, reached = observable_ranks(operators, rows), reachable_ranks(operators, rows)
    assert seen.ranks == [7 - kernel.dimension for kernel in observable_kernels(operators, rows)]
    assert reached.ranks == observable_ranks(operators.mT, rows).ranks
    for profile, vectors in (
        (seen, [rows[row] @ word_product(operators, word) for row, word in seen.sources]),
        (reached, [word_product(operators, word) @ rows[row] for row, word in reached.sources]),
    ):
        vectors = np.array(vectors, dtype=float).reshape(-1, 7)
        assert np.linalg.matrix_rank(vectors) == len(vectors) == profile.ranks[-1]
        for horizon, rank in enumerate(profile.ranks):
            assert sum(len(word) <= horizon for _, word in profile.sources) == rank
            assert np.allclose(vectors[:rank] @ profile.complement(horizon).T, 0)


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_a_rounded_system_keeps_its_rank_at_any_scale(scale):
    operators, readout, hidden = planted(0)
    profile = observable_ranks(np.float32(operators * scale), np.float32(readout / scale))
    assert (profile.ranks, profile.decided, profile.precision) == ([2, 6, 7, 7], True, "float32")
    assert profile.rank_at(1) == 6
    assert profile.rank_at(50) == 7
    assert 1e5 < profile.gap < 1e9
    kernel = profile.complement(50)
    assert np.allclose(kernel.T @ kernel, hidden @ hidden.T, atol=1e-5)


def test_rounding_makes_the_exact_rank_full():
    operators, readout, _ = planted(0, size=5, rank=3)
    assert observable_kernels(np.float32(operators), np.float32(readout))[-1].dimension == 0
    assert observable_ranks(np.float32(operators), np.float32(readout)).ranks[-1] == 3


def test_the_tolerance_grows_with_the_noise_of_a_long_chain():
    operators, readout, _ = planted(3, size=20, rank=12, letters=1, outputs=1)
    rounded = np.float32(operators), np.float32(readout)
    profile = observable_ranks(*rounded)
    level = rounding_level(np.dtype("f4"), 20)
    assert profile.ranks[-1] == 12
    assert level < profile.cuts[0].tolerance < 3 * level
    assert observable_ranks(*rounded, tolerance=level).ranks[-1] == 20


def test_all_of_64_dimensions_are_found_from_one_output():
    profile = observable_ranks([np.diag(np.linspace(0.1, 1, 64))], np.ones((1, 64)))
    assert (profile.ranks, profile.decided) == ([*range(1, 65), 64], True)


def test_a_weak_coupling_counts_in_float64_and_the_basis_stays_orthonormal():
    frame = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3))).Q
    operator = frame @ [[1, 1e-10, 0], [0, 0.5, 1], [0, 0, 0.3]] @ frame.T
    profile = observable_ranks([operator], frame.T[:1])
    assert (profile.ranks, profile.decided) == ([1, 2, 3, 3], True)
    assert np.abs(profile.basis @ profile.basis.T - np.eye(3)).max() < 1e-14


def test_a_spectrum_without_a_gap_is_undecided():
    frame = np.linalg.qr(np.random.default_rng(0).normal(size=(12, 12))).Q
    readout = np.float32(frame * np.logspace(0, -11, 12) @ frame.T)
    assert not observable_ranks(np.eye(12, dtype="f4")[None], readout).decided


def test_a_fixed_tolerance_is_relative_to_the_spectral_norm():
    profile = observable_ranks([np.eye(3)], np.diag([8, 4, 0.002]), tolerance=1e-3, balance=False)
    assert profile.ranks == [2, 2]
    assert profile.cuts[0].values == pytest.approx((1, 0.5, 0.00025))
    assert profile.cuts[0].tolerance == 1e-3
    starts = [[1, 1], [1, 1 + 1e-5]]
    assert reachable_ranks([np.eye(2)], starts, tolerance=1e-3).ranks == [1, 1]


def test_centring_removes_the_common_logit():
    readout = [[1, 0, 5], [0, 1, 5], [2, 3, 5]]
    assert observable_ranks([np.eye(3)], readout).ranks == [3, 3]
    profile = observable_ranks([np.eye(3)], readout, centred=True)
    assert profile.ranks == [2, 2]
    assert np.allclose(np.abs(profile.complement(1)), [[0, 0, 1]])


def test_no_tolerance_lets_the_rank_pass_the_dimension():
    operators, readout, _ = planted(0)
    assert observable_ranks(operators, readout, tolerance=1e-300).ranks == [2, 6, 12, 12]


def test_zero_matrices_show_nothing():
    assert observable_ranks(np.zeros((1, 2, 2)), [[1, 0]]).ranks == [1, 1]
    blind = observable_ranks([np.eye(2)], [[0, 0]])
    assert (blind.ranks, blind.decided, blind.complement(0).shape) == ([0, 0], True, (2, 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: observable_ranks([[[1]]], [[1]], tolerance=0), "tolerance"),
        (lambda: observable_ranks([[[1]]], [[1]], tolerance=1), "tolerance"),
        (lambda: observable_ranks([[[1]]], np.zeros((0, 1))), "at least one row"),
        (lambda: observable_ranks([[[1]]], [[1, 2]]), "readout has shape"),
        (lambda: reachable_ranks([[[1]]], [[1, 2]]), "initial has shape"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_cut_keeps_what_exceeds_the_tolerance():
    cut = Cut((4.0, 2.0, 1.0, 0.5), 1.0)
    assert (cut.rank, cut.smallest_kept, cut.largest_dropped) == (2, 2, 1)
    assert gap([cut, Cut((8.0, 0.25), 1.0)]) == 2
    assert gap([Cut((4.0,), 1.0)]) == gap([Cut((0.5,), 1.0)]) == math.inf


@pytest.mark.parametrize(
    ("values", "decided"), [((100, 1), True), ((99.5, 1), False), ((20,), True), ((19.5,), False)]
)
def test_deciding_needs_a_gap_of_100_and_a_clearance_of_10(values, decided):
    assert is_decided([Cut((1000.0,), 2.0), Cut(values, 2.0)]) == decided


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0.1, 0.5], "float64"),
        ([float(np.float32(0.1)), 1.0], "float32"),
        ([1 + 2.0**-23], "float32"),
        ([1 + 2.0**-24, 1.0], "float64"),
        ([1 + 2.0**-16], "float32"),
        ([1 + 2.0**-15, 2.0**-40], "float64"),
        ([1000001.0], "float64"),
        ([1, 2], "float64"),
        (np.float16([0.1]), "float16"),
    ],
)
def test_the_precision_is_that_of_the_coarsest_rounding(values, expected):
    assert precision(np.array([0.3]), np.array(values)).name == expected


def test_the_rounding_level_is_as_documented():
    assert rounding_level(np.dtype("f4"), 9) == 6 * 2.0**-23 + 288 * 2.0**-52
