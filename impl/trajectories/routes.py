"""A power of a block-triangular operator, as a sum over the routes through its blocks."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import ArrayLike

from neuralese.impl.linear.matrices import Array, square
from neuralese.spec.errors import InputError

Route = tuple[int, ...]


def routes(operator: ArrayLike, sizes: Sequence[int], steps: int) -> dict[Route, Array]:
    """The part of Aⁿ that passes through each rising sequence of blocks. The parts sum to Aⁿ.

    `sizes` divides the coordinates into blocks, and a block may feed only itself and later ones.
    Integers and fractions give exact parts.
    """
    matrix = square("operator", operator)
    if steps < 0 or min(sizes, default=0) < 1 or sum(sizes) != len(matrix):
        raise InputError(f"need steps ≥ 0 and positive block sizes that sum to {len(matrix)}")
    spans = [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
    if any(matrix[span, span.stop :].any() for span in spans):
        raise InputError(
            "a block feeds an earlier one; the operator must be block lower triangular"
        )
    identity = np.eye(len(matrix), dtype=matrix.dtype)
    parts: dict[Route, Array] = {(block,): _rows(identity, s) for block, s in enumerate(spans)}
    for _ in range(steps):
        earlier, parts = parts, {}
        for route, part in earlier.items():
            moved = matrix @ part
            for block in range(route[-1], len(spans)):
                if (arrived := _rows(moved, spans[block])).any():
                    longer = route if block == route[-1] else (*route, block)
                    parts[longer] = parts.get(longer, 0) + arrived
    return parts


def _rows(matrix: Array, span: slice) -> Array:
    kept = np.zeros_like(matrix)
    kept[span] = matrix[span]
    return kept
