"""Weights, or the whole state of a training run, on disk in the safetensors format.

A file is a table of names and raw numbers. Opening one runs no code, and PyTorch reads and writes
the same format, so weights cross both ways. structure.py fits nested values into such a table.
docs/reference/files.md defines the formats.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..core.devices import is_array
from ..core.tensor import Tensor, unwrap
from .files import write_whole
from .structure import MARK, NewerFormat, Table, checksum_of, on_host, put_together, take_apart

__all__ = ["load", "save"]

_FLAT_CHECKSUM = "minigrad.crc32"
_DTYPES = {"F16", "F32", "F64", "BOOL", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64"}
_LONGEST_HEADER = 100_000_000  # in bytes: safetensors opens no file with a longer one


def save(
    state_dict: Mapping[Any, Any] | list[Any] | tuple[Any, ...], path: str | os.PathLike[str]
) -> None:
    """Write tensors and plain values, nested or not. If that fails, an older file stays whole.

    A file may hold tensors, NumPy's arrays and numbers, None, bools, strings, ints of any size and
    floats, NaN and infinity included. Dicts, lists and tuples may nest them up to 100 deep. A key
    is None, a number, a string or a tuple of those. Anything else, such as a set, a function or a
    list that contains itself, gets an error that says where it is, and nothing is written. Names
    and plain values may take 100 MB in all, so make an array of a very long list.

    A dict with only string keys, and only tensors or arrays as values, is *flat*, and is written as
    plain safetensors. Everything else is *nested*. The manual's reference page on files defines
    both formats.
    """
    import safetensors.numpy

    if not isinstance(state_dict, (Mapping, list, tuple)):
        raise TypeError(
            f"save takes a dict, list or tuple and then a path, but got a "
            f"{type(state_dict).__name__} first. Write mg.save(model.state_dict(), path)."
        )
    if isinstance(state_dict, Mapping) and all(_is_flat(*pair) for pair in state_dict.items()):
        arrays = {key: on_host(value, (key,)) for key, value in state_dict.items()}
        metadata = {_FLAT_CHECKSUM: checksum_of("", arrays)}
    else:
        arrays, line = take_apart(state_dict)
        metadata = {MARK: line}
    too_long = ValueError(
        "The names and plain values take over 100 MB, which a safetensors file cannot hold. Make "
        "an array of each long list."
    )
    try:
        content = safetensors.numpy.save(arrays, metadata)
    except safetensors.SafetensorError as error:  # the arrays themselves have been checked
        raise too_long from error
    if int.from_bytes(content[:8], "little") > _LONGEST_HEADER:  # older versions write it anyway
        raise too_long
    write_whole(path, content)


def load(path: str | os.PathLike[str]) -> Any:
    """What `save` was given, on the CPU. From any other safetensors file, its tensors by name.

    A flat file gives tensors, in the order of their names. A nested file gives the same structure
    in the same order, with the same dtypes. But no tensor requires a gradient, another mapping is
    now a plain dict, a named tuple is a plain tuple, and a value that appeared twice is two copies.

    What `save` writes has a checksum, so damage is noticed. Other programs' files have none. A file
    of a newer version gets an error that asks you to upgrade.

    Weights in bfloat16, which NumPy lacks, load as float32 with the same values. The 8-bit floats
    are refused. So are the files of `torch.save`, `np.save` and `np.savez`, each with what to do.
    """
    import safetensors

    path = os.path.expanduser(path)
    with Path(path).open("rb") as stream:
        start = stream.read(1000)
    try:
        arrays, metadata = _read(path)
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path!r} {_what_it_is(start, error)}") from error
    # The mark is both the key and the start of the line, so that damage to one cannot hide it.
    lines = [line for key, line in metadata.items() if key == MARK or line.startswith(f"{MARK} ")]
    if not lines:
        if _FLAT_CHECKSUM in metadata and metadata[_FLAT_CHECKSUM] != checksum_of("", arrays):
            raise ValueError(
                f"{path!r} is damaged: its contents do not match its checksum. Use an earlier "
                "copy. If another program changed it on purpose, save it without the metadata."
            )
        return {key: Tensor(arrays.pop(key)) for key in list(arrays)}
    try:
        return put_together(arrays, lines[0])
    except NewerFormat as error:
        raise ValueError(f"{path!r} {error}") from None
    except ValueError as error:
        raise ValueError(f"{path!r} is damaged: {error}. Use an earlier copy.") from error


def _is_flat(key: Any, value: Any) -> bool:
    """Whether safetensors can hold this entry as it is. Its names are UTF-8."""
    named = isinstance(key, str) and key.encode(errors="replace").decode() == key
    return named and key != "__metadata__" and is_array(unwrap(value))


def _read(path: str) -> tuple[Table, dict[str, str]]:
    import safetensors

    with safetensors.safe_open(path, framework="numpy") as file:
        keys = file.keys()
        dtypes = {key: file.get_slice(key).get_dtype() for key in keys}
        for key, dtype in dtypes.items():
            if dtype not in _DTYPES and dtype != "BF16":
                raise ValueError(
                    f"{key!r} in {path!r} is {dtype}, which minigrad lacks. In PyTorch, convert it "
                    "with .float() before saving."
                )
        # NumPy has no bfloat16, so the library can give only its bytes.
        split: Any = safetensors.deserialize
        raw = dict(split(Path(path).read_bytes())) if "BF16" in dtypes.values() else {}
        arrays = {
            key: _widened(raw.pop(key)) if dtype == "BF16" else file.get_tensor(key)
            for key, dtype in dtypes.items()
        }
        return arrays, file.metadata() or {}


def _widened(raw: dict[str, Any]) -> np.ndarray[Any, Any]:
    """A bfloat16 is the upper half of a float32."""
    bits = np.frombuffer(raw["data"], "<u2").astype(np.uint32) << 16
    return bits.view(np.float32).reshape(raw["shape"])


def _what_it_is(start: bytes, error: Exception) -> str:
    """What to say of a file that safetensors cannot open, by its first bytes."""
    zipped = start.startswith(b"PK\x03\x04")
    first_member = start[30 : 30 + int.from_bytes(start[26:28], "little")]
    if zipped and first_member.endswith(b".npy"):
        return "is NumPy's .npz, and not a safetensors file. Read it with dict(np.load(path))."
    if start.startswith(b"\x93NUMPY"):
        return "is NumPy's .npy, and not a safetensors file. Read it with np.load(path)."
    if zipped or start.startswith((b"\x80\x02\x8a", b"\x80\x04\x95", b"\x80\x05\x95")):
        return (
            "is a zip or a pickle, as torch.save writes, and not a safetensors file. In PyTorch, "
            "write it with safetensors.torch.save_model(model, path)."
        )
    return f"is damaged, or is not a safetensors file: {error}"
