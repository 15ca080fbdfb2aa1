"""Sharing an audit among threads, or among the workers of a cluster. A job is a set of subtrees."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import redirect_stdout
from functools import partial
from threading import Event, Lock

import numpy as np

from neuralese.impl.audits.surface.blocks import Block
from neuralese.impl.audits.surface.signatures import Census, Tree, join, place
from neuralese.impl.audits.surface.tally import Tally
from neuralese.impl.audits.surface.walk import Extent, Handover, Method, Walk
from neuralese.impl.cluster import as_finished, connected
from neuralese.impl.code import user_code
from neuralese.impl.machines.machine import Machine
from neuralese.impl.runtime.stepper import Stepper

JOBS_PER_WORKER = 8
JOBS_PER_THREAD = 3

Outcome = tuple[Tree, Tally, Census]
Runner = Callable[[list[Block]], Iterator[tuple[int, Outcome]]]


def count_threads(scheduler: str) -> int:
    with connected(scheduler) as client:
        return int(sum(client.nthreads().values()))


def over_cluster(
    walk: Walk, words: list[float], method: Method | None, scheduler: str, threads: int
) -> Handover:
    job = partial(_remote_job, _packed(walk.stepper, method), walk.machine, walk.scope)

    def run(blocks: list[Block]) -> Iterator[tuple[int, Outcome]]:
        # Workers that are threads of this process swap stdout too; this puts it back for certain.
        with redirect_stdout(sys.stderr):
            for index, outcome in as_finished(job, blocks, scheduler=scheduler):
                walk.advance(int(outcome[1].decisions.sum()))
                yield index, outcome

    return _spread(walk, words, method, JOBS_PER_WORKER * threads, run)


def over_threads(walk: Walk, words: list[float], method: Method | None, threads: int) -> Handover:
    """The stepper must keep nothing from one call to the next."""
    stopped, lock = Event(), Lock()

    def advance(count: float) -> None:
        if stopped.is_set():
            raise CancelledError
        with lock:
            walk.advance(count)

    def job(block: Block) -> Outcome:
        own = Walk(walk.stepper, walk.machine, walk.scope)
        own.advance = advance
        return _job(own, method, block)

    def run(blocks: list[Block]) -> Iterator[tuple[int, Outcome]]:
        stopped.clear()
        with ThreadPoolExecutor(threads) as pool:
            positions = {pool.submit(job, block): index for index, block in enumerate(blocks)}
            try:
                for future in as_completed(positions):
                    yield positions.pop(future), future.result()
            finally:
                stopped.set()

    return _spread(walk, words, method, JOBS_PER_THREAD * threads, run)


def _spread(
    walk: Walk, words: list[float], method: Method | None, jobs: int, run: Runner
) -> Handover:
    """Hand over at the first length with enough words for even jobs, or where the method starts."""
    latest = walk.scope.longest - 1 if method is None else method.depth
    depth = next((length for length in range(latest) if words[length] >= 8 * jobs), latest)

    def below(block: Block) -> Tree:
        shares = np.array_split(np.arange(len(block)), min(jobs, len(block)))
        tree = walk.folder.blank(walk.scope.longest - depth, len(block))[1:]
        for index, (part, tally, census) in run([walk.select(block, rows) for rows in shares]):
            place(tree, shares[index], part)
            walk.tally.absorb(tally)
            walk.census.absorb(census)
        return tree

    return Handover(depth, max(walk.rows(depth), 8 * jobs * walk.machine.letters), below)


def _packed(stepper: Stepper, method: Method | None) -> Callable[[], tuple[Stepper, Method | None]]:
    """Gives each job its own copy. Dask's serialiser for torch modules fails on recurrent ones."""
    import cloudpickle  # type: ignore[import-untyped]

    with user_code("sending the model to the cluster"):
        return partial(cloudpickle.loads, cloudpickle.dumps((stepper, method)))


def _remote_job(
    unpack: Callable[[], tuple[Stepper, Method | None]],
    machine: Machine,
    scope: Extent,
    block: Block,
) -> Outcome:
    stepper, method = unpack()
    return _job(Walk(stepper, machine, scope), method, block)


def _job(walk: Walk, method: Method | None, block: Block) -> Outcome:
    walk.handover = method.handover(walk) if method else None
    with np.errstate(all="ignore"):
        if walk.handover is None or block.depth < walk.handover.depth:
            return walk.step_below(block), walk.tally, walk.census
        parts = np.split(
            np.arange(len(block)), range(walk.handover.rows, len(block), walk.handover.rows)
        )
        tree = join([walk.handover.below(walk.select(block, rows)) for rows in parts])
        return tree, walk.tally, walk.census
