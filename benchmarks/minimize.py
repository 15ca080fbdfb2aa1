"""`minimize` against automata-lib, in CPU seconds. Neither side's time includes reading a file."""

import time

import numpy as np
from automata.fa.dfa import DFA

import neuralese

LARGEST_FOR_RIVAL = 100_000


def random_machine(states):
    rng = np.random.default_rng(0)
    transitions = rng.integers(states, size=(2, states))
    return neuralese.Machine(("a", "b"), transitions, rng.integers(2, size=states), [0])


def chain(states):
    """Only the last state accepts, so separating the first two takes the longest possible word."""
    here = np.arange(states)
    transitions = [np.minimum(here + 1, states - 1), here]
    return neuralese.Machine(("a", "b"), transitions, here == states - 1, [0])


def as_dfa(machine):
    rows = machine.transitions.T.tolist()
    return DFA(
        states=set(range(machine.states)),
        input_symbols={"a", "b"},
        transitions={state: {"a": a, "b": b} for state, (a, b) in enumerate(rows)},
        initial_state=0,
        final_states=set(np.flatnonzero(machine.observations).tolist()),
    )


def timed(function, argument):
    start = time.process_time()
    return function(argument), time.process_time() - start


def compare(label, machine):
    result, seconds = timed(neuralese.minimize, machine)
    rival = "| | "
    if machine.states <= LARGEST_FOR_RIVAL:
        smallest, theirs = timed(DFA.minify, as_dfa(machine))
        assert len(smallest.states) == result.states
        rival = f"| {theirs:.2f} s | {theirs / seconds:.1f}× "
    print(f"| {label} | {machine.states:,} | {result.states:,} | {seconds:.3f} s {rival}|")


if __name__ == "__main__":
    neuralese.minimize(random_machine(100))  # imports
    print("| Machine | States | Minimal | `minimize` | automata-lib | Ratio |")
    print("|---|--:|--:|--:|--:|--:|")
    for size in (100_000, 1_000_000):
        compare("Random", random_machine(size))
    for size in (10_000, 100_000, 1_000_000):
        compare("Chain", chain(size))
