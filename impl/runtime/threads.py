"""Who uses the cores: our own threads, which sleep while they wait, or a library's, which spin."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

from threadpoolctl import ThreadpoolController

from neuralese.impl.models.subject import Subject
from neuralese.impl.runtime.stepper import own_stepper

MOST_THREADS = 4
"""Python's lock leaves little to gain from more."""

HEAVY_SECONDS = 2e-5
"""A step that costs this much per row is one large product, which a library shares well."""


@contextmanager
def own_threads(seconds: float) -> Iterator[int]:
    """Hold BLAS and torch to one thread unless the model is heavy, and yield how many we may start.

    That is as many as the libraries were allowed, as by `OMP_NUM_THREADS`.
    """
    if seconds > HEAVY_SECONDS:
        yield 1
        return
    torch, blas = sys.modules.get("torch"), _blas()
    before = torch.get_num_threads() if torch else MOST_THREADS
    allowed = min(MOST_THREADS, before, *(pool["num_threads"] for pool in blas.info()))
    if torch:
        torch.set_num_threads(1)
    try:
        with blas.limit(limits=1):
            yield allowed
    finally:
        if torch:
            torch.set_num_threads(before)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def without_spinning(subject: Subject) -> AbstractContextManager[object]:
    """One thread for a light model in NumPy. On a busy machine, BLAS's others only spin."""
    if subject.code is not None or subject.device not in (None, "cpu"):
        return nullcontext()
    return own_threads(own_stepper(subject).seconds)
