"""`float(x)`, and the conversions that only look like it.

Python calls `__float__` for `math.exp(x)` and `array[0] = x` too, which would drop a gradient
unasked, and does not say why it calls. So this reads the caller's running instruction. Nothing
else in the engine lets a caller's code decide what a call means, and in doubt this refuses.
"""

import dis
import math
import sys
from functools import lru_cache
from itertools import pairwise
from types import CodeType, FrameType
from typing import Any

from ..core.modes import current
from ..core.tensor import Tensor
from .convert import item

_HARMLESS = (float, math.isfinite, math.isinf, math.isnan)  # the last three have no slope to lose


def as_float(tensor: Tensor) -> float:
    number, meta = float(item(tensor)), tensor.autograd_meta
    at_stake = meta.requires_grad and current.mode.grad_enabled and not meta.sender.freed
    if at_stake and not _is_asked_for(sys._getframe(1)):
        raise TypeError(
            "This would turn a tensor into a plain number, and so drop its gradient. To keep the "
            "gradient, use minigrad's functions, such as mg.exp for math.exp, and mg.zeros for "
            "np.zeros. If you want only the number, write tensor.item()."
        )
    return number


def _is_asked_for(frame: FrameType) -> bool:
    """Whether the frame is running `float(x)`, `map(float, xs)` or `"%f" % x`."""
    running = _running(frame.f_code, frame.f_lasti)
    if running[-1].opname == "BINARY_OP":
        return running[-1].argrepr == "%"
    names = [i.argval for i in running if i.opname in ("LOAD_NAME", "LOAD_GLOBAL")]
    first, *rest = running
    name = first.argval[0] if isinstance(first.argval, tuple) and first.argval else first.argval
    scopes = [frame.f_globals, frame.f_builtins]
    scopes[:0] = [] if first.opname == "LOAD_GLOBAL" else [frame.f_locals]
    called = next((scope[name] for scope in scopes if name in scope), None)
    if rest and rest[0].opname in ("LOAD_ATTR", "LOAD_METHOD"):
        called = getattr(math, rest[0].argval, None) if called is math else None
    if ("map", "float") in pairwise(names) and getattr(called, "__module__", None) != "math":
        return True
    return any(called is function for function in _HARMLESS)


@lru_cache(maxsize=1024)
def _running(code: CodeType, offset: int) -> list[dis.Instruction]:
    """The instruction at this offset. For a call, all from the one that loads what is called."""
    listing = list(dis.get_instructions(code))
    at = sum(i.offset <= offset for i in listing) - 1
    at += listing[at].opname == "PRECALL"
    if listing[at].opname != "CALL":
        return [listing[at]]
    # Go back through the arguments, until the stack is one lower than the call will leave it.
    depths: dict[int, Any] = {listing[at + 1].offset: 1}
    for start in range(at, -1, -1):
        i = listing[start]
        jumps = i.opcode in dis.hasjrel and depths.get(i.argval) is not None
        falls = not i.opname.startswith(("JUMP_FORWARD", "JUMP_BACKWARD"))
        after = depths[i.argval] if jumps else depths[listing[start + 1].offset] if falls else None
        effect = dis.stack_effect(i.opcode, i.arg, jump=jumps)
        depths[i.offset] = None if after is None else after - effect
        if depths[i.offset] == 0 and not jumps and effect > 0:
            break
    return [i for i in listing[start : at + 1] if i.opname not in ("PUSH_NULL", "EXTENDED_ARG")]
