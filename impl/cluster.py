"""An ordered map that runs in this process, or on a Dask cluster.

A job must be a pure function of its item: the cluster runs it again if a worker dies. Workers
return values and write nothing, so files and the ledger are the coordinator's alone.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any, TypeVar

from neuralese.spec.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

CONNECT_SECONDS = 10
WORKER_SECONDS = 60
"""How long to wait for a first worker."""
REPLACEMENT_SECONDS = 20
"""How long to wait for a new worker once the last has died."""
POLL_SECONDS = 0.02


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
            for future in _watched(as_completed(positions, loop=client.loop), client, scheduler):
                yield positions.pop(future), future.result()
        except (CancelledError, OSError) as error:
            if client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise InputError(f"lost the Dask scheduler at {scheduler}") from error
        except KilledWorker as error:
            raise InputError(
                f"one job killed several workers of {scheduler}; they may be short of memory"
            ) from error


def _watched(finished: Any, client: Any, scheduler: str) -> Iterator[Any]:
    """The futures as they finish. Dask itself would wait for ever for a worker."""
    seen = time.monotonic()
    while not finished.is_empty():
        if finished.has_ready():
            yield next(finished)
            seen = time.monotonic()
            continue
        time.sleep(POLL_SECONDS)
        if time.monotonic() - seen > 1:
            _require_worker(client, REPLACEMENT_SECONDS, f"the last worker of {scheduler} has died")
            seen = time.monotonic()


def _require_worker(client: Any, seconds: float, otherwise: str) -> None:
    try:
        client.wait_for_workers(1, timeout=seconds)
    except TimeoutError as error:
        raise InputError(f"{otherwise}, and none joined within {seconds:g} s") from error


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
        _require_worker(client, WORKER_SECONDS, f"the Dask scheduler at {scheduler} has no workers")
        yield client


class _Sealed:
    """Keeps Dask from reading a tuple, list or dataclass as part of its task graph."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def open(self) -> Any:
        return self.value


def _apply(job: Callable[[Any], R], item: _Sealed) -> R:
    return job(item.open())
