"""How each op runs on a whole batch at once.

A batched operand has one more axis than the op saw, in front. A rule gets the op's `OpCall`, and
returns the results with that axis in front too. Where it returns None, and for an op that has no
rule, the op runs once for each sample. These are the batching rules of JAX and functorch.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..autograd.define import Kind
from ..autograd.index import ARRAY
from ..core.devices import Shape
from ..core.modes import current
from ..core.op import Op
from ..core.tensor import Tensor
from ..ops.arrange import moveaxis
from ..ops.einsum import LETTERS
from ..ops.elementwise import where
from ..ops.operands import count_to
from ..ops.reduce import reduced_axes
from ..ops.shape import broadcast_to


@dataclass(slots=True)
class OpCall:
    op: Op
    xs: list[Any]  # the operands
    batched: list[bool]  # which of them have the batch axis
    settings: dict[str, Any]
    size: int  # of the batch
    shape: Shape  # of one sample's first result

    def run(self, *xs: Any, **changed: Any) -> Any:
        return current.mode.apply(self.op, xs or self.xs, self.settings | changed)

    def sample(self, i: int) -> Shape:
        """The shape that operand i has for one sample."""
        return tuple(getattr(self.xs[i], "shape", ())[self.batched[i] :])

    def full(self, i: int) -> Any:
        """Operand i with the batch axis, repeated along it if need be."""
        x = self.xs[i]
        return x if self.batched[i] or not isinstance(x, Tensor) else repeated(x, self.size)

    def padded(self, i: int, ndim: int) -> Any:
        """Operand i, ready to broadcast against batches whose samples have `ndim` axes."""
        x = self.xs[i]
        if not self.batched[i] or x.ndim == ndim + 1:
            return x
        return x.reshape((self.size, *((1,) * ndim + self.sample(i))[x.ndim - 1 :]))

    def axis(self, axis: int) -> int:
        return axis + (axis >= 0)

    def shaped(self, result: Tensor) -> Tensor:
        return reshaped(result, (self.size, *self.shape))


def repeated(x: Tensor, size: int) -> Any:
    return broadcast_to(x, (size, *x.shape))


def reshaped(x: Any, shape: Shape) -> Any:
    return x if x.shape == shape else x.reshape(shape)


Rule = Callable[[OpCall], Any]
RULES: dict[str, Rule] = {}


def rule(names: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return register


def rule_of(op: Any) -> Rule | None:
    if op.kind is Kind.ELEMENTWISE:
        return elementwise
    return RULES.get(op.name) if op.builtin else None


@rule("to")
def elementwise(c: OpCall) -> Any:
    return c.run(*[c.padded(i, len(c.shape)) for i in range(len(c.xs))])


@rule("""inv det slogdet cofactors cholesky qr eigh eigvalsh svd svdvals nuclear_norm stein
    with_eigenvalues with_singular_values unrecorded_write""")
def on_stacks(c: OpCall) -> Any:
    """These take any number of leading axes already."""
    return c.run(*map(c.full, range(len(c.xs))))


rule("tril triu")(lambda c: c.run() if len(c.sample(0)) > 1 else None)
rule("cumprod")(lambda c: c.run(c.xs[0].swapaxes(0, 1)).swapaxes(0, 1))  # it runs down axis 0
rule("pinv")(lambda c: None if c.batched[1] else c.run())
rule("detach")(lambda c: c.xs[0].detach())


# Axes and shapes


@rule("sum mean prod var std max min any all logsumexp norm softmax log_softmax normalize")
def over_axes(c: OpCall) -> Any:
    axes = reduced_axes(c.sample(0), c.settings["axis"])
    return c.run(axis=tuple([axis + 1 for axis in axes]))


@rule("argmax argmin cumsum argsort")
def along_one_axis(c: OpCall) -> Any:
    if c.settings["axis"] is None or not c.sample(0):
        return c.shaped(c.run(c.xs[0].reshape(c.size, -1), axis=1))
    return c.run(axis=c.axis(c.settings["axis"]))


@rule("concatenate stack split take_along_axis")
def joining(c: OpCall) -> Any:
    if all(isinstance(x, Tensor) for x in c.xs):
        return c.run(*map(c.full, range(len(c.xs))), axis=c.axis(c.settings["axis"]))


@rule("transpose")
def transpose(c: OpCall) -> Any:
    axes = c.settings["axes"]
    axes = range(len(c.shape))[::-1] if axes is None else reduced_axes(c.shape, axes)
    return c.run(axes=(0, *[axis + 1 for axis in axes]))


rule("reshape squeeze expand_dims ravel")(lambda c: c.shaped(c.xs[0]))
rule("flatten")(lambda c: c.shaped(c.xs[0].clone()))
rule("swapaxes")(lambda c: c.run(**{name: c.axis(axis) for name, axis in c.settings.items()}))
rule("broadcast_to")(lambda c: c.run(c.padded(0, len(c.shape)), shape=(c.size, *c.shape)))
rule("pad")(lambda c: c.run(widths=((0, 0), *c.settings["widths"])))


# Indexing


@rule("index gather put add_at")
def indexing(c: OpCall) -> Any:
    """The samples' numbers become one more index array, in front of the others."""
    pattern, writes = c.settings["pattern"], c.op.name in ("put", "add_at")
    places = range(1 + writes, len(c.xs))
    if any(c.xs[i].dtype == bool for i in places):
        return None
    picking = [n for n, item in enumerate(pattern) if item == ARRAY or type(item) is int]
    picked = max((len(c.sample(i)) for i in places), default=0)  # the arrays make so many axes
    ndim = len(c.sample(0)) - len(picking) + pattern.count(None) + picked
    if not places:
        values = [c.padded(1, ndim)] if writes else []
        return c.run(c.full(0), *values, pattern=(slice(None), *pattern))

    # NumPy puts those axes first. For one sample, it leaves them where the arrays stand together.
    start = picking[0] if picking[-1] - picking[0] < len(picking) else 0
    if ... in pattern[:start]:
        start = ndim - picked - (len(pattern) - picking[-1] - 1)
    ours, theirs = range(1, 1 + picked), range(1 + start, 1 + start + picked)
    x = c.full(0) if writes or c.batched[0] else c.xs[0][None]
    samples = count_to(len(x), x).reshape((-1,) + (1,) * picked)
    indices = [samples, *[c.padded(i, picked) for i in places]]
    if not writes:
        result = c.run(x, *indices, pattern=(ARRAY, *pattern))
        return moveaxis(result, ours, theirs) if start else result
    values = c.xs[1]
    if isinstance(values, Tensor):
        shape = ((1,) * ndim + c.sample(1))[len(c.sample(1)) :]
        values = moveaxis(values.reshape((c.size if c.batched[1] else 1, *shape)), theirs, ours)
    return c.run(x, values, *indices, pattern=(ARRAY, *pattern))


@rule("embedding padded_embedding")
def embedding(c: OpCall) -> Any:
    return None if c.batched[0] else c.run()


# Products


def _product(x: Tensor, y: Tensor) -> Any:
    """x @ y. NumPy multiplies a stack one matrix at a time, so avoid one where that is possible."""
    if x.shape[-1] == 1:
        return x * y
    if y.ndim == 2 and x.ndim > 2 and x.size:
        return x.reshape(-1, x.shape[-1]) @ y
    return x @ y


def _matrices(c: OpCall, column: bool) -> list[Any]:
    """The two operands as stacks of matrices that broadcast against each other."""
    left, right = c.sample(0), c.sample(1)
    shapes = [(1, *left) if len(left) == 1 else left, (*right, 1) if column else right]
    ndim = max(map(len, shapes))
    return [
        reshaped(x, (c.size, *(1,) * (ndim - len(shape)), *shape) if batched else shape)
        for x, batched, shape in zip(c.xs, c.batched, shapes, strict=True)
    ]


@rule("matmul")
def matmul(c: OpCall) -> Any:
    (x, y), ndims = c.xs, (len(c.sample(0)), len(c.sample(1)))
    if ndims == (1, 2) and not c.batched[1]:
        return c.run()
    if ndims == (2, 1) and not c.batched[0]:
        return y @ x.T
    return c.shaped(_product(*_matrices(c, ndims[1] == 1)))


rule("solve")(lambda c: c.shaped(c.run(*_matrices(c, len(c.sample(1)) == 1))))


@rule("einsum")
def einsum(c: OpCall) -> Any:
    inputs, output = c.settings["subscripts"].split("->")
    new = next(letter for letter in LETTERS if letter not in inputs)
    terms = [new * b + term for b, term in zip(c.batched, inputs.split(","), strict=True)]
    return c.run(subscripts=f"{','.join(terms)}->{new}{output}")


# Layers and losses


@rule("linear")
def linear(c: OpCall) -> Any:
    if not any(c.batched[1:]):
        return c.run()
    out = c.shaped(c.full(0).reshape(c.size, -1, c.sample(1)[1]) @ c.xs[1].swapaxes(-1, -2))
    return out + c.padded(2, len(c.shape)) if c.sample(2) else out


def _merged(c: OpCall, i: int) -> Any:
    """Operand i has a batch axis of its own. Make one of the two."""
    first, *rest = c.sample(i)
    return c.full(i).reshape((c.size * first, *rest))


@rule("unfold fold max_pool2d pool_winners")
def on_images(c: OpCall) -> Any:
    shape = {"shape": (c.size * c.shape[0], *c.shape[1:])} if c.op.name == "fold" else {}
    return c.shaped(c.run(*[_merged(c, i) for i in range(len(c.xs))], **shape))


@rule("conv2d")
def conv2d(c: OpCall) -> Any:
    if not any(c.batched[1:]):
        return c.shaped(c.run(_merged(c, 0), *c.xs[1:]))
    # With filters of its own, each sample is a group of channels.
    images, channels, *area = c.sample(0)
    x = c.full(0).swapaxes(0, 1).reshape((images, c.size * channels, *area))
    out = c.run(x, _merged(c, 1), _merged(c, 2) if c.sample(2) else 0)
    return out.reshape((images, c.size, *c.shape[1:])).swapaxes(0, 1)


def _totals(c: OpCall, losses: Any, mean: bool) -> Any:
    if c.settings.get("reduction", "none") == "none":
        return c.shaped(losses)
    rows = losses.reshape(c.size, -1)
    return rows.mean(axis=1) if mean else rows.sum(axis=1)


@rule("mse_loss binary_cross_entropy_with_logits binary_cross_entropy")
def elementwise_loss(c: OpCall) -> Any:
    others = [c.padded(i, len(c.sample(0))) for i in range(1, len(c.xs))]
    losses = c.run(c.full(0), *others, **dict.fromkeys(c.settings, "none"))
    return _totals(c, losses, c.settings.get("reduction") == "mean")


@rule("cross_entropy nll_loss soft_cross_entropy")
def class_loss(c: OpCall) -> Any:
    xs = [_merged(c, i) if len(c.sample(0)) > 1 else c.full(i) for i in (0, 1)]
    if not c.settings:
        return c.shaped(c.run(*xs))
    totals = _totals(c, c.run(*xs, reduction="none"), mean=False)
    if c.settings["reduction"] != "mean":
        return totals
    counted = (xs[1] != c.settings["ignore_index"]).reshape(c.size, -1).sum(axis=1)
    return where(
        counted == 0, float("nan"), totals / where(counted, counted, 1).astype(totals.dtype)
    )


@rule("one_hot")
def one_hot(c: OpCall) -> Any:
    if len(c.shape) == 1:
        return c.run(shape=(c.size, *c.shape))
    return c.shaped(c.run(_merged(c, 0), shape=(c.size * c.shape[0], *c.shape[1:])))


# Random numbers, with a draw for each sample

rule("rand randn randint")(lambda c: c.run(shape=(c.size, *c.shape)))
