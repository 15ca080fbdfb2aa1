"""Whatever is captured agrees with torch and lies in its enclosure. Whatever is proved is true."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import neuralese
from neuralese.impl.certificates.check import objection
from neuralese.impl.certificates.programs import Bounds
from neuralese.impl.certificates.rounding import Rejected
from neuralese.impl.certificates.zonotopes import Zonotope
from neuralese.impl.graphs.files import load_graph, save_arrays
from neuralese.impl.graphs.running import GraphModel
from neuralese.impl.models.devices import torch_model
from neuralese.impl.models.subject import load_subject
from neuralese.impl.provers.closure import prove_closure
from neuralese.impl.provers.unrolling import prove_unrolled
from tests.impl.models.capture.programs import NOISY, OPAQUE, PIECES, WIDTH, Program
from tests.planted import constant_task

pytestmark = pytest.mark.filterwarnings("ignore:LSTM with projections")
FEW = settings(max_examples=settings().max_examples // 4)
PROGRAMS = st.builds(
    Program,
    st.lists(st.sampled_from(sorted(PIECES)).map(PIECES.get), min_size=1, max_size=3),
    st.integers(0, 10**6),
    st.sampled_from([torch.float32, torch.float64]),
    st.booleans(),
    st.sampled_from([0.05, 1.0]),
)


def captured(model, task="parity"):
    subject = load_subject(model, task)
    assert subject.graph is not None, subject.about.black_box
    return subject


def run(model, states, letters):
    """The next states and the present logits, as the user's code gives them."""
    state = {"h": torch.tensor(states[:, :WIDTH]), "last": torch.tensor(states[:, WIDTH]).long()}
    after = model.step(state, torch.tensor(letters))
    flat = torch.cat([after["h"], after["last"][:, None]], 1)
    return flat.numpy(), model.readout(state).numpy()


def assert_faithful(subject, rng):
    """Returns how many of the boxes had a bound."""
    graph, bounds, bounded = subject.graph, Bounds(subject.graph), 0
    for width in (0, 1e-3, 0.1, 2):
        centre, letter = np.append(rng.normal(size=WIDTH), rng.integers(2)), rng.integers(2)
        reach = np.append(width * rng.random(WIDTH), 0)
        shares = rng.uniform(-2, 2, (200, WIDTH + 1)).clip(-1, 1)
        points, letters = (centre + shares * reach).astype(graph.dtype), np.full(200, letter)
        after, logits = run(subject.model, points, letters)
        for twin, given_as in ((GraphModel(graph), np.asarray), (torch_model(graph), torch.tensor)):
            np.testing.assert_allclose(twin.step(given_as(points), letters), after, 1e-3, 1e-3)
            np.testing.assert_allclose(twin.readout(given_as(points)), logits, 1e-3, 1e-3)
        box = Zonotope.box(points.min(axis=0)[None], points.max(axis=0)[None])
        for sets, tight in ((box, False), (box.gathered(1), False), (box.gathered(1), True)):
            for target in (0, 1):
                least = (logits[:, target] - logits[:, 1 - target].astype(float)).min()
                assert bounds.margins(sets, np.array([target]))[0] <= least
            try:
                image = bounds.step(sets, letters[:1], tight=tight)
            except Rejected:
                continue
            low, high = image.bounds()
            assert ((low <= after) & (after <= high)).all()
            assert width > 1e-3 or (high - low).min() < 0.5
            if image.order and width:  # each point has its own place in the zonotope
                places = np.divide(points - sets.centre, sets.spread)
                assert (
                    abs(image.centre + places @ image.generators[0] - after) <= image.radius + 1e-9
                ).all()
            bounded += 1
    return bounded


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("name", PIECES)
def test_each_piece_is_captured_enclosed_and_stored(name, tmp_path):
    subject = captured(Program([PIECES[name]], hooked=True))
    assert assert_faithful(subject, np.random.default_rng(0)) >= 6
    save_arrays(subject.graph, tmp_path / "m.safetensors")
    assert load_graph(tmp_path / "m.safetensors", None).digest == subject.graph.digest


@FEW
@given(PROGRAMS, st.integers(0, 10**6))
def test_random_programs_are_enclosed_and_their_proofs_survive_brute_force(model, seed):
    task = constant_task(2).fitted(starts=1, letters=2, logits=2)
    subject = captured(model, task)
    assert_faithful(subject, np.random.default_rng(seed))
    states, right = subject.graph.initial, 0
    while right < 10:
        letters = np.arange(2).repeat(len(states))
        states = run(subject.model, np.tile(states, (2, 1)), letters)[0]
        logits = run(subject.model, states, letters)[1]
        if not (logits[:, 0] > logits[:, 1]).all():
            break
        right += 1
    for proof in (prove_closure(subject.graph, task), prove_unrolled(subject.graph, task, 5)):
        if proof is not None:
            assert objection(proof, subject.graph, task) is None
            assert right >= (10 if proof.proved_depth == "all" else proof.proved_depth)


@pytest.mark.parametrize("name", OPAQUE)
def test_what_cannot_be_vouched_for_is_a_black_box_with_a_reason(name):
    piece, reason = OPAQUE[name]
    subject = load_subject(Program([piece]), "parity")
    assert subject.graph is None
    with pytest.raises(neuralese.InputError, match=reason):
        neuralese.save(subject.code.inner, "parity", out="never.npz")


@pytest.mark.parametrize("name", NOISY)
def test_a_model_that_draws_is_refused_even_if_the_draw_never_shows(name):
    with pytest.raises(neuralese.InputError, match="draws random numbers"):
        load_subject(Program([NOISY[name]]), "parity")
