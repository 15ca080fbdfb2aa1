"""The exhaustive measurements: every single letter, and a certificate for every word."""

from dataclasses import dataclass
from functools import cache

from safetensors.numpy import save

from neuralese.impl.audits.rollouts import Rollout, margins
from neuralese.impl.certificates.check import objection
from neuralese.impl.checkpoints.discovery import discover
from neuralese.impl.checkpoints.translator import Translator
from neuralese.impl.graphs.model import OperatorArrays
from neuralese.impl.machines.load import load_task
from neuralese.impl.machines.machine import Machine
from neuralese.impl.provers.closure import prove_closure
from neuralese.impl.studies.all_depths.arms import Contender
from neuralese.impl.studies.proof_files import CERTIFICATE, MODEL, is_total, stem_of
from neuralese.impl.studies.study import Row
from neuralese.impl.training.unrolled import UnrolledModel
from neuralese.spec.certificate import Certificate

TASK = "permutations-8"


@dataclass(frozen=True)
class Proved:
    """A model with a checked certificate for every word, the empty one included."""

    model: OperatorArrays
    certificate: Certificate

    def files(self, contender: Contender) -> dict[str, bytes]:
        stem = stem_of(contender.arm, contender.seed)
        certificate = self.certificate.model_dump_json().encode()
        return {stem + MODEL: save(self.model.named()), stem + CERTIFICATE: certificate}

    def translator(self) -> Translator:
        task = _task()
        return Translator.checked(self.certificate, self.model, task, discover(task).class_of)


def examine(contender: Contender) -> tuple[Row, Proved | None]:
    """The prover gets every model that has an array form, whatever its errors on single letters."""
    proved = prove(contender)
    row = {"task": TASK, "certified": proved is not None, "parameters": contender.parameters}
    return row | _single_letters(contender, _task()), proved


def prove(contender: Contender) -> Proved | None:
    model, task = contender.arrays(), _task()
    if not isinstance(model, OperatorArrays):
        return None
    certificate = prove_closure(model, task)
    if certificate and is_total(certificate) and objection(certificate, model, task) is None:
        return Proved(model, certificate)
    return None


def _single_letters(contender: Contender, task: Machine) -> Row:
    bound = contender.bind(task.transitions)
    model = bound.layers[0] if isinstance(bound, UnrolledModel) else bound
    states = model.settle(model.starts @ model.operators.mT)
    leads = margins(model.readout(states), task.transitions).cpu().numpy()
    starts, wrong = Rollout.begin(model, task), ~(leads > 0)
    return {
        "entry_errors": len(starts) - starts.correct(),
        "letter_errors": int(wrong.sum()),
        "fixed_point_errors": int(wrong[task.transitions == task.starts].sum()),
        "worst_margin": float(leads.min()),
    }


@cache
def _task() -> Machine:
    return load_task(TASK)
