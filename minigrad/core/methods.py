"""The table of a tensor's operators and methods: `x * y` is `mg.multiply`, `x.sum()` is `mg.sum`.

No entry holds any maths: each names the function that does the work. Those functions make tensors,
so this file must point up at code that imports it. No other file of the core does; in PyTorch it is
`_tensor.py`. Each name stands in a `lambda`, because it does not exist yet when this file runs.
"""

# mypy: disable-error-code="has-type"
from __future__ import annotations

from collections.abc import Callable
from functools import cache
from types import MethodType
from typing import Any, TypeAlias

import minigrad as mg

from ..missing import Explained
from .modes import current

Find: TypeAlias = Callable[[], Any]

NO_SETTINGS: dict[str, Any] = {}


class Method:
    """Makes `x.name(...)` the call `function(x, ...)`."""

    def __init__(self, find: Find) -> None:
        self.find = cache(find)

    def __get__(self, tensor: Any, kind: Any = None) -> Callable[..., Any]:
        return self.find() if tensor is None else MethodType(self.find(), tensor)


def operator(find: Find, reflected: bool = False) -> Callable[[Any, Any], Any]:
    """The method behind `x * y`, or, if reflected, behind `y * x`. It leads to dispatch.py."""
    op = cache(find)

    def run(x: Any, y: Any) -> Any:
        try:
            return current.mode.apply(op(), (y, x) if reflected else (x, y), NO_SETTINGS)
        except TypeError:
            # A class of someone else's may know what to do with a tensor, so let Python ask it.
            if hasattr(y, "_meta") or type(y).__module__.startswith(("builtins", "numpy")):
                raise
            return NotImplemented

    return run


def augmented(find: Find) -> Method:
    """The method behind `x *= y`."""
    return Method(lambda: mg.autograd.writes.augmented(find()))


def in_place(find: Find) -> Method:
    """The method behind `x.mul_(y)`: a function, and then a write of its result."""
    return Method(lambda: mg.autograd.writes.in_place(find()))


def from_pytorch(function: Any, args: Any, kwargs: Any) -> tuple[Any, Any, Any]:
    """The call that is meant by one in PyTorch's words, such as `x.sum(dim=1)`."""
    return mg.torch_compat.keywords.translated(function, args, kwargs)


class Methods(Explained):
    __slots__ = ()

    # Operators

    __add__ = operator(lambda: mg.add)
    __sub__ = operator(lambda: mg.subtract)
    __mul__ = operator(lambda: mg.multiply)
    __truediv__ = operator(lambda: mg.divide)
    __pow__ = operator(lambda: mg.power)
    __matmul__ = operator(lambda: mg.matmul)
    __floordiv__ = operator(lambda: mg.floor_divide)
    __mod__ = operator(lambda: mg.remainder)
    __and__ = operator(lambda: mg.bitwise_and)
    __or__ = operator(lambda: mg.bitwise_or)
    __xor__ = operator(lambda: mg.bitwise_xor)
    __lt__ = operator(lambda: mg.less)
    __le__ = operator(lambda: mg.less_equal)
    __gt__ = operator(lambda: mg.greater)
    __ge__ = operator(lambda: mg.greater_equal)
    __radd__ = operator(lambda: mg.add, reflected=True)
    __rsub__ = operator(lambda: mg.subtract, reflected=True)
    __rmul__ = operator(lambda: mg.multiply, reflected=True)
    __rtruediv__ = operator(lambda: mg.divide, reflected=True)
    __rpow__ = operator(lambda: mg.power, reflected=True)
    __rmatmul__ = operator(lambda: mg.matmul, reflected=True)
    __rfloordiv__ = operator(lambda: mg.floor_divide, reflected=True)
    __rmod__ = operator(lambda: mg.remainder, reflected=True)
    __rand__ = operator(lambda: mg.bitwise_and, reflected=True)
    __ror__ = operator(lambda: mg.bitwise_or, reflected=True)
    __rxor__ = operator(lambda: mg.bitwise_xor, reflected=True)
    __iadd__ = augmented(lambda: mg.add)
    __isub__ = augmented(lambda: mg.subtract)
    __imul__ = augmented(lambda: mg.multiply)
    __itruediv__ = augmented(lambda: mg.divide)
    __ipow__ = augmented(lambda: mg.power)
    __imatmul__ = augmented(lambda: mg.matmul)
    __ifloordiv__ = augmented(lambda: mg.floor_divide)
    __imod__ = augmented(lambda: mg.remainder)
    __iand__ = augmented(lambda: mg.bitwise_and)
    __ior__ = augmented(lambda: mg.bitwise_or)
    __ixor__ = augmented(lambda: mg.bitwise_xor)
    __eq__: Any = Method(lambda: mg.ops.compare.if_numeric(mg.equal))
    __ne__: Any = Method(lambda: mg.ops.compare.if_numeric(mg.not_equal))
    __hash__ = object.__hash__
    __neg__ = Method(lambda: mg.negative)
    __pos__ = Method(lambda: mg.clone)
    __abs__ = Method(lambda: mg.abs)
    __invert__ = Method(lambda: mg.invert)
    __round__ = Method(lambda: mg.round)
    __getitem__ = Method(lambda: mg.ops.indexing.pick)
    __setitem__ = Method(lambda: mg.ops.indexing.assign)
    _add_at = Method(lambda: mg.ops.indexing.accumulate)

    # Autograd

    backward = Method(lambda: mg.autograd.run_backward)
    requires_grad_ = Method(lambda: mg.autograd.hooks.requires_grad_)
    retain_grad = Method(lambda: mg.autograd.hooks.retain_grad)
    register_hook = Method(lambda: mg.autograd.hooks.register_hook)
    detach = Method(lambda: mg.autograd.writes.detach)
    _refresh = Method(lambda: mg.autograd.writes.refresh)
    _unshared = Method(lambda: mg.autograd.writes.unshared)

    # The numbers

    @property
    def size(self) -> mg.autograd.size.Size:
        """The number of elements. Called, it is PyTorch's: `x.size()` or `x.size(0)`."""
        return mg.autograd.size.size_of(self)

    @property
    def data(self) -> Any:
        """The NumPy or CuPy array, outside the graph. Tensors' methods work on it too.

        A write to it, as in `x.data -= step` or `x.data.zero_()`, is seen, and graphs that saved
        the old numbers keep them. One that cannot be seen, as through `.flat`, is refused. CuPy
        cannot refuse, so on a GPU do not give it to a function that writes, as with `out=`.
        """
        return mg.autograd.data.data_of(self)

    @data.setter
    def data(self, value: Any) -> None:
        mg.autograd.data.replace_data(self, value)

    item = Method(lambda: mg.autograd.convert.item)
    tolist = Method(lambda: mg.autograd.convert.tolist)
    numpy = Method(lambda: mg.autograd.convert.numpy)
    to_numpy = Method(lambda: mg.autograd.convert.numpy)
    _numbers = Method(lambda: mg.autograd.convert.numbers)
    __bool__ = Method(lambda: mg.autograd.convert.truth)
    __int__ = Method(lambda: mg.autograd.convert.whole)
    __index__ = Method(lambda: mg.autograd.convert.integer)
    __len__ = Method(lambda: mg.autograd.convert.length)
    __iter__ = Method(lambda: mg.autograd.convert.rows)
    __contains__ = Method(lambda: mg.autograd.convert.contains)
    __format__ = Method(lambda: mg.autograd.convert.formatted)
    __repr__ = Method(lambda: mg.autograd.convert.describe)
    __reduce__ = Method(lambda: mg.autograd.convert.recipe)
    __float__ = Method(lambda: mg.autograd.floats.as_float)
    __array__ = Method(lambda: mg.interop.numpy_array)
    __array_ufunc__ = Method(lambda: mg.interop.numpy_ufunc)
    __array_function__ = Method(lambda: mg.interop.numpy_function)
    to = Method(lambda: mg.ops.copies.moved)

    # Writes in place

    copy_ = Method(lambda: mg.autograd.writes.overwrite)
    fill_ = Method(lambda: mg.autograd.writes.overwrite)
    zero_ = Method(lambda: mg.autograd.writes.zero_)
    add_ = Method(lambda: mg.ops.arithmetic.add_)
    sub_ = Method(lambda: mg.ops.arithmetic.sub_)
    mul_ = in_place(lambda: mg.multiply)
    div_ = in_place(lambda: mg.divide)
    pow_ = in_place(lambda: mg.power)
    exp_ = in_place(lambda: mg.exp)
    tanh_ = in_place(lambda: mg.tanh)
    sigmoid_ = in_place(lambda: mg.sigmoid)
    relu_ = in_place(lambda: mg.relu)
    abs_ = in_place(lambda: mg.abs)
    neg_ = in_place(lambda: mg.negative)
    sign_ = in_place(lambda: mg.sign)
    log_ = in_place(lambda: mg.log)
    sqrt_ = in_place(lambda: mg.sqrt)
    square_ = in_place(lambda: mg.square)
    reciprocal_ = in_place(lambda: mg.reciprocal)
    round_ = in_place(lambda: mg.round)
    clip_ = in_place(lambda: mg.clip)
    tril_ = in_place(lambda: mg.tril)
    triu_ = in_place(lambda: mg.triu)

    # NumPy's functions

    @property
    def T(self) -> Any:
        """A view with the axes in reverse order."""
        return mg.transpose(self)

    @property
    def mT(self) -> Any:
        """The last two axes swapped: each matrix of a batch, transposed."""
        return self.swapaxes(-2, -1)

    reshape = Method(lambda: mg.ops.shape.reshaped)
    transpose = Method(lambda: mg.ops.shape.transposed)
    clone = Method(lambda: mg.clone)
    copy = Method(lambda: mg.clone)
    astype = Method(lambda: mg.astype)
    abs = Method(lambda: mg.abs)
    sign = Method(lambda: mg.sign)
    exp = Method(lambda: mg.exp)
    exp2 = Method(lambda: mg.exp2)
    expm1 = Method(lambda: mg.expm1)
    log = Method(lambda: mg.log)
    log2 = Method(lambda: mg.log2)
    log10 = Method(lambda: mg.log10)
    log1p = Method(lambda: mg.log1p)
    logaddexp = Method(lambda: mg.logaddexp)
    sqrt = Method(lambda: mg.sqrt)
    square = Method(lambda: mg.square)
    reciprocal = Method(lambda: mg.reciprocal)
    pow = Method(lambda: mg.power)
    remainder = Method(lambda: mg.remainder)
    fmod = Method(lambda: mg.fmod)
    sin = Method(lambda: mg.sin)
    cos = Method(lambda: mg.cos)
    tan = Method(lambda: mg.tan)
    sinh = Method(lambda: mg.sinh)
    cosh = Method(lambda: mg.cosh)
    tanh = Method(lambda: mg.tanh)
    asin = Method(lambda: mg.asin)
    acos = Method(lambda: mg.acos)
    atan = Method(lambda: mg.atan)
    atan2 = Method(lambda: mg.atan2)
    asinh = Method(lambda: mg.asinh)
    acosh = Method(lambda: mg.acosh)
    atanh = Method(lambda: mg.atanh)
    hypot = Method(lambda: mg.hypot)
    erf = Method(lambda: mg.erf)
    erfc = Method(lambda: mg.erfc)
    sigmoid = Method(lambda: mg.sigmoid)
    relu = Method(lambda: mg.relu)
    softmax = Method(lambda: mg.softmax)
    log_softmax = Method(lambda: mg.log_softmax)
    logsumexp = Method(lambda: mg.logsumexp)
    maximum = Method(lambda: mg.maximum)
    minimum = Method(lambda: mg.minimum)
    clip = Method(lambda: mg.clip)
    round = Method(lambda: mg.round)
    floor = Method(lambda: mg.floor)
    ceil = Method(lambda: mg.ceil)
    trunc = Method(lambda: mg.trunc)
    nan_to_num = Method(lambda: mg.nan_to_num)
    isnan = Method(lambda: mg.isnan)
    isinf = Method(lambda: mg.isinf)
    isfinite = Method(lambda: mg.isfinite)
    isclose = Method(lambda: mg.isclose)
    allclose = Method(lambda: mg.allclose)
    logical_and = Method(lambda: mg.logical_and)
    logical_or = Method(lambda: mg.logical_or)
    logical_xor = Method(lambda: mg.logical_xor)
    logical_not = Method(lambda: mg.logical_not)
    sum = Method(lambda: mg.sum)
    prod = Method(lambda: mg.prod)
    mean = Method(lambda: mg.mean)
    var = Method(lambda: mg.var)
    std = Method(lambda: mg.std)
    max = Method(lambda: mg.max)
    min = Method(lambda: mg.min)
    any = Method(lambda: mg.any)
    all = Method(lambda: mg.all)
    argmax = Method(lambda: mg.argmax)
    argmin = Method(lambda: mg.argmin)
    cumsum = Method(lambda: mg.cumsum)
    cumprod = Method(lambda: mg.cumprod)
    diff = Method(lambda: mg.diff)
    nansum = Method(lambda: mg.nansum)
    nanmean = Method(lambda: mg.nanmean)
    median = Method(lambda: mg.median)
    quantile = Method(lambda: mg.quantile)
    argsort = Method(lambda: mg.argsort)
    searchsorted = Method(lambda: mg.searchsorted)
    unique = Method(lambda: mg.unique)
    nonzero = Method(lambda: mg.nonzero)
    count_nonzero = Method(lambda: mg.count_nonzero)
    argwhere = Method(lambda: mg.argwhere)
    matmul = Method(lambda: mg.matmul)
    dot = Method(lambda: mg.dot)
    inner = Method(lambda: mg.inner)
    outer = Method(lambda: mg.outer)
    kron = Method(lambda: mg.kron)
    cross = Method(lambda: mg.cross)
    trace = Method(lambda: mg.trace)
    diag = Method(lambda: mg.diag)
    diagonal = Method(lambda: mg.diagonal)
    tril = Method(lambda: mg.tril)
    triu = Method(lambda: mg.triu)
    swapaxes = Method(lambda: mg.swapaxes)
    moveaxis = Method(lambda: mg.moveaxis)
    squeeze = Method(lambda: mg.squeeze)
    unsqueeze = Method(lambda: mg.expand_dims)
    ravel = Method(lambda: mg.ravel)
    flatten = Method(lambda: mg.flatten)
    broadcast_to = Method(lambda: mg.broadcast_to)
    split = Method(lambda: mg.split)
    roll = Method(lambda: mg.roll)
    take = Method(lambda: mg.take)

    # PyTorch's. The first to be used loads torch_compat/.

    sub = Method(lambda: mg.sub)
    mul = Method(lambda: mg.mul)
    div = Method(lambda: mg.div)
    neg = Method(lambda: mg.neg)
    eq = Method(lambda: mg.eq)
    ne = Method(lambda: mg.ne)
    gt = Method(lambda: mg.gt)
    ge = Method(lambda: mg.ge)
    lt = Method(lambda: mg.lt)
    le = Method(lambda: mg.le)
    clamp = Method(lambda: mg.clamp)
    clamp_min = Method(lambda: mg.clamp_min)
    clamp_max = Method(lambda: mg.clamp_max)
    rsqrt = Method(lambda: mg.rsqrt)
    lerp = Method(lambda: mg.lerp)
    addcmul = Method(lambda: mg.addcmul)
    addcdiv = Method(lambda: mg.addcdiv)
    mm = Method(lambda: mg.mm)
    bmm = Method(lambda: mg.bmm)
    mv = Method(lambda: mg.mv)
    addmm = Method(lambda: mg.addmm)
    inverse = Method(lambda: mg.inverse)
    norm = Method(lambda: mg.norm)
    dist = Method(lambda: mg.dist)
    amax = Method(lambda: mg.amax)
    amin = Method(lambda: mg.amin)
    topk = Method(lambda: mg.topk)
    permute = Method(lambda: mg.permute)
    t = Method(lambda: mg.t)
    unflatten = Method(lambda: mg.unflatten)
    chunk = Method(lambda: mg.chunk)
    unbind = Method(lambda: mg.unbind)
    select = Method(lambda: mg.select)
    narrow = Method(lambda: mg.narrow)
    numel = Method(lambda: mg.numel)
    nelement = Method(lambda: mg.numel)
    repeat_interleave = Method(lambda: mg.repeat_interleave)
    gather = Method(lambda: mg.gather)
    scatter = Method(lambda: mg.scatter)
    scatter_add = Method(lambda: mg.scatter_add)
    index_select = Method(lambda: mg.index_select)
    index_add = Method(lambda: mg.index_add)
    masked_fill = Method(lambda: mg.masked_fill)
    masked_select = Method(lambda: mg.masked_select)
    multinomial = Method(lambda: mg.multinomial)
    bernoulli = Method(lambda: mg.bernoulli)
    is_floating_point = Method(lambda: mg.is_floating_point)
    clamp_ = in_place(lambda: mg.clamp)
    clamp_min_ = in_place(lambda: mg.clamp_min)
    clamp_max_ = in_place(lambda: mg.clamp_max)
    rsqrt_ = in_place(lambda: mg.rsqrt)
    lerp_ = in_place(lambda: mg.lerp)
    addcmul_ = in_place(lambda: mg.addcmul)
    addcdiv_ = in_place(lambda: mg.addcdiv)
    masked_fill_ = in_place(lambda: mg.masked_fill)
    scatter_ = in_place(lambda: mg.scatter)
    scatter_add_ = in_place(lambda: mg.scatter_add)
    index_add_ = in_place(lambda: mg.index_add)
    view = Method(lambda: mg.torch_compat.methods.view)
    view_as = Method(lambda: mg.torch_compat.methods.view_as)
    reshape_as = Method(lambda: mg.torch_compat.methods.reshape_as)
    expand = Method(lambda: mg.torch_compat.methods.expand)
    expand_as = Method(lambda: mg.torch_compat.methods.expand_as)
    contiguous = Method(lambda: mg.torch_compat.methods.contiguous)
    is_contiguous = Method(lambda: mg.torch_compat.methods.is_contiguous)
    dim = Method(lambda: mg.torch_compat.methods.dim)
    element_size = Method(lambda: mg.torch_compat.methods.element_size)
    flip = Method(lambda: mg.torch_compat.methods.flip)
    tile = Method(lambda: mg.torch_compat.methods.tile)
    repeat = Method(lambda: mg.torch_compat.methods.repeat)
    sort = Method(lambda: mg.torch_compat.methods.sort)
    add = Method(lambda: mg.torch_compat.methods.add)
    equal = Method(lambda: mg.torch_compat.methods.equal)
    type = Method(lambda: mg.torch_compat.methods.type)
    type_as = Method(lambda: mg.torch_compat.methods.type_as)
    cpu = Method(lambda: mg.torch_compat.methods.cpu)
    cuda = Method(lambda: mg.torch_compat.methods.cuda)
    half = Method(lambda: mg.torch_compat.methods.half)
    float = Method(lambda: mg.torch_compat.methods.float)
    double = Method(lambda: mg.torch_compat.methods.double)
    int = Method(lambda: mg.torch_compat.methods.int)
    long = Method(lambda: mg.torch_compat.methods.long)
    bool = Method(lambda: mg.torch_compat.methods.bool)
    byte = Method(lambda: mg.torch_compat.methods.byte)
    new_zeros = Method(lambda: mg.torch_compat.methods.new_zeros)
    new_ones = Method(lambda: mg.torch_compat.methods.new_ones)
    new_empty = Method(lambda: mg.torch_compat.methods.new_zeros)
    new_full = Method(lambda: mg.torch_compat.methods.new_full)
    new_tensor = Method(lambda: mg.torch_compat.methods.new_tensor)
    fill_diagonal_ = Method(lambda: mg.torch_compat.methods.fill_diagonal_)
    uniform_ = Method(lambda: mg.torch_compat.methods.uniform_)
    normal_ = Method(lambda: mg.torch_compat.methods.normal_)
    bernoulli_ = Method(lambda: mg.torch_compat.methods.bernoulli_)
