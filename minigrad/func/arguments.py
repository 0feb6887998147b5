"""What every transform does on the way in and out: pick the arguments, and convert arrays."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ..autograd.convert import differentiating
from ..autograd.modes import switch
from ..core.devices import NUMBERS, Array, is_array, module_of
from ..core.modes import current
from ..core.tensor import Tensor
from ..nested import aligned, leaves, mapped, outline, rebuild

Function: TypeAlias = Callable[..., Any]
Argnums: TypeAlias = int | tuple[int, ...]


def inside_transform() -> bool:
    return current.mode.transform_began is not None or current.mode.tracer is not None


def call(f: Function, like: Any, xs: Sequence[Tensor], has_aux: bool) -> tuple[Any, Any]:
    """Call the user's function on `xs`, laid out like `like`. Return its output and its aux."""
    taken_out: list[Tensor] = []
    result = differentiating(xs, taken_out=taken_out).run(f, *rebuild(like, xs))
    if has_aux and not (isinstance(result, tuple) and len(result) == 2):
        raise TypeError("With has_aux=True, the function must return a tuple (output, aux).")
    output, aux = result if has_aux else (result, None)
    if taken_out and not all(isinstance(y, Tensor) for y in leaves(output)):
        raise TypeError(
            "The function returned a plain number or array, which has no gradient. Leave out "
            "float(), .item() or .data, and return the tensor."
        )
    return mapped(_output, output), aux


def _output(y: Any) -> Tensor:
    if not (isinstance(y, (Tensor, *NUMBERS)) or is_array(y)):
        raise TypeError(
            f"The function must return tensors, and it returned a {type(y).__name__}. To return "
            "something else as well, return (output, aux) and pass has_aux=True."
        )
    return y if isinstance(y, Tensor) else Tensor(y)


def float_tensors(values: Any) -> list[Tensor]:
    """The leaves of the arguments to differentiate."""
    tensors = []
    for x in leaves(values):
        if not (isinstance(x, (Tensor, *NUMBERS)) or is_array(x)):
            raise TypeError(
                f"A {type(x).__name__} cannot be differentiated. Pass tensors, arrays or numbers, "
                "alone or in lists, tuples and dicts. For a module, use func.functional_call."
            )
        tensors.append(x if isinstance(x, Tensor) else Tensor(float(x) if type(x) is int else x))
        if tensors[-1].dtype.kind != "f":
            raise TypeError(
                f"Only floats can be differentiated, and this argument is {tensors[-1].dtype}. "
                "Convert it with .astype(float), or leave it out of argnums."
            )
    if not tensors:
        raise ValueError("There is nothing to differentiate: the arguments hold no tensor.")
    return tensors


def matching(vectors: Any, values: Any, tensors: list[Tensor], what: str) -> list[Tensor]:
    """One of `vectors` for each of `tensors`, the leaves of `values`, with its shape and dtype."""
    if outline(vectors) != outline(values):
        wanted, given = (str(outline(each)).replace("None", "x") for each in (values, vectors))
        raise TypeError(
            f"The {what}s must be laid out like their values, as {wanted} with an x for each "
            f"tensor or array, and not as {given}. A list counts as several of them, so make a "
            "list of numbers into an array."
        )
    result = []
    for v, x in zip(leaves(aligned(vectors, values)), tensors, strict=True):
        v = v if isinstance(v, Tensor) else Tensor(v, dtype=x.dtype, device=x.device)
        if v._meta.shape != x._meta.shape:
            raise ValueError(f"A {what} has shape {v.shape}, but its value has shape {x.shape}.")
        result.append(v.to(x))
    return result


def differ(a: Array, b: Array, tolerance: float) -> bool:
    """Whether their finite numbers are further apart than this share of the largest in `a`."""
    if a.shape != b.shape:
        return True
    xp = module_of(a)
    finite = xp.isfinite(a) & xp.isfinite(b)
    a, b = a[finite], b[finite]
    return bool(a.size and abs(a - b).max() > tolerance * abs(a).max() + xp.finfo(a.dtype).tiny)


def of_chosen(
    f: Function, argnums: Argnums, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Function, Any]:
    """`f` as a function of one argument, which holds those at `argnums`, and that argument."""
    numbers = argnums if isinstance(argnums, tuple) else (argnums,)
    if not numbers or not all(type(n) is int for n in numbers):
        raise TypeError(f"argnums must be an int or a tuple of ints, not {argnums!r}.")
    if not all(-len(args) <= n < len(args) for n in numbers):
        raise ValueError(f"argnums is {argnums}, but there are {len(args)} positional arguments.")
    positions = [n % len(args) for n in numbers]
    if len(set(positions)) < len(positions):
        raise ValueError(f"argnums is {argnums}, which names an argument twice.")

    def partial(chosen: Any) -> Any:
        new = dict(zip(positions, chosen if isinstance(argnums, tuple) else [chosen], strict=True))
        return f(*[new.get(at, arg) for at, arg in enumerate(args)], **kwargs)

    chosen = tuple(args[at] for at in positions)
    return partial, chosen if isinstance(argnums, tuple) else chosen[0]


def wants_arrays(*arguments: Any) -> bool:
    """Arrays alone give arrays, unless an outer transform has to follow the result."""
    return not inside_transform() and not any(isinstance(x, Tensor) for x in leaves(arguments))


def each_tensor(change: Callable[[Tensor], Any], value: Any) -> Any:
    return mapped(lambda x: change(x) if isinstance(x, Tensor) else x, value)


def as_arrays(value: Any) -> Any:
    """As in NumPy, a result with no axes is a number. One that needs a gradient stays a tensor."""
    return each_tensor(lambda x: x if x.requires_grad else x._data.copy()[()], value)


def in_kind(arguments: Any, run: Callable[[], Any]) -> Any:
    """`run()`, for a transform that got these arguments. Given arrays, it acts as NumPy would."""
    return as_arrays(as_numpy_code(arguments).run(run)) if wants_arrays(arguments) else run()


def as_numpy_code(*arguments: Any) -> switch:
    given = wants_arrays(arguments) and any(map(is_array, leaves(arguments)))
    return switch(numpy_code=given or current.mode.numpy_code)


def transformed(f: Function, argnums: Argnums, run: Callable[[Function, Any], Any]) -> Function:
    """A function with the arguments of `f`, which returns `run(f, the chosen arguments)`."""
    if not callable(f):
        raise TypeError(f"A transform takes a function, not a {type(f).__name__}: grad(f)(x).")

    @functools.wraps(f, updated=())
    def function(*args: Any, **kwargs: Any) -> Any:
        return in_kind((args, kwargs), lambda: run(*of_chosen(f, argnums, args, kwargs)))

    return function
