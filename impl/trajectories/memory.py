"""What is kept: differences between starts, and states in a cyclic cache."""

import numpy as np
from scipy.spatial.distance import pdist

from neuralese.impl.linear.matrices import Array
from neuralese.impl.trajectories.states import blocks_of_runs, distances
from neuralese.spec.errors import InputError
from neuralese.spec.trajectories import Cache, Endpoints


def endpoints(starts: Array, ends: Array) -> Endpoints:
    """Compare the distances between two or more runs at their first and last states."""
    before, after = pdist(starts), pdist(ends)
    return Endpoints(
        runs=len(starts),
        start_spread=float(before.max()),
        end_spread=float(after.max()),
        distortion=float(np.abs(after - before).max()),
    )


def retained(writes: int, slots: int) -> list[int]:
    """The last write in each slot that was used, when write t goes to slot t mod `slots`."""
    if slots < 1:
        raise InputError(f"a cache needs at least one slot, not {slots}")
    return [writes - 1 - (writes - 1 - slot) % slots for slot in range(min(slots, writes))]


def cache(states: Array, slots: int) -> Cache:
    """What a cyclic cache holds once every state of `states[runs, steps + 1, d]` is written."""
    steps = retained(states.shape[1], slots)
    held = (runs[:, -len(steps) :] for runs in blocks_of_runs(states))
    staleness = max(distances(runs, runs[:, -1:]).max() for runs in held)
    return Cache(steps=tuple(steps), staleness=float(staleness))
