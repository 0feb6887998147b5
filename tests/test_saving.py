from pathlib import Path

import numpy as np
import pytest
from asserts import assert_same

import minigrad as mg
from minigrad import nn, optim


@pytest.fixture
def path(tmp_path):
    pytest.importorskip("safetensors")
    return tmp_path / "weights.safetensors"


def test_any_layout_and_dtype_comes_back_the_same(path, const):
    table = const(np.arange(6.0).reshape(2, 3))
    state = {
        **{"table": table, "tied": table, "transposed": table.T, "strided": table[:, ::-2]},
        **{"0-d": const(3), "empty": const(np.zeros((0, 2))), "größe": const([True, False])},
        **{"half": const([0.5, np.nan], np.float16), "array": np.broadcast_to(np.uint8(7), 3)},
    }
    mg.save(state, path)
    loaded = mg.load(path)
    assert loaded.keys() == state.keys()
    for key, value in state.items():
        assert_same(loaded[key], value)
        assert loaded[key].dtype == value.dtype


def test_a_file_from_the_first_release_still_opens(path):
    """Never write this file again: users have files like it."""
    model = nn.Sequential(nn.Linear(2, 1), nn.BatchNorm1d(1, eps=0)).eval()
    model.load_state_dict(mg.load(Path(__file__).parent / "nn" / "first-release.safetensors"))
    assert model([[1, 2]]).item() == (1 * 1 + 2 * 2 + 3 - 2) / 4**0.5 * 5 + 6
    assert model[1].num_batches_tracked.item() == 7


def test_a_failed_save_leaves_the_old_file_whole(path, monkeypatch):
    mg.save({"w": mg.ones(2)}, path)
    layer, write = nn.Linear(1, 1), Path.write_bytes
    for state, message in [
        (layer, r"model\.state_dict\(\)"),
        ({"w": mg.ones(1), "epoch": 3}, "'epoch'"),
        ({"w": np.array(["a"])}, "'w'"),
        ({0: mg.ones(1)}, "key 0"),
        (optim.SGD(layer.parameters()).state_dict(), "pickle"),
    ]:
        with pytest.raises(TypeError, match=message):
            mg.save(state, path)

    def fill_the_disk(file, content):
        write(file, content[:10])
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        mg.save(layer.state_dict(), path)
    assert mg.load(path)["w"].tolist() == [1, 1] and list(path.parent.iterdir()) == [path]


def test_a_missing_or_damaged_file_is_named(path):
    with pytest.raises(FileNotFoundError, match="weights"):
        mg.load(path)
    mg.save({"w": mg.ones(2)}, path)
    for content in (path.read_bytes()[:-1], b""):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"weights\.safetensors' is damaged"):
            mg.load(path)


def test_what_only_pytorch_reads_is_refused_with_the_cause(path):
    torch = pytest.importorskip("torch")
    pytest.importorskip("safetensors.torch").save_file(
        {"w": torch.ones(2, dtype=torch.bfloat16)}, path
    )
    with pytest.raises(ValueError, match=r"'w'.*bfloat16.*\.float\(\)"):
        mg.load(path)
    for zipped in (True, False):
        torch.save({"w": torch.ones(2)}, path, _use_new_zipfile_serialization=zipped)
        with pytest.raises(ValueError, match=r"torch\.save"):
            mg.load(path)
