"""Every bound of the checker holds what it claims to hold."""

import numpy as np
import pytest
import torch
from flint import arb
from hypothesis import given
from hypothesis import strategies as st

from neuralese.impl.certificates import functions
from neuralese.impl.certificates.boxes import Boxes
from neuralese.impl.certificates.cones import Chain
from neuralese.impl.certificates.enclosures import ENCLOSE
from neuralese.impl.certificates.operators import Operators
from neuralese.impl.certificates.products import products, spectral
from neuralese.impl.certificates.regions import Frontier, Words
from neuralese.impl.certificates.rounding import TANH_ERROR, Rounding, tanh
from neuralese.impl.certificates.switched import images
from neuralese.impl.certificates.zonotopes import Zonotope
from neuralese.impl.graphs.builders import graph_of
from neuralese.impl.graphs.model import GATES
from neuralese.impl.machines.load import load_task
from neuralese.impl.provers.cones import prove_cones
from neuralese.spec.graph import Node
from tests.planted import D4, build, conjugated, constant_task
from tests.reference import torch_model

SEEDS = st.integers(0, 10**6)
DTYPES = st.sampled_from(["float16", "float32", "float64"])


def test_tanh_is_within_its_stated_error_of_arb():
    points = np.r_[np.linspace(-25, 25, 2001), np.geomspace(1e-320, 1e300, 500), 0, np.inf]
    for x, value in zip(points.tolist(), tanh(points).tolist(), strict=True):
        assert abs(arb(min(x, 1e300)).tanh() - value) < TANH_ERROR


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_torch_and_numpy_keep_the_assumption_on_activations(dtype):
    points = np.linspace(-20, 20, 200_001).astype(dtype)
    exact, allowed = points.astype(float), Rounding(np.dtype(dtype)).activation
    assert np.abs(torch.tensor(points).tanh().numpy() - np.tanh(exact)).max() < allowed
    assert np.abs(np.tanh(points) - np.tanh(exact)).max() < allowed
    assert np.abs(torch.tensor(points).sigmoid().numpy() - 1 / (1 + np.exp(-exact))).max() < allowed


@pytest.mark.parametrize(("size", "bounded"), [(2.0**100, True), (2.0**127, False)])
def test_a_sum_that_may_overflow_on_the_way_is_not_exact(size, bounded):
    terms, rounding = Zonotope.point(size * np.array([[1, 1, -1, -1]])), Rounding(np.dtype("f4"))
    node = Node(operation="sum", size=1, shape=(1, 4))
    with np.errstate(all="ignore"):
        assert (ENCLOSE["sum"](rounding, node, terms).size < 1).all() == bounded


def random_model(dynamics, rng, dtype, layers=1):
    def draw(*shape):
        return rng.normal(size=shape)

    if dynamics not in GATES:
        arrays = {"operators": draw(2, 3, 3), "readout": draw(2, 3), "initial": draw(1, 3)}
        return build(dynamics, dtype, **arrays, anchors=draw(2, 3))
    rows, width = 3 * GATES[dynamics], 3 * layers * (1 + (dynamics == "lstm"))
    arrays = {"inputs": draw(2, 3), "readout": draw(2, 3), "readout_bias": draw(2)}
    for layer in range(layers):
        arrays |= {f"weight_{side}_l{layer}": draw(rows, 3) for side in ("ih", "hh")}
        arrays |= {f"bias_{side}_l{layer}": draw(rows) for side in ("ih", "hh")}
    return build(dynamics, dtype, **arrays, initial=draw(1, width))


def box_and_points(model, rng, width):
    """A box of the model's own numbers, and many of its corners and inner points."""
    low = model.initial
    high = (low + width * rng.random(low.shape)).astype(model.dtype)
    shares = rng.uniform(-1, 2, (256, model.dimension)).clip(0, 1)
    points = (low + shares * (high - low)).astype(model.dtype).clip(low, high)
    return Boxes(np.array([0]), low.astype(float), high.astype(float)), torch.tensor(points)


@pytest.mark.parametrize("dynamics", ["linear", "tanh", *GATES])
@given(SEEDS, DTYPES, st.sampled_from([0, 1e-3, 0.1, 3]), st.integers(0, 3), st.integers(1, 2))
def test_zonotopes_hold_the_models_own_states(dynamics, seed, dtype, width, order, layers):
    rng = np.random.default_rng(seed)
    model = random_model(dynamics, rng, "float32" if width > 1 else dtype, layers)
    box, points = box_and_points(model, rng, width)
    walk, runner = Frontier(graph_of(model), constant_task(2), order), torch_model(model)
    words = Words.empty(box, order)
    for letter in rng.integers(2, size=2 if dtype == "float16" else 3):
        walk.extend(words)
        words = walk.advance().rows(np.array([letter]))
        points = runner.step(points, torch.full((len(points),), letter))
        _, low, high = words.boxes()
        assert ((low <= points.numpy()) & (points.numpy() <= high)).all()


@pytest.mark.parametrize("dynamics", ["linear", "tanh", "retract"])
@given(SEEDS, DTYPES, st.sampled_from([0, 0.1, 3]), st.booleans())
def test_box_images_hold_the_models_own_states(dynamics, seed, dtype, width, entries):
    rng = np.random.default_rng(seed)
    model, machine = random_model(dynamics, rng, dtype), constant_task(2)
    if entries:
        arrays = {name: a for name, a in model.named().items() if name != "operators"}
        model = build(dynamics, dtype, **arrays, entries=rng.normal(size=(3, 3, 3, 3)))
        machine = load_task("permutations-3")
    box, points = box_and_points(model, rng, width)
    letters = rng.integers(machine.letters, size=len(points))
    after = torch_model(model).step(points, torch.tensor(letters)).double().numpy()
    image = Boxes.joined(list(images(Operators(model), machine, box)))
    assert image.hold(Boxes(machine.transitions[letters, 0], after, after)).all()


@given(SEEDS, st.integers(1, 6), st.integers(1, 6))
def test_the_spectral_bound_is_above_the_norm_and_close(seed, rows, columns):
    matrices = np.random.default_rng(seed).normal(size=(5, rows, columns))
    ratios = spectral(matrices) / np.linalg.norm(matrices, 2, axis=(1, 2))
    assert ((ratios > 1) & (ratios < 1 + 1e-8)).all()


@given(SEEDS, DTYPES)
def test_the_composition_error_bound_holds_the_models_rounding(seed, dtype):
    model = random_model("linear", np.random.default_rng(seed), dtype)
    states, start = model.initial, model.initial[0].astype(float)
    for words in products(Operators(model), 4)[1:]:
        states = np.concatenate([states @ operator.T for operator in model.operators])
        errors = np.linalg.norm(states - words.matrices @ start, axis=1)
        assert (errors <= words.error * np.linalg.norm(start)).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_block_keeps_the_rim_of_a_cone_within_the_next_and_nearly_fills_it(seed):
    model, rng = conjugated("projective", seed, 0.004, "float64"), np.random.default_rng(seed)
    frames = prove_cones(model, D4).proof.frames
    bases, radii = np.array([frame.basis for frame in frames]), rng.uniform(0.05, 0.3, 8)
    arrivals, needed = Chain(Operators(model), D4, frames, 1).arrivals[1], radii
    for _ in range(4):
        needed = arrivals.needed(radii, needed, 0)
    reached = np.zeros(8)
    for letter, state in np.ndindex(2, 8):
        target = D4.transitions[letter, state]
        step = bases[state] @ model.operators[letter].T @ np.linalg.inv(bases[target])
        rim = rng.normal(size=(4000, 7))
        rim *= radii[state] / np.linalg.norm(rim, axis=1, keepdims=True)
        after = step[0] + rim @ step[1:]
        widest = (np.linalg.norm(after[:, 1:], axis=1) / after[:, 0]).max()
        reached[target] = max(reached[target], widest)
    assert (reached <= needed).all()
    assert (reached > 0.97 * needed).all()


FUNCTIONS = {
    "EXP": (torch.exp, arb.exp, -10, 10),
    "LOG": (torch.log, arb.log, 1e-3, 1e3),
    "SQRT": (torch.sqrt, arb.sqrt, 1e-3, 1e3),
    "SIN": (torch.sin, arb.sin, -99, 99),
    "COS": (torch.cos, arb.cos, -99, 99),
    "GELU": (torch.nn.functional.gelu, lambda x: x * (-x / arb(2).sqrt()).erfc() / 2, -9, 9),
    "SOFTPLUS": (torch.nn.functional.softplus, lambda x: x.exp().log1p(), -30, 19),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_torch_and_the_checker_keep_the_assumptions_on_other_functions(name):
    function, (in_torch, exact, low, high) = getattr(functions, name), FUNCTIONS[name]
    points = np.linspace(low, high, 20_001)
    values = function.value(points)
    for x, value in zip(points[::50].tolist(), values[::50].tolist(), strict=True):
        assert abs(exact(arb(x)) - value) <= 2**-40 * function.scale(abs(x), abs(value))
    for dtype in map(np.dtype, ("float16", "float32", "float64")):
        given = points.astype(dtype)
        box = Zonotope.point(given[None])
        low, high = function.enclose(
            box, Rounding(dtype).activation, Rounding(dtype).least
        ).bounds()
        found = in_torch(torch.tensor(given)).numpy()
        assert ((low <= found) & (found <= high)).all()
