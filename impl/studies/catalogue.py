"""The studies that can be run. A ledger supplies a name to look up here, never an import path."""

from importlib import import_module
from typing import Any

from neuralese.impl.evidence.gates.references import unknown
from neuralese.impl.studies.study import Study

MODULES: dict[str, str] = {
    # name: "module of neuralese.impl.studies", which defines STUDY unless a name follows a colon
    "g1": "g1.arms",
    "g1-workspace": "g1.arms",
    "g1-numerals": "g1.arms:NUMERALS",
    "g1-controls": "g1.controls",
    "g1-streaming": "g1.streaming",
    "g1-drift": "g1.drift",
    "g1-d1": "g1.diagnosis",
    "stable-quotient": "stable_quotient",
    "operator-workspace": "operator_workspace",
    "packet-closure": "packet_closure:FIRST_ATTEMPT",
    "packet-closure-2": "packet_closure",
    "observable-kernel": "observable_kernel:FIRST_ATTEMPT",
    "observable-kernel-2": "observable_kernel",
    "all-depths": "all_depths.study",
    "all-depths-ablation": "all_depths.ablation",
    "recurrent-depth": "recurrent_depth",
    "ambient-packets": "frozen.ambient_packets",
    "causal-completion": "frozen.causal_completion",
    "completion-surface": "frozen.completion_surface",
    "entry-cone-holonomy": "frozen.entry_cone_holonomy",
    "checkpoint-probe": "frozen.checkpoint_probe:FIRST_ATTEMPT",
    "checkpoint-probe-2": "frozen.checkpoint_probe",
    "semantic-retraction": "frozen.semantic_retraction:FIRST_ATTEMPT",
    "semantic-retraction-2": "frozen.semantic_retraction",
    "twelve-seeds": "twelve_seeds",
    "sampled-and-proved": "sampled_and_proved.study",
}


def load_study(name: str) -> Study[Any]:
    if name not in MODULES:
        raise unknown("study", name, MODULES)
    module, _, attribute = MODULES[name].partition(":")
    study: Study[Any] = getattr(import_module(f"{__package__}.{module}"), attribute or "STUDY")
    return study
