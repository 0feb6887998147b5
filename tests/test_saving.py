import http
import zlib
from pathlib import Path

import numpy as np
import pytest
from asserts import assert_same

import minigrad as mg
from minigrad import nn

safetensors = pytest.importorskip("safetensors")
pytest.importorskip("safetensors.numpy")

HERE = Path(__file__).parent


@pytest.fixture
def path(tmp_path):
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
    model.load_state_dict(mg.load(HERE / "nn" / "first-release.safetensors"))
    assert model([[1, 2]]).item() == (1 * 1 + 2 * 2 + 3 - 2) / 4**0.5 * 5 + 6
    assert model[1].num_batches_tracked.item() == 7


def test_a_stored_flat_file_matches_its_checksum_until_a_bit_changes(path):
    """Never write this file again either."""
    stored = HERE / "nn" / "flat-with-checksum.safetensors"
    assert {key: x.tolist() for key, x in mg.load(stored).items()} == {"n": 7, "w": [1.5, -2]}
    content = stored.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(ValueError, match="checksum"):
        mg.load(path)


def test_a_failed_save_leaves_the_old_file_whole(path, monkeypatch):
    mg.save({"w": mg.ones(2)}, path)
    layer, write = nn.Linear(1, 1), Path.write_bytes
    cycle = {"a": []}
    cycle["a"].append(cycle)
    for state, message in [
        (layer, r"model\.state_dict\(\)"),
        (mg.ones(1), "dict, list or tuple"),
        ({"run": [layer]}, r"state\['run'\]\[0\] is a Linear.*state_dict\(\)"),
        ({"w": np.array(["a"])}, "'w'"),
        ({"w": np.ma.array([1.0], mask=True)}, "mask"),
        ({"z": [np.complex64(1)]}, "complex64"),
        ({"seen": {1}}, "'seen'.* is a set"),
        ({"status": http.HTTPStatus.OK}, "HTTPStatus"),
        ({(0, layer.weight): 1}, "Parameter as a key"),
        (["\ud83d\ude00"], "surrogate pair"),
        (cycle, r"state\['a'\]\[0\] contains itself"),
        (nest(101), "over 100 deep"),
        (nest(5000), "over 100 deep"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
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
    save_file = pytest.importorskip("safetensors.torch").save_file
    save_file({"w": torch.ones(2).to(torch.float8_e5m2)}, path)
    with pytest.raises(ValueError, match=r"'w'.*F8_E5M2.*\.float\(\)"):
        mg.load(path)
    for zipped in (True, False):
        torch.save({"w": torch.ones(2)}, path, _use_new_zipfile_serialization=zipped)
        with pytest.raises(ValueError, match=r"torch\.save"):
            mg.load(path)


def test_bfloat16_loads_as_float32_with_the_same_values(path):
    torch = pytest.importorskip("torch")
    values = torch.tensor([[1.5, -3e38, 1e-40], [np.nan, -np.inf, 0.1]], dtype=torch.bfloat16)
    state = {"w": values, "0-d": values[1, 2].clone(), "none": values[:0].clone()}
    state["count"] = torch.tensor([7])
    pytest.importorskip("safetensors.torch").save_file(state, path, {"format": "pt"})
    for key, value in mg.load(path).items():
        assert value.dtype == (np.int64 if key == "count" else np.float32)
        assert_same(value, state[key].float().numpy())


@pytest.mark.parametrize(
    ("write", "name"), [(np.savez, "npz"), (np.savez_compressed, "npz"), (np.save, "npy")]
)
def test_a_file_of_numpy_is_named(write, name, path):
    with path.open("wb") as stream:
        write(stream, np.ones(2))
    with pytest.raises(ValueError, match=rf"NumPy's \.{name}.*np\.load"):
        mg.load(path)


def test_no_changed_bit_of_a_flat_file_gives_other_numbers(path):
    mg.save({"w": mg.tensor([1.0, 2.0]), "n": mg.tensor([3])}, path)
    content, refused = path.read_bytes(), 0
    for place in range(len(content)):
        path.write_bytes(content[:place] + bytes([content[place] ^ 8]) + content[place + 1 :])
        try:
            assert {k: v.tolist() for k, v in mg.load(path).items()} == {"w": [1, 2], "n": [3]}
        except ValueError:
            refused += 1
    assert refused > 0.8 * len(content)


# Nested values


def nest(depth):
    value = 0
    for _ in range(depth):
        value = {"a": value}
    return value


def exactly(value):
    """Equal only for the same types, order and bits."""
    if isinstance(value, dict):
        return dict, exactly(list(value.items()))
    if isinstance(value, (list, tuple)):
        return type(value), [exactly(item) for item in value]
    if isinstance(value, (mg.Tensor, np.ndarray, np.generic)):
        return type(value), value.dtype, value.shape, np.asarray(value).tobytes()
    return type(value), value.hex() if isinstance(value, float) else value


# What the stored sample holds. Never change this, and never write that file again.
VERSION_1 = {
    "model": {"0.weight": mg.tensor([[1.0, 2.0]], dtype=np.float32), "0.bias": mg.tensor([3.0])},
    "model.0": {"weight": mg.tensor([True, False])},
    "state": {0: {"step": 7}, "0": (), None: [], 2.5: {}, (1, ("a",)): "", True: None},
    "integers": [0, -1, 2**53 - 1, 2**53, -(2**127), True, False],
    "floats": (1.0, -0.0, 0.1, 5e-324, 1e300, np.nan, np.inf, -np.inf),
    "größe 😀": ['"\\\n\0', "\udc80", {"tensor": "model.0.bias"}],
    "numpy": [np.arange(3, dtype=np.uint8), np.array(0.5, np.float16), np.zeros((0, 2))],
    "scalars": [np.float64(0.1), np.int32(4), np.bool_(True)],
    "__metadata__": mg.tensor(9, dtype=np.int16),
}


def test_a_nested_file_of_version_1_still_opens():
    assert exactly(mg.load(HERE / "nn" / "nested-version-1.safetensors")) == exactly(VERSION_1)


def test_what_version_1_can_hold_is_still_written_as_version_1(path):
    mg.save(VERSION_1, path)
    assert line_of(path) == line_of(HERE / "nn" / "nested-version-1.safetensors")


@pytest.mark.parametrize(
    "value",
    [
        VERSION_1,
        [],
        (mg.ones(1),),
        nest(100),
        {0: mg.ones(1), "0": mg.zeros(1), "0#1": mg.ones(2), np.int64(3): 1},
        {"__metadata__": mg.ones(1)},
        {"\udc80": mg.ones(1), "": mg.ones(2)},
        {10**5000: [-(10**5000), mg.ones(1)], (10**5000,): mg.ones(1)},
        {"x" * 300: [mg.ones(1), mg.zeros(1)]},
        [[[1]] * 2, np.arange(6).reshape(2, 3).T],
    ],
)
def test_a_nested_value_comes_back_the_same(value, path):
    mg.save(value, path)
    assert exactly(mg.load(path)) == exactly(value)


def test_nested_tensors_come_back_as_plain_leaves_that_other_programs_can_read(path, leaf):
    w = leaf([[1.0, 2.0], [3.0, 4.0]])
    mg.save({"model": {"w": w, "view": (w * 2).T}, "big-endian": np.array([1, 2], ">i4")}, path)
    loaded = mg.load(path)
    assert loaded["model"]["w"].device == "cpu" and not loaded["model"]["w"].requires_grad
    loaded["big-endian"] += 1
    assert loaded["big-endian"].tolist() == [2, 3]
    assert safetensors.numpy.load_file(path)["model.view"].tolist() == [[2, 6], [4, 8]]


def line_of(path):
    with safetensors.safe_open(path, "numpy") as file:
        return file.metadata()["minigrad.nested"]


def test_no_damage_to_a_nested_file_goes_unnoticed(path):
    value = {"w": mg.tensor([[1.0, 2.0]], dtype=np.float32), "step": 7}
    mg.save(value, path)
    whole = path.read_bytes()
    for n, byte in enumerate(whole):
        path.write_bytes(whole[:n])
        with pytest.raises(ValueError, match="damaged"):
            mg.load(path)
        for changed in (byte ^ 1, byte ^ ord("F") ^ ord("I")):
            path.write_bytes(whole[:n] + bytes([changed]) + whole[n + 1 :])
            try:
                assert exactly(mg.load(path)) == exactly(value)
            except ValueError as error:
                assert "damaged" in str(error)


@pytest.mark.parametrize(
    ("version", "text", "message"),
    [
        (2, "anything", "version 2 .* Upgrade"),
        (0, "[]", "damaged.*version"),
        (1, '{"set":[]}', "damaged.*unknown kind"),
        (1, '{"tensor":"absent"}', "damaged.*absent"),
        (1, '{"dict":[[[],1]]}', "damaged"),
        (1, "[", "damaged"),
        pytest.param(1, "[" * 100_000 + "]" * 100_000, "damaged", id="deep"),
    ],
)
def test_a_structure_that_cannot_be_read_is_refused(version, text, message, path):
    line = f"minigrad.nested {version} {zlib.crc32(text.encode()):08x} {text}"
    safetensors.numpy.save_file({}, path, {"minigrad.nested": line})
    with pytest.raises(ValueError, match=message):
        mg.load(path)


@pytest.mark.slow
def test_a_header_too_long_to_open_is_never_written(path):
    with pytest.raises(ValueError, match="100 MB"):
        mg.save(["x" * 10**8], path)
    assert not path.exists()
