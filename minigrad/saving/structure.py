"""A nested value as a table of named arrays, and a line of text that says how they fit together.

docs/reference/files.md defines the format. Users keep these files for years, so what version 1
means never changes. Anything new needs a higher version, which older releases then refuse.
"""

import json
import math
import re
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..autograd.size import Size
from ..core.devices import is_array, move
from ..core.tensor import Tensor, unwrap

MARK, VERSION = "minigrad.nested", 1
DEEPEST = 100

Table = dict[str, np.ndarray[Any, Any]]
Place = tuple[Any, ...]  # the keys and positions that lead to a value


class NewerFormat(ValueError):
    pass


def take_apart(value: Any) -> tuple[Table, str]:
    arrays: Table = {}

    def stored(item: Any, place: Place) -> str:
        # Names are for people and other programs. Loading reads nothing into them.
        name = ".".join(str(key) if type(key) is str else _brief(key) for key in place)
        name = name.encode(errors="backslashreplace").decode()[:200]
        while name in arrays or name == "__metadata__":
            name += f"#{len(arrays)}"
        arrays[name] = on_host(item, place)
        return name

    def node(item: Any, place: Place, above: tuple[int, ...]) -> Any:
        if isinstance(item, (Tensor, np.number, np.bool_)) or is_array(item):
            tag = "tensor" if isinstance(item, Tensor) else "array" if is_array(item) else "scalar"
            return {tag: stored(item, place)}
        if not isinstance(item, (Mapping, list, tuple)):
            return _plain(item, place)
        if id(item) in above:
            raise ValueError(f"{_called(place)} contains itself. A file cannot hold a cycle.")
        if len(above) == DEEPEST:
            raise ValueError(f"{_called(place[:3])} is nested over {DEEPEST} deep. Flatten it.")
        above = (*above, id(item))
        if isinstance(item, Mapping):
            pairs = []
            for key, part in item.items():
                _require_key(key, place)
                pairs.append([node(key, (*place, "key"), above), node(part, (*place, key), above)])
            return {"dict": pairs}
        parts = [node(part, (*place, n), above) for n, part in enumerate(item)]
        return parts if isinstance(item, list) else {"tuple": parts}

    text = json.dumps(node(value, (), ()), separators=(",", ":"))
    return arrays, f"{MARK} {VERSION} {checksum_of(text, arrays)} {text}"


def put_together(arrays: Table, line: str) -> Any:
    """The value that `take_apart` was given. It empties `arrays`, to free each as it is copied."""

    def value(node: Any) -> Any:
        match node:
            case None | bool() | int() | float() | str():
                return node
            case list():
                return list(map(value, node))
            case {"tuple": list(parts)}:
                return tuple(map(value, parts))
            case {"dict": list(pairs)}:
                return {value(key): value(part) for key, part in pairs}
            case {"int": str(digits)}:
                return int(digits, 16)
            case {"float": "nan" | "inf" | "-inf" as word}:
                return float(word)
            case {"tensor": str(name)}:
                return Tensor(arrays.pop(name))
            case {"array": str(name)}:
                return np.array(arrays.pop(name))
            case {"scalar": str(name)}:
                return arrays.pop(name).reshape(())[()]
        raise ValueError("it holds a value of an unknown kind")

    # Every version starts with the mark and its number, whatever follows them.
    start = re.match(rf"{re.escape(MARK)} ([1-9][0-9]*) ", line)
    if start is None:
        raise ValueError("it gives no version")
    if int(start[1]) > VERSION:
        raise NewerFormat(
            f"is in version {start[1]} of the nested format, and this minigrad reads up to version "
            f"{VERSION}. Upgrade minigrad to open it."
        )
    checksum, _, text = line[start.end() :].partition(" ")
    if checksum != checksum_of(text, arrays):
        raise ValueError("its contents do not match its checksum")
    try:
        return value(json.loads(text))
    except (KeyError, TypeError, RecursionError) as error:
        raise ValueError(f"its structure cannot be read ({error!r})") from error


def on_host(value: Any, place: Place) -> np.ndarray[Any, Any]:
    """The library writes an array's memory as it lies, so a transposed one must be copied."""
    array = move(unwrap(value), "cpu")
    if array.dtype.kind not in "fiub" or array.itemsize > 8:
        raise TypeError(
            f"{_called(place)} holds {array.dtype}, which cannot be saved. Use float64."
        )
    if np.ma.is_masked(value):
        raise TypeError(f"{_called(place)} has a mask, which would be lost. Use its .filled(0).")
    return np.asarray(array, array.dtype.newbyteorder("<"), order="C")


def _plain(value: Any, place: Place) -> Any:
    """JSON has no NaN or infinity, and many of its readers round a large integer."""
    if type(value) in (int, Size):
        return int(value) if abs(value) < 2**53 else {"int": hex(value)}
    if type(value) is float:
        return value if math.isfinite(value) else {"float": str(value)}
    if type(value) in (str, np.str_) and json.loads(json.dumps(value)) != value:
        raise ValueError(f"{_called(place)} has a surrogate pair. Write it as one character.")
    if value is None or type(value) in (bool, str, np.str_):
        return value
    advice = "its state_dict()" if hasattr(value, "state_dict") else "those in its place"
    raise TypeError(
        f"{_called(place)} is a {type(value).__name__}. A file holds only tensors, arrays, "
        f"numbers, strings and None, in dicts, lists and tuples. Save {advice}."
    )


def _require_key(key: Any, place: Place) -> None:
    """A tensor is found by its identity, which no file can keep."""
    parts = [key]
    while parts:
        part = parts.pop()
        if isinstance(part, tuple):
            parts += part
        elif not (part is None or isinstance(part, (str, int, float, np.generic))):
            raise TypeError(
                f"{_called(place)} has a {type(part).__name__} as a key. Use a string or a number."
            )


def checksum_of(text: str, arrays: Table) -> str:
    total = zlib.crc32(text.encode())
    for name, array in sorted(arrays.items()):
        label = " ".join([name, array.dtype.name, *map(str, array.shape)])
        total = zlib.crc32(array.ravel().view(np.uint8).data, zlib.crc32(label.encode(), total))
    return f"{total:08x}"


def _brief(key: Any) -> str:
    """Python refuses to print an integer of thousands of digits, and a tuple may hold one."""
    unwieldy = isinstance(key, tuple) or (isinstance(key, int) and abs(key) >= 2**64)
    return "..." if unwieldy else repr(key)


def _called(place: Place) -> str:
    return "state" + "".join(f"[{_brief(key)}]" for key in place)
