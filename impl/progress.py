"""Progress on standard error, shown only once a job has run for a while."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm


@contextmanager
def progress(
    label: str, total: float | None, unit: str = ""
) -> Iterator[Callable[[float], object]]:
    """Yield a function that advances a bar by an amount. `TQDM_DISABLE=1` hides the bar."""
    interval = 0.2 if sys.stderr.isatty() else 5.0
    with tqdm(
        desc=label,
        total=total,
        unit=f" {unit}",
        unit_scale=not total or total > 9999,
        delay=2,
        mininterval=interval,
    ) as bar:
        yield bar.update
