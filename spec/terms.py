"""The vocabulary of the evidence record. Each distinction is its own type, and none is a flag."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,79}$")]
"""The name of a study, table, gate or claim."""

Text = Annotated[str, StringConstraints(min_length=1, max_length=10_000)]

LARGEST_INTEGER = 2**53 - 1
Integer = Annotated[int, Field(ge=-LARGEST_INTEGER, le=LARGEST_INTEGER)]
Size = Annotated[int, Field(ge=0, le=LARGEST_INTEGER)]

DECIMAL = r"^-?[0-9]{1,40}(\.[0-9]{1,40})?([eE][+-]?[0-9]{1,2})?$"
Number = Integer | Annotated[str, StringConstraints(pattern=DECIMAL)]
"""An exact number. Binary floats do not survive canonical JSON, so decimals are strings."""

Scalar = bool | Integer | str

Layer = Literal["engineering", "assay", "scientific"]
"""Did it run, was the measurement valid, and did the hypothesis hold."""

Aspect = Literal["semantic", "causal", "continuation"]
"""Which part of the continuation protocol a scientific gate tests."""

Outcome = Literal["pass", "fail", "not_evaluated", "indeterminate"]
Provenance = Literal["reported", "measured"]
Timing = Literal["registered", "post_hoc"]
Evidence = Literal["learned", "compiled_control", "analyst_probe", "frozen_audit"]
Stage = Literal["calibration", "evaluation"]
Interface = Literal["hard", "margin", "probability", "centred_logits", "state"]

Status = Literal[
    "unspent", "stopped_at_calibration", "spent_without_result", "complete", "abandoned", "void"
]
"""How far a study got. It says nothing about whether its gates passed."""

Rung = Literal[
    "executable_recurrence",
    "task_relevant_state",
    "causal_state_use",
    "reusable_operation",
    "continuation_preserving_abstraction",
    "stable_composition",
    "transport",
]
"""The paper's evidence ladder, from the lowest rung up."""
