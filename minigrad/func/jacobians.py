"""Whole Jacobians: a row at a time in reverse mode, or a column at a time in forward mode.

The result is laid out like the output, and each of its leaves like the arguments. A block has the
shape of its output followed by the shape of its argument.
"""

from collections.abc import Iterator
from typing import Any
from weakref import WeakSet

import numpy as np

from ..core.modes import current
from ..core.tensor import Tensor
from ..derivatives import block_of
from ..nested import leaves, mapped, rebuild
from ..ops.creation import zeros, zeros_like
from ..program.reach import Reach
from ..random import rewound, stream_state
from .arguments import Argnums, Function, differ, float_tensors, transformed
from .forward import linearized, watched_jvp
from .reverse import Tape


def jacrev(f: Function, argnums: Argnums = 0, *, has_aux: bool = False) -> Function:
    """The function that gives the Jacobian of `f`, by one backward pass per element of the output.

    With `has_aux`, f returns (output, aux), and the result is (Jacobian, aux).
    """

    def run(f: Function, x: Any) -> Any:
        tape, blocks = Tape(f, (x,), has_aux), []
        for y in tape.ys:
            rows = [tape.pull([unit], outputs=[y]) for unit in _units(y)]
            parts = [block_of([row[n] for row in rows], 0, y, x) for n, x in enumerate(tape.xs)]
            blocks.append(rebuild(x, parts))
        jacobian = rebuild(tape.output, blocks)
        return (jacobian, tape.results()[1]) if has_aux else jacobian

    return transformed(f, argnums, run)


def jacfwd(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Like `jacrev`, but by one forward pass per element of the arguments.

    Where `jacrev` calls `f` once, this calls it once for each column and once more, with the same
    random numbers each time. Only the first call's writes to tensors stay, so batch norm updates
    its averages once. A function whose output changes between calls is refused, and so is one that
    uses a value kept from an earlier call. The limits of `jvp` apply.
    """

    def run(f: Function, like: Any) -> Any:
        xs = float_tensors(like)
        output, push, aux = _pusher(f, (rebuild(like, xs),), has_aux)
        still = [zeros_like(x) for x in xs]
        columns = [
            [push([*still[:n], unit, *still[n + 1 :]]) for unit in _units(x)]
            for n, x in enumerate(xs)
        ]
        blocks = [
            [block_of([c[n] for c in of_x], -1, y, x) for x, of_x in zip(xs, columns, strict=True)]
            for n, y in enumerate(leaves(output))
        ]
        jacobian = rebuild(output, [rebuild(like, parts) for parts in blocks])
        return (jacobian, aux) if has_aux else jacobian

    return transformed(f, argnums, run)


def hessian(f: Function, argnums: Argnums = 0) -> Function:
    """The function that gives the second derivatives of `f`. It is `jacfwd(jacrev(f))`."""
    return jacfwd(jacrev(f, argnums), argnums)


def _pusher(f: Function, primals: Any, has_aux: bool) -> tuple[Any, Function, Any]:
    """The output, a function from the primals' tangents to the output's, and the aux."""
    if current.mode.tracer is not None:
        return linearized(f, primals, has_aux)
    state, earlier = stream_state(), WeakSet[Any]()
    counts = [(x, x._meta.version.count) for x in Reach([("f", f)]).tensors]
    still = mapped(zeros_like, primals)
    output, _, aux = watched_jvp(f, primals, still, None, has_aux, earlier)
    written = [(x, x._data.copy()) for x, count in counts if x._meta.version.count != count]
    first = [y._data.copy() for y in leaves(output) if y.dtype.kind == "f"]

    def push(tangents: list[Tensor]) -> list[Tensor]:
        with rewound(state):  # every column must see the same dropout
            again, found, _ = watched_jvp(
                f, primals, rebuild(primals, tangents), None, has_aux, earlier
            )
        now = [y._data for y in leaves(again) if y.dtype.kind == "f"]
        if len(now) != len(first) or any(
            differ(a, b, 16 * float(np.finfo(a.dtype).eps))  # a GPU adds in any order
            for a, b in zip(first, now, strict=True)
        ):
            raise RuntimeError(
                "jacfwd calls the function once for each column, and two calls gave different "
                "results: it keeps state, or draws random numbers that are not minigrad's. Use "
                "jacrev, which calls it once."
            )
        for x, numbers in written:  # so that batch norm's averages move once
            x._data[...] = numbers
        return leaves(found)

    return output, push, aux


def _units(like: Tensor) -> Iterator[Tensor]:
    """For each element, a tensor that is 1 there and 0 elsewhere."""
    for position in range(like.size):
        unit = zeros(like.shape, like.dtype, device=like.device)
        unit._data.reshape(-1)[position] = 1
        yield unit
