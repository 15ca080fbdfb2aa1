"""A field added to the contract leaves the bytes of every stored contract as they are."""

from pathlib import Path

import pytest
from pydantic import ValidationError

from neuralese.impl.evidence.ledger import Ledger
from neuralese.impl.evidence.store.canonical import digest_of, encode
from neuralese.spec.contract import Contract

RUNS = list(Ledger(Path(__file__).parents[3] / "ledger").history().runs.values())


def test_every_stored_contract_encodes_to_its_own_digest():
    assert len(RUNS) > 20
    for run in RUNS:
        assert digest_of(encode(run.contract)) == run.entry.contract.digest, run.contract.study


def test_a_study_cannot_follow_itself():
    fields = dict(RUNS[0].contract)
    assert Contract(**fields | {"follows": "earlier"}).follows == "earlier"
    with pytest.raises(ValidationError, match="not the study itself"):
        Contract(**fields | {"follows": fields["study"]})
