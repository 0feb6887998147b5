"""minigrad: an autodiff engine that you can read in an evening, and watch at work."""

import importlib
from types import ModuleType

from .checkpoints import checkpoint
from .checks import gradcheck, gradgradcheck
from .control_flow import cond, conditional_block, while_loop
from .core.accumulators import use_accumulator
from .core.anomaly import detect_anomaly
from .core.backward import grad
from .core.modes import enable_grad, is_grad_enabled, no_grad
from .core.op import define_op
from .core.sparse import SparseRows
from .core.steps import backward_steps
from .core.tensor import Tensor, tensor
from .derivatives import hessian, hvp, jacobian, jvp, vjp
from .ops.arithmetic import add, divide, multiply, negative, power, subtract
from .ops.compare import equal, greater, greater_equal, less, less_equal, not_equal
from .ops.conv import conv2d, max_pool2d
from .ops.copies import astype
from .ops.creation import full, full_like, ones, ones_like, zeros, zeros_like
from .ops.elementwise import (
    abs,
    clip,
    cos,
    exp,
    expm1,
    log,
    log1p,
    maximum,
    minimum,
    relu,
    sigmoid,
    sign,
    sin,
    softplus,
    sqrt,
    tanh,
    where,
)
from .ops.embedding import embedding
from .ops.gelu import gelu
from .ops.linalg import matmul
from .ops.losses import binary_cross_entropy_with_logits, cross_entropy, mse_loss
from .ops.reduce import all, any, argmax, argmin, max, mean, min, std, sum, var
from .ops.shape import broadcast_to, concatenate, reshape, split, stack, swapaxes, transpose
from .ops.softmax import log_softmax, logsumexp, softmax
from .program.program import Program, capture
from .random import manual_seed, rand, randint, randn, randperm
from .tensor_array import TensorArray

__all__ = [
    "Program",
    "SparseRows",
    "Tensor",
    "TensorArray",
    "abs",
    "add",
    "all",
    "any",
    "argmax",
    "argmin",
    "astype",
    "backward_steps",
    "binary_cross_entropy_with_logits",
    "broadcast_to",
    "capture",
    "checkpoint",
    "clip",
    "concatenate",
    "cond",
    "conditional_block",
    "conv2d",
    "cos",
    "cross_entropy",
    "define_op",
    "detect_anomaly",
    "divide",
    "embedding",
    "enable_grad",
    "equal",
    "exp",
    "expm1",
    "full",
    "full_like",
    "gelu",
    "grad",
    "gradcheck",
    "gradgradcheck",
    "greater",
    "greater_equal",
    "hessian",
    "hvp",
    "is_grad_enabled",
    "jacobian",
    "jvp",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log_softmax",
    "logsumexp",
    "manual_seed",
    "matmul",
    "max",
    "max_pool2d",
    "maximum",
    "mean",
    "min",
    "minimum",
    "mse_loss",
    "multiply",
    "negative",
    "no_grad",
    "not_equal",
    "ones",
    "ones_like",
    "power",
    "rand",
    "randint",
    "randn",
    "randperm",
    "relu",
    "reshape",
    "sigmoid",
    "sign",
    "sin",
    "softmax",
    "softplus",
    "split",
    "sqrt",
    "stack",
    "std",
    "subtract",
    "sum",
    "swapaxes",
    "tanh",
    "tensor",
    "transpose",
    "use_accumulator",
    "var",
    "vjp",
    "where",
    "while_loop",
    "zeros",
    "zeros_like",
]


def __getattr__(name: str) -> ModuleType:
    """`mg.nn`, `mg.optim` and `mg.viz` load on first use, so importing the engine stays quick."""
    if name in ("nn", "optim", "viz"):
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
