"""The nodes that conditional blocks, tensor arrays and modules' hooks leave in the graph.

They compute nothing. Most are there so that what a block was given, but did not use, gets a
gradient of zeros and not none at all, as in Paddle's conditional_block_grad.
"""

from collections.abc import Callable

from ..autograd.define import define_copy, define_op
from ..autograd.sparse import ZEROS
from ..core.devices import Array, ArrayModule, Shape, Value


@define_copy
def block_exit(xp: ArrayModule, *xs: Array, count: int) -> list[Array]:
    """The first `count` of xs are a block's results, and pass through. The rest went into it."""
    return [x.copy() for x in xs[:count]]


@block_exit.rule("xs")
def block_exit_xs(g: list[Value], xs_shape: list[Shape], count: int) -> list[Value]:
    return g + [ZEROS] * (len(xs_shape) - count)


# Zeros for an unused result would flow into the block, where 0 * inf is NaN.
block_exit.fills_zeros = False


@define_copy
def array_write(xp: ArrayModule, x: Array, *, array: int, slot: int) -> Array:
    return x.copy()


@array_write.rule("x")
def array_write_x(g: Value) -> Value:
    return g


@define_copy
def array_read(xp: ArrayModule, x: Array, *blocks: Array, array: int, slot: int) -> Array:
    """`blocks` stand for the blocks that this array came out of."""
    return x.copy()


@array_read.rule("x")
def array_read_x(g: Value) -> Value:
    return g


@define_op
def array_slots(xp: ArrayModule, *slots: Array, array: int) -> Array:
    """A scalar that stands for all of an array's slots, so that a block needs one edge to them."""
    return xp.zeros(())


@array_read.rule("blocks")
def array_read_blocks(g: Value, blocks_shape: list[Shape]) -> list[Value]:
    return [ZEROS] * len(blocks_shape)


@array_slots.rule("slots")
def array_slots_slots(g: Value, slots_shape: list[Shape]) -> list[Value]:
    return [ZEROS] * len(slots_shape)


@define_copy
def hooked(xp: ArrayModule, *xs: Array, hook: Callable[..., list[Value]]) -> list[Array]:
    """Copies of the tensors. Their gradients pass through `hook` on the way back."""
    return [x.copy() for x in xs]


@hooked.rule("xs")
def hooked_xs(g: list[Value], hook: Callable[..., list[Value]]) -> list[Value]:
    return hook(g)


hooked.fills_zeros = False
