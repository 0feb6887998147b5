"""Functions, as methods: `x.sum()` is `mg.sum(x)`.

They hold no maths, and are written out so that editors and `help()` can find them. Tensor
inherits them, and keeps for itself those that run so often that one more call would show.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from .tensor import Tensor

Axis: TypeAlias = int | tuple[int, ...] | None


class Methods:
    __slots__ = ()

    def _call(self, name: str, *args: Any, **kwargs: Any) -> Any:
        """The function of that name, applied to this tensor."""
        raise NotImplementedError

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
