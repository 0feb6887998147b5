"""`mg.linalg`: numpy.linalg, with gradients. Each function takes a matrix or a stack of them.

The arguments and the named results are NumPy's, and NumPy's own spelling, as in
`np.linalg.cholesky(x)`, records the gradient too. The decompositions need float32 or float64, and
turn integers into float64. There is no `eig`, since tensors hold no complex numbers.

A matrix that cannot be inverted or factored raises `LinAlgError`, which is NumPy's. On a GPU that
check would make the host wait, so there is no error, and the result is meaningless.

## Only one triangle is read

`cholesky`, `eigh` and `eigvalsh` read the lower triangle, as NumPy's do, or the upper one with
`upper=True` or `UPLO="U"`. The gradient is that of the function as it is computed, so it agrees
with finite differences: it is 0 in the triangle that was not read. The same holds for
`hermitian=True` in `svd`, `pinv` and `matrix_rank`.

PyTorch spreads the gradient evenly over both triangles, so its gradient is `(g + g.T) / 2` of ours.
If you build a symmetric matrix from parameters, as in `b @ b.T`, they get the same gradient either
way. If the matrix is itself the parameter, pass `(a + a.T) / 2`: then the gradient is PyTorch's,
and training keeps the matrix symmetric.

## Ties

When two eigenvalues are equal, any rotation of their vectors is as good as another. The same is
true of singular values, and of the vector of a singular value of 0 in a matrix that is not square.
A derivative that needs those vectors is 0 / 0, and its limit depends on parts of the graph that a
rule cannot see. It is then refused: the backward pass raises `LinAlgError`, or gives NaN on a GPU.

| At a tie, you differentiate | Gradient | Second derivative |
|---|---|---|
| the nuclear norm, a sum of the values, or a value that is not tied | true | true |
| another smooth function of the values, such as `log(w).sum()` | true | refused |
| vectors that are not tied, such as the top one at low rank | true | refused |
| tied vectors, as in `V f(w) V.T` or `U @ Vh` | refused | refused |

Two values count as tied when their gap is at most 2e-12 times the largest value, or 6e-6 times in
float32. Just above that gap, a gradient that uses their vectors has only about four true digits, or
two in float32. To differentiate a function of a matrix at a tie, part the eigenvalues a little:

```python
a = mg.tensor(np.eye(3), requires_grad=True)
w, v = mg.linalg.eigh((a + a.T) / 2 + np.diag([0, 1e-7, 2e-7]))
logarithm = (v * mg.log(w)) @ v.T
logarithm[0, 1].backward()  # a.grad is 0.5 at [0, 1] and at [1, 0]
```

The rule lets a tie pass when no gradient reaches its vectors or its values. If the tied values are
equal to the last bit, it does so only when none of the values is used. A tie is refused too if one
call gave a tensor's vectors and another its values. Nothing ties two tensors that merely hold the
same numbers, so compute the matrix once.

Some functions have a corner at a tie, and so no derivative: the largest eigenvalue when two are
largest, or the nuclear norm when a singular value is 0. Their gradient is then one of the
subgradients, as for `max` and `abs`.
"""

import functools
import operator
from collections import namedtuple
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary, ref

import numpy as np

from .autograd.signature import bilingual, plain_number
from .core.devices import NUMBERS, Axis, Value
from .core.tensor import Tensor
from .ops import factors, products, spectra
from .ops.elementwise import where
from .ops.linalg import inv, matmul, norm, solve
from .ops.operands import alike, as_float, operand
from .ops.products import matrix_transpose
from .ops.reduce import count, reduced_axes, with_axes
from .ops.shape import tril, triu
from .ops.ties import TIED, doubted, eye_like, mT, pairs, require_matrices, snapped

__all__ = [
    "LinAlgError",
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eigh",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]

LinAlgError = np.linalg.LinAlgError


EighResult = namedtuple("EighResult", ["eigenvalues", "eigenvectors"])
QRResult = namedtuple("QRResult", ["Q", "R"])
SlogdetResult = namedtuple("SlogdetResult", ["sign", "logabsdet"])
SVDResult = namedtuple("SVDResult", ["U", "S", "Vh"])


# Decompositions


def cholesky(a: Value, *, upper: bool = False) -> Value:
    """The L for which L @ L.T is a, from a's lower triangle. With `upper`, L.T, from its upper.

    The other triangle's gradient is 0, unlike PyTorch's: see `help(mg.linalg)`.
    """
    a = _matrices("cholesky", a, square=True)
    return mT(factors.cholesky(mT(a))) if upper else factors.cholesky(a)


def qr(a: Value, mode: str = "reduced") -> Any:
    """Q with orthonormal columns and R upper triangular, whose product is a. Mode "r" gives R.

    Mode "complete" adds extra vectors, whose gradient is as in `svd`. The gradient is refused if
    one of the first min(m, n) columns depends on those before it.
    """
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"qr's mode must be 'reduced', 'complete' or 'r', not {mode!r}.")
    a = _matrices("qr", a)
    return factors.qr(a)[1] if mode == "r" else QRResult(*factors.qr(a, mode))


def eigh(a: Value, UPLO: str = "L") -> EighResult:
    """A symmetric matrix's eigenvalues, rising, and its eigenvectors, as columns.

    Only the triangle UPLO, "L" or "U", is read, so the other's gradient is 0. A gradient through
    the vectors of equal eigenvalues is refused. `help(mg.linalg)` says why, and what to do.
    """
    return EighResult(*_with_vectors(a, *spectra.eigh(_as_lower("eigh", a, UPLO))))


def eigvalsh(a: Value, UPLO: str = "L") -> Value:
    """A symmetric matrix's eigenvalues, rising. Only the triangle UPLO, "L" or "U", is read."""
    return _values_alone(a, spectra.eigvalsh(_as_lower("eigvalsh", a, UPLO)))


def svd(
    a: Value, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """U, S and Vh, for which (U * S) @ Vh is a when `full_matrices` is False. S falls.

    A gradient through the vectors of equal singular values is refused: see `help(mg.linalg)`.

    The extra vectors of `full_matrices` are one basis of many. A result that does not depend on
    that choice has its true gradient: the projection onto them, for example, or the one null vector
    of a matrix with one more column than rows. For any other result the gradient is refused.
    """
    matrices = _matrices("svd", a, mirror=hermitian)
    if not compute_uv:
        return _values_alone(a, spectra.svdvals(matrices))
    u, s, vh = spectra.svd(matrices, bool(full_matrices))
    s, u, vh = _with_vectors(a, s, u, vh)
    return SVDResult(u, s, vh)


def svdvals(x: Value) -> Value:
    """The singular values, falling."""
    return _values_alone(x, spectra.svdvals(_matrices("svdvals", x)))


# At a tie, the rule of the vectors must know whether the values are used, and it cannot see another
# call. So these hold the latest result of each kind, by the matrix, and the second call refuses.
_VALUES: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
_VECTORS: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def _is_second(a: Value, result: Value, own: Any, other: Any) -> bool:
    if not (isinstance(a, Tensor) and result.requires_grad):
        return False
    own[a._meta] = ref(result._meta.node or result._meta)  # under capture there may be no node
    first = other.get(a._meta, lambda: None)()
    return first is not None and not getattr(first, "freed", False)


def _tied(values: Value) -> Value:
    return (snapped(pairs(values, -1), values) == 0).any(axis=-1)


def _values_alone(a: Value, values: Value) -> Value:
    second = _is_second(a, values, _VALUES, _VECTORS)
    return doubted(values, _tied(values), values, TIED) if second else values


def _with_vectors(a: Value, values: Value, *vectors: Value) -> list[Value]:
    if not _is_second(a, values, _VECTORS, _VALUES):
        return [values, *vectors]
    doubt = _tied(values).any(axis=-1)[..., None, None]
    return [values, *(doubted(v, doubt, v, TIED) for v in vectors)]


# Numbers that describe a matrix


def det(a: Value) -> Value:
    """The determinant. It has its gradient and Hessian at a singular matrix too."""
    return factors.det(_matrices("det", a, square=True))


def slogdet(a: Value) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its size, which does not overflow.

    At a singular matrix, the logarithm's gradient is refused.
    """
    return SlogdetResult(*factors.slogdet(_matrices("slogdet", a, square=True)))


def matrix_rank(
    A: Value, tol: Value = None, hermitian: bool = False, *, rtol: Value = None
) -> Value:
    """How many singular values are above `tol`, or above `rtol` times the largest."""
    if tol is not None and rtol is not None:
        raise ValueError("matrix_rank takes tol or rtol, but not both.")
    if (A := as_float(A)).ndim < 2:
        return (A != 0).any().astype(int)
    s = spectra.svdvals(_matrices("matrix_rank", A, mirror=hermitian))
    if tol is not None:
        return (s > _per_matrix(tol, s)).sum(axis=-1)
    return (s > _per_matrix(_rounding(A) if rtol is None else rtol, s) * s[..., :1]).sum(axis=-1)


@bilingual
def matrix_norm(x: Value, ord: float | str = "fro", *, keepdims: bool = False) -> Value:
    """A norm of each matrix: "fro", "nuc", 1, -1, 2, -2, inf or -inf."""
    return norm(_matrices("matrix_norm", x), ord, (-2, -1), keepdims)


@bilingual
def vector_norm(x: Value, ord: float = 2, axis: Axis = None, keepdims: bool = False) -> Value:
    """The p-norm of the elements along `axis`, or of them all, taken as one vector.

    `ord` may be any number.
    """
    x = as_float(x)
    axes = reduced_axes(x.shape, axis)
    if len(axes) == 1:
        return norm(x, ord, axes, keepdims)
    rest = [i for i in range(x.ndim) if i not in axes]
    length = count(x.shape, axes)
    out = norm(x.transpose((*rest, *axes)).reshape((*(x.shape[i] for i in rest), length)), ord, -1)
    return with_axes(out, x.shape, axes) if keepdims else out


def diagonal(x: Value, *, offset: int = 0) -> Value:
    """The diagonal of each matrix. Unlike `mg.diagonal`, it takes the last two axes."""
    return products.diagonal(operand(x), offset, -2, -1)


def trace(x: Value, *, offset: int = 0, dtype: Any = None) -> Value:
    """The sum of each matrix's diagonal. Unlike `mg.trace`, it takes the last two axes."""
    entries = diagonal(x, offset=offset)
    return entries.sum(axis=-1) if dtype is None else entries.astype(dtype).sum(-1).astype(dtype)


# Solving

_UNSET: Any = type("Unset", (), {"__repr__": lambda _: "<unset>"})()  # rtol=None has a meaning


def pinv(a: Value, rcond: Value = None, hermitian: bool = False, *, rtol: Value = _UNSET) -> Value:
    """The pseudo-inverse. Singular values up to `rcond`, or `rtol`, times the largest count as 0.

    The default is max(m, n) times the dtype's epsilon, as in PyTorch, but at least NumPy's 1e-15.

    Its first and second derivatives are true at any rank and with any cutoff. They hold the rank
    still: a singular value below the cutoff stays left out.
    """
    a = _matrices("pinv", a, mirror=hermitian)
    if rtol is _UNSET:
        rtol = max(_rounding(a), 1e-15) if rcond is None else rcond
    elif rcond is not None:
        raise ValueError("pinv takes rcond or rtol, but not both.")
    rcond = _rounding(a) if rtol is None else rtol
    if a.shape[-2] < a.shape[-1]:
        return mT(factors.pinv(mT(a), rcond)[0])
    return factors.pinv(a, rcond)[0]


def lstsq(a: Value, b: Value, rcond: float | None = None) -> tuple[Value, Value, Value, Value]:
    """The least x that minimises |a @ x - b|, its squared errors, a's rank and singular values.

    Unlike NumPy's, it takes stacks. It also returns the squared errors of every tall matrix, even
    one of low rank, so that no shape depends on the numbers. The derivatives of x are as in `pinv`.
    """
    a, b = alike(a, b)
    a, columns = _matrices("lstsq", a), b[:, None] if b.ndim == 1 else b
    if not b.ndim or columns.shape[-2] != a.shape[-2]:
        raise LinAlgError(
            f"lstsq needs a of shape (..., m, n) and b of shape (m,) or (..., m, k), but got "
            f"{a.shape} and {b.shape}."
        )
    rcond = _rounding(a) if rcond is None else plain_number("rcond", rcond)
    rcond = float(np.finfo(a.dtype).eps) if rcond < 0 else rcond
    x, s = pinv(a, rcond) @ columns, spectra.svdvals(a)
    errors = ((a @ x - columns) ** 2).sum(axis=-2)
    errors = errors if a.shape[-2] > a.shape[-1] else errors[..., :0]
    return x[..., 0] if b.ndim == 1 else x, errors, (s > rcond * s[..., :1]).sum(axis=-1), s


def solve_triangular(
    a: Value, b: Value, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Value:
    """PyTorch's: `solve`, reading one triangle of a. Unless `left`, it solves x @ a = b.

    It costs as much as `solve`.
    """
    a, b = alike(a, b)
    a = (triu if upper else tril)(_matrices("solve_triangular", a, square=True))
    a = where(eye_like(a), 1, a) if unitriangular else a
    if left:
        return solve(a, b)
    return solve(mT(a), b) if b.ndim < 2 else mT(solve(mT(a), mT(b)))


# Products


def matrix_power(a: Value, n: int) -> Value:
    """a @ a @ ..., n times, by repeated squaring. A negative n takes powers of the inverse."""
    require_matrices("matrix_power", a := operand(a), square=True)
    if not hasattr(n, "__index__"):
        raise TypeError(f"matrix_power needs a whole number as its exponent, not {n!r}.")
    if (n := operator.index(n)) < 0:
        a, n = inv(a), -n
    if n < 2:
        return a.copy() if n else where(False, a, eye_like(a))
    out = a
    for bit in f"{n:b}"[1:]:
        out = out @ out @ a if bit == "1" else out @ out
    return out


def multi_dot(arrays: Sequence[Value]) -> Value:
    """The product of matrices, in the cheapest order. The first and the last may be vectors."""
    xs = alike(*arrays)
    if len(xs) < 2 or {x.ndim for x in xs[1:-1]} - {2} or {xs[0].ndim, xs[-1].ndim} - {1, 2}:
        raise ValueError(
            "multi_dot needs two or more matrices, of which the first and the last may be "
            f"vectors, but got shapes {[x.shape for x in xs]}."
        )
    sizes = [(1, *xs[0].shape)[-2], *(x.shape[0] for x in xs[1:]), (*xs[-1].shape, 1)[1]]

    @functools.cache
    def best(i: int, j: int) -> tuple[int, int]:
        """The fewest multiplications that xs[i:j] takes, and where its last product splits it."""
        ways = (
            (best(i, k)[0] + best(k, j)[0] + sizes[i] * sizes[k] * sizes[j], k)
            for k in range(i + 1, j)
        )
        return min(ways, default=(0, i))

    return _product(xs, best, 0, len(xs))


def _product(xs: Sequence[Value], best: Any, i: int, j: int) -> Value:
    k = best(i, j)[1]
    return xs[i] if j == i + 1 else _product(xs, best, i, k) @ _product(xs, best, k, j)


@bilingual
def cross(x1: Value, x2: Value, *, axis: int = -1) -> Value:
    """The cross product of vectors of length 3, which lie along `axis`."""
    return products.cross(x1, x2, axis=axis)


@bilingual
def vecdot(x1: Value, x2: Value, *, axis: int = -1) -> Value:
    """The dot product of each pair of vectors along `axis`."""
    return products.vecdot(x1, x2, axis=axis)


def outer(x1: Value, x2: Value) -> Value:
    """x1[i] * x2[j], at [i, j]. Unlike `mg.outer`, it takes only vectors."""
    x, y = alike(x1, x2)
    if x.ndim != 1 or y.ndim != 1:
        raise ValueError(f"linalg.outer needs two vectors, but got shapes {x.shape} and {y.shape}.")
    return products.outer(x, y)


def tensordot(x1: Value, x2: Value, *, axes: Any = 2) -> Value:
    """The sum of products over x1's last `axes` axes and x2's first, or over two lists of axes."""
    return products.tensordot(x1, x2, axes)


def _matrices(name: str, a: Value, square: bool = False, mirror: bool = False) -> Value:
    """`a` as floats. With `mirror`, the symmetric matrices that have its lower triangles."""
    require_matrices(name, a := as_float(a), square or mirror)
    if a.dtype == np.float16:
        raise TypeError(f"{name} needs float32 or float64, not float16. Use a.astype('float32').")
    return tril(a) + mT(tril(a, -1)) if mirror else a


def _as_lower(name: str, a: Value, triangle: str) -> Value:
    if triangle not in ("L", "U", "l", "u"):
        raise ValueError(f"{name}'s UPLO must be 'L' or 'U', not {triangle!r}.")
    a = _matrices(name, a, square=True)
    return a if triangle in "Ll" else mT(a)


def _rounding(a: Value) -> float:
    """How small a singular value, relative to the largest, may be rounding alone."""
    return float(max(a.shape[-2:]) * np.finfo(a.dtype).eps)


def _per_matrix(limit: Value, values: Value) -> Value:
    return limit if isinstance(limit, NUMBERS) else alike(limit, values)[0][..., None]
