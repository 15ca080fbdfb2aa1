"""What `verify` runs, one part to a test, for the campaign of planted faults.

CrossHair's lemmas are left out, since its tracer would displace the one that finds the lines.
"""

import pytest

from neuralese.checks.claims.check import load_claim, parts
from neuralese.spec.proofs import CLAIM_IDS

PARTS = {
    f"{name} {about}": part
    for name in CLAIM_IDS
    for about, part in parts(name, shrink=False).items()
    if about not in {p.about for p in load_claim(name).proofs if p.method == "crosshair"}
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PARTS)
def test_the_part_finds_what_it_should(name):
    finding = PARTS[name]()
    assert finding.as_expected, finding.strength
