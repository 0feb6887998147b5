"""The stand-in's array: a NumPy array in a wrapper that refuses what CuPy refuses.

It is no subclass, since `np.asarray` would see straight through one. `traffic` counts the copies
between host and device, and the waits for the device, that a real GPU would make.
"""

import sys
from collections import Counter

import numpy as np

traffic = Counter()  # of "upload", "download" and "sync"
SCALARS = (bool, int, float, complex, np.bool_, np.number)
_order = np.random.default_rng(0)


class ndarray:
    __slots__ = ("__weakref__", "_host", "base")
    __array_priority__ = 100
    __hash__ = None

    shape = property(lambda self: self._host.shape)
    dtype = property(lambda self: self._host.dtype)
    ndim = property(lambda self: self._host.ndim)
    size = property(lambda self: self._host.size)
    strides = property(lambda self: self._host.strides)
    nbytes = property(lambda self: self._host.nbytes)
    itemsize = property(lambda self: self._host.itemsize)
    flags = property(lambda self: Flags(self._host))
    data = property(lambda self: MemoryPointer(self._host))
    T = property(lambda self: self.transpose())
    mT = property(lambda self: self.swapaxes(-1, -2))

    def get(self):
        traffic["download"] += 1
        return self._host.copy()

    def view(self, dtype=None, type=None):
        """Only this makes a subclass here. In CuPy the results of its ops are of that class too."""
        plain = on_device(self._host.view(dtype or self.dtype), self)
        return plain if type in (None, ndarray) else _as_subclass(plain, type, self)

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def fill(self, value):
        if isinstance(value, ndarray) and not value.ndim:
            value = value._host
        if not isinstance(value, (*SCALARS, np.ndarray)) or np.ndim(value):
            raise ValueError("non-scalar numpy.ndarray cannot be used for fill")
        self._host[...] = value

    def __bool__(self):
        return bool(self.get())

    def __float__(self):
        return float(self.get())

    def __int__(self):
        return int(self.get())

    def __repr__(self):
        return repr(self.get())

    def __str__(self):
        return str(self.get())

    def __format__(self, spec):
        return format(self.get(), spec)

    def __reduce__(self):
        return sys.modules["cupy"].array, (self.get(),)

    def __copy__(self):
        return self.copy()

    def __deepcopy__(self, memo):
        return self.copy()

    def __len__(self):
        return len(self._host)

    def __iter__(self):
        return (self[row] for row in range(len(self)))

    def __array__(self, dtype=None, copy=None):
        raise TypeError(
            "Implicit conversion to a NumPy array is not allowed. Please use `.get()` to "
            "construct a NumPy array explicitly."
        )

    def __array_ufunc__(self, function, method, *inputs, **keywords):
        if "out" in keywords:
            (keywords["out"],) = keywords["out"]
        ours = getattr(sys.modules["cupy"], function.__name__, None)
        if ours is None or not all(isinstance(x, (ndarray, np.ndarray, *SCALARS)) for x in inputs):
            return NotImplemented
        if function.__name__.endswith(("less", "greater", "equal")):
            inputs = [x.item() if type(x) is np.ndarray and not x.ndim else x for x in inputs]
        return getattr(ours, method)(*inputs, **keywords)

    def __array_function__(self, function, types, args, keywords):
        ours = sys.modules.get(function.__module__.replace("numpy", "cupy"))
        ours = getattr(ours, function.__name__, None)
        if ours is None or not all(issubclass(kind, (ndarray, np.ndarray)) for kind in types):
            return NotImplemented
        return ours(*args, **keywords)

    def __getitem__(self, index):
        index, advanced = _host_index(index, self.shape)
        picked = self._host[index]
        result = on_device(picked.copy() if advanced else picked, self)
        return result if type(self) is ndarray else _as_subclass(result, type(self), self)

    def __setitem__(self, index, values):
        index, advanced = _host_index(index, self.shape)
        while isinstance(values, ndarray) and values.shape[:1] == (1,):
            values = values[0]
        if advanced:
            _scatter(self, index, values, np.ndarray.__setitem__)
        elif isinstance(values, ndarray):
            _refuse_overlap(self._host[index], values._host)
            with np.errstate(all="ignore"):
                self._host[index] = values._host
        else:
            on_device(self._host[index]).fill(values)


class Flags:
    """There is no `writeable`."""

    __slots__ = ("c_contiguous", "f_contiguous", "owndata")

    def __init__(self, host):
        for name in self.__slots__:
            setattr(self, name, getattr(host.flags, name))


class MemoryPointer:
    def __init__(self, host):
        self.ptr = host.ctypes.data


def on_device(result, source=None):
    """Wrap what NumPy returned. Scalars become 0-d arrays, and a view of `source` gets a base."""
    if isinstance(result, (tuple, list)):
        parts = [on_device(part, source) for part in result]
        return parts if isinstance(result, list) else tuple(parts)
    if not isinstance(result, (np.ndarray, np.generic)):
        return result
    if isinstance(source, ndarray) and result is source._host:
        return source
    array = object.__new__(ndarray)
    array._host, array.base = np.asarray(result), None
    if array.dtype.kind not in "biufc":
        raise ValueError(f"Unsupported dtype {array.dtype}")
    if isinstance(source, ndarray) and np.may_share_memory(array._host, source._host):
        array.base = source if source.base is None else source.base
        if not array._host.flags.writeable:  # broadcasts and windows can be written to
            array._host = _writable(array._host, source._host)
    return array


def _as_subclass(array, kind, source):
    result = object.__new__(kind)
    result._host, result.base = array._host, array.base
    result.__array_finalize__(source)
    return result


def _writable(view, source):
    start = source[(slice(0, 1),) * source.ndim + (...,)]  # where both of them begin
    return np.lib.stride_tricks.as_strided(start, view.shape, view.strides)


def resident(value, scalars=True):
    """The numbers of an argument that must be on the device already."""
    if isinstance(value, ndarray):
        return value._host
    if scalars and isinstance(value, SCALARS):
        return value
    raise TypeError(f"Unsupported type {type(value)}")


def uploaded(value, dtype=None):
    """The numbers of an argument that CuPy copies to the device without a word."""
    if isinstance(value, ndarray):
        return value._host
    if isinstance(value, (list, tuple)) and value and all(isinstance(x, ndarray) for x in value):
        return np.array([part._host for part in value], dtype)
    array = np.array(value, dtype)
    if array.ndim and array.size:  # one number travels as a kernel's argument
        traffic["upload"] += 1
    return array


def _host_index(index, shape):
    """The index for NumPy, with its arrays wrapped into range, and whether it has any."""
    items = list(index) if isinstance(index, tuple) else [index]
    for place, item in enumerate(items):
        if isinstance(item, (ndarray, np.ndarray, list, tuple, bool, np.bool_)):
            items[place] = uploaded(item, int if isinstance(item, list) and not item else None)
    if not any(item is ... for item in items):
        items.append(...)  # so that a single element is a 0-d view
    widths = [
        0 if item is None or item is ... else item.ndim if _is_mask(item) else 1 for item in items
    ]
    axis = 0
    for place, (item, width) in enumerate(zip(items, widths, strict=True)):
        if _is_mask(item):
            traffic["sync"] += 1  # the host needs the count of True
        elif isinstance(item, np.ndarray):
            if item.dtype.kind not in "iu":
                raise IndexError("arrays used as indices must be of integer or boolean type.")
            if 0 <= axis < len(shape) and shape[axis]:
                items[place] = np.asarray(item.astype(np.int64) % shape[axis])
        axis += len(shape) - sum(widths) if item is ... else width
    return tuple(items), any(isinstance(item, np.ndarray) for item in items)


def _refuse_overlap(target, source):
    alike = (target.shape, target.strides) == (source.shape, source.strides)
    shifted = alike and target.ctypes.data != source.ctypes.data and target.flags.c_contiguous
    if shifted and np.may_share_memory(target, source):
        raise RuntimeError("CuPy would copy this with memcpy, which is undefined for an overlap.")


def _is_mask(item):
    return isinstance(item, np.ndarray) and item.dtype == bool


def _scatter(target, index, values, write):
    """Write through index arrays in a shuffled order, as a GPU's threads may."""
    places = [grid[index] for grid in _grids(target)]
    values = uploaded(values)
    with np.errstate(all="ignore"):
        values = values.astype(target.dtype)
        if not places:
            return write(target._host, index, values)
        values = np.broadcast_to(values, places[0].shape).ravel()
        order = _order.permutation(values.size)
        write(target._host, tuple(place.ravel()[order] for place in places), values[order])


def _grids(array):
    return [np.broadcast_to(grid, array.shape) for grid in np.indices(array.shape, sparse=True)]


def add_at(a, indices, b):
    if resident(a, scalars=False).dtype.char not in "efdiIlLqQ":
        raise TypeError("cupy.add.at only supports int32, float16, float32, float64, uint32, ...")
    index, advanced = _host_index(indices, a.shape)
    if advanced:
        _scatter(a, index, b, np.add.at)
    else:
        np.add(a._host[index], resident(b), out=a._host[index])
