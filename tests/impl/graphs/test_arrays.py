import numpy as np
import pytest

from neuralese import InputError
from neuralese.impl.graphs.files import load_graph, save_arrays
from neuralese.impl.graphs.model import array_model

GOOD = {
    "operators": np.ones((2, 3, 3), "f4"),
    "readout": np.eye(2, 3, dtype="f4"),
    "initial": [[1, 0, 0]],
}


@pytest.mark.parametrize("name", ["m.npz", "m.safetensors", "M.NPZ"])
def test_files_keep_the_digest(tmp_path, name):
    model = array_model("linear", GOOD)
    save_arrays(model, tmp_path / name)
    assert load_graph(tmp_path / name, "linear").digest == model.digest
    assert load_graph(tmp_path / name, "tanh").digest != model.digest
    assert model.dtype == np.float32


@pytest.mark.parametrize(
    ("dynamics", "change", "message"),
    [
        ("linear", {"operators": np.ones((2, 3, 4))}, r"operators has shape \[2, 3, 4\]"),
        ("linear", {"initial": np.ones(3)}, r"expected initial\[S,3\]"),
        ("linear", {"readout": [[0, np.nan, 0]]}, r"readout\[0, 1\] is NaN"),
        ("linear", {"readout": [[0, 1j, 0]]}, "complex"),
        ("linear", {"readout": [[0, 1, 0], [1]]}, "readout is not an array"),
        ("linear", {"bias": np.ones(3)}, "do not use the arrays bias"),
        ("retract", {}, r"need the array anchors\[2,3\]"),
        ("gru", {}, "need the array inputs"),
        ("sigmoid", {}, "unknown dynamics"),
    ],
)
def test_bad_arrays_are_named(dynamics, change, message):
    with pytest.raises(InputError, match=message):
        array_model(dynamics, GOOD | change)


class Planted:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_pickle_inside_an_archive_is_not_loaded(tmp_path):
    np.savez(tmp_path / "m.npz", **GOOD, extra=np.array([Planted(tmp_path / "ran")]))
    with pytest.raises(InputError, match="plain arrays"):
        load_graph(tmp_path / "m.npz", "linear")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["m.npz", "m.safetensors"])
@pytest.mark.parametrize("kept", [0, 5, 200])
def test_truncated_files_are_refused(tmp_path, name, kept):
    path = tmp_path / name
    save_arrays(array_model("linear", GOOD), path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=name):
        load_graph(path, "linear")
