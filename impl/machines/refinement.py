"""The coarsest partition of states that respects labels and transitions.

Moore's rounds are vectorised and settle most machines in a few steps, but a chain needs one round
per state. After O(log n) rounds Hopcroft's algorithm finishes the job in O(n log n).
"""

import numpy as np

from neuralese.impl.machines.machine import Indices

STALLED_ROUNDS = 8


def coarsest_partition(transitions: Indices, labels: Indices) -> Indices:
    """A block number for each state of a complete table `transitions[letters, states]`."""
    blocks = rank_columns(labels[None])
    count, stalled = int(blocks.max()) + 1, 0
    while count < len(blocks):
        if stalled == STALLED_ROUNDS:
            return _hopcroft(transitions, blocks)
        blocks = rank_columns(np.vstack([blocks, blocks[transitions]]))
        before, count = count, int(blocks.max()) + 1
        if count == before:
            break
        stalled += count < 1.25 * before
    return blocks


def rank_columns(table: Indices) -> Indices:
    """Numbers from 0 up that are equal exactly for equal columns. No entry may be negative."""
    keys, limit = np.zeros(table.shape[1], dtype=np.int64), 1
    radix = int(table.max()) + 1
    for row in table:
        if limit * radix >= 2**63:
            keys, limit = _rank(keys, limit), len(keys)
        keys, limit = keys * radix + row, limit * radix
    return _rank(keys, limit)


def _rank(keys: Indices, limit: int) -> Indices:
    if limit > 4 * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    present = np.zeros(limit, dtype=np.bool_)
    present[keys] = True
    return (np.cumsum(present) - 1)[keys]


def _hopcroft(transitions: Indices, start: Indices) -> Indices:
    """Each block is a stretch of `order`. The smaller part of a split becomes the new block."""
    sizes = np.bincount(start)
    ranked = start.argsort()
    order, position, block_of = ranked.tolist(), ranked.argsort().tolist(), start.tolist()
    ends = np.cumsum(sizes).tolist()
    firsts = [0, *ends[:-1]]
    marked = list(firsts)  # the members before this position have been hit
    inverses = [_inverse(row) for row in transitions]
    waiting = np.delete(np.arange(len(sizes)), sizes.argmax()).tolist()
    while waiting:
        block = waiting.pop()
        splitter = order[firsts[block] : ends[block]]
        for sources, bounds in inverses:
            touched = []
            for target in splitter:
                for state in sources[bounds[target] : bounds[target + 1]]:
                    block = block_of[state]
                    front, here = marked[block], position[state]
                    if front == firsts[block]:
                        touched.append(block)
                    order[here], position[order[front]] = order[front], here
                    order[front], position[state] = state, front
                    marked[block] = front + 1
            for block in touched:
                first, middle, end = firsts[block], marked[block], ends[block]
                if middle < end:
                    if middle - first <= end - middle:
                        firsts[block], end = middle, middle
                    else:
                        ends[block], first = middle, middle
                    for state in order[first:end]:
                        block_of[state] = len(firsts)
                    waiting.append(len(firsts))
                    firsts.append(first)
                    marked.append(first)
                    ends.append(end)
                marked[block] = firsts[block]
    return np.array(block_of, dtype=np.int64)


def _inverse(row: Indices) -> tuple[list[int], list[int]]:
    """States sorted by successor, and where each successor's stretch begins."""
    bounds = np.append(0, np.cumsum(np.bincount(row, minlength=len(row))))
    return row.argsort().tolist(), bounds.tolist()
