"""Who uses the cores: our own threads, which sleep while they wait, or a library's, which spin."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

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
