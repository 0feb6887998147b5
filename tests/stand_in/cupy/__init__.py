"""A strict stand-in for CuPy, backed by NumPy, for testing device="cuda" where there is no GPU.

It has only the names and arguments listed here. It shows that code stays on the device and within
CuPy's interface, and says nothing about kernels, rounding, memory or speed.
"""

import operator as _operator

import numpy as _np

from . import _array, _calls, cuda as cuda, lib as lib, linalg as linalg, random as random
from ._array import ndarray

__version__ = "stand-in"

_UFUNCS = """
    add subtract multiply divide true_divide floor_divide remainder mod power negative positive
    reciprocal abs absolute sign signbit copysign sqrt square exp exp2 expm1 log log2 log10 log1p
    logaddexp sin cos tan tanh sinh cosh arcsin arccos arctan arctan2 arctanh hypot floor ceil rint
    trunc maximum minimum fmax fmin equal not_equal less less_equal greater greater_equal isfinite
    isinf isnan logical_and logical_or logical_not logical_xor bitwise_and bitwise_or bitwise_xor
    invert left_shift right_shift heaviside arcsinh arccosh cbrt fmod nextafter
"""
_FROM_NUMPY = """
    float16 float32 float64 int8 int16 int32 int64 uint8 uint32 uint64 intp bool_ dtype finfo iinfo
    inf nan pi e newaxis issubdtype floating integer broadcast_shapes promote_types
"""
_FUNCTIONS = """
    empty(shape, dtype, order) zeros(shape, dtype, order) ones(shape, dtype, order)
    full(shape, FILL_VALUE?, dtype) eye(n, m, k, dtype) identity(n, dtype) tri(n, m, k, dtype)
    arange(start, stop, step, dtype) linspace(start, stop, num, endpoint, *, dtype)
    empty_like(PROTOTYPE, dtype, order, *, shape) zeros_like(A, dtype, order, *, shape)
    ones_like(A, dtype, order, *, shape) full_like(A, FILL_VALUE?, dtype) copy(A, order)
    indices(dimensions, dtype) tril(M!, k) triu(M!, k) diag(V!, k)
    diagonal(A, offset, axis1, axis2) trace(A, offset, axis1, axis2)

    ravel(A) transpose(A, axes) swapaxes(A, axis1, axis2)
    moveaxis(A, source, destination) squeeze(A, axis) expand_dims(A, axis) flip(A, axis)
    broadcast_to(ARRAY, shape) roll(A, shift, axis) tile(A, reps) repeat(A, repeats, axis)
    concatenate(TUP*, axis, OUT, *, dtype) stack(TUP*, axis) hstack(TUP*) vstack(TUP*)
    pad(ARRAY, pad_width, mode, *, constant_values) copyto(DST, SRC?, casting, WHERE?)

    sum(A, axis, dtype, OUT, keepdims) prod(A, axis, dtype, OUT, keepdims)
    mean(A, axis, dtype, OUT, keepdims) var(A, axis, dtype, OUT, ddof, keepdims)
    std(A, axis, dtype, OUT, ddof, keepdims) max(A, axis, OUT, keepdims) min(A, axis, OUT, keepdims)
    amax(A, axis, OUT, keepdims) amin(A, axis, OUT, keepdims) any(A, axis, OUT, keepdims)
    all(A, axis, OUT, keepdims) argmax(A, axis, *, keepdims) argmin(A, axis, *, keepdims)
    cumsum(A, axis, dtype, OUT) cumprod(A, axis, dtype, OUT) count_nonzero(A, axis)
    sort(A, axis) argsort(A, axis, kind) searchsorted(A, V, side) diff(A, n, axis)
    isin(ELEMENT, TEST_ELEMENTS, assume_unique, invert)

    where(CONDITION, X?, Y?) clip(A, A_MIN?, A_MAX?, OUT) round(A, decimals)
    nan_to_num(X, *, nan, posinf, neginf) isneginf(X) isposinf(X)
    isclose(A!, B!, rtol, atol, equal_nan) allclose(A!, B!, rtol, atol, equal_nan)
    dot(A, B, OUT) outer(A, B) tensordot(A, B, axes) may_share_memory(A, B)
"""
_WAITING_FUNCTIONS = """
    nonzero(A) flatnonzero(A) argwhere(A) bincount(X, WEIGHTS, minlength) shares_memory(A, B)
    unique(AR, return_index, return_inverse, return_counts, *, equal_nan)
    nanmax(A, axis) nanmin(A, axis) ravel_multi_index(MULTI_INDEX*, dims)
"""
_METHODS = """
    astype(SELF, dtype, order, *, copy) copy(SELF, order) ravel(SELF)
    flatten(SELF) swapaxes(SELF, axis1, axis2) squeeze(SELF, axis) repeat(SELF, repeats, axis)
    diagonal(SELF, offset, axis1, axis2) clip(SELF, MIN?, MAX?, OUT) round(SELF, decimals)
    sum(SELF, axis, dtype, OUT, keepdims) prod(SELF, axis, dtype, OUT, keepdims)
    mean(SELF, axis, dtype, OUT, keepdims) var(SELF, axis, dtype, OUT, ddof, keepdims)
    std(SELF, axis, dtype, OUT, ddof, keepdims) max(SELF, axis, OUT, keepdims)
    min(SELF, axis, OUT, keepdims) any(SELF, axis, OUT, keepdims) all(SELF, axis, OUT, keepdims)
    argmax(SELF, axis, *, keepdims) argmin(SELF, axis, *, keepdims) argsort(SELF, axis)
    cumsum(SELF, axis, dtype, OUT) cumprod(SELF, axis, dtype, OUT) dot(SELF, B, OUT)
"""

globals().update({name: _calls.ufunc(name, getattr(_np, name)) for name in _UFUNCS.split()})
globals().update({name: getattr(_np, name) for name in _FROM_NUMPY.split()})
globals().update(_calls.functions(_FUNCTIONS, _np))
globals().update(_calls.functions(_WAITING_FUNCTIONS, _np, syncs=True))
matmul = _calls.function("matmul(X1, X2, *, OUT)", _np.matmul)


def _from_the_quotient(exact, of_floats):
    """CuPy works out // and % of floats from floor(x / y), which has been rounded."""

    def compute(x, y, out=None, **options):
        result = exact(x, y, **options)
        if result.dtype.kind == "f":
            result = of_floats(x, y, _np.floor(_np.divide(x, y))).astype(result.dtype)
        return result if out is None else _np.copyto(out, result, options["casting"])

    compute.nin = 2
    return _calls.ufunc(exact.__name__, compute)


floor_divide = _from_the_quotient(_np.floor_divide, lambda x, y, whole: whole)
remainder = mod = _from_the_quotient(_np.remainder, lambda x, y, whole: x - whole * y)


def reshape(a, shape, /):  # CuPy 14.0 and 14.2 name the second argument differently
    return _array.on_device(_array.resident(a, False).reshape(shape), a)


def is_available():
    return True


def array(obj, dtype=None):
    return _array.on_device(_np.array(_array.uploaded(obj, dtype), dtype))


def asarray(a, dtype=None):
    return _array.on_device(_np.asarray(_array.uploaded(a, dtype), dtype), a)


def ascontiguousarray(a, dtype=None):
    return _array.on_device(_np.ascontiguousarray(_array.resident(a, False), dtype), a)


def asnumpy(a):
    return a.get() if isinstance(a, ndarray) else _np.asarray(a)


def shape(a):
    return a.shape if isinstance(a, ndarray) else _np.shape(a)


def ndim(a):
    return len(shape(a))


def size(a):
    return a.size


def result_type(*arrays_and_dtypes):
    return _np.result_type(*(x.dtype if isinstance(x, ndarray) else x for x in arrays_and_dtypes))


def split(ary, indices_or_sections, axis=0):
    parts = _np.split(_array.resident(ary, False), indices_or_sections, axis)
    if _np.ndim(indices_or_sections) and _np.less(indices_or_sections, -ary.shape[axis]).any():
        raise RuntimeError("CuPy does not clip a negative place: it reads outside the array.")
    return _array.on_device(parts, ary)


def broadcast_arrays(*args):
    common = _np.broadcast_shapes(*(_array.resident(x, False).shape for x in args))
    return [globals()["broadcast_to"](x, common) for x in args]


def einsum(*operands, optimize=False):
    subscripts, *arrays = operands
    result = _np.einsum(subscripts, *map(_array.uploaded, arrays), optimize=optimize)
    return _array.on_device(result, arrays[0])


def take(a, indices, axis=None):
    return a.ravel()[indices] if axis is None else a[(slice(None),) * (axis % a.ndim) + (indices,)]


def take_along_axis(a, indices, axis):
    a = a.ravel() if axis is None else a
    return a[_along(a, indices, axis or 0)]


def put_along_axis(arr, indices, values, axis):
    arr[_along(arr, indices, axis)] = values


def _along(a, indices, axis):
    if _array.resident(indices, False).ndim != _array.resident(a, False).ndim:
        raise ValueError("`indices` and `a` must have the same number of dimensions")
    index = list(_array.on_device(_np.indices(a.shape, sparse=True)))
    index[axis] = indices
    return tuple(index)


def _variadic(name):
    return lambda self, *args: _array.on_device(getattr(self._host, name)(*args), self)


def _add_operators(name, function):
    def forward(self, other):
        if getattr(other, "__array_ufunc__", ...) is None:
            return NotImplemented
        return getattr(_np, function)(self, other)

    setattr(ndarray, f"__{name}__", forward)
    if hasattr(_operator, f"i{name}"):
        ours = globals()[function]
        setattr(ndarray, f"__r{name}__", lambda self, other: ours(other, self))
        setattr(ndarray, f"__i{name}__", lambda self, other: ours(self, other, self))


for _name, _method in _calls.functions(_METHODS, _np.ndarray, "cupy.ndarray").items():
    setattr(ndarray, _name, _method)
ndarray.reshape, ndarray.transpose = _variadic("reshape"), _variadic("transpose")
for _pair in str.split(
    "add:add sub:subtract mul:multiply truediv:divide floordiv:floor_divide mod:remainder "
    "pow:power matmul:matmul and:bitwise_and or:bitwise_or xor:bitwise_xor lt:less "
    "le:less_equal gt:greater ge:greater_equal eq:equal ne:not_equal"
):
    _add_operators(*_pair.split(":"))
del ndarray.__imatmul__
ndarray.take = lambda self, indices, axis=None: take(self, indices, axis)
ndarray.__neg__ = lambda self: _np.negative(self)
ndarray.__pos__ = lambda self: _np.positive(self)
ndarray.__abs__ = lambda self: _np.absolute(self)
ndarray.__invert__ = lambda self: _np.invert(self)
