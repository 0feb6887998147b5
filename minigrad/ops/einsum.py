"""Einstein summation, whose gradient is another: swap an input's letters with the output's.

The forward function joins its operands two at a time, each time with one stack of matrix
products, so that BLAS does the work.
"""

import itertools
import math
import re
from collections.abc import Sequence

import numpy as np

from ..autograd.define import define_product
from ..core.devices import Array, ArrayModule, Shape, Value, module_of
from ..core.tensor import unwrap
from .elementwise import where
from .operands import operand
from .shape import broadcast_to, read_only

__all__ = ["einsum"]

LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"


@define_product(name="einsum")
def einsum_op(xp: ArrayModule, *xs: Array, subscripts: str) -> Array:
    terms, output = _parts(subscripts)
    dtype = xp.result_type(*xs)
    arrays = [xp.asarray(x, dtype) for x in xs]
    sizes = _sizes(terms, [x.shape for x in arrays])
    pending = []
    for term, x in zip(terms, arrays, strict=True):  # without its axes of length 1, none broadcasts
        letters = "".join(c for c, n in zip(term, x.shape, strict=True) if n != 1)
        pending.append((letters, x.reshape(tuple(sizes[c] for c in letters))))
    while len(pending) > 1:
        _join_a_pair(xp, pending, output, sizes)
    term, x = pending[0]
    out = xp.asarray(xp.einsum(f"{term}->{''.join(c for c in output if c in term)}", x))
    out = out.reshape(tuple(sizes[c] for c in output))
    return out.copy() if len(xs) == 1 else out  # a transpose or a diagonal is a view


@einsum_op.rule("xs")
def einsum_xs(g: Value, xs: list[Value], xs_shape: list[Shape], subscripts: str) -> list[Value]:
    terms, output = _parts(subscripts)
    gradients = []
    for i, term in enumerate(terms):
        others = ",".join([output, *terms[:i], *terms[i + 1 :]])
        known = "".join(c for c in dict.fromkeys(term) if c in others)
        part = einsum_op(g, *xs[:i], *xs[i + 1 :], subscripts=f"{others}->{known}")
        gradients.append(_spread(part, known, term, xs_shape[i]))
    return gradients


def einsum(subscripts: str, *operands: Value, optimize: object = True) -> Value:
    """NumPy's einsum, as in `einsum("...ij,...jk->...ik", a, b)`. It always optimizes.

    The subscripts must be a string. Where NumPy's gives a view, as for "ii->i", this gives a
    read-only copy.
    """
    subscripts = _spelled_out(subscripts, [operand(x).ndim for x in operands])
    (first, *others), output = _parts(subscripts)
    result = einsum_op(*operands, subscripts=subscripts)
    return result if others or set(first) != set(output) else read_only(result)


def _spread(part: Value, known: str, term: str, shape: Shape) -> Value:
    """Repeat a gradient along the letters that were summed; put it on the repeats' diagonal."""
    sizes = dict(zip(known, part.shape, strict=True))
    part = part.reshape(tuple(sizes.pop(c, 1) for c in term))
    for axis, c in enumerate(term):
        if term.index(c) != axis:
            square = [n if i in (term.index(c), axis) else 1 for i, n in enumerate(shape)]
            diagonal = module_of(unwrap(part)).eye(shape[axis], dtype=bool)
            part = where(diagonal.reshape(square), part, 0)
    full = np.broadcast_shapes(part.shape, shape)
    return part if part.shape == full else broadcast_to(part, full)


def _join_a_pair(
    xp: ArrayModule, pending: list[tuple[str, Array]], output: str, sizes: dict[str, int]
) -> None:
    """Replace two operands with their product, choosing the two whose product is smallest."""

    def size(letters: Sequence[str]) -> int:
        return math.prod(sizes[c] for c in letters)

    def kept(pair: tuple[int, int]) -> list[str]:
        needed = output + "".join(term for i, (term, _) in enumerate(pending) if i not in pair)
        return [c for c in dict.fromkeys(pending[pair[0]][0] + pending[pair[1]][0]) if c in needed]

    def stacked(term: str, x: Array, *groups: list[str]) -> Array:
        x = xp.asarray(xp.einsum(f"{term}->{''.join(itertools.chain(*groups))}", x))
        return x.reshape(tuple(map(size, groups)))

    i, j = min(itertools.combinations(range(len(pending)), 2), key=lambda pair: size(kept(pair)))
    keep = kept((i, j))
    (right, y), (left, x) = pending.pop(j), pending.pop(i)
    batch = [c for c in keep if c in left and c in right]
    rows, columns = [c for c in keep if c not in right], [c for c in keep if c not in left]
    summed = [c for c in dict.fromkeys(left) if c in right and c not in keep]
    x, y = stacked(left, x, batch, rows, summed), stacked(right, y, batch, summed, columns)
    letters = "".join(batch + rows + columns)
    pending.append((letters, (x @ y if summed else x * y).reshape([sizes[c] for c in letters])))


def _parts(subscripts: str) -> tuple[list[str], str]:
    inputs, _, output = subscripts.partition("->")
    return inputs.split(","), output


def _sizes(terms: list[str], shapes: list[Shape]) -> dict[str, int]:
    """Each letter's length. One of 1 broadcasts between operands, but not along a diagonal."""
    sizes: dict[str, int] = {}
    for term, shape in zip(terms, shapes, strict=True):
        for c, n in zip(term, shape, strict=True):
            if n != shape[term.index(c)] or (n != 1 and sizes.get(c, 1) not in (1, n)):
                raise ValueError(
                    f"einsum found two lengths for {c!r} in {','.join(terms)}: the operands have "
                    f"shapes {', '.join(map(str, shapes))}."
                )
            sizes[c] = sizes.get(c, 1) if n == 1 else n
    return sizes


def _spelled_out(subscripts: str, ndims: list[int]) -> str:
    """The same subscripts with a letter for every axis, and with their output."""
    word = r"[a-zA-Z]*(\.\.\.[a-zA-Z]*)?"
    text = subscripts.replace(" ", "") if isinstance(subscripts, str) else "?"
    if not re.fullmatch(rf"{word}(,{word})*(->{word})?", text):
        raise ValueError(f"einsum needs subscripts such as 'ij,jk->ik' first, not {subscripts!r}.")
    terms, output = _parts(text)
    extra = [ndim - len(term.replace("...", "")) for term, ndim in zip(terms, ndims, strict=False)]
    if len(terms) != len(ndims) or any(
        n < 0 or (n > 0 and "..." not in term) for term, n in zip(terms, extra, strict=True)
    ):
        raise ValueError(
            f"einsum's {subscripts!r} needs one term for each operand and one letter for each "
            f"axis, but the operands have {ndims} axes."
        )
    dots = "".join(c for c in LETTERS if c not in text)[: max(extra)]
    if len(dots) < max(extra):
        raise ValueError("einsum can name at most 52 axes. Split the product into two.")
    if "->" not in text:
        output = "..." + "".join(sorted(c for c in text if c.isalpha() and text.count(c) == 1))
    elif dots and "..." not in output:
        raise ValueError(f"In {subscripts!r}, the output needs a '...' too.")
    terms = [t.replace("...", dots[len(dots) - n :]) for t, n in zip(terms, extra, strict=True)]
    inputs, output = ",".join(terms), output.replace("...", dots)
    if len(set(output)) < len(output) or not set(output) <= set(inputs):
        raise ValueError(f"In {subscripts!r}, each output letter must come once, from an input.")
    return f"{inputs}->{output}"
