"""The linear encoder of one-hot tables, as sparse sums.

A table has n ones among n² entries. Adding those n rows of the weights, forwards and backwards,
takes a third of the time of the dense products, which would dominate a training step.
"""

from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import embedding_bag


def encode(entries: Tensor, tables: Tensor) -> Tensor:
    """Σ entries[i, π(i)] for `entries[cells, n, n, d, d]` and each π of `tables[cells, N, n]`.

    The result is `[cells, d, d, N]`.
    """
    cells, _, n = tables.shape
    first_rows = torch.arange(0, cells * n * n, n, dtype=torch.int32, device=tables.device)
    rows = tables.int() + first_rows.view(cells, 1, n)
    sums: Tensor = _RowSums.apply(entries.flatten(0, 2).flatten(1), rows)  # type: ignore[no-untyped-call]
    return torch.unflatten(sums, 1, entries.shape[-2:])


class _RowSums(torch.autograd.Function):
    """From `weights[R, k]` and `rows[cells, N, n]` to `[cells, k, N]`."""

    @staticmethod
    def forward(context: Any, weights: Tensor, rows: Tensor) -> Tensor:
        context.rows, context.size = rows.flatten(0, 1), len(weights)
        sums = embedding_bag(context.rows, weights.detach(), mode="sum")
        return _transposed(torch.unflatten(sums, 0, rows.shape[:2]))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        rows = context.rows.cpu().numpy()
        bounds = np.arange(0, rows.size + 1, rows.shape[1], dtype=np.int32)
        pattern = (np.ones(rows.size, dtype=bool), rows.ravel(), bounds)
        by_row = csr_array(pattern, shape=(len(rows), context.size)).tocsc()
        readers, firsts = (
            torch.from_numpy(part).to(gradient.device) for part in (by_row.indices, by_row.indptr)
        )
        per_table = _transposed(gradient).flatten(0, 1)
        return embedding_bag(readers, per_table, firsts[:-1], mode="sum"), None


def _transposed(matrices: Tensor) -> Tensor:
    """`matrices.mT.contiguous()`, three times as fast: a channels-last shuffle is vectorised."""
    cells, rows, columns = matrices.shape
    channels = matrices.contiguous().view(cells, 1, 1, -1).permute(0, 3, 1, 2)
    return torch.channel_shuffle(channels, rows).reshape(cells, columns, rows)
