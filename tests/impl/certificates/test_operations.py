"""Each operation's enclosure holds what the operation computes, and is no wider than it must be."""

import numpy as np
import pytest

from neuralese.impl.certificates.boxes import Boxes
from neuralese.impl.certificates.enclosures import ENCLOSE
from neuralese.impl.certificates.programs import Bounds
from neuralese.impl.certificates.rounding import Rounding
from neuralese.impl.certificates.splitting import deciding
from neuralese.impl.certificates.zonotopes import Zonotope
from neuralese.impl.graphs.operations import NUMPY, RUN
from neuralese.impl.graphs.writer import Writer
from neuralese.spec.graph import Node
from tests.planted import constant_task

BINARY = ("add", "multiply", "divide", "maximum", "less", "equal")
UNARY = ("negate", "floor", "relu", "tanh", "sigmoid", "gelu", "exp", "square", "sin", "cos")
CASES = {
    **{name: ([4, 4], {"size": 4}) for name in BINARY},
    **{name: ([4], {"size": 4}) for name in (*UNARY, "log", "sqrt")},
    **{name: ([6], {"size": 2, "shape": (2, 3)}) for name in ("sum", "largest", "argmax")},
    "centre": ([6], {"size": 6, "shape": (2, 3)}),
    "softplus": ([4], {"size": 4, "number": 2.0}),
    "where": ([4, 4, 4], {"size": 4}),
    "linear": ([12, 12, 8], {"size": 8, "shape": (2, 2, 3, 2, 4)}),
    "lookup": ([12, 2], {"size": 4, "shape": (6, 2)}),
}
POSITIVE = {"log": 0, "sqrt": 0, "divide": 1, "lookup": 1}


def centres(rng, kind, size):
    """Small integers are exact, and integers near 2²⁴ or 2¹² just fail to be."""
    if kind == "real":
        return rng.normal(size=size)
    large = {"integer": 0, "sums": 2**23, "products": 2**12}[kind]
    return rng.integers(-3, 4, size) + large * rng.integers(-2, 3, size)


@pytest.mark.parametrize("name", CASES)
def test_an_enclosure_holds_every_value(name):
    rng, (sizes, fields) = np.random.default_rng(0), CASES[name]
    node, rounding = Node(operation=name, **fields), Rounding(np.dtype("float32"))
    kinds = ["real", "integer"] + ["sums", "products"] * (name not in ("exp", "lookup"))
    for kind, width, order in ((k, w, o) for k in kinds for w in (0, 0.01, 0.9) for o in (0, 1)):
        for _ in range(4):
            middles = [centres(rng, kind, size) for size in sizes]
            if name in POSITIVE:
                middles[POSITIVE[name]] = np.minimum(abs(middles[POSITIVE[name]]), 3) + 1
            shares = (rng.uniform(-2, 2, (size, 1, 50)).clip(-1, 1) for size in sizes)
            pairs = zip(middles, shares, strict=True)
            points = [np.float32(m[:, None, None] + width * share) for m, share in pairs]
            sets = [Zonotope.box(p.min(axis=2).T, p.max(axis=2).T) for p in points]
            sets = [z.lifted(12 * i) if order else z for i, z in enumerate(sets)]
            with np.errstate(all="ignore"):
                values = RUN[name](NUMPY, node, *points)[:, 0].T
                low, high = ENCLOSE[name](rounding, node, *sets).bounds()
            assert ((low <= values) & (values <= high)).all(), (kind, width, order)
            if kind == "real" and not width and name != "softplus":
                assert (high - low).max() < 1e-4


@pytest.mark.parametrize("name", ["add", "multiply", "square", "sum", "linear"])
def test_small_integers_are_exact(name):
    sizes, fields = CASES[name]
    sets = [Zonotope.point(np.arange(size)[None] + 1.0) for size in sizes]
    node = Node(operation=name, **fields)
    low, high = ENCLOSE[name](Rounding(np.dtype("float32")), node, *sets).bounds()
    assert (low == high).all()


@pytest.mark.parametrize(("gap", "decided"), [(0.01, True), (-0.0001, False)])
def test_halving_decides_a_box_only_if_no_point_of_it_is_wrong(gap, decided):
    """The lead is (x − 0.3)² − y² + 1 + gap, as x² − 0.6 x + …, which intervals bound badly."""
    writer = Writer(np.zeros((1, 2), "float32"))
    terms = writer.joined(writer.node("square", writer.state), writer.state)
    weight = writer.constant([[1, -1, -0.6, 0], [0, 0, 0, 0]])
    logits = writer.linear(weight, terms, writer.constant([1.09 + gap, 0]))
    bounds = Bounds(writer.graph(1, writer.state, logits))
    box = Boxes(np.array([0]), np.array([[-1.0, 0]]), np.array([[1.0, 1]]))
    with np.errstate(all="ignore"):
        rounds = list(zip(range(24), deciding(box, bounds, constant_task()), strict=False))
    assert len(rounds) > 1
    assert (len(rounds) < 24) == decided
