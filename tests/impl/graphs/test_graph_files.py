"""Graph files are checked when they are read, and every operation has both of its entries."""

import json
import zipfile
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import torch

from neuralese import InputError
from neuralese.impl.certificates.enclosures import ENCLOSE
from neuralese.impl.graphs.builders import graph_of
from neuralese.impl.graphs.files import PROGRAMS, load_graph, stored_arrays, stored_graph
from neuralese.impl.graphs.operations import RUN
from neuralese.impl.graphs.stock import stock_arrays
from neuralese.spec.graph import Operation
from tests import planted

GRU = planted.parity_arrays(torch.nn.GRU)


def test_each_operation_is_run_and_enclosed():
    assert RUN.keys() == ENCLOSE.keys() == set(get_args(Operation))


def stored(kind=None, **changes):
    arrays = stored_arrays(replace(graph_of(GRU), arrays=None))
    programs = json.loads(arrays[PROGRAMS].tobytes())
    for node in programs["step"]:
        node |= changes if node["operation"] == kind else {}
    return arrays | {PROGRAMS: np.frombuffer(json.dumps(programs).encode(), np.uint8)}


def test_a_stock_graph_is_recognised_as_its_array_file():
    assert stock_arrays(stored_graph(stored(), "graph")).digest == GRU.digest


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        (stored("gru", operation="new"), "cannot be read"),
        (stored("gru", inputs=[99, 0, 0]), "malformed"),
        (stored("gru", size=3), "malformed"),
        (stored("linear", whole=True), "malformed"),
        (stored("constant", weight="absent"), "malformed"),
        (stored("lookup", shape=[4, 1]), "malformed"),
        (stored() | {"inputs": np.full((2, 2), np.nan, "float32")}, "NaN"),
        (stored() | {"inputs": np.eye(2)}, "malformed"),
        (stored() | {"inputs": np.array(["1"])}, "no graph holds"),
        (stored() | {"initial": GRU.initial.astype(">f4")}, "no graph holds"),
        (stored() | {PROGRAMS: np.frombuffer(b"[" * 10**5, np.uint8)}, "cannot be read"),
    ],
)
def test_a_malformed_graph_is_refused(arrays, cause):
    with pytest.raises(InputError, match=cause):
        stored_graph(arrays, "graph")


def test_a_cell_cannot_pay_for_less_rounding_than_its_kernel_makes():
    arrays = stored()
    text = arrays[PROGRAMS].tobytes().replace(b", 1, 10]", b", 1, 5]")
    with pytest.raises(InputError, match=r"\(gru\) of its step is malformed"):
        stored_graph(arrays | {PROGRAMS: np.frombuffer(text, np.uint8)}, "graph")


def test_a_graph_takes_no_other_dynamics():
    with pytest.raises(InputError, match="its own step"):
        stored_graph(stored(), "gru")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_no_damage_to_an_npz_file_gives_a_traceback(tmp_path, save):
    save(path := tmp_path / "m.npz", **planted.compiled("linear").named())
    whole, refused = path.read_bytes(), 0
    for place in range(0, len(whole), 7):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
        try:
            load_graph(path, "linear")
        except InputError:
            refused += 1
    assert refused > 50


def test_an_encrypted_npz_file_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.npz", "w") as archive:
        archive.writestr("operators.npy", b"secret")
        archive.infolist()[0].flag_bits |= 1
    with pytest.raises(InputError, match="encrypted"):
        load_graph(tmp_path / "m.npz", "linear")
