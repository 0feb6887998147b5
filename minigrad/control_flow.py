"""Branches and loops that a program can hold.

Run eagerly they are Python's `if` and `while`: what runs is recorded in the ordinary graph, so
closures, hooks and second derivatives need no special care. Under `capture` they become ops with
sub-blocks. They are torch.cond and torch.while_loop, and Paddle's conditional_block and while.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .autograd.modes import switch
from .core.devices import NUMBERS, is_array
from .core.modes import Scope, current
from .core.sites import user_site
from .core.tensor import Tensor, unwrap
from .nested import leaves, mapped, outline, rebuild
from .ops.blocks import block_exit
from .ops.creation import zeros, zeros_like
from .tensor_array import TensorArray


def cond(
    pred: Any,
    true_fn: Callable[..., Any],
    false_fn: Callable[..., Any],
    operands: Sequence[Any] = (),
) -> Any:
    """`true_fn(*operands)` if `pred` holds, else `false_fn(*operands)`. The other never runs.

    So, unlike `where`, it cannot leak a NaN. `pred` is a boolean of one element. An operand that
    the branch did not use gets a gradient of zeros, and a tensor that only the other branch closes
    over gets None.
    """
    operands = _as_tuple(operands, "operands")
    check_condition(pred)
    if not (callable(true_fn) and callable(false_fn)):
        raise TypeError("cond takes two functions, not their results: write lambda: x * 2.")
    if current.mode.tracer is not None and isinstance(pred, Tensor):
        return current.mode.tracer.cond(pred, true_fn, false_fn, operands)

    taken = bool(pred)
    arms = tuple(getattr(fn, "__name__", "function") for fn in (true_fn, false_fn))

    def branch() -> Any:
        result = (true_fn if taken else false_fn)(*operands)
        if current.mode.tracer is not None:
            return _captured_exit(result, operands)
        return _exit(result, leaves(operands))

    scope = Scope("cond", "cond", {"taken": taken, "site": user_site(), "arms": arms})
    return switch(scope=scope).run(branch)


def _exit(result: Any, operands: list[Any]) -> Any:
    """Pass the results through one node, which also has an edge to every operand."""
    operands = [x._token() if isinstance(x, TensorArray) else x for x in operands]
    operands = [x for x in operands if isinstance(x, Tensor) and x.requires_grad]
    results = leaves(result)
    tensors = [x for x in results if isinstance(x, Tensor)]
    arrays = [x for x in results if isinstance(x, TensorArray)]
    if not (operands or tensors):
        return result
    device = (tensors or operands)[0].device
    if arrays and operands:  # a read from one of them must lead back here too
        earlier = [x._exit.to(device) for x in arrays if x._exit is not None]
        operands += earlier
        tensors.append(zeros((), device=device))
    inputs = [x.to(device) for x in tensors + operands]
    outputs = iter(block_exit(*inputs, count=len(tensors)))
    results = [next(outputs).to(x.device) if isinstance(x, Tensor) else x for x in results]
    for token in outputs:
        for array in arrays:
            array._left_block(token)
    return rebuild(result, results)


def _captured_exit(result: Any, operands: tuple[Any, ...]) -> Any:
    """A Python bool has chosen the arm. A cond that hands its results on still gives the zeros."""
    tensors = [x for x in leaves(result) if isinstance(x, Tensor)]
    if not (tensors and operands):
        return result
    outputs = iter(cond(Tensor(True), lambda *_: tensors, lambda *_: tensors, operands))
    return mapped(lambda x: next(outputs) if isinstance(x, Tensor) else x, result)


def conditional_block(
    pred: Any, fn: Callable[..., Any], operands: Sequence[Any], otherwise: Any = None
) -> Any:
    """`fn(*operands)` if `pred` holds. If not, `otherwise`, or zeros like the operands."""

    def skipped(*operands: Any) -> Any:
        if otherwise is not None:
            return otherwise
        result = mapped(blank, operands)
        return result[0] if len(result) == 1 else result

    return cond(pred, fn, skipped, operands)


def blank(like: Any) -> Any:
    """Zeros like a tensor or a tensor array."""
    return like._zeros() if isinstance(like, TensorArray) else zeros_like(like)


def while_loop(
    cond_fn: Callable[..., Any], body_fn: Callable[..., Any], state: Sequence[Any]
) -> tuple[Any, ...]:
    """`while cond_fn(*state): state = body_fn(*state)`, and return the last state."""
    state = _as_tuple(state, "state")
    if current.mode.tracer is not None:
        return current.mode.tracer.while_loop(cond_fn, body_fn, state)

    def loop(state: tuple[Any, ...]) -> tuple[Any, ...]:
        turn = 0
        while check_condition(cond_fn(*state)):
            with switch(scope=Scope("turn", f"turn {turn}", {"index": turn})):
                state = next_state(state, body_fn(*state))
            turn += 1
        return state

    return switch(scope=Scope("while", "while_loop", {"site": user_site()})).run(loop, state)


def next_state(state: tuple[Any, ...], result: Any) -> tuple[Any, ...]:
    if not isinstance(result, (tuple, list)) or outline(tuple(result)) != outline(state):
        found = f"{len(result)} values" if isinstance(result, (tuple, list)) else "no tuple"
        raise TypeError(
            f"The loop's body must return the next state: a tuple of {len(state)}, laid out like "
            f"the one that it was given. It returned {found}."
        )
    return tuple(result)


def check_condition(pred: Any) -> Any:
    value = unwrap(pred)
    if isinstance(value, NUMBERS):
        value = np.asarray(value)
    if not is_array(value) or value.dtype != bool:
        raise TypeError(
            f"A condition must be a boolean, not {getattr(value, 'dtype', type(value).__name__)}. "
            "Compare it with something, as in x > 0."
        )
    if value.size != 1:
        raise ValueError(
            f"A condition must have one element, and this has shape {value.shape}. Use .any() or "
            ".all(); to choose element by element, use mg.where."
        )
    return pred


def _as_tuple(values: Any, name: str) -> tuple[Any, ...]:
    if not isinstance(values, (tuple, list)):
        raise TypeError(f"{name} must be a tuple. For a single value, write (x,).")
    return tuple(values)
