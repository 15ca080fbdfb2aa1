"""The order of entries. "Before" means "ancestor of", never a time."""

from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter

from neuralese.spec.errors import EvidenceError


class Ancestry:
    """Ancestry in constant time, by covering the graph with chains.

    Each entry knows how far along each chain its ancestors reach. There are about as many chains
    as branches that were ever open at once, so a ledger costs little more than its length.
    """

    def __init__(self, parents: Mapping[str, Sequence[str]]) -> None:
        for name, named in parents.items():
            if list(named) != sorted(set(named)):
                raise EvidenceError(f"entry {name} lists its parents twice or out of order")
            if lost := [parent for parent in named if parent not in parents]:
                raise EvidenceError(f"entry {lost[0]} is missing: {name} names it as a parent")
        # No cycle is possible, since each name is the hash of bytes that hold its parents' names.
        self.order = list(TopologicalSorter(dict(sorted(parents.items()))).static_order())
        self.heads = tuple(sorted(set(parents).difference(*parents.values())))
        self._place: dict[str, tuple[int, int]] = {}
        self._reach: dict[str, dict[int, int]] = {}
        lengths: list[int] = []
        for name in self.order:
            reach: dict[int, int] = {}
            for parent in parents[name]:
                for chain, position in self._reach[parent].items():
                    reach[chain] = max(position, reach.get(chain, 0))
            chain = next((c for c, seen in reach.items() if seen == lengths[c]), len(lengths))
            if chain == len(lengths):
                lengths.append(0)
            lengths[chain] += 1
            reach[chain] = lengths[chain]
            self._place[name], self._reach[name] = (chain, lengths[chain]), reach

    def before(self, earlier: str, later: str) -> bool:
        if earlier == later or earlier not in self._place:
            return False
        chain, position = self._place[earlier]
        return self._reach[later].get(chain, 0) >= position
