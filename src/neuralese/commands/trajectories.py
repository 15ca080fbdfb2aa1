"""`trajectories`."""

from collections import Counter
from collections.abc import Iterator
from os import PathLike

from numpy.typing import ArrayLike

from neuralese.commands.text import View, table
from neuralese.impl.trajectories.diagnosis import diagnose
from neuralese.impl.trajectories.motion import TOLERANCE
from neuralese.impl.trajectories.states import Trajectories, load_trajectories
from neuralese.spec.errors import InputError
from neuralese.spec.trajectories import Diagnosis, Fit, Motion

SHOWN_RUNS = 12


def trajectories(
    states: str | PathLike[str] | ArrayLike,
    *,
    array: str | None = None,
    tolerance: float = TOLERANCE,
    degree: int | None = None,
    slots: int | None = None,
) -> Diagnosis:
    """Say whether recorded latent states contract, orbit or drift, and what map explains them.

    Args:
        states: An array of shape (runs, steps, d) or (steps, d), or a .npy, .npz or .safetensors
            file that holds one.
        array: The array to read, if the file holds several.
        tolerance: How closely an orbit must return and a drift keep its velocity, relative to
            the step.
        degree: Also test whether the monomials up to this degree are closed under the map.
        slots: Also show what a cyclic cache with this many slots holds at the end.
    """
    if isinstance(states, str | PathLike):
        paths = load_trajectories(states, array)
    elif array is None:
        paths = Trajectories.of(states)
    else:
        raise InputError("`array` names an array in a file, and no file was given")
    return diagnose(paths, tolerance=tolerance, degree=degree, slots=slots)


def view(result: Diagnosis) -> View:
    kinds = Counter(run.kind for run in result.runs)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    yield f"Runs of {result.steps:,} steps in {result.dimension:,} dimensions: {counts}."
    header = ("Run", "Motion", "Last step", "Rate", "Remaining", "Period", "Return")
    yield table("", header, ((i, *_cells(run)) for i, run in enumerate(result.runs[:SHOWN_RUNS])))
    if len(result.runs) > SHOWN_RUNS:
        yield f"These are the first {SHOWN_RUNS} runs; --json lists all."
    if ends := result.endpoints:
        yield (
            f"Endpoints: {ends.runs:,} runs start within {ends.start_spread:.3g} of each other and "
            f"end within {ends.end_spread:.3g}; distances change by up to {ends.distortion:.3g}."
        )
    yield f"Affine fit: {_fit(result.affine)}"
    if (result.affine.spectral_radius or 1) < 0.999 and (result.affine.norm or 0) > 1.001:
        yield "The fitted map is stable but no contraction: a small step may precede a larger one."
    if result.lift:
        yield f"Polynomial lift: {_fit(result.lift)}"
    if held := result.cache:
        steps = ", ".join(map(str, held.steps))
        yield f"Cache: holds steps {steps}, up to {held.staleness:.3g} from the last state."
    yield "This describes the steps observed, and proves nothing about later ones."


def _cells(run: Motion) -> Iterator[str]:
    yield run.kind
    for value in (run.last_step, run.rate, run.remaining, run.period, run.return_distance):
        yield "" if value is None else f"{value:.4g}"


def _fit(fit: Fit) -> str:
    scope = f"{fit.pairs:,} pairs excite {fit.excited:,} of {fit.features:,} directions"
    if fit.residual is None:
        return f"{scope}, so any map would fit. Record more runs or steps."
    return (
        f"{scope}; residual {fit.residual:.3g}, "
        f"spectral radius {fit.spectral_radius:.4g}, norm {fit.norm:.4g}."
    )
