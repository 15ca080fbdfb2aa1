"""The frozen-checkpoint studies on models whose answers are known: exact, drifting and spoilt."""

from pathlib import Path

import numpy as np
import pytest
import torch

from neuralese.impl.audits.suffixes import Suffixes, every_word, explore
from neuralese.impl.evidence.gates.verdicts import judge
from neuralese.impl.evidence.ingest.observations import ingest
from neuralese.impl.machines.families import GENERATORS
from neuralese.impl.studies.catalogue import load_study
from neuralese.impl.studies.frozen.ambient_packets import bad_episodes
from neuralese.impl.studies.frozen.damage import Damage, episode_subject
from neuralese.impl.studies.frozen.entry_cone_holonomy import CONTROLS, is_worse
from neuralese.impl.studies.frozen.episodes import (
    ELEMENTS,
    audited,
    begin,
    draw_episodes,
    elements,
    spell,
)
from neuralese.impl.studies.frozen.instrument import drifting
from neuralese.impl.studies.frozen.matching import matched_word
from neuralese.impl.studies.rehearsals import rehearsed
from neuralese.impl.studies.sources import find_contract
from neuralese.impl.studies.study import Run
from neuralese.impl.training.factored import FactoredModel, compiled
from neuralese.impl.training.recipe import Architecture
from neuralese.impl.training.words import letters

EXACT = audited(compiled())


def widened(family, leak=0.0):
    """The same model with four more dimensions, one of which `leak` makes visible a step later."""
    pad = torch.nn.functional.pad
    entries = pad(family.weights["entries"], (0, 4, 0, 4))
    entries[:, :, 8:, 8:] = torch.eye(4) / 8
    entries[:, :, 0, 8] = leak / 8
    weights = {name: pad(family.weights[name], (0, 4)) for name in ("embedding", "decoder")}
    return FactoredModel(Architecture(dimension=12), weights | {"entries": entries})


def run_on(name, family):
    """The smoke-size tables with `family` as every checkpoint, and the gates that they fail."""
    study = load_study(name)
    contract = rehearsed(find_contract(name, Path("absent")), study, "smoke")
    copies = {n: t.model_copy(update={"identical_seeds": True}) for n, t in contract.tables.items()}
    contract = contract.model_copy(update={"tables": copies})
    arms = next(iter(contract.tables_at("evaluation").values())).columns.get("arm", ["projective"])
    inputs = {f"earlier.{arm}.{seed}": family.to_bytes() for arm in arms for seed in contract.seeds}
    settings = study.settings.model_validate(contract.settings)
    bank = study.bank(settings, np.random.default_rng(0))
    run = Run(settings, contract.seeds, inputs=inputs, bank=bank)
    rows = study.evaluate(run)
    tables = ingest(contract, study.calibrate(run), "calibration")
    gates = judge(contract, tables | ingest(contract, rows, "evaluation"))
    return rows, {g.id for g in gates if g.layer != "engineering" and g.on_values != "pass"}


def test_ambient_packets_tell_an_exact_model_from_a_drifting_one():
    assert run_on("ambient-packets", EXACT)[1] == {"M01", "M02"}  # one scale, and rank 7
    assert run_on("ambient-packets", drifting(0.5))[1] >= {"M03", "M04", "C01"}


def test_causal_completion_tells_them_apart():
    rows, failed = run_on("causal-completion", EXACT)
    assert failed - {"N1"} == {"beats-raw"}
    assert [row["p95_gain"] for row in rows["gains"]] == pytest.approx([1] * 18)
    assert {(row["control_right"], row["control_survival"]) for row in rows["loops"]} == {(1, 0)}
    assert run_on("causal-completion", drifting(0.5))[1] >= {"Q0", "P2", "A1"}


def test_the_completion_surface_tells_them_apart():
    assert run_on("completion-surface", EXACT)[1] == set()
    assert run_on("completion-surface", drifting(1e-4))[1] == {"S0", "W1"}
    assert run_on("completion-surface", drifting(1.0))[1] >= {"H0", "W0", "C0"}


def test_the_cone_of_an_exact_model_has_walls_at_45_degrees():
    rows, failed = run_on("entry-cone-holonomy", EXACT)
    assert failed == {"X0", "X1", "X2", "X3", "X4"}
    assert [row["clearance"] for row in rows["cone"]] == pytest.approx([np.pi / 4] * 2)


def test_an_entry_defect_is_repaired_and_not_taken_for_drift():
    spoilt = widened(EXACT)
    spoilt.weights["entries"][:, :, 8:, 8:] = 0
    spoilt.weights["embedding"][2, 8], spoilt.weights["decoder"][6, 8] = 1, 2
    rows, failed = run_on("entry-cone-holonomy", spoilt)
    assert [row["errors"] for row in rows["entry"] if row["start"] == "embedding"] == [1, 1]
    assert not failed & {"entry-repair", "cone", "loops"}


def test_the_probe_sees_a_hidden_direction_only_if_a_step_shows_it():
    assert run_on("checkpoint-probe", widened(EXACT))[1] == set()
    rows, failed = run_on("checkpoint-probe", widened(drifting(), leak=1.0))
    assert failed == {"small-quotient", "loop-angle"}
    assert [row["most_observable"] for row in rows["ranks"][:2]] == [7, 9]
    assert rows["push"][0]["angle"] < 1e-12 < 0.05 < rows["push"][1]["angle"]


def test_a_reset_to_the_oracle_repairs_a_drift_that_fools_the_decoder():
    assert run_on("semantic-retraction", EXACT)[1] == {"native-error", "error-reduction"}
    rows, failed = run_on("semantic-retraction", drifting(0.8))
    accuracy = {row["condition"]: row["accuracy"] for row in rows["suffixes"] if not row["length"]}
    assert accuracy["none"] == accuracy["decoder_embedding"] < accuracy["oracle_embedding"] == 1
    assert {"selector", "accuracy"} <= failed and "native-error" not in failed


def test_the_engine_and_the_suffix_tree_count_the_same_damage():
    family, tables, histories = drifting(), GENERATORS["d4"], every_word(2, 2)
    end = begin(family, tables).branch(histories).after(letters("FF" * 14))
    damage, seen = (
        Damage.of(episode_subject(family, tables), end, 4),
        explore(end, Suffixes.every(2, 4)),
    )
    assert damage.errors.sum(axis=1).tolist() == seen.wrong.sum(1).tolist()
    assert damage.margins == pytest.approx(seen.worst.numpy())
    assert damage.delayed == int((seen.first_wrong > 0).sum()) > 0
    witness = damage.witness(end, [spell(history) for history in histories])
    start, history, suffix, _ = (part.split()[1] for part in witness.split(", "))
    word = letters(history + "FF" * 14 + suffix.replace("empty", ""))
    assert begin(family, tables).after(word).margins()[int(start)] < 0


def test_severity_needs_an_error_and_ranks_cases_before_margins():
    def damage(errors, margin):
        return Damage(4, np.array(errors), np.array([margin]))

    assert not is_worse(damage([[0, 0]], 0.1), damage([[0, 0]], 5))
    assert is_worse(damage([[1, 0], [1, 0]], -1), damage([[0, 9]], -9))
    assert is_worse(damage([[0, 1]], -1), damage([[1, 0]], -9))


@pytest.mark.parametrize("relation", ["FF", "RRRR", "FRFR"])
@pytest.mark.parametrize("acts_as", CONTROLS.values())
def test_a_matched_word_is_another_word_of_that_length_and_element(relation, acts_as):
    path = relation * (16 // len(relation))
    matched = matched_word(path, acts_as)
    assert matched != path and len(matched) == 16 and abs(matched.count("F") - path.count("F")) <= 2
    assert elements(letters(matched)[None]) == elements(letters(acts_as)[None])


def test_episodes_keep_their_generators_in_order():
    assert [elements(letters(word)[None])[0] for word in ELEMENTS] == list(range(8))
    tables = draw_episodes(20, np.random.default_rng(0))
    assert (bad_episodes("d4", tables), bad_episodes("d4", tables[:, ::-1])) == (0, 20)
    assert bad_episodes("arbitrary", np.zeros_like(tables)) == 20
