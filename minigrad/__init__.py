"""minigrad: an autodiff engine that you can read in an evening, and watch at work."""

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
from .ops.copies import astype
from .ops.creation import full, full_like, ones, ones_like, zeros, zeros_like
from .ops.elementwise import (
    abs,
    cos,
    exp,
    log,
    maximum,
    minimum,
    relu,
    sigmoid,
    sign,
    sin,
    sqrt,
    tanh,
    where,
)
from .ops.embedding import embedding
from .ops.linalg import matmul
from .ops.reduce import all, any, argmax, argmin, max, mean, min, sum
from .ops.shape import broadcast_to, concatenate, reshape, split, stack, swapaxes, transpose
from .program.program import Program, capture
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
    "broadcast_to",
    "capture",
    "checkpoint",
    "concatenate",
    "cond",
    "conditional_block",
    "cos",
    "define_op",
    "detect_anomaly",
    "divide",
    "embedding",
    "enable_grad",
    "equal",
    "exp",
    "full",
    "full_like",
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
    "matmul",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "multiply",
    "negative",
    "no_grad",
    "not_equal",
    "ones",
    "ones_like",
    "power",
    "relu",
    "reshape",
    "sigmoid",
    "sign",
    "sin",
    "split",
    "sqrt",
    "stack",
    "subtract",
    "sum",
    "swapaxes",
    "tanh",
    "tensor",
    "transpose",
    "use_accumulator",
    "vjp",
    "where",
    "while_loop",
    "zeros",
    "zeros_like",
]
