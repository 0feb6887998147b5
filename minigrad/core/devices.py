"""Where an array lives: in NumPy on the "cpu", or in CuPy on "cuda".

The engine has one code path. It asks this module for `xp`, the array module of the data at hand.
PyTorch calls this a device, and Paddle a place.
"""

import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # a NumPy or a CuPy array
ArrayModule: TypeAlias = Any  # numpy or cupy
Shape: TypeAlias = tuple[int, ...]
Axis: TypeAlias = int | tuple[int, ...] | None
Value: TypeAlias = Any  # what ops and rules work on: a tensor, an array or a number

NUMBERS = (float, int, np.floating, np.integer, np.bool_)
_ON_HOST = {np.ndarray, float, int, bool, np.float32, np.float64}


def device_of(array: Array) -> str:
    cupy = sys.modules.get("cupy")  # nobody holds a CuPy array before CuPy is imported
    return "cuda" if cupy is not None and isinstance(array, cupy.ndarray) else "cpu"


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) or device_of(value) == "cuda"


def as_array(value: Any) -> Any:
    """NumPy hands back a 0-d result as one of its numbers. Anything else is left as it is."""
    return np.asarray(value) if isinstance(value, np.generic) else value


def array_module(device: str) -> ArrayModule:
    if device == "cpu":
        return np
    if device not in ("cuda", "cuda:0"):
        raise ValueError(f"The device {device!r} is not supported. Use 'cpu' or 'cuda'.")
    try:
        import cupy
    except ModuleNotFoundError as error:
        raise RuntimeError(
            "device='cuda' needs CuPy, which is not installed. Run `pip install "
            "'cupy-cuda12x[ctk]'`, or 'cupy-cuda13x[ctk]' if nvidia-smi reports CUDA 13."
        ) from error
    if (old := cupy.__version__ < "14") or not cupy.is_available():  # 13 promotes by value
        raise RuntimeError(
            "device='cuda' needs CuPy 14 or later, an NVIDIA GPU and its driver. CuPy "
            f"{cupy.__version__} {'is too old' if old else 'finds no GPU: check nvidia-smi'}."
        )
    return cupy


def module_of(array: Array) -> ArrayModule:
    return np if device_of(array) == "cpu" else sys.modules["cupy"]


def move(array: Array, device: str) -> Array:
    """The array on `device`: itself if it is there already."""
    xp = array_module(device)
    return array.get() if xp is np and device_of(array) == "cuda" else xp.asarray(array)


def new_array(data: Any, dtype: Any = None, device: str | None = None) -> Array:
    """A fresh array of real numbers with the contents of `data`."""
    if callable(data) and not isinstance(data, int):
        raise TypeError(f"Numbers are needed, not this {type(data).__name__}. Is a call missing?")
    if device_of(data) == "cuda":
        array = data.copy()
    else:
        try:
            array = np.array(data, order="C", subok=True)
        except ValueError as error:
            raise ValueError(
                "The data is ragged: its rows differ in length. Pad them to one length, or make "
                "one tensor of each."
            ) from error
        if type(array) is not np.ndarray:
            if np.ma.is_masked(array):
                raise TypeError("A tensor has no mask. Fill the gaps first: data.filled(0).")
            array = np.array(array)
    require_real(array.dtype)
    if dtype is not None:
        require_real(np.dtype(dtype))
        array = array.astype(dtype, copy=False)
    return array if device is None else move(array, device)


def require_real(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "fiub":
        found = {"U": "text", "S": "bytes", "O": "Python objects, such as None"}.get(dtype.kind)
        raise TypeError(
            f"A tensor holds real numbers or booleans, but this data is non-numeric or complex: "
            f"it holds {found or dtype}. Convert it to floats first."
        )


def on_one_device(op_name: str, operands: Sequence[Any]) -> tuple[ArrayModule, Sequence[Any]]:
    """The array module for these operands, and each as a number or an array of that module."""
    for value in operands:
        if type(value) not in _ON_HOST:
            break
    else:
        return np, operands
    xp = next((module_of(value) for value in operands if device_of(value) == "cuda"), np)
    arrays = []
    for value in operands:
        if isinstance(value, np.ndarray) and xp is not np:
            raise RuntimeError(
                f"{op_name} got operands on both 'cuda' and 'cpu'. Move one of them with "
                ".to(device), or wrap a NumPy array: mg.tensor(array, device='cuda')."
            )
        if not isinstance(value, NUMBERS) and type(value) is not xp.ndarray:
            value = xp.asarray(new_array(value))  # a list belongs to no device
        arrays.append(value)
    return xp, arrays
