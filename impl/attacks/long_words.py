"""A few long words on the user's own code, for a fault that its fast form does not have."""

from collections.abc import Iterator

from neuralese.impl.attacks.rolling import inside
from neuralese.impl.attacks.target import Target

LENGTHS = (32, 600)
REPEATED = 2


class LongWords:
    def applies(self, target: Target) -> bool:
        return not target.exact

    def steps(self, target: Target) -> Iterator[None]:
        machine = target.machine
        for length in LENGTHS:
            for letter in [None, *target.rng.permutation(machine.letters)[:REPEATED]]:
                row = int(target.rng.integers(len(machine.starts)))
                word = target.rng.integers(machine.letters, size=length)
                word[:] = word if letter is None else letter
                state = machine.starts[[row]]
                for place in range(0 if machine.complete else length):
                    state = machine.step(state, inside(target, state, word[place : place + 1]))
                target.confirm(row, word, "long words")
                yield
