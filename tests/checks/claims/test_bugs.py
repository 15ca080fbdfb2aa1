"""Bugs that leave every premise-meeting case right, and so need a search in both directions."""

import inspect
import textwrap

import numpy as np
import pytest

from neuralese.checks.claims.check import parts
from neuralese.impl.certificates.programs import Bounds
from neuralese.impl.checkpoints import equations
from neuralese.impl.linear import intertwining, isometry, margins, projective, quotients, ranks
from neuralese.impl.linear.exact import Subspace
from neuralese.impl.runtime import decisions
from neuralese.impl.semantics import surface
from neuralese.impl.semantics.realisation import Realisation

BUGS = {
    "only the first operator": (
        "N4 quotients",
        quotients.linear_quotient,
        "enumerate(stack)",
        "enumerate(stack[:1])",
    ),
    "the readout ignored": (
        "N4 quotients",
        quotients.linear_quotient,
        "_seen_by(rows, kernel)",
        "None",
    ),
    "never a split": ("N2 maps", surface.induced_map, "return Split(members[0], state)", "pass"),
    "always invariant": (
        "N3 subspaces",
        Subspace.is_invariant,
        "self <= self.preimage(operator)",
        "True",
    ),
    "the first letter skipped": (
        "N1 defects",
        Realisation.defects,
        "latent.letters",
        "latent.letters[1:]",
    ),
    "the third letter skipped": (
        "N1 defects",
        Realisation.defects,
        "latent.letters",
        "latent.letters[:2]",
    ),
    "a doubled radius": ("N7 radii", margins.safe_radius, "return np", "return 2 * np"),
    "write and leak swapped": (
        "N9 splitting",
        isometry.blocks,
        "write, from_hidden - hidden,",
        "from_hidden - hidden, write,",
    ),
    "observable ranks transposed": (
        "N3 numerical_ranks",
        ranks.observable_ranks,
        "_profile(stack,",
        "_profile(stack.mT,",
    ),
    "reachable ranks transposed": (
        "N3 numerical_ranks",
        ranks.reachable_ranks,
        "stack.mT",
        "stack",
    ),
    "a bound that is too small": (
        "N4 leakage",
        intertwining.error_bound,
        "defect * radius",
        "defect",
    ),
    "a bound that is too large": (
        "N4 leakage",
        intertwining.error_bound,
        "{steps:b}",
        "{steps + 1:b}",
    ),
    "an unnormalised gain": ("N5 rays", projective.tangent_gain, "normalise(state)", "state"),
}


def plant(monkeypatch, function, right, wrong):
    """Change the function's code in place, so that every name bound to it sees the bug."""
    function = inspect.unwrap(function)
    source = textwrap.dedent(inspect.getsource(function))
    assert source.count(right) == 1
    names = dict(function.__globals__)
    exec(source.replace(right, wrong), names)
    monkeypatch.setattr(function, "__code__", inspect.unwrap(names[function.__name__]).__code__)


def caught(part):
    """By a wrong answer, since a planted bug that merely crashes would show nothing."""
    claim, comparison = part.split()
    finding = parts(claim, shrink=False)[comparison]()
    return finding.status == "refuted" and finding.strength.endswith("is wrong")


@pytest.mark.parametrize("bug", BUGS)
def test_the_claim_checks_catch_it(bug, monkeypatch):
    part, *change = BUGS[bug]
    plant(monkeypatch, *change)
    assert caught(part)


def first_leader(logits, bar, names):
    return names.ravel()[logits.argmax(axis=0)]


@pytest.mark.parametrize(
    ("part", "owner", "name", "fault"),
    [
        ("N1 checkpoints", equations, "_require", lambda *_: None),
        (
            "N2 audited_classes",
            decisions,
            "sole_leaders",
            lambda logits, bar, names: first_leader(0 * logits, bar, names),
        ),
        ("N3 kernel_ranks", ranks, "unit_choices", lambda _, rows: [np.zeros(rows.shape[1])]),
        ("N7 runtime_decisions", decisions, "sole_leaders", first_leader),
        ("N7 checked_decisions", Bounds, "decides", lambda _, sets, classes: classes >= 0),
    ],
)
def test_a_bug_behind_a_verdict_is_caught(part, owner, name, fault, monkeypatch):
    monkeypatch.setattr(owner, name, fault)
    assert caught(part)
