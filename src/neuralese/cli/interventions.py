"""The commands `depth`, `loops`, `patch` and `transport`."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Annotated

from cyclopts import Parameter, Token

import neuralese
from neuralese.cli import intervention_views as views
from neuralese.cli.options import (
    ClassesOption,
    DeviceOption,
    DynamicsOption,
    LettersOption,
    ModelArgument,
    TaskOption,
)
from neuralese.cli.output import Json, emit

LONGEST_RANGE = 2**20


def _numbers(_: object, tokens: Sequence[Token]) -> tuple[int, ...]:
    """Whole numbers and inclusive ranges, such as `1,2,8-12`."""
    numbers: list[int] = []
    for part in ",".join(token.value for token in tokens).replace(",", " ").split():
        found = re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", part)
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
        if not 0 < len(span) <= LONGEST_RANGE:
            raise ValueError(f"{part!r} is not a whole number or a range such as 8-12")
        numbers.extend(span)
    return tuple(numbers)


Numbers = Annotated[Sequence[int], Parameter(converter=_numbers, consume_multiple=True)]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Shared:
    """The options of all four commands."""

    seed: Annotated[int, Parameter(help="The same seed draws the same cases.")] = 0
    confidence: Annotated[float, Parameter(help="The level of every interval.")] = 0.95
    dynamics: DynamicsOption = None
    device: DeviceOption = None
    letters: LettersOption = None
    classes: ClassesOption = None


DEFAULTS = Shared()


def depth(
    model: ModelArgument,
    *,
    task: TaskOption,
    depths: Numbers = (1, 2, 4, 8, 16, 32, 64, 128, 256),
    samples: int = 2048,
    balanced: bool = False,
    shared: Shared = DEFAULTS,
    json: Json = False,
) -> int:
    """Accuracy by word length, with intervals and margins. Exits 1 on any wrong decision.

    Parameters
    ----------
    depths
        Word lengths, such as 4,64 or 1-20.
    samples
        Words per depth.
    balanced
        Steer the words so that every class is the answer equally often.
    """
    result = neuralese.depth(
        model, task, depths=depths, samples=samples, balanced=balanced, **asdict(shared)
    )
    return emit(result, views.depth, json=json)


def loops(
    model: ModelArgument,
    *,
    task: TaskOption,
    count: int = 6,
    loop: list[str] | None = None,
    repeats: Numbers = (1, 2, 4, 8, 16, 32),
    history: int = 6,
    horizon: int = 4,
    width: int = 32,
    samples: int = 256,
    shared: Shared = DEFAULTS,
    json: Json = False,
) -> int:
    """Repeat words that change nothing in the task. Exits 1 on any wrong decision.

    Parameters
    ----------
    count
        How many loops to derive from the task.
    loop
        A loop of your own in place of those, as F,R,F,R. May be repeated.
    repeats
        How often each loop is repeated, such as 1,4,16.
    history
        Letters before the loop.
    horizon
        The longest suffix after it.
    width
        The most suffixes of one length; beyond that they are sampled.
    samples
        Histories per loop.
    """
    result = neuralese.loops(
        model,
        task,
        loops=[[name.strip() for name in word.split(",")] for word in loop] if loop else count,
        repeats=repeats,
        history=history,
        horizon=horizon,
        width=width,
        samples=samples,
        **asdict(shared),
    )
    return emit(result, views.loops, json=json)


def patch(
    model: ModelArgument,
    *,
    task: TaskOption,
    history: int = 8,
    horizon: int = 8,
    units: Numbers | None = None,
    samples: int = 1024,
    shared: Shared = DEFAULTS,
    json: Json = False,
) -> int:
    """Replace a state or an operator, beside random changes of the same size.

    Parameters
    ----------
    history
        Letters before the patch.
    horizon
        Letters after it.
    units
        Patch only these coordinates of the flattened state, such as 0-15,20.
    samples
        Cases for each kind of patch.
    """
    result = neuralese.patch(
        model,
        task,
        history=history,
        horizon=horizon,
        units=units,
        samples=samples,
        **asdict(shared),
    )
    return emit(result, views.patch, json=json)


def transport(
    source: ModelArgument,
    target: ModelArgument,
    *,
    task: TaskOption,
    history: int = 8,
    horizon: int = 8,
    fit: int = 1024,
    ridge: float = 1e-5,
    samples: int = 2048,
    target_dynamics: str | None = None,
    shared: Shared = DEFAULTS,
    json: Json = False,
) -> int:
    """Carry one model's state into another, against random maps and a decoded label.

    Parameters
    ----------
    history
        Letters that the source reads.
    horizon
        Letters that the target then reads.
    fit
        Words on which the affine map is fitted.
    ridge
        The penalty of that fit.
    samples
        Words on which it is tested.
    target_dynamics
        The target's dynamics, where they differ from --dynamics.
    """
    result = neuralese.transport(
        source,
        target,
        task,
        history=history,
        horizon=horizon,
        fit=fit,
        ridge=ridge,
        samples=samples,
        target_dynamics=target_dynamics,
        **asdict(shared),
    )
    return emit(result, views.transport, json=json)
