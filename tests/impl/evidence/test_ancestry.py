from hypothesis import given
from hypothesis import strategies as st

from neuralese.impl.evidence.store.ancestry import Ancestry


@given(st.lists(st.sets(st.integers(0, 100), max_size=3), min_size=1, max_size=25))
def test_before_is_ancestry(choices):
    parents, ancestors = {}, {}
    for index, chosen in enumerate(choices):
        named = sorted({str(choice % index) for choice in chosen}) if index else []
        parents[str(index)] = named
        ancestors[str(index)] = set(named).union(*(ancestors[parent] for parent in named))
    graph = Ancestry(parents)
    for later in parents:
        assert {other for other in parents if graph.before(other, later)} == ancestors[later]
    assert set(graph.heads) == set(parents).difference(*ancestors.values())
