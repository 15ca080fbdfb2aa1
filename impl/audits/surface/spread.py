"""Spreading a walk over a Dask cluster: each job is everything below a few words."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial

import numpy as np

from neuralese.impl.audits.surface.blocks import Block
from neuralese.impl.audits.surface.shortcut import shortcut
from neuralese.impl.audits.surface.signatures import Census, Tree, place
from neuralese.impl.audits.surface.tally import Tally
from neuralese.impl.audits.surface.walk import Extent, Handover, Walk
from neuralese.impl.cluster import as_finished, connected
from neuralese.impl.code import user_code
from neuralese.impl.machines.machine import Machine
from neuralese.impl.runtime.stepper import Stepper

JOBS_PER_THREAD = 8


def count_threads(scheduler: str) -> int:
    with connected(scheduler) as client:
        return int(sum(client.nthreads().values()))


def spread(
    walk: Walk, words: list[float], cut: int | None, scheduler: str, threads: int
) -> Handover:
    """Hand over at the first length with enough words for every job, and at `cut` at the latest."""
    jobs = JOBS_PER_THREAD * threads
    latest = walk.scope.longest - 1 if cut is None else cut
    depth = next((length for length in range(latest) if words[length] >= jobs), latest)
    job = partial(_job, _packed(walk.stepper), walk.machine, walk.scope, cut)

    def below(block: Block) -> Tree:
        shares = np.array_split(np.arange(len(block)), min(jobs, len(block)))
        blocks = [walk.select(block, rows) for rows in shares]
        tree = walk.folder.blank(walk.scope.longest - depth, len(block))[1:]
        # Workers that are threads of this process swap stdout too; this puts it back for certain.
        with redirect_stdout(sys.stderr):
            for index, (part, tally, census) in as_finished(job, blocks, scheduler=scheduler):
                place(tree, shares[index], part)
                walk.tally.absorb(tally)
                walk.census.absorb(census)
                walk.advance(int(tally.decisions.sum()))
        return tree

    return Handover(depth, max(walk.stepper.rows, jobs * walk.machine.letters), below)


def _packed(stepper: Stepper) -> Callable[[], Stepper]:
    """Gives each job its own copy. Dask's serialiser for torch modules fails on recurrent ones."""
    import cloudpickle  # type: ignore[import-untyped]

    with user_code("sending the model to the cluster"):
        return partial(cloudpickle.loads, cloudpickle.dumps(stepper))


def _job(
    stepper: Callable[[], Stepper], machine: Machine, scope: Extent, cut: int | None, block: Block
) -> tuple[Tree, Tally, Census]:
    walk = Walk(stepper(), machine, scope)
    with np.errstate(all="ignore"):
        walk.handover = None if cut is None else shortcut(walk, cut)
        if walk.handover is not None and block.depth == cut:
            return walk.handover.below(block), walk.tally, walk.census
        return walk.step_below(block), walk.tally, walk.census
