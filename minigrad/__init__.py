"""minigrad: an autodiff engine that you can read in an evening, and watch at work.

```python
x = mg.tensor([1.0, 2.0], requires_grad=True)
(x * x).sum().backward()
x.grad  # tensor([2., 4.])
```

Autograd, `nn`, `optim` and the losses follow PyTorch. Arrays follow NumPy 2: its `axis`,
`keepdims`, broadcasting, indexing and dtypes. The functions cover the real-valued ones of the
[Python array API standard](https://data-apis.org/array-api/), under its names and under NumPy's,
and many are methods of `Tensor` too. The constants are `e`, `pi`, `inf`, `nan` and `newaxis`.

- Every op works on both devices, keeps float32 as float32, and has gradients of every order.
- `np.exp(x)` and `array @ x` call minigrad's functions, so they record gradients too.
- PyTorch's spellings, such as `dim=` and `x.view`, have PyTorch's meaning. The few that both
  libraries have keep NumPy's.
- Whatever would lose a gradient unasked, such as `math.exp(x)`, is refused.

The manual's reference page on arrays has the details, and what differs on a GPU.
"""

# ruff: noqa: F401, F403
import importlib
from typing import TYPE_CHECKING, Any

import numpy as np

from . import autograd, interop, linalg, migrations, missing, ops, random
from .autograd import Function as Function, detect_anomaly as detect_anomaly, grad as grad
from .autograd.define import define_op as define_op
from .autograd.modes import (
    enable_grad as enable_grad,
    is_grad_enabled as is_grad_enabled,
    no_grad as no_grad,
    set_grad_enabled as set_grad_enabled,
    use_accumulator as use_accumulator,
)
from .autograd.sparse import SparseRows as SparseRows
from .autograd.steps import backward_steps as backward_steps
from .checkpoints import checkpoint as checkpoint
from .checks import gradcheck as gradcheck, gradgradcheck as gradgradcheck
from .control_flow import (
    cond as cond,
    conditional_block as conditional_block,
    while_loop as while_loop,
)
from .core.tensor import Tensor as Tensor
from .derivatives import (
    hessian as hessian,
    hvp as hvp,
    jacobian as jacobian,
    jvp as jvp,
    vjp as vjp,
)
from .ops import *
from .random import *
from .tensor_array import TensorArray as TensorArray

vars(autograd).update(gradcheck=gradcheck, gradgradcheck=gradgradcheck)  # where PyTorch has them
float, int, bool = np.float32, np.int32, np.bool_

_ENGINE = [name for name, value in vars().items() if callable(value) and name != "Any"]
# `from minigrad import *` leaves these out, or it would hide Python's own names, or the user's.
_EASY_TO_HIDE = {"bool", "compile", "copy", "device", "e", "float", "int", "pow", "round", "t"}

# All the above is the engine. These packages are built on it, and each loads when it is first used.
_PACKAGES = ["compiler", "func", "nn", "optim", "program", "saving", "torch_compat", "viz"]
_FROM = {"Program": "program", "capture": "program", "load": "saving", "save": "saving"}
_FROM["compile"] = "compiler"

if TYPE_CHECKING:
    from . import compiler, func, nn, optim, torch_compat
    from .compiler import compile as compile
    from .program import Program as Program, capture as capture
    from .saving import load as load, save as save
    from .torch_compat import *
else:

    def __getattr__(name: str) -> Any:
        if name in _PACKAGES:
            return importlib.import_module(f".{name}", __name__)
        if name == "__all__":
            names = {*_ENGINE, *ops.__all__, *_FROM, *__getattr__("torch_compat").__all__}
            return sorted({*names, "linalg"} - _EASY_TO_HIDE)
        if not name.startswith("_"):
            package = __getattr__(_FROM.get(name, "torch_compat"))
            if name in package.__all__:
                return globals().setdefault(name, vars(package)[name])
        hint = missing.advice(name, missing.ON_MINIGRAD)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}{hint}")

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), *_EASY_TO_HIDE, "func", "nn", "optim"]
