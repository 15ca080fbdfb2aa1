"""Saving a state as a checkpoint, and continuing from one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from neuralese.impl.checkpoints.discovery import discover
from neuralese.impl.checkpoints.equations import Abstraction, check_equations
from neuralese.impl.checkpoints.translator import Translator
from neuralese.impl.checkpoints.withholding import Withheld
from neuralese.impl.graphs.model import Floats
from neuralese.impl.machines.machine import UNDEFINED, Machine, listing
from neuralese.impl.runtime.stepping import GraphStepper
from neuralese.spec.checkpoint import Admission, Checkpoint, CheckpointScope, QuotientCheck
from neuralese.spec.errors import InputError


@dataclass(frozen=True, eq=False)
class Bridge:
    """A task with a checked quotient for one scope. Build one with `declared` or `restored`."""

    task: Machine
    scope: CheckpointScope
    abstraction: Abstraction
    check: QuotientCheck

    @classmethod
    def declared(cls, task: Machine, scope: CheckpointScope) -> Self:
        abstraction = discover(task, None if scope.letters == "all" else scope.letters)
        return cls(task, scope, abstraction, check_equations(task, abstraction))

    @classmethod
    def restored(cls, task: Machine, checkpoint: Checkpoint) -> Self:
        """Find and check the quotient anew: the file is trusted for its class alone."""
        if checkpoint != checkpoint.sealed():
            raise Withheld("altered_checkpoint", "the checkpoint was altered: wrong checksum")
        if checkpoint.task != task.digest:
            raise Withheld(
                "another_task",
                "the checkpoint was saved for another task, and may have discarded distinctions "
                "that this one needs",
            )
        bridge = cls.declared(task, checkpoint.scope)
        known = checkpoint.quotient_class < bridge.check.classes
        if not known or checkpoint.quotient != bridge.abstraction.digest:
            raise Withheld("altered_checkpoint", "the checkpoint names no class of this quotient")
        return bridge

    def save_history(
        self, start: int | None, word: Sequence[str], translator: Translator | None
    ) -> Admission:
        """The checkpoint after a word. A model runs the word, and hands on only its last state."""
        row = _start_row(self.task, start)
        state = _walk(self.task, int(self.task.starts[row]), word)
        if translator is None:
            return self._admit(int(self.abstraction.class_of[state]), self.scope, None)
        latent, _ = _run(translator, translator.model.initial[row], word)
        return self.save_latent(latent[None], translator)

    def save_latent(self, latent: Floats, translator: Translator) -> Admission:
        """The checkpoint of `latent[1, dimension]`."""
        found = int(translator.read(latent)[0])
        if found == UNDEFINED:
            raise Withheld(
                "outside_regions", "the latent state lies in the certified regions of no one class"
            )
        return self._admit(found, self.scope, translator)

    def resume(
        self, origin: int, word: Sequence[str], interface: str, translator: Translator | None
    ) -> Admission:
        """Continue from a class, in a model if there is one, which must agree with the quotient."""
        scope, quotient = self._scope_after(word, interface), self.abstraction.machine
        reached = _walk(quotient, origin, word)
        observed = int(quotient.observations[reached])
        answer = None if observed == UNDEFINED else self.task.classes[observed]
        admitted = self._admit(reached, scope, translator).model_copy(update={"answer": answer})
        if translator is None:
            return admitted
        latent, decision = _run(translator, translator.write(origin), word)
        if answer not in (None, decision):
            raise Withheld(
                "failed_check",
                f"the model answers {decision} and the task {answer}, so this machine's "
                "arithmetic breaks an assumption of the certificate",
            )
        return admitted.model_copy(update={"latent": tuple(latent.tolist())})

    def _scope_after(self, word: Sequence[str], interface: str) -> CheckpointScope:
        """What is left of the scope after this use, which must lie within it."""
        scope = self.scope
        self.task.encode(word)
        if interface != scope.interface:
            raise Withheld(
                "beyond_scope", f"the checkpoint preserves hard decisions, and not {interface}"
            )
        if scope.letters != "all" and (others := sorted(set(word) - set(scope.letters))):
            raise Withheld(
                "beyond_scope",
                f"the checkpoint's scope has the letters {listing(scope.letters)}, "
                f"and not {listing(others)}",
            )
        if scope.horizon == "all":
            return scope
        if len(word) > scope.horizon:
            raise Withheld(
                "beyond_scope",
                f"the word has length {len(word)}, and the checkpoint's horizon is {scope.horizon}",
            )
        return scope.model_copy(update={"horizon": scope.horizon - len(word)})

    def _admit(
        self, found: int, scope: CheckpointScope, translator: Translator | None
    ) -> Admission:
        checkpoint = Checkpoint(
            task=self.task.digest,
            scope=scope,
            quotient=self.abstraction.digest,
            quotient_class=found,
            source=translator.source if translator else "declared",
        )
        return Admission(
            status="admitted",
            checkpoint=checkpoint.sealed(),
            quotient=self.check,
            translator=translator.size if translator else None,
        )


def _start_row(task: Machine, start: int | None) -> int:
    starts = task.starts.tolist()
    if start is None and len(starts) == 1:
        return 0
    if start not in starts:
        raise InputError(
            f"--start must be one of the task's starts: {listing([*map(task.state_name, starts)])}"
        )
    return int(starts.index(start))


def _walk(machine: Machine, state: int, word: Sequence[str]) -> int:
    for position, letter in enumerate(machine.encode(word).tolist()):
        state = machine.transitions.item(letter, state)
        if state == UNDEFINED:
            raise Withheld(
                "beyond_scope",
                f"the task does not define letter {position + 1} of the word, {word[position]}",
            )
    return state


def _run(translator: Translator, latent: Floats, word: Sequence[str]) -> tuple[Floats, str]:
    """The certified model's state after a word, and its decision there."""
    stepper = GraphStepper(translator.model)
    state = stepper.adopt(latent[None])
    for letter in translator.machine.encode(word):
        state = stepper.step(state, letter[None])
    logits, _ = stepper.logits(state, len(word))
    return state[:, 0], translator.machine.classes[int(logits.argmax())]
