"""The table of a tensor's operators and methods: `x * y` is the op "multiply", `x.sum()` is "sum".

No entry holds any maths. Each looks a name up in the registry, and they are written out so that
editors and `help()` can find them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeAlias

from .registry import METHODS, binary, find, operator, unary

Axis: TypeAlias = int | tuple[int, ...] | None


class Methods:
    __slots__ = ()

    def _call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        return find(name)(self, *args, **kwargs)

    # Operators

    __add__, __radd__ = operator("add"), operator("add", True)
    __sub__, __rsub__ = operator("subtract"), operator("subtract", True)
    __mul__, __rmul__ = operator("multiply"), operator("multiply", True)
    __truediv__, __rtruediv__ = operator("divide"), operator("divide", True)
    __pow__, __rpow__ = operator("power"), operator("power", True)
    __matmul__, __rmatmul__ = operator("matmul"), operator("matmul", True)
    __floordiv__, __rfloordiv__ = operator("floor_divide"), operator("floor_divide", True)
    __mod__, __rmod__ = operator("remainder"), operator("remainder", True)
    __and__, __rand__ = operator("bitwise_and"), operator("bitwise_and", True)
    __or__, __ror__ = operator("bitwise_or"), operator("bitwise_or", True)
    __xor__, __rxor__ = operator("bitwise_xor"), operator("bitwise_xor", True)
    __lt__, __le__ = operator("less"), operator("less_equal")
    __gt__, __ge__ = operator("greater"), operator("greater_equal")

    __eq__: Any = binary("compare", "equal")
    __ne__: Any = binary("compare", "not_equal")

    __hash__ = object.__hash__

    __neg__ = unary("negative")
    __pos__ = unary("clone")
    __abs__ = unary("abs")
    __invert__ = unary("invert")

    def __getitem__(self, index: Any) -> Self:
        return self._call("pick", index)

    def __setitem__(self, index: Any, values: Any) -> None:
        self._call("write", index, values)

    # Autograd

    def backward(
        self, gradient: Any = None, retain_graph: bool | None = None, create_graph: bool = False
    ) -> None:
        """Add this tensor's gradient to the `.grad` of every leaf that it depends on.

        A tensor of several elements needs `gradient`, which weights them. The pass frees the
        graph's saved values unless `retain_graph`, and is itself recorded if `create_graph`.
        """
        self._call("backward", gradient, retain_graph, create_graph)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad`, and return this tensor."""
        self.requires_grad = requires_grad  # type: ignore[misc]
        return self

    def retain_grad(self) -> None:
        """Fill in this tensor's `.grad` too, although it is no leaf."""
        self._call("retain_grad")

    def register_hook(self, hook: Callable[[Any], Any]) -> Any:
        """Call `hook` with this tensor's complete gradient. It may return a replacement.

        The handle that this returns has a method `remove()`.
        """
        return self._call("register_hook", hook)

    detach = unary("detach", doc="The same memory, cut off from the graph.")

    # The numbers

    @property
    def data(self) -> Any:
        """The NumPy or CuPy array. Autograd does not see what you write to it."""
        return self._call("get_data")

    @data.setter
    def data(self, value: Any) -> None:
        self._call("set_data", value)

    def to(self, device: str) -> Self:
        """This tensor on "cpu" or "cuda". Gradients flow back."""
        return self._call("to_device", device)

    def numpy(self) -> Any:
        """A NumPy copy of the numbers, from any device."""
        return self._call("host_copy")

    def tolist(self) -> Any:
        return self.data.tolist()

    def item(self) -> Any:
        """The one element, as a Python number."""
        return self._call("item")

    # Python's and NumPy's protocols

    def __len__(self) -> int:
        return self._call("length")

    def __iter__(self) -> Iterator[Self]:
        return (self[row] for row in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        return self._call("integer")

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    def __repr__(self) -> str:
        return self._call("describe")

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call("recipe")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self._call("numpy_array", dtype, copy)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        return METHODS["numpy_ufunc"](ufunc, method, args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return METHODS["numpy_function"](function, args, kwargs)

    # Writes in place

    def copy_(self, values: Any) -> Self:
        """Overwrite every element with `values`, broadcast."""
        return self._call("overwrite", values)

    fill_ = copy_

    def zero_(self) -> Self:
        return self.fill_(0)

    add_ = binary("update", "add")
    sub_ = binary("update", "subtract")
    mul_ = binary("update", "multiply")
    div_ = binary("update", "divide")
    pow_ = binary("update", "power")

    __iadd__, __isub__, __imul__, __itruediv__, __ipow__ = add_, sub_, mul_, div_, pow_

    __imatmul__ = binary("update", "matmul")
    __ifloordiv__ = binary("update", "floor_divide")
    __imod__ = binary("update", "remainder")
    __iand__ = binary("update", "bitwise_and")
    __ior__ = binary("update", "bitwise_or")
    __ixor__ = binary("update", "bitwise_xor")
    exp_ = unary("update", "exp")
    tanh_ = unary("update", "tanh")
    sigmoid_ = unary("update", "sigmoid")
    relu_ = unary("update", "relu")

    # Functions, as methods

    clone = unary("clone", doc="A copy in memory of its own. Gradients flow through it.")

    copy = clone  # NumPy's name, so that a rule can copy an array or a tensor alike

    def astype(self, dtype: Any) -> Self:
        return self._call("astype", dtype=dtype)

    exp = unary("exp")
    log = unary("log")
    sqrt = unary("sqrt")
    tanh = unary("tanh")
    sigmoid = unary("sigmoid")
    relu = unary("relu")
    abs = unary("abs")
    sin = unary("sin")
    cos = unary("cos")
    maximum = binary("maximum")
    minimum = binary("minimum")
    matmul = binary("matmul")
    pow = binary("power")
    log1p = unary("log1p")
    expm1 = unary("expm1")
    sign = unary("sign")

    def clip(self, min: Any = None, max: Any = None) -> Self:
        return self._call("clip", min, max)

    def softmax(self, axis: Axis = -1) -> Self:
        return self._call("softmax", axis)

    def log_softmax(self, axis: Axis = -1) -> Self:
        return self._call("log_softmax", axis)

    def logsumexp(self, axis: Axis = None, *, keepdims: bool = False) -> Self:
        return self._call("logsumexp", axis=axis, keepdims=keepdims)

    def var(self, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Self:
        return self._call("var", axis=axis, ddof=ddof, keepdims=keepdims)

    def std(self, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Self:
        return self._call("std", axis=axis, ddof=ddof, keepdims=keepdims)

    def prod(self, axis: Axis = None, *, keepdims: bool = False) -> Self:
        return self._call("prod", axis=axis, keepdims=keepdims)

    def cumsum(self, axis: int | None = None) -> Self:
        return self._call("cumsum", axis)

    def sum(self, axis: Axis = None, *, keepdims: bool = False) -> Self:
        return self._call("sum", axis=axis, keepdims=keepdims)

    def mean(self, axis: Axis = None, *, keepdims: bool = False) -> Self:
        return self._call("mean", axis=axis, keepdims=keepdims)

    def max(self, axis: Axis = None, *, keepdims: bool = False) -> Self:
        return self._call("max", axis=axis, keepdims=keepdims)

    def min(self, axis: Axis = None, *, keepdims: bool = False) -> Self:
        return self._call("min", axis=axis, keepdims=keepdims)

    def any(self, axis: Axis = None, *, keepdims: bool = False) -> Self:
        return self._call("any", axis=axis, keepdims=keepdims)

    def all(self, axis: Axis = None, *, keepdims: bool = False) -> Self:
        return self._call("all", axis=axis, keepdims=keepdims)

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Self:
        return self._call("argmax", axis=axis, keepdims=keepdims)

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Self:
        return self._call("argmin", axis=axis, keepdims=keepdims)

    def reshape(self, *shape: Any) -> Self:
        """Takes `reshape(2, 3)` or `reshape((2, 3))`."""
        return self._call("reshape", shape=shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Self:
        """NumPy's transpose: the new order of all axes, reversed if none is given."""
        return self._call("transpose", axes=axes[0] if len(axes) == 1 else axes or None)

    def swapaxes(self, axis1: int, axis2: int) -> Self:
        return self._call("swapaxes", axis1=axis1, axis2=axis2)

    @property
    def T(self) -> Self:
        return self.transpose()

    def split(self, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Self]:
        """NumPy's split: into so many equal parts, or at these places."""
        return self._call("split", indices_or_sections, axis)

    def squeeze(self, axis: Axis = None) -> Self:
        return self._call("squeeze", axis)

    def unsqueeze(self, axis: int) -> Self:
        """PyTorch's name for `mg.expand_dims`."""
        return self._call("expand_dims", axis)

    ravel = unary("ravel")

    def flatten(self, start_axis: int = 0, end_axis: int = -1) -> Self:
        """A copy with these axes, and those between them, merged into one."""
        return self._call("flatten", start_axis, end_axis)

    def broadcast_to(self, shape: int | Sequence[int]) -> Self:
        return self._call("broadcast_to", shape)

    def tril(self, k: int = 0) -> Self:
        return self._call("tril", k)

    def triu(self, k: int = 0) -> Self:
        return self._call("triu", k)
