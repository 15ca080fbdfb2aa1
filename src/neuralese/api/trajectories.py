"""Diagnostics for the trajectories of a recurrent-depth model."""

from os import PathLike

from numpy.typing import ArrayLike

from neuralese.impl.trajectories.diagnosis import diagnose
from neuralese.impl.trajectories.motion import TOLERANCE
from neuralese.impl.trajectories.states import Trajectories, load_trajectories
from neuralese.spec.errors import InputError
from neuralese.spec.trajectories import Diagnosis


def trajectories(
    states: str | PathLike[str] | ArrayLike,
    *,
    array: str | None = None,
    tolerance: float = TOLERANCE,
    degree: int | None = None,
    slots: int | None = None,
) -> Diagnosis:
    """Describe `states[runs, steps, d]` or `[steps, d]`, given as an array or a file.

    `array` picks one of a file's arrays. `degree` also fits the monomials up to that degree, and
    `slots` shows what a cyclic cache of that size would hold.
    """
    if isinstance(states, str | PathLike):
        paths = load_trajectories(states, array)
    elif array is None:
        paths = Trajectories.of(states)
    else:
        raise InputError("`array` names an array in a file, and no file was given")
    return diagnose(paths, tolerance=tolerance, degree=degree, slots=slots)
