"""What the parameters of several commands mean, and how one differs on the command line."""

import os
from collections.abc import Callable
from dataclasses import dataclass

Location = str | os.PathLike[str]

HELP = {
    "model": "A .npz or .safetensors file, file.py:factory or module:factory.",
    "task": "A built-in name, a JSON, DOT or AT&T file, or file.py:name.",
    "start": "The task's start state, by name or number, in place of any that it marks.",
    "labels": "Whether an edge label such as a,b is one letter (whole) or several (split).",
    "dynamics": "For array files: linear, projective, tanh, retract, rnn, rnn-relu, gru, lstm.",
    "device": "The torch device, such as cuda:0.",
    "letters": "The task's letters in the model's order, as a,b,c.",
    "classes": "The task's classes in the order of the logits, as x,y,z.",
    "seed": "The same seed draws the same cases.",
    "confidence": "The level of every interval.",
    "scheduler": "The address of a Dask scheduler, whose workers then share the work.",
    "ledger": "The ledger's folder. By default, ./ledger.",
    "bundled": "Use the ledger shipped in the package.",
    "since": "A git ref or a file of signed heads. Every entry at it must survive.",
    "signers": "The SSH allowed-signers file that signed heads must match.",
    "weights": "A file of trained weights to bind. May be repeated.",
}
"""Used for a parameter that its command's docstring does not describe."""

ALIASES = {"centred": "--centered"}


@dataclass(frozen=True)
class ReadBy:
    """In `Annotated`: the command line takes this function's parameters, and passes its value."""

    reader: Callable[..., object]
