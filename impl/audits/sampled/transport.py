"""A map fitted between two models of one task, tested by letting the second finish the word."""

from numbers import Real
from typing import Literal

import numpy as np

from neuralese.impl.audits.estimates import estimate, interval
from neuralese.impl.audits.rollouts import Rollout
from neuralese.impl.audits.sampled.request import (
    LONGEST_WORD,
    MOST_SAMPLES,
    Request,
    whole,
)
from neuralese.impl.audits.transports import RANDOM_MAPS, Pairs, transports
from neuralese.impl.audits.words import Mask, Sample
from neuralese.impl.models.interface import Array, Model
from neuralese.impl.models.libraries import is_continuous, on_host
from neuralese.impl.models.states import dimension, leaves
from neuralese.impl.models.subject import Subject
from neuralese.spec.errors import InputError
from neuralese.spec.interventions import TransportAudit


def audit_transport(
    request: Request, source: Subject, history: int, horizon: int, fit: int, ridge: float
) -> TransportAudit:
    """From `source` into the request's model."""
    history = whole("history", history, 1, LONGEST_WORD)
    horizon = whole("horizon", horizon, 0, LONGEST_WORD)
    fit = whole("fit", fit, 1, MOST_SAMPLES)
    if not isinstance(ridge, Real) or not 0 < float(ridge) < np.inf:
        raise InputError(f"ridge must be a positive number, not {ridge!r}")
    machine, models = request.subject.machine, (source.model, request.subject.model)
    sizes = [dimension(model.initial()) for model in models]
    with request.working(
        "transport",
        steps=2 * (fit + request.samples) * history + 6 * request.samples * horizon,
        decisions=7 * request.samples,
        held=(2 * fit * history + 5 * request.samples) * sum(sizes)
        + 4 * sizes[0] * sizes[1]
        + request.samples * horizon,
        longest=history + horizon,
    ):
        counts = fit, request.samples
        fitting, test = (request.draw(machine, history + horizon, count) for count in counts)
        right = {
            name: on_host(arm.after(test.words[:, history:]).margins()) > 0
            for name, arm in _arms(request, models, fitting, test, history, ridge).items()
        }
    scores = {name: estimate(outcomes, request.confidence) for name, outcomes in right.items()}
    label = max((name for name in right if name.startswith("label")), key=lambda n: right[n].sum())
    scope = (
        f"An affine map, fitted on paired states along {fit:,} random words of {history} letters "
        f"without their answers. On {request.samples:,} further words the source reads {history} "
        f"letters and the target the next {horizon}. Hard decisions at the end, in this direction."
    )
    return TransportAudit(
        **request.common_fields(scope),
        source=source.about,
        arms=scores,
        beats_random=scores["transport"].low > max(scores["random"].high, scores["shuffled"].high),
        against_label=_sign_test(right["transport"], right[label], request.confidence),
        seen_in_fit=_overlap(fitting, test, history),
    )


def _arms(
    request: Request,
    models: tuple[Model, Model],
    fitting: Sample,
    test: Sample,
    history: int,
    ridge: float,
) -> dict[str, Rollout]:
    machine = request.subject.machine
    ours, theirs = (
        _carrier(role, request.begin(machine, test.starts, model), test.words[:, :history])
        for role, model in zip(("source", "target"), models, strict=True)
    )
    first, second = (request.begin(machine, fitting.starts, model) for model in models)
    pairs = Pairs.along(first, second, fitting.words[:, :history])
    embeddings = _embeddings(theirs, classes=len(machine.classes))
    return transports(
        ours, theirs, pairs, request.rng, embeddings=embeddings, ridge=ridge, shuffles=RANDOM_MAPS
    )


def _carrier(role: str, start: Rollout, histories: np.ndarray) -> Rollout:
    """The rows after their histories, if a vector holds all that distinguishes them."""
    rollout = start.after(histories)
    whole_parts = [part for part in leaves(rollout.state) if not is_continuous(part)]
    if not dimension(start.state) == dimension(rollout.state) > 0 or not all(
        (part == part[:1]).all() for part in whole_parts
    ):
        raise InputError(
            f"the {role} model's state is not a floating-point vector of fixed size, so no affine "
            "map can carry it. A whole-sequence model keeps its tokens as its state"
        )
    return rollout


def _embeddings(target: Rollout, classes: int) -> Array | None:
    """The initial state of each class, if the starts are one of each."""
    start = Rollout.begin(target.model, target.machine)
    if sorted(start.targets.tolist()) != list(range(classes)):
        return None
    return start.take(np.argsort(start.targets)).vectors


def _sign_test(
    ours: Mask, theirs: Mask, level: float
) -> Literal["better", "worse", "no difference shown"]:
    low, high = interval(int((ours & ~theirs).sum()), int((ours != theirs).sum()), level)
    return "better" if low > 0.5 else "worse" if high < 0.5 else "no difference shown"


def _overlap(fitting: Sample, test: Sample, history: int) -> float:
    fitted, tested = (
        [
            (start, word.tobytes())
            for start, word in zip(s.starts, s.words[:, :history], strict=True)
        ]
        for s in (fitting, test)
    )
    known = set(fitted)
    return sum(case in known for case in tested) / len(tested)
