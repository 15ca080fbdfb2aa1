"""Loops that allocate and free the same few megabytes at every step."""

import numpy as np


def keep_freed_memory() -> None:
    """Free one large untouched block, which raises glibc's thresholds for returning memory.

    Otherwise each step's temporaries go back to the kernel, and page faults double its time.
    """
    np.empty(31 * 2**20, dtype=np.uint8)
