"""Ops, as methods and operators: `x.sum()` is `mg.sum(x)`, and `x < y` is `mg.less(x, y)`.

They hold no maths, and are written out so that editors and `help()` can find them. Tensor
inherits them. A reader can skip this file.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from .devices import NUMBERS, is_array

if TYPE_CHECKING:
    from .tensor import Tensor

Axis: TypeAlias = int | tuple[int, ...] | None


class Methods:
    __slots__ = ()

    # Tensor supplies these. Each runs the op of a name: on this tensor and the arguments, the
    # other way round, or in place.
    _call: Callable[..., Any]
    _reflected: Callable[..., Any]
    _update: Callable[..., Any]

    # Operators

    def __floordiv__(self, other: Any) -> Tensor:
        return self._call("floor_divide", other)

    def __rfloordiv__(self, other: Any) -> Tensor:
        return self._reflected("floor_divide", other)

    def __mod__(self, other: Any) -> Tensor:
        return self._call("remainder", other)

    def __rmod__(self, other: Any) -> Tensor:
        return self._reflected("remainder", other)

    def __and__(self, other: Any) -> Tensor:
        return self._call("bitwise_and", other)

    def __rand__(self, other: Any) -> Tensor:
        return self._reflected("bitwise_and", other)

    def __or__(self, other: Any) -> Tensor:
        return self._call("bitwise_or", other)

    def __ror__(self, other: Any) -> Tensor:
        return self._reflected("bitwise_or", other)

    def __xor__(self, other: Any) -> Tensor:
        return self._call("bitwise_xor", other)

    def __rxor__(self, other: Any) -> Tensor:
        return self._reflected("bitwise_xor", other)

    def __lt__(self, other: Any) -> Tensor:
        return self._call("less", other)

    def __le__(self, other: Any) -> Tensor:
        return self._call("less_equal", other)

    def __gt__(self, other: Any) -> Tensor:
        return self._call("greater", other)

    def __ge__(self, other: Any) -> Tensor:
        return self._call("greater_equal", other)

    def __eq__(self, other: object) -> Any:
        return self._call("equal", other) if _is_operand(other) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return self._call("not_equal", other) if _is_operand(other) else NotImplemented

    __hash__ = object.__hash__

    def __pos__(self) -> Tensor:
        return self._call("clone")

    def __abs__(self) -> Tensor:
        return self._call("abs")

    def __invert__(self) -> Tensor:
        return self._call("invert")

    # Writes in place

    def add_(self, other: Any) -> Tensor:
        return self._update("add", other)

    def sub_(self, other: Any) -> Tensor:
        return self._update("subtract", other)

    def mul_(self, other: Any) -> Tensor:
        return self._update("multiply", other)

    def div_(self, other: Any) -> Tensor:
        return self._update("divide", other)

    def pow_(self, other: Any) -> Tensor:
        return self._update("power", other)

    __iadd__, __isub__, __imul__, __itruediv__, __ipow__ = add_, sub_, mul_, div_, pow_

    def __imatmul__(self, other: Any) -> Tensor:
        return self._update("matmul", other)

    def __ifloordiv__(self, other: Any) -> Tensor:
        return self._update("floor_divide", other)

    def __imod__(self, other: Any) -> Tensor:
        return self._update("remainder", other)

    def __iand__(self, other: Any) -> Tensor:
        return self._update("bitwise_and", other)

    def __ior__(self, other: Any) -> Tensor:
        return self._update("bitwise_or", other)

    def __ixor__(self, other: Any) -> Tensor:
        return self._update("bitwise_xor", other)

    def exp_(self) -> Tensor:
        return self._update("exp")

    def tanh_(self) -> Tensor:
        return self._update("tanh")

    def sigmoid_(self) -> Tensor:
        return self._update("sigmoid")

    def relu_(self) -> Tensor:
        return self._update("relu")

    # Functions, as methods

    def clone(self) -> Tensor:
        """A copy in memory of its own. Gradients flow through it."""
        return self._call("clone")

    copy = clone  # NumPy's name, so that a rule can copy an array or a tensor alike

    def astype(self, dtype: Any) -> Tensor:
        return self._call("astype", dtype=dtype)

    def exp(self) -> Tensor:
        return self._call("exp")

    def log(self) -> Tensor:
        return self._call("log")

    def sqrt(self) -> Tensor:
        return self._call("sqrt")

    def tanh(self) -> Tensor:
        return self._call("tanh")

    def sigmoid(self) -> Tensor:
        return self._call("sigmoid")

    def relu(self) -> Tensor:
        return self._call("relu")

    def abs(self) -> Tensor:
        return self._call("abs")

    def sin(self) -> Tensor:
        return self._call("sin")

    def cos(self) -> Tensor:
        return self._call("cos")

    def maximum(self, other: Any) -> Tensor:
        return self._call("maximum", other)

    def minimum(self, other: Any) -> Tensor:
        return self._call("minimum", other)

    def matmul(self, other: Any) -> Tensor:
        return self._call("matmul", other)

    def pow(self, other: Any) -> Tensor:
        return self._call("power", other)

    def log1p(self) -> Tensor:
        return self._call("log1p")

    def expm1(self) -> Tensor:
        return self._call("expm1")

    def sign(self) -> Tensor:
        return self._call("sign")

    def clip(self, min: Any = None, max: Any = None) -> Tensor:
        return self._call("clip", min, max)

    def softmax(self, axis: Axis = -1) -> Tensor:
        return self._call("softmax", axis)

    def log_softmax(self, axis: Axis = -1) -> Tensor:
        return self._call("log_softmax", axis)

    def logsumexp(self, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
        return self._call("logsumexp", axis=axis, keepdims=keepdims)

    def var(self, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Tensor:
        return self._call("var", axis=axis, ddof=ddof, keepdims=keepdims)

    def std(self, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Tensor:
        return self._call("std", axis=axis, ddof=ddof, keepdims=keepdims)

    def prod(self, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
        return self._call("prod", axis=axis, keepdims=keepdims)

    def cumsum(self, axis: int | None = None) -> Tensor:
        return self._call("cumsum", axis)

    def sum(self, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
        return self._call("sum", axis=axis, keepdims=keepdims)

    def mean(self, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
        return self._call("mean", axis=axis, keepdims=keepdims)

    def max(self, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
        return self._call("max", axis=axis, keepdims=keepdims)

    def min(self, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
        return self._call("min", axis=axis, keepdims=keepdims)

    def any(self, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
        return self._call("any", axis=axis, keepdims=keepdims)

    def all(self, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
        return self._call("all", axis=axis, keepdims=keepdims)

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
        return self._call("argmax", axis=axis, keepdims=keepdims)

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
        return self._call("argmin", axis=axis, keepdims=keepdims)

    def reshape(self, *shape: Any) -> Tensor:
        """Takes `reshape(2, 3)` or `reshape((2, 3))`."""
        return self._call("reshape", shape=shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Tensor:
        """NumPy's transpose: the new order of all axes, reversed if none is given."""
        return self._call("transpose", axes=axes[0] if len(axes) == 1 else axes or None)

    def swapaxes(self, axis1: int, axis2: int) -> Tensor:
        return self._call("swapaxes", axis1=axis1, axis2=axis2)

    @property
    def T(self) -> Tensor:
        return self.transpose()

    def split(self, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Tensor]:
        """NumPy's split: into so many equal parts, or at these places."""
        return self._call("split", indices_or_sections, axis)

    def squeeze(self, axis: Axis = None) -> Tensor:
        return self._call("squeeze", axis)

    def unsqueeze(self, axis: int) -> Tensor:
        """PyTorch's name for `mg.expand_dims`."""
        return self._call("expand_dims", axis)

    def ravel(self) -> Tensor:
        return self._call("ravel")

    def flatten(self, start_axis: int = 0, end_axis: int = -1) -> Tensor:
        """A copy with these axes, and those between them, merged into one."""
        return self._call("flatten", start_axis, end_axis)

    def broadcast_to(self, shape: int | Sequence[int]) -> Tensor:
        return self._call("broadcast_to", shape)

    def tril(self, k: int = 0) -> Tensor:
        return self._call("tril", k)

    def triu(self, k: int = 0) -> Tensor:
        return self._call("triu", k)


def _is_operand(value: object) -> bool:
    return isinstance(value, (Methods, list, tuple, *NUMBERS)) or is_array(value)
