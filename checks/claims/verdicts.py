"""The claims where users meet them: in what `checkpoint`, `audit`, `kernel` and `check` answer.

These call the public functions, on arrays and tables, so none of them needs torch.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from hypothesis import strategies as st

import neuralese
from neuralese.checks.claims.building import Logits, Rows, close_logits, indices, lists, words
from neuralese.checks.claims.comparison import comparing, expect, expect_close
from neuralese.checks.claims.numerical import Scaled, scaled_systems
from neuralese.impl.checkpoints.equations import Abstraction, check_equations
from neuralese.impl.checkpoints.withholding import Withheld
from neuralese.impl.linear.matrices import Array
from neuralese.impl.machines.load import load_task
from neuralese.impl.models.subject import load_subject
from neuralese.impl.semantics.realisation import Realisation
from neuralese.impl.semantics.surface import surface
from neuralese.impl.semantics.system import System, table_system
from neuralese.spec.certificate import Box, Certificate, Closure

LETTERS = ("a", "b")
CLASSES = ("no", "yes")


@dataclass(frozen=True)
class Table:
    """A machine with two letters and two classes, which starts in state 0."""

    transitions: Rows
    outputs: list[int]

    @property
    def system(self) -> System[int]:
        return table_system(self.transitions, self.outputs)

    def task(self) -> dict[str, Any]:
        tables = {"transitions": self.transitions, "observations": self.outputs}
        return tables | {"alphabet": LETTERS, "classes": CLASSES, "starts": [0]}

    def arrays(self) -> dict[str, Array]:
        """The same as a linear model, with one coordinate for each state."""
        units = np.eye(len(self.outputs))
        operators = np.stack([units[:, row] for row in self.transitions])
        return {"operators": operators, "readout": np.eye(2)[:, self.outputs], "initial": units[:1]}


@dataclass(frozen=True)
class Covering:
    """State s of `fine` stands for state s mod n of `coarse`, unless one entry is spoilt."""

    fine: Table
    coarse: Table
    history: list[int]
    suffix: list[int]


@st.composite
def coverings(draw: st.DrawFn) -> Covering:
    size = draw(st.sampled_from([3, 2]))
    cycle = [(state + 1) % size for state in range(size)]
    coarse = Table([cycle, draw(indices(size, size))], [0, 1, *draw(indices(size - 2, 2))])
    copies = draw(lists(indices(2 * size, 2), 2))
    transitions = [
        [row[state % size] + size * copy for state, copy in enumerate(chosen)]
        for row, chosen in zip(coarse.transitions, copies, strict=True)
    ]
    outputs, state = coarse.outputs * 2, draw(st.integers(1, 2 * size - 1))
    spoilt = draw(st.sampled_from([transitions[1], None, outputs, None, transitions[0]]))
    if spoilt is not None:
        spoilt[state] = (spoilt[state] + 1) % (2 if spoilt is outputs else 2 * size)
    return Covering(Table(transitions, outputs), coarse, draw(words(2)), draw(words(2)))


def _spelt(word: list[int]) -> list[str]:
    return [LETTERS[letter] for letter in word]


@comparing(
    "a checkpoint resumes rightly, and its equations fail where N1's do",
    Covering,
    coverings(),
    "sound",
    "broken",
)
def checkpoints(case: Covering) -> str:
    system, task, states = case.fine.system, case.fine.task(), range(len(case.fine.outputs))
    saved, begun = (
        neuralese.checkpoint_save(task=task, word=_spelt(word), horizon=len(case.suffix)).checkpoint
        for word in (case.history, [])
    )
    assert saved is not None and begun is not None
    reached = system.run(0, case.history)
    resumed = neuralese.checkpoint_resume(saved, task=task, word=_spelt(case.suffix))
    wanted = CLASSES[case.fine.outputs[system.run(reached, case.suffix)]]
    expect("the answer after a checkpoint", resumed.answer == wanted)
    alike = system.signature(reached, len(states)) == system.signature(0, len(states))
    expect("a checkpoint's class", (saved.quotient_class == begun.quotient_class) == alike)
    beyond = neuralese.checkpoint_resume(saved, task=task, word=_spelt([*case.suffix, 0]))
    expect("a checkpoint's scope", (beyond.cause, beyond.answer) == ("beyond_scope", None))

    classes = np.array(states) % len(case.coarse.outputs)
    broken = any(Realisation(system, case.coarse.system, classes.item).defects(states))
    try:
        check_equations(load_task(task), Abstraction(classes, load_task(case.coarse.task())))
    except Withheld:
        expect("a refusal of the local equations", broken)
        return "broken"
    expect("an admission of the local equations", not broken)
    return "sound"


@comparing("the audit's classes are Q(L, H)", Covering, coverings(), "right", "wrong")
def audited_classes(case: Covering) -> str:
    model, task = case.fine.system, case.coarse.system
    history, horizon = len(case.history) % 4, len(case.suffix) % 3
    found = neuralese.audit(
        case.fine.arrays(), case.coarse.task(), dynamics="linear", history=history, horizon=horizon
    )

    def step(letter: int, pair: tuple[int, int]) -> tuple[int, int]:
        return model.step(pair[0], letter), task.step(pair[1], letter)

    steps = [partial(step, letter) for letter in model.letters]
    both = System(steps, lambda pair: (model.observe(pair[0]), task.observe(pair[1])))
    ours, theirs = surface(model, [0], history, horizon), surface(task, [0], history, horizon)
    joint = surface(both, [(0, 0)], history, horizon)
    expect("the audit's cells", {(c.history, c.horizon) for c in found.cells} == ours.keys())
    for cell in found.cells:
        key = cell.history, cell.horizon
        own, asked, pieces = len(ours[key]), len(theirs[key]), len(joint[key])
        expect("a count of classes", (cell.classes, cell.task_classes) == (own, asked))
        expect(
            "a count of splits or merges",
            (cell.splits, cell.merges) == (pieces - asked, pieces - own),
        )
        every = product(model.letters, repeat=sum(key))
        expect(
            "a count of errors",
            cell.errors == sum(model.answer(0, w) != task.answer(0, w) for w in every),
        )
    return "wrong" if found.errors else "right"


@comparing(
    "`kernel` finds the exact ranks, in any units", Scaled, scaled_systems(), "full", "hiding"
)
def kernel_ranks(case: Scaled) -> str:
    operators, readout = case.arrays(case.units)
    model = {"operators": operators, "readout": readout, "initial": case.units[None]}
    found, wanted = neuralese.kernel(model, dynamics="linear", centred=case.centred), case.ranks()
    if found.status == "undecided":
        return "undecided"
    expect("`kernel`", list(found.ranks) == wanted)
    hidden = np.array(found.hidden).reshape(-1, len(case.units))
    expect("the number of hidden directions", len(hidden) == len(case.units) - wanted[-1])
    seen = np.diff(readout, axis=0) if case.centred else readout
    for rows, sizes in (
        (seen, np.abs(readout)),
        (seen @ operators, np.abs(readout) @ np.abs(operators)),
    ):
        shown = rows @ hidden.T / (sizes.max() or 1)
        expect_close("a hidden direction", shown, 0 * shown, 1e-6)
    return "hiding" if len(hidden) else "full"


def _constant_task(logits: Logits) -> dict[str, Any]:
    """Every word asks for the label."""
    classes = [str(index) for index in range(len(logits.values))]
    tables = {"transitions": [[0], [0]], "observations": [logits.label], "starts": [0]}
    return tables | {"alphabet": LETTERS, "classes": classes}


def _wins(logits: Array, label: int) -> bool:
    return bool(np.isfinite(logits).all() and (np.delete(logits, label) < logits[label]).all())


@dataclass(frozen=True)
class Pushed:
    """Logits, and an amount in tenths of half their margin."""

    logits: Logits
    tenths: int


@st.composite
def pushed_logits(draw: st.DrawFn) -> Pushed:
    logits = draw(close_logits())
    leader = logits.values.index(max(logits.values))
    label = draw(st.sampled_from([leader, leader, leader, logits.label]))
    return Pushed(Logits(logits.values, logits.dtype, label), draw(st.sampled_from([9, 10, 0, 11])))


@comparing("the runtime wants a finite, strict winner", Pushed, pushed_logits(), "won", "lost")
def runtime_decisions(case: Pushed) -> str:
    """One letter keeps the logits. The other scales them, until they may overflow or vanish."""
    logits, label = case.logits.array, case.logits.label
    exponent = np.finfo(logits.dtype).maxexp * 2 // 3 * (case.tenths - 10)
    gains = np.array([1, 2.0**exponent if case.tenths else 2], logits.dtype)
    model = {
        "operators": gains[:, None, None],
        "readout": logits[:, None],
        "initial": gains[:1, None],
    }
    with np.errstate(all="ignore"):
        states = [
            np.prod(np.array(word, logits.dtype))
            for n in range(3)
            for word in product(gains, repeat=n)
        ]
        wrong = sum(not _wins(logits * state, label) for state in states)
    for estimands in ((), ("margins",)):
        found = neuralese.audit(
            model,
            _constant_task(case.logits),
            dynamics="linear",
            history=0,
            horizon=2,
            estimands=estimands,
        )
        expect("the audit's count of errors", found.errors == wrong)
    return "won" if _wins(logits, label) else "lost"


@comparing(
    "the checker accepts less than half the margin", Pushed, pushed_logits(), "valid", "rejected"
)
def checked_decisions(case: Pushed) -> str:
    """The first coordinate stays near 1 and gives the logits. The second pushes them together."""
    logits, label = case.logits.array, case.logits.label
    lead = Fraction(case.logits.values[label]) - Fraction(float(np.delete(logits, label).max()))
    reach = float(abs(lead) / 20 * case.tenths) + 2.0**-16
    push = np.where(np.arange(len(logits)) == label, -1, 1)
    arrays = {
        "operators": [np.diag([40, 0])] * 2,
        "readout": np.c_[logits, push],
        "initial": [[1, 0]],
    }
    model = {name: np.array(array, logits.dtype) for name, array in arrays.items()}
    task = _constant_task(case.logits)
    subject = load_subject(model, task, dynamics="tanh")
    assert subject.graph is not None
    certificate = Certificate(
        dynamics="tanh",
        model=subject.graph.digest,
        task=subject.machine.digest,
        proved_depth="all",
        empty_word=True,
        proof=Closure(boxes=(Box(state=0, low=(0.999, -reach), high=(1.001, reach)),)),
    )
    if neuralese.check(certificate.sealed(), model, task, dynamics="tanh").valid:
        worst = logits + (push * reach).astype(logits.dtype)
        expect("a valid certificate", lead > 2 * reach and _wins(worst, label))
        return "valid"
    ample = case.tenths < 10 and lead > 1e-3 * max(1, np.abs(logits).max())
    expect("a rejected certificate", not ample)
    return "rejected"
