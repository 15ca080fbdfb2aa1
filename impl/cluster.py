"""An ordered map that runs in this process, or on a Dask cluster.

A job must be a pure function of its item: the cluster runs it again if a worker dies. Workers
return values and write nothing, so files and the ledger are the coordinator's alone.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from neuralese.spec.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

CONNECT_SECONDS = 10
WORKER_SECONDS = 60


def ordered_map(
    job: Callable[[T], R], items: Iterable[T], *, scheduler: str | None = None
) -> Iterator[R]:
    """`job(item)` for each item, in the order of the items."""
    waiting: dict[int, R] = {}
    turn = 0
    for index, value in as_finished(job, items, scheduler=scheduler):
        waiting[index] = value
        while turn in waiting:
            yield waiting.pop(turn)
            turn += 1


def as_finished(
    job: Callable[[T], R], items: Iterable[T], *, scheduler: str | None = None
) -> Iterator[tuple[int, R]]:
    """Each item's position with its value, as soon as that is known.

    `job` goes to each worker once, so large shared inputs belong in it (`functools.partial`).
    """
    if scheduler is None:
        yield from enumerate(map(job, items))
        return
    with connected(scheduler) as client:
        from distributed import KilledWorker, as_completed

        # Scattered data dies with its worker; the value of a task is computed again.
        shared = client.submit(_Sealed(job).open, pure=False)
        positions = {
            client.submit(_apply, shared, _Sealed(item), pure=False): index
            for index, item in enumerate(items)
        }
        try:
            for future in as_completed(positions, loop=client.loop):
                yield positions.pop(future), future.result()
        except KilledWorker as error:
            raise InputError(
                f"one job killed several workers of {scheduler}; they may be short of memory"
            ) from error


@contextmanager
def connected(scheduler: str) -> Iterator[Any]:
    """A client of a scheduler that has at least one worker."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install 'neuralese[cluster]'") from error
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(f"the Dask scheduler at {scheduler} has no workers") from error
        yield client


class _Sealed:
    """Keeps Dask from reading a tuple, list or dataclass as part of its task graph."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def open(self) -> Any:
        return self.value


def _apply(job: Callable[[Any], R], item: _Sealed) -> R:
    return job(item.open())
