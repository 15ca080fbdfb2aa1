"""`neuralese kernel`."""

from collections.abc import Iterator
from typing import Annotated

from cyclopts import Parameter
from rich.console import RenderableType

import neuralese
from neuralese.cli.options import DynamicsOption, LettersOption, ModelArgument, order_lines
from neuralese.cli.output import Json, emit, table
from neuralese.spec.ranks import Direction, Horizon, Kernel, Ranks

SHOWN_WORDS = 12
SHOWN_LETTERS = 16


def kernel(
    model: ModelArgument,
    *,
    dynamics: DynamicsOption = None,
    centred: Annotated[bool, Parameter(alias="--centered")] = False,
    tolerance: float | None = None,
    task: str | None = None,
    letters: LettersOption = None,
    json: Json = False,
) -> int:
    """Observable and reachable rank by horizon. Exits 3 if no gap decides the observable rank.

    Parameters
    ----------
    centred
        Observe the logits less their mean, as a softmax does, in place of the raw logits.
    tolerance
        A fixed relative threshold for singular values. By default it follows the weights' dtype.
    task
        A task whose letters name the operators.
    """
    result = neuralese.kernel(
        model, dynamics=dynamics, centred=centred, tolerance=tolerance, task=task, letters=letters
    )
    return emit(result, _render, json=json)


def _render(result: Kernel) -> Iterator[RenderableType]:
    observer = "centred logits" if result.interface == "centred_logits" else "raw logits"
    scale = ", up to a positive scale" if result.dynamics == "projective" else ""
    yield f"Linear observer of the {observer}{scale}; {result.dimension} dimensions."
    yield next(order_lines(result.letters, ()))
    yield from _section("Observable", "logit", result)
    if result.status == "decided":
        yield f"Hidden from every word: {len(result.hidden)} of {result.dimension} dimensions."
    yield ""
    yield from _section("Reachable", "start", result.reachable)


def _section(title: str, origin: str, found: Ranks) -> Iterator[RenderableType]:
    header = ("Horizon", "Rank", "Tolerance", "Least kept", "Most dropped", f"New ({origin}: word)")
    yield table(title, header, ((h, *_cells(horizon)) for h, horizon in enumerate(found.horizons)))
    basis = f"{found.precision} weights" + (f"; gap {found.gap:.3g}" if found.gap else "")
    if found.status == "decided":
        yield f"{title} rank {found.ranks[-1]} ({basis})."
    else:
        yield (
            f"{title} rank undecided: no clear gap parts the singular values from the tolerance "
            f"({basis}). At this tolerance it is {found.ranks[-1]}."
        )


def _cells(horizon: Horizon) -> Iterator[object]:
    yield horizon.rank
    for value in (horizon.tolerance, horizon.smallest_kept, horizon.largest_dropped):
        yield "" if value is None else f"{value:.1e}"
    words = [_spelt(direction) for direction in horizon.directions[:SHOWN_WORDS]]
    yield "; ".join(words + ["…"] * (len(horizon.directions) > SHOWN_WORDS))


def _spelt(direction: Direction) -> str:
    rest = " …" if len(direction.word) > SHOWN_LETTERS else ""
    word = " ".join(direction.word[:SHOWN_LETTERS]) + rest
    return f"{direction.row}: {word}" if word else str(direction.row)
