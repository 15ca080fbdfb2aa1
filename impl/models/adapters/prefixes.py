"""The logits of a causal model after many token sequences, sharing the work on their prefixes.

One pass over a sequence gives the logits after all its prefixes, and a cache lets sequences share
a prefix. Both are the model's own code, but neither is the pass over that prefix alone. So they
are compared with it as they are used, and are given up for good at the first difference. Whatever
they leave near a tie gets a pass of its own.
"""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import Indices
from neuralese.impl.models.libraries import on_host

Advance = Callable[[float], object]

TOKENS_PER_CALL = 2**12
LOGITS_PER_CALL = 2**24
CACHE_BYTES = 2**22, 2**25
"""The least and most for one batch. A small model is fastest within the processor's cache, and a
large one needs rows enough to repay reading its weights."""

CACHE_COST = 2
"""A token through the cache costs about as much as this many in a plain pass."""

COMPARED_LENGTHS = 16


class Reader:
    """`call(ids, **options)` gives logits by position, the whole output and its width.

    `weight_bytes` is the size of a model that has a cache, and None for any other.
    """

    def __init__(
        self, call: Callable[..., tuple[Tensor, Any, int]], weight_bytes: int | None
    ) -> None:
        self.call, self.cached = call, weight_bytes is not None
        self._cache_bytes = int(np.clip((weight_bytes or 0) // 4, *CACHE_BYTES))
        self.causal = True
        self.last_only: dict[str, int] = {}
        """The options, if any, that spare the logits at all positions but the last."""
        self._width = LOGITS_PER_CALL
        self._tolerance = 0.0

    def alone(self, ids: Indices, ends: Indices, advance: Advance = lambda count: None) -> Floats:
        """After `ends` tokens of each row, by a pass over just those. Zeros after no token."""
        pieces = []
        for end in np.unique(ends):
            alike = ids[ends == end, : max(end, 1)]
            while len(alike):
                part, alike = np.split(alike, [self._rows(alike.shape[1])])
                pieces.append(self._logits(part, **self.last_only)[0][:, -1] * bool(end))
                advance(len(part))
        return np.concatenate(pieces)[ends.argsort(kind="stable").argsort()]

    def together(self, ids: Indices, rows: Indices, ends: Indices, advance: Advance) -> Floats:
        """After `ends[i]` tokens of `ids[rows[i]]`, for each i. `advance` counts them."""
        tree = _Tree.of(ids, rows, ends)
        found, sample = None, _sample(tree.ends)

        def read(count: float) -> None:
            advance(count * len(rows) / len(tree.rows))

        known = self.alone(tree.ids[tree.rows[sample]], tree.ends[sample])
        if self.cached and CACHE_COST * tree.nodes < tree.lengths[tree.leaves].sum():
            found = self._through_cache(tree, known[0], read)
            self.cached = found is not None and self._agree(found[sample], known)
            found = found if self.cached else None
        if found is None and self.causal:
            found = self._by_passes(tree, known[0], read)
            self.causal = found is not None and self._agree(found[sample], known)
            found = found if self.causal else None
        if found is None:
            return self.alone(tree.ids[tree.rows], tree.ends, read)[tree.asked]
        if len(close := np.flatnonzero(self._near_ties(found) & (tree.ends > 0))):
            found[close] = self.alone(tree.ids[tree.rows[close]], tree.ends[close])
        return found[tree.asked]

    def _by_passes(self, tree: "_Tree", example: Floats, advance: Advance) -> Floats | None:
        """None if the model gives only last logits, or lets later tokens change earlier ones."""
        found = np.zeros((len(tree.rows), len(example)), example.dtype)
        covering = tree.leaves[np.searchsorted(tree.leaves, tree.rows)]
        leaves = tree.leaves[tree.lengths[tree.leaves] > 0]
        while len(leaves):
            part, leaves = np.split(leaves, [self._rows(tree.ids.shape[1])])
            ids = tree.ids[part, : tree.lengths[part].max()]
            logits = self._logits(ids)[0]
            if logits.shape[1] != ids.shape[1]:
                return None
            same = np.logical_and.accumulate(ids[1:] == ids[:-1], axis=1)
            if not self._agree(logits[1:][same], logits[:-1][same]):
                return None
            reads = np.arange(*np.searchsorted(covering, [part[0], part[-1] + 1]))
            reads = reads[tree.ends[reads] > 0]
            found[reads] = logits[np.searchsorted(part, covering[reads]), tree.ends[reads] - 1]
            advance(len(reads))
        return found

    def _through_cache(self, tree: "_Tree", example: Floats, advance: Advance) -> Floats | None:
        """Depth first, a token at a time. None if the model returns no cache."""
        found = np.zeros((len(tree.rows), len(example)), example.dtype)
        slots = np.full((len(tree.ids), tree.ids.shape[1] + 1), -1, np.int32)
        slots[tree.rows, tree.ends] = np.arange(len(tree.rows))
        begin = max(1, min(tree.ends.min(), tree.shared[1:].min(initial=tree.ids.shape[1])))
        pending = [_Fork(0, len(tree.ids), 0, begin, None, np.zeros(1, np.int64))]
        while pending:
            fork = pending.pop()
            span = slice(fork.first, fork.last)
            new = (tree.shared[span] < fork.depth) & (tree.lengths[span] >= fork.depth)
            nodes = fork.first + np.flatnonzero(new)
            room = self._cache_bytes // max(1, _row_bytes(fork.cache))
            if len(nodes) > max(1, min(self._rows(fork.depth - fork.done), room)):
                middle = nodes[len(nodes) // 2]
                pending += [fork._replace(first=middle), fork._replace(last=middle)]
            elif len(nodes):
                parents = np.searchsorted(fork.nodes, nodes, side="right") - 1
                options = {} if fork.cache is None else _selected(fork.cache, parents)
                ids = tree.ids[nodes, fork.done : fork.depth]
                logits, output = self._logits(ids, use_cache=True, **options)
                if (cache := _cache_in(output)) is None:
                    return None
                wanted = slots[nodes, fork.depth]
                found[wanted[wanted >= 0]] = logits[wanted >= 0, -1]
                advance(int((wanted >= 0).sum()))
                pending.append(
                    _Fork(fork.first, fork.last, fork.depth, fork.depth + 1, cache, nodes)
                )
        return found

    def _rows(self, length: int) -> int:
        return max(1, min(TOKENS_PER_CALL, LOGITS_PER_CALL // self._width) // length)

    def _logits(self, ids: Indices, **options: Any) -> tuple[Floats, Any]:
        logits, output, self._width = self.call(ids, **options)
        self._tolerance = max(torch.finfo(logits.dtype).eps, 2**-46) ** 0.5
        return on_host(logits), output

    def _agree(self, first: Floats, second: Floats) -> bool:
        if np.array_equal(first, second):
            return True
        size = np.abs(second[np.isfinite(second)]).max(initial=0)
        return np.allclose(first, second, rtol=0, atol=self._tolerance * size / 2, equal_nan=True)

    def _near_ties(self, logits: Floats) -> Any:
        with np.errstate(all="ignore"):
            leaders = np.sort(logits, axis=1)[:, -2:]
            return ~(np.ptp(leaders, axis=1) > self._tolerance * np.abs(leaders).max(axis=1))


class _Tree(NamedTuple):
    """Sequences in lexicographic order. A prefix belongs to the first row that has it."""

    ids: Indices
    lengths: Indices
    shared: Indices
    """How many tokens each row has in common with the one before."""
    leaves: Indices
    """The rows that the next one does not continue."""
    rows: Indices
    ends: Indices
    """With `rows`, the different prefixes that are read, in ascending order."""
    asked: Indices
    """Which of those each request is."""

    @classmethod
    def of(cls, ids: Indices, rows: Indices, ends: Indices) -> "_Tree":
        lengths = np.zeros(len(ids), dtype=np.int64)
        np.maximum.at(lengths, rows, ends)
        places = np.arange(ids.shape[1] + 1, dtype=np.int32)
        marked = np.where(places[:-1] < lengths[:, None], ids, -1)
        order = np.lexsort(marked.T[::-1])
        marked, lengths = marked[order], lengths[order]
        common = np.logical_and.accumulate(marked[1:] == marked[:-1], axis=1).sum(axis=1)
        shared = np.append(-1, np.minimum(common, lengths[1:]))
        numbers = np.arange(len(ids), dtype=np.int32)[:, None]
        owners = np.maximum.accumulate(numbers * (places > shared[:, None]))
        keys = owners[order.argsort()[rows], ends] * np.int64(len(places)) + ends
        read = np.bincount(keys, minlength=owners.size) > 0
        leaves = np.flatnonzero(np.append(shared[1:], -1) < lengths)
        found_rows, found_ends = np.divmod(np.flatnonzero(read), len(places))
        asked = (read.cumsum() - 1)[keys]
        return cls(ids[order], lengths, shared, leaves, found_rows, found_ends, asked)

    @property
    def nodes(self) -> int:
        return int((self.lengths - self.shared).sum())


class _Fork(NamedTuple):
    """Rows `first` to `last` are to go from `done` tokens to `depth`, from the cache of `nodes`."""

    first: int
    last: int
    done: int
    depth: int
    cache: tuple[str, Any] | None
    nodes: Indices


def _sample(ends: Indices) -> Indices:
    """One prefix of each length, or of lengths spread from the least to the greatest."""
    order = np.random.default_rng(0).permutation(len(ends))
    _, firsts = np.unique(ends[order], return_index=True)
    spread = np.linspace(0, len(firsts) - 1, COMPARED_LENGTHS).round().astype(int)
    return np.asarray(order[firsts[np.unique(spread)]])


def _cache_in(output: Any) -> tuple[str, Any] | None:
    """A Hugging Face model takes its cache under the name that it returns it by."""
    parts = output.items() if isinstance(output, dict) else ()
    return next(((name, part) for name, part in parts if hasattr(part, "reorder_cache")), None)


def _batched(cache: Any) -> list[Tensor]:
    held = [value for layer in getattr(cache, "layers", ()) for value in vars(layer).values()]
    held += [item for value in held if isinstance(value, dict) for item in value.values()]
    return [value for value in held if isinstance(value, Tensor) and value.ndim > 1]


def _row_bytes(cache: tuple[str, Any] | None) -> int:
    return sum(part[:1].nbytes for part in _batched(cache[1])) if cache else 0


def _selected(cache: tuple[str, Any], rows: Indices) -> dict[str, Any]:
    """Some rows as a cache of their own. Selecting copies the tensors, so nothing else need."""
    name, whole = cache
    part = copy.deepcopy(whole, {id(tensor): tensor for tensor in _batched(whole)})
    part.reorder_cache(torch.from_numpy(rows))
    return {name: part}
