"""The enclosure holds what the model computes, and no altered proof by ellipsoids is accepted."""

import base64
from functools import cache
from itertools import product

import numpy as np
import pytest
import torch

from neuralese.impl.certificates.check import objection
from neuralese.impl.certificates.ellipsoids import Sets, holds, margins
from neuralese.impl.certificates.forms import FormStep, form
from neuralese.impl.certificates.programs import Bounds
from neuralese.impl.graphs.builders import graph_of
from neuralese.impl.graphs.model import GATES
from neuralese.impl.machines.load import load_task
from neuralese.impl.machines.machine import Machine
from neuralese.impl.models.subject import load_subject
from neuralese.impl.provers.ellipsoids.search import prove_ellipsoids
from neuralese.impl.runtime.budget import Budget
from neuralese.spec.certificate import Certificate
from tests import planted
from tests.planted import constant_task

PARITY = load_task("parity")


def random_cell(kind, layers=1, gain=1.0, lead=3.0, size=5):
    rng, rows = np.random.default_rng(0), GATES[kind] * size
    arrays = {
        "inputs": np.eye(2),
        "readout": rng.normal(size=(2, size)),
        "readout_bias": [lead, 0],
        "initial": np.zeros((1, size * layers * (2 if kind == "lstm" else 1))),
    }
    for layer in range(layers):
        shapes = {"weight_ih": (rows, size if layer else 2), "weight_hh": (rows, size)}
        shapes |= {"bias_ih": rows, "bias_hh": rows}
        arrays |= {f"{n}_l{layer}": gain * rng.normal(size=shape) for n, shape in shapes.items()}
    return planted.build(kind, **arrays)


class Handwritten(torch.nn.Module):
    """A minimal gated unit, with a matrix for each letter."""

    def __init__(self):
        super().__init__()
        generator = torch.Generator().manual_seed(0)
        self.gate = torch.nn.Parameter(torch.randn(2, 4, 4, generator=generator))
        self.write = torch.nn.Parameter(torch.randn(4, 4, generator=generator))

    def initial(self):
        return torch.ones(1, 4)

    def step(self, h, letters):
        keep = torch.sigmoid((self.gate[letters] @ h[..., None])[..., 0])
        return keep * h + (1 - keep) * torch.tanh(h @ self.write + 0.3)

    def readout(self, h):
        return h[:, :2]


def in_ball(rng, count, size):
    points = rng.normal(size=(count, size))
    lengths = np.minimum(1, 2 * rng.random((count, 1)))
    return lengths * points / np.linalg.norm(points, axis=1, keepdims=True)


@pytest.mark.parametrize("radius", [0, 1e-3, 0.1, 2])
@pytest.mark.parametrize("kind", ["rnn", "gru", "lstm", "code"])
def test_a_form_holds_each_point_at_its_own_place_in_the_ball(kind, radius):
    model = Handwritten() if kind == "code" else random_cell(kind, layers=2, gain=1.5)
    subject, rng, count = load_subject(model, constant_task(2)), np.random.default_rng(1), 600
    size = subject.graph.dimension
    points = rng.normal(size=(count, size)).astype("f4")
    axes, e = radius * rng.normal(size=(count, size, 2)), in_ball(rng, count, 2)
    rails, t = (
        radius * rng.normal(size=(count, size, 2)) / 2,
        rng.uniform(-2, 2, (count, 2)).clip(-1, 1),
    )
    centres = points - (axes @ e[..., None] + rails @ t[..., None])[..., 0]
    low, high = (points + side * radius * rng.exponential(size=points.shape) for side in (-1, 1))
    letters = rng.integers(2, size=count)
    sets = form(centres, (axes, rails), np.full_like(centres, 1e-14), (low, high))
    with np.errstate(all="ignore"):
        image = FormStep(subject.graph)(sets, letters)
    runner = model if kind == "code" else planted.torch_model(model)
    after = runner.step(torch.tensor(points), torch.tensor(letters)).detach().numpy()
    moved = (image.axes @ e[..., None] + image.rails @ t[..., None])[..., 0]
    assert (np.abs(after - image.centre - moved) <= image.error).all()
    assert ((image.low <= after) & (after <= image.high)).all()
    assert np.median(image.error) <= 1e-4 + 60 * radius**2


def one_set(centre, axes, rail, count=1):
    """In the plane, with one rail for the first coordinate, which lies within 9 of zero."""
    fields = centre, axes, [0], np.reshape(rail, (2, 1)), [-9.0, -99.0], [9.0, 99.0]
    return Sets(*(np.array([field] * count) for field in fields))


@pytest.mark.parametrize("rail", [(0.0, 0.0), (1.0, -1.5)])
def test_an_image_is_held_only_if_its_furthest_point_is(rail):
    count, rng = 1000, np.random.default_rng(2)
    axes, errors = 0.3 * rng.normal(size=(count, 2, 2)), 0.1 * rng.random((count, 2))
    centres, rails = 0.2 * rng.normal(size=(count, 2)), 0.1 * rng.normal(size=(count, 2, 1))
    outer = one_set([0.0, 0], [[1.0, 0], [0.5, 0.9]], rail, count)
    image = form(centres, (axes, rails), errors, (outer.low, outer.high))
    held = holds(outer, image, np.array([4, 1, 1, 1, 2]) + rng.random((count, 5)))
    angles = np.linspace(0, 2 * np.pi, 100)
    rim = centres[..., None] + axes @ np.array([np.cos(angles), np.sin(angles)])
    corners = [errors[..., None] * [[a], [b]] + c * rails for a, b, c in product((-1, 1), repeat=3)]
    points = np.concatenate([rim + corner for corner in corners], axis=2)
    points -= outer.rails * points[:, :1]
    furthest = np.linalg.norm(np.linalg.solve(outer.axes, points), axis=1).max(axis=1)
    assert 0.9 < furthest[held].max() < 1 < furthest.max()


def test_a_set_reaches_as_far_as_its_rail_takes_it():
    whole = one_set([3.0, 1], 1e-3 * np.eye(2), (1.0, 0.5)).form()
    assert whole.low[0, 1] == pytest.approx(1 - 6 - 1e-3)
    assert whole.high[0, 1] == pytest.approx(1 + 3 + 1e-3)


@pytest.mark.parametrize(("rail", "least"), [((0.0, 0.0), 0.5), ((0.0, 0.01), 0.42)])
def test_the_margin_of_a_thin_ellipsoid_is_bounded_closely_from_below(rail, least):
    model = planted.build("tanh", operators=[np.eye(2)], readout=np.eye(2), initial=[[0, 0]])
    sets = one_set([1.0, 0], [[3, 0], [3, 0.5]], rail)
    assert least - 0.1 < margins(Bounds(graph_of(model)), sets, np.array([0]))[0] <= least


@cache
def proved(kind="gru"):
    model = planted.parity_arrays(getattr(torch.nn, kind.upper()), leak=-3.0)
    certificate = prove_ellipsoids(model, PARITY, Budget(5))
    assert objection(certificate, model, PARITY) is None
    return certificate, model


@pytest.mark.parametrize("kind", ["rnn", "gru", "lstm"])
def test_a_cell_is_proved_and_its_certificate_survives_json(kind):
    certificate, _ = proved(kind)
    assert (certificate.proved_depth, certificate.proof.method) == ("all", "ellipsoids")
    assert Certificate.model_validate_json(certificate.model_dump_json()) == certificate


def test_a_partial_task_with_two_starts_is_proved():
    machine = Machine(("a", "b"), [[1, -1], [0, 0]], [0, 0], [0, 1])
    arrays = random_cell("gru", gain=0.4, lead=6).named() | {"initial": np.eye(2, 5)}
    model = planted.build("gru", **arrays)
    assert objection(prove_ellipsoids(model, machine, Budget(5)), model, machine) is None


def test_a_model_that_is_wrong_only_at_depth_is_not_proved():
    drift = planted.build(
        "tanh", operators=[[[1.02]], [[1.0]]], readout=[[-1], [1]], initial=[[-0.5]]
    )
    flipping = planted.build("tanh", **drift.named() | {"operators": [[[1.02]], [[-0.01]]]})
    assert prove_ellipsoids(flipping, constant_task(2), Budget(0.3)) is None
    assert prove_ellipsoids(drift, constant_task(2), Budget(0.3)) is None  # 1* decays to a tie


def changed(text, change):
    values = change(np.frombuffer(base64.b64decode(text), "<f4").copy())
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


FORGERIES = {
    "smaller ellipsoids": ("axes", lambda values: 0.9 * values, "leads out"),
    "flat ellipsoids": ("axes", lambda values: 0 * values, "flat"),
    "moved centres": ("centres", lambda values: values + 0.01, "leads out"),
    "raised floors": ("lows", lambda values: values + 0.01, "leads out"),
    "lowered ceilings": ("highs", lambda values: values - 0.01, "leads out"),
    "a missing number": ("highs", lambda values: values[1:], "wrong size"),
    "a NaN": ("centres", lambda values: np.append(values[1:], np.nan), "not finite"),
    "negative shares": ("shares", lambda values: -values, "not positive"),
    "equal shares": ("shares", np.ones_like, "leads out"),
}


def objection_to(certificate, model, machine=PARITY, **changes):
    proof = certificate.proof.model_copy(update=changes)
    bound = {"proof": proof, "model": model.digest, "task": machine.digest, "empty_word": False}
    return objection(certificate.model_copy(update=bound).sealed(), model, machine)


@pytest.mark.parametrize("name", FORGERIES)
def test_an_altered_table_is_rejected(name):
    (certificate, model), (field, change, reason) = proved(), FORGERIES[name]
    text = changed(getattr(certificate.proof, field), change)
    assert reason in objection_to(certificate, model, **{field: text})


def test_altered_edges_and_states_are_rejected():
    certificate, model = proved()
    targets, states = certificate.proof.targets, certificate.proof.states
    assert "no target" in objection_to(certificate, model, targets=targets[:-1])
    assert "no set" in objection_to(certificate, model, targets=(len(states), *targets[1:]))
    assert "no state" in objection_to(certificate, model, states=(2, *states[1:]))
    assert "amiss" in objection_to(certificate, model, states=tuple(1 - s for s in states))
    assert "no coordinate" in objection_to(certificate, model, slow=((9,),) * len(states))
    assert "base64" in objection_to(certificate, model, lows="é")
    for edge in (0, len(targets) - 1):
        for other in set(range(len(states))) - {targets[edge]}:
            moved = (*targets[:edge], other, *targets[edge + 1 :])
            assert objection_to(certificate, model, targets=moved)


def test_a_proof_does_not_carry_over_to_another_model_or_task():
    certificate, model = proved()

    def altered(name, change):
        return planted.build("gru", **model.named() | {name: change(model.named()[name])})

    assert "wrongly" in objection_to(certificate, altered("readout", np.negative))
    assert "leads out" in objection_to(
        certificate, altered("initial", lambda h: h + np.array([1, -1, -1, 1]))
    )
    assert "leads out" in objection_to(certificate, altered("bias_hh_l0", lambda bias: bias + 1))
    swapped = Machine(PARITY.alphabet, PARITY.transitions, [1, 0], [0])
    assert "wrongly" in objection_to(certificate, model, swapped)
    linear = planted.compiled("projective", PARITY)
    forged = certificate.model_copy(update={"dynamics": "projective"})
    assert objection_to(forged, linear)
