"""State and operator patches, each with controls that disturb the state as much.

Every arm is a rollout whose task state is the counterfactual one. Continue it and take its
accuracy: a patch should score high, and its controls low.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neuralese.impl.audits.geometry import (
    norms,
    random_directions,
    random_isometry,
    ray_angles,
    unit,
)
from neuralese.impl.audits.rollouts import Rollout
from neuralese.impl.machines.machine import Indices
from neuralese.impl.models.interface import Array
from neuralese.impl.models.libraries import doubled, library, like
from neuralese.impl.models.states import dimension

ROTATIONS = 16
"""How many random rotations the rows of a conjugated control are spread over."""

WIDEST_ROTATION = 3072


def state_patches(
    recipient: Rollout,
    donor: Rollout,
    rng: np.random.Generator,
    *,
    wrong: Rollout | None = None,
    units: Sequence[int] | None = None,
) -> dict[str, Rollout]:
    """Put the donor's state, or only its `units`, into the recipient, which keeps its alphabet.

    The arms are `patch`; `unpatched`; `wrong_state`, patched from `wrong` in the donor's place;
    and, for states with floating-point parts, `equal_norm` (a Gaussian displacement as long as
    the patch's) and `equal_angle` (a random turn as wide as the patch's). All touch only `units`.
    """
    unpatched = replace(recipient, truth=donor.truth)
    chosen = slice(None) if units is None else list(units)

    def written(values: Array) -> Rollout:
        vectors = 1 * recipient.vectors
        vectors[:, chosen] = like(values, vectors)
        return unpatched.holding(vectors)

    def patched(source: Rollout) -> Rollout:
        if units is None:
            return replace(unpatched, state=source.state)
        return written(source.vectors[:, chosen])

    arms = {"patch": patched(donor), "unpatched": unpatched}
    if wrong is not None:
        arms["wrong_state"] = patched(wrong)
    if dimension(recipient.state) == dimension(donor.state) > 0:
        old, new = doubled(recipient.vectors[:, chosen]), doubled(donor.vectors[:, chosen])
        arms["equal_norm"] = written(old + norms(new - old) * random_directions(old, rng))
        if old.shape[1] > 1:
            arms["equal_angle"] = written(_turned(old, new, rng))
    return arms


def operator_patches(
    before: Rollout,
    letters: Indices,
    replacements: Indices,
    rng: np.random.Generator,
    *,
    foreign: Indices | None = None,
    units: Sequence[int] | None = None,
) -> dict[str, Rollout]:
    """Apply the operator of `replacements[rows]` where the word has `letters[rows]`.

    The arms are those of `state_patches`, with two for `wrong_state`: `conjugated` applies the
    replacement in a randomly rotated frame, and `wrong_operator` applies `foreign[rows]`, which
    are the model's own letters, such as those of another episode.
    """
    recipient, donor = before.after(letters[:, None]), before.after(replacements[:, None])
    arms = state_patches(recipient, donor, rng, units=units)
    others = {}
    if foreign is not None:
        others["wrong_operator"] = replace(before, alphabets=None).after(foreign[:, None])
    if WIDEST_ROTATION >= dimension(before.state) == dimension(donor.state) > 0:
        others["conjugated"] = _conjugated(before, replacements, rng)
    for name, other in others.items():
        source = replace(other, truth=donor.truth)
        arms[name] = state_patches(recipient, source, rng, units=units)["patch"]
    return arms


def _turned(old: Array, new: Array, rng: np.random.Generator) -> Array:
    """Vectors as long as `new` and as far in angle from `old`, in a random direction."""
    noise, xp = random_directions(old, rng), library(old)
    ray = xp.where(norms(old) > 0, unit(old), random_directions(old, rng))
    tangent = unit(noise - (noise * ray).sum(-1)[:, None] * ray)
    angle = xp.nan_to_num(ray_angles(ray, new))[:, None]
    return norms(new) * (xp.cos(angle) * ray + xp.sin(angle) * tangent)


def _conjugated(before: Rollout, letters: Indices, rng: np.random.Generator) -> Rollout:
    size = dimension(before.state)
    frames = [random_isometry(size, size, rng) for _ in range(ROTATIONS if size <= 256 else 1)]

    def rotated(rollout: Rollout, rotations: Sequence[Array]) -> Rollout:
        vectors = rollout.vectors
        turned = library(vectors).empty_like(vectors)
        for first, rotation in enumerate(rotations):
            rows = slice(first, None, len(rotations))
            turned[rows] = vectors[rows] @ like(rotation, vectors)
        return rollout.holding(turned)

    return rotated(rotated(before, frames).after(letters[:, None]), [frame.T for frame in frames])
