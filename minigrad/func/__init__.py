"""Functions that transform functions, with the names and meanings of `torch.func`.

They need no `requires_grad`, change no `.grad`, work under `no_grad`, and compose in any order,
also inside `mg.capture` and `mg.compile`. A result has a graph if it depends on a tensor that
requires a gradient, so a loss may have a gradient inside it. Unlike in PyTorch, `value_and_grad`
stands for `grad_and_value` and gives the value first, `hessian` takes no `has_aux`, and `vmap`
takes no `chunk_size`.

An argument may be a tensor, or lists, tuples and dicts of tensors, and its gradient is laid out in
the same way. `argnums` is the position, or a tuple of the positions, to differentiate. `f` gets
copies of those arguments, so a write to one does not change your tensor. If no argument is a
tensor, `f` may be NumPy code, and the results are NumPy arrays. But a result that needs a gradient,
for a parameter that `f` closes over, stays a tensor. Under `no_grad` none does.

Reverse mode follows any thread. `jvp`, `vmap`, `mg.capture` and `mg.compile` refuse when another
thread uses a tensor that they follow.
"""

from .batching import vmap
from .forward import jvp
from .jacobians import hessian, jacfwd, jacrev
from .modules import functional_call
from .reverse import grad, value_and_grad, vjp

__all__ = [
    "functional_call",
    "grad",
    "hessian",
    "jacfwd",
    "jacrev",
    "jvp",
    "value_and_grad",
    "vjp",
    "vmap",
]
