"""`vmap` turns a function of one sample into a function of a batch.

It writes down what the function does to the first sample, and then runs each of those ops on the
whole batch. So the core never learns of batches, and gradient ops are batched like any others.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..autograd.modes import switch
from ..autograd.sparse import SparseRows
from ..core.devices import Array, is_array, module_of
from ..core.modes import current
from ..core.tensor import Tensor, wrap
from ..nested import leaves, mapped, rebuild
from ..ops.arrange import moveaxis
from ..ops.shape import stack
from ..program.ir import ArrayType, Instruction, Variable
from .arguments import as_arrays, as_numpy_code, wants_arrays
from .batching_replay import Batch, Replay, Values, spread, zeros_for
from .batching_rules import repeated
from .batching_tracer import Sampler, Unbatchable, shape_varies


def vmap(
    func: Callable[..., Any], in_dims: Any = 0, out_dims: Any = 0, randomness: str = "error"
) -> Callable[..., Any]:
    """A function that gives what `func` would for each sample, stacked, without a Python loop.

    ```python
    gradients = vmap(grad(loss), in_dims=(None, 0, 0))(w, xs, ys)  # one for each sample
    ```

    `in_dims` says along which axis of each argument the samples lie, or None for an argument that
    they share, as they do all keyword arguments. `out_dims` says where that axis goes in each
    result, or None for a shared one. Either is one value for all, or nested as the arguments or the
    results are. If `func` draws minigrad's random numbers, `randomness` must be "different" or
    "same". Those of NumPy and Python are refused.

    Each call writes down the ops of the first sample, and then runs each on the whole batch. So an
    `if` on a sample's value is refused, and so is a change to Python's state, such as an `append`.
    Write `mg.cond` or `mg.where`, and return what you want to keep.

    The manual's reference page on transforms lists what is slow, and what is refused.
    """
    if randomness not in ("error", "different", "same"):
        raise ValueError(f"randomness must be 'error', 'different' or 'same', not {randomness!r}.")

    @functools.wraps(func, updated=())
    def batched(*args: Any, **kwargs: Any) -> Any:
        given, dims = leaves(args), _dims(in_dims, args, "in_dims")
        xs = {n: _batch(given[n], dim) for n, dim in enumerate(dims) if dim is not None}
        sizes = [len(x) for x in xs.values()]
        if len(set(sizes)) != 1:
            raise ValueError(
                f"vmap needs at least one batched argument, and the same number of samples in "
                f"each, but found {sizes}. Check in_dims."
            )

        shared = [Tensor(x) if is_array(x) and n not in xs else x for n, x in enumerate(given)]

        def call(samples: list[Any]) -> Any:
            own = dict(zip(xs, samples, strict=True))
            values = rebuild(args, [own.get(n, x) for n, x in enumerate(shared)])
            if (tracer := current.mode.tracer) is None:
                return mapped(_result, func(*values, **kwargs))
            roots = [("args", values), *kwargs.items()]
            return mapped(_result, tracer.guarded(func, roots, *values, **kwargs))

        copies = {id(xs.get(n, shared[n])): x for n, x in enumerate(given) if is_array(x)}
        mode = as_numpy_code(args, kwargs)
        like, results = mode.run(_map, call, list(xs.values()), randomness, copies)
        dims = _dims(out_dims, like, "out_dims")
        results = [_placed(x, dim, sizes[0]) for x, dim in zip(results, dims, strict=True)]
        for n, x in xs.items():
            if is_array(given[n]) and x._meta.version.count:  # the function wrote to its copy
                given[n][...] = (x if x._view is None else x._view.base)._data
        result = rebuild(like, results)
        return as_arrays(result) if wants_arrays(args, kwargs) else result

    return batched


def _map(
    call: Callable[[list[Any]], Any], xs: list[Any], randomness: str, copies: dict[int, Any]
) -> tuple[Any, list[Any]]:
    """One sample's result, for its containers, and each tensor in it for the whole batch.

    `copies` has the caller's arrays, by the id of the tensor that was made of each.
    """
    tracer, size = Sampler(randomness, xs), len(xs[0])
    block = tracer.block
    examples = [_first_sample(x._data) for x in xs]

    def trace(*samples: Any) -> tuple[Any, list[Variable]]:
        like = call(list(samples))
        return like, [tracer.variable(x) for x in leaves(like)]

    try:
        (like, outputs), finals = switch(journal=None).run(tracer.trace_call, trace, examples)
    except RuntimeError as error:
        if isinstance(error.__context__, Unbatchable) and not isinstance(error, Unbatchable):
            raise shape_varies(str(error).split()[0]) from None
        raise
    _refuse_aliased_writes(tracer, finals, copies)
    block.close_pruned(outputs + finals)
    if not size or tracer.must_loop or any(map(_is_beyond_rules, block.walk())):
        stacks = _sample_by_sample(call, xs, tracer) if size else zeros_for(outputs, 0)
        varying = spread(block, {*block.parameters, *tracer.varying})
        varying.update(outputs if tracer.draws or not size else ())
        pairs = zip(stacks, outputs, strict=True)
        return like, [Batch(x) if v in varying else x[0] for x, v in pairs]
    return like, _on_the_batch(tracer, xs, finals)[: len(outputs)]


def _first_sample(x: Array) -> Tensor:
    return wrap(x[0, ...] if len(x) else module_of(x).ones(x.shape[1:], x.dtype))


def _refuse_aliased_writes(tracer: Sampler, finals: list[Variable], copies: dict[int, Any]) -> None:
    """Each sample is traced as a copy, so a write to it would not show through another name."""
    tensors = [*tracer.batches, *(x for x in tracer.closed_over.values() if isinstance(x, Tensor))]
    for n, (parameter, final) in enumerate(zip(tracer.block.parameters, finals, strict=True)):
        if final is not parameter:
            others = [copies.get(id(x), x._data) for x in tensors]
            written = others.pop(n)
            xp = module_of(written)
            if any(module_of(x) is xp and xp.shares_memory(written, x) for x in others):
                raise Unbatchable(
                    "Under vmap, the function writes to a batched argument that shares memory with "
                    "another tensor that it uses. Pass a .clone(), or write x = x + 1."
                )


def _on_the_batch(tracer: Sampler, xs: list[Any], finals: list[Variable]) -> list[Any]:
    """Replay the ops. `finals` are the inputs' variables after the function's writes to them."""
    block = tracer.block
    values: Values = {}
    for variable in block.free:
        if variable in tracer.constants:  # made anew, so that a tracer around takes it for one too
            values[variable] = Tensor(tracer.constants[variable]._data)
        elif variable in tracer.closed_over:
            values[variable] = tracer.closed_over[variable]
        else:
            raise Unbatchable(
                "Under vmap, a tensor made inside a branch or a loop was used outside it. Return "
                "it from the block."
            )
    inputs = list(zip(xs, block.parameters, finals, strict=True))
    for x, parameter, final in inputs:  # an op may save the value from before a write, so copy it
        values[parameter] = Batch(x if final is parameter else x.clone())
    replay = Replay(len(xs[0]), tracer.randomness == "different")
    results = replay.run(block, values)
    for (x, parameter, final), value in zip(inputs, results[-len(xs) :], strict=True):
        if final is not parameter:
            recorded = current.mode.grad_enabled and final not in tracer.leaves
            switch(grad_enabled=recorded).run(x.copy_, replay.full(value))
    return results


def _is_beyond_rules(instruction: Instruction) -> bool:
    """Whether it is no op, or works on tensor arrays, as the gradient of a loop does."""
    variables = instruction.inputs + instruction.outputs if instruction.blocks else ()
    return "." in instruction.name or any(isinstance(v.type, ArrayType) for v in variables)


def _sample_by_sample(call: Callable[[list[Any]], Any], xs: list[Any], tracer: Sampler) -> Any:
    if tracer.draws and tracer.randomness == "same":
        raise Unbatchable(
            "vmap must call this function once for each sample, so it cannot give them all the "
            "same random numbers. Draw them before vmap, and pass them in with in_dims=None."
        )
    samples = [leaves(call([x[i, ...] for x in xs])) for i in range(len(xs[0]))]
    if len({tuple(x.shape for x in results) for results in samples}) > 1:
        raise shape_varies("this function")
    return [stack(results) for results in zip(*samples, strict=True)]


def _dims(dims: Any, values: Any, name: str) -> list[int | None]:
    """An axis or None for each leaf of `values`. One value stands for a whole container."""
    if dims is None or type(dims) is int:
        return [dims] * len(leaves(values))
    if isinstance(dims, dict) and isinstance(values, dict) and dims.keys() == values.keys():
        return [dim for key in values for dim in _dims(dims[key], values[key], name)]
    items = [values] if name == "out_dims" and isinstance(values, Tensor) else values
    if all(isinstance(x, (tuple, list)) for x in (dims, items)) and len(dims) == len(items):
        return [dim for pair in zip(dims, items, strict=True) for dim in _dims(*pair, name)]
    found = rebuild(values, [type(x).__name__ for x in leaves(values)])
    raise ValueError(
        f"vmap's {name} must be an integer, None, or those in the same containers as the values. "
        f"{dims!r} does not fit {found}."
    )


def _batch(x: Any, dim: int) -> Any:
    """The argument as a tensor, with its samples along the first axis."""
    if not (isinstance(x, Tensor) or is_array(x)):
        raise ValueError(
            f"vmap cannot batch a {type(x).__name__}. Pass a tensor or an array, or give this "
            "argument None in in_dims."
        )
    if not -x.ndim <= dim < x.ndim:
        raise ValueError(
            f"vmap's in_dims asks for axis {dim} of an argument of shape {x.shape}. For an "
            "argument that all samples share, give None."
        )
    x = x if isinstance(x, Tensor) else Tensor(x)
    return moveaxis(x, dim, 0) if dim else x


def _result(x: Any) -> Tensor:
    x = Tensor(x) if is_array(x) or isinstance(x, np.generic) else x
    x = x.to_dense() if isinstance(x, SparseRows) else x
    if not isinstance(x, Tensor):
        raise ValueError(
            f"Under vmap, the function must return tensors, alone or in tuples, lists and dicts, "
            f"but it returned a {type(x).__name__}."
        )
    return x


def _placed(value: Any, dim: int | None, size: int) -> Any:
    """A result with its samples along axis `dim`."""
    if dim is None:
        if isinstance(value, Batch):
            raise ValueError(
                "vmap's out_dims is None for a result that may differ between the samples. Give "
                "it an axis."
            )
        return value
    x = value.all if isinstance(value, Batch) else repeated(value, size)
    if not -x.ndim <= dim < x.ndim:
        raise ValueError(f"vmap's out_dims asks for axis {dim} of a result with {x.ndim} axes.")
    x = moveaxis(x, 0, dim) if dim else x
    return x if x._view is None else x.clone()  # a rule may give a view where its op gives a copy
