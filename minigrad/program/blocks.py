"""`cond` and `while_loop` under capture: each function is traced once, into a sub-block.

So one program takes either branch, and any number of turns, as its inputs decide. A block
is traced once, however often it will run, so it is guarded against changes to Python's state.
"""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any

from ..autograd.modes import switch
from ..control_flow import check_condition, next_state
from ..core.devices import NUMBERS, is_array
from ..core.modes import current
from ..core.tensor import Tensor, unwrap
from ..nested import aligned, leaves, mapped, outline, rebuild
from ..tensor_array import TensorArray
from .captured import CapturedArray, inside, may_be_outdated, merged
from .ir import ArrayType, Block, TensorType, Variable
from .tracer import Tracer


def cond(
    tracer: Tracer, pred: Tensor, true_fn: Any, false_fn: Any, operands: tuple[Any, ...]
) -> Any:
    operands = _with_captured_arrays(tracer, operands)
    condition, taken = tracer.variable(pred), bool(pred._data.item())
    # The operands are listed so that one which neither arm uses still gets its zeros.
    listed = [tracer.variable(x) for x in leaves(operands) if isinstance(x, (Tensor, TensorArray))]
    lent = {x: x.variable for x in leaves(operands) if isinstance(x, CapturedArray)}
    arms: list[Block] = []
    results, variables, ends = [], [], []
    like: Any = None  # the result has the first arm's containers
    for function, runs in ((true_fn, taken), (false_fn, not taken)):
        with _sub_block(tracer, [], runs, lent) as arm:
            result = _with_captured_arrays(tracer, tracer.guarded(function, [], *operands))
            like = like if arms else result
            results.append(_matched(result, like, "both arms of a cond must return"))
            variables.append([as_variable(tracer, x, pred.device) for x in results[-1]])
            ends.append({array: array._variable for array in lent})
        arms.append(arm)

    # An array that an arm wrote to must come out of the block, even if the arms do not return it.
    choices = list(zip(*results, strict=True))
    written = [array for array in lent if any(end[array] is not lent[array] for end in ends)]
    unreturned = [x for x in written if not any(a is x and b is x for a, b in choices)]
    for arm, returned, end in zip(arms, variables, ends, strict=True):
        arm.close(returned + [end[array] for array in unreturned])
    kinds = [merged(a.type, b.type) for a, b in zip(arms[0].results, arms[1].results, strict=True)]
    # no_grad cuts the tensors that a cond returns, but not what its arrays held before.
    has_arrays = any(isinstance(kind, ArrayType) for kind in kinds)
    with switch(grad_enabled=current.mode.grad_enabled or has_arrays):
        outputs = tracer.emit("cond", [condition, *listed], kinds, *arms)
    values = _values(tracer, outputs, choices + [(array, array) for array in unreturned], written)
    if has_arrays and not current.mode.grad_enabled:
        values = [x.clone() if isinstance(x, Tensor) else x for x in values]
    return _filled(like, values)


def while_loop(
    tracer: Tracer, cond_fn: Callable[..., Any], body_fn: Callable[..., Any], state: tuple[Any, ...]
) -> tuple[Any, ...]:
    state = _with_captured_arrays(tracer, state)
    given = [x for x in leaves(state) if x is not None]
    kinds = [x._element if isinstance(x, CapturedArray) else x for x in given]
    device = next((x.device for x in kinds if isinstance(x, (Tensor, TensorType))), "cpu")
    initial = [as_variable(tracer, x, device) for x in given]
    names = parameter_names(body_fn, len(initial)) if len(initial) == len(state) else []
    parameters = [tracer.fresh(v.type, name) for v, name in zip_longest(initial, names)]
    pairs = zip(parameters, initial, strict=True)
    tracer.examples.update({p: tracer.examples[v] for p, v in pairs if v in tracer.examples})

    def trace(inner: list[Any]) -> tuple[Block, Block, list[Any], list[CapturedArray]]:
        """The test and the body, what the body returned, and the arrays that it wrote to."""
        pairs = list(zip(inner, parameters, strict=True))
        lent = {x: parameter for x, parameter in pairs if isinstance(x, CapturedArray)}

        def argument(x: Any, parameter: Variable) -> Any:
            if isinstance(x, NUMBERS):  # `i += 1` on a number changes nobody else's
                return tracer.own_value(parameter)
            return x if isinstance(x, CapturedArray) else tracer.value(parameter)

        def call(f: Callable[..., Any]) -> Any:
            return tracer.guarded(f, [], *_filled(state, [argument(*pair) for pair in pairs]))

        with _sub_block(tracer, parameters, True, lent, writable=False) as test:
            pred = check_condition(call(cond_fn))
            test.close([as_variable(tracer, pred, device)])
        with _sub_block(tracer, parameters, bool(Tensor(unwrap(pred))), lent) as body:
            result = _with_captured_arrays(tracer, next_state(state, call(body_fn)))
            results = _matched(result, state, "every turn of a loop must return")
            body.close([as_variable(tracer, x, device) for x in results])
            return test, body, results, [x for x in lent if x._variable is not lent[x]]

    # The body gets the caller's own arrays, as it would eagerly. But if it replaces one with
    # another, then from the second turn on that place in the state is no longer the caller's.
    test, body, results, written = trace(given)
    inner = list(given)
    for place, (array, result) in enumerate(zip(given, results, strict=True)):
        if isinstance(array, CapturedArray) and result is not array:
            inner[place] = CapturedArray(variable=parameters[place])
            inner[place].block = Block()  # so that no block may write to it
            inner[place].may_be(x for x in (array, result) if isinstance(x, CapturedArray))
    if any(a is not b for a, b in zip(inner, given, strict=True)):
        test, body, results, written = trace(inner)
    if any(array._variable in (*test.free, *body.free) for array in tracer.outdated):
        raise may_be_outdated()  # the next turn reads it

    for parameter, new in zip(parameters, body.results, strict=True):
        kind = merged(parameter.type, new.type)
        # The body was traced for the first turn's shape, so a fixed shape stays fixed.
        parameter.type = kind if parameter.dynamic or not new.dynamic else parameter.type
    with switch(grad_enabled=True):  # no_grad cuts the body's ops, but not what passes them by
        outputs = tracer.emit("while", initial, [p.type for p in parameters], test, body)
    values = _values(tracer, outputs, list(zip(given, results, strict=True)), written)
    for place, (x, parameter) in enumerate(zip(given, parameters, strict=True)):
        if isinstance(x, Tensor) and body.results[place] is parameter:  # still the caller's own
            values[place] = x
    return _filled(state, values)


@contextlib.contextmanager
def _sub_block(
    tracer: Tracer,
    parameters: list[Variable],
    runs: bool,
    lent: dict[CapturedArray, Variable],
    writable: bool = True,
) -> Iterator[Block]:
    """A sub-block, inside which each lent array stands for the variable that it is paired with."""
    outer, before = tracer.block, {array: (array._variable, array.block) for array in lent}
    with tracer.sub_block(parameters, runs) as block:
        try:
            for array, variable in lent.items():
                array._variable = variable
                array.block = block if writable and array.block is outer else array.block
            yield block
        finally:
            for array in lent:
                array._variable, array.block = before[array]


def _values(
    tracer: Tracer, outputs: list[Variable], choices: list[Any], written: list[CapturedArray]
) -> list[Any]:
    """What the function gets for a block's outputs. Eagerly, each is one of its two `choices`."""
    values: list[Any] = []
    arrays: dict[Any, CapturedArray] = {}
    for output, (first, second) in zip(outputs, choices, strict=True):
        if not isinstance(output.type, ArrayType):
            value = tracer.own_value(output)
        elif first is second:
            value = first
            if value in written:
                value.assign(output)
        elif (value := arrays.get((first, second))) is None:
            value = arrays[first, second] = tracer.value(output)
            value.may_be([first, second])
        values.append(value)
    return values


def _with_captured_arrays(tracer: Tracer, value: Any) -> Any:
    return mapped(lambda x: tracer.outside_array(x) if isinstance(x, TensorArray) else x, value)


def _matched(value: Any, like: Any, who: str) -> list[Any]:
    """The tensors and arrays in `value`, each in the place that it has in `like`."""
    items = leaves(aligned(value, like)) if outline(value) == outline(like) else None
    if items is None or [x is None for x in items] != [x is None for x in leaves(like)]:
        raise TypeError(
            f"{inside()} {who} the same number of values, under the same keys, and with None in "
            "the same places."
        )
    return [x for x in items if x is not None]


def parameter_names(f: Callable[..., Any], count: int) -> list[str]:
    """What f calls its first `count` arguments."""
    try:
        parameters = list(inspect.signature(f).parameters.values())
    except ValueError:  # a function written in C may not say
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [names[n] if n < len(names) else f"input{n}" for n in range(count)]


def as_variable(tracer: Tracer, value: Any, device: str) -> Variable:
    if isinstance(value, NUMBERS) or is_array(value):
        value = Tensor(value, device=None if is_array(value) else device)
    if not isinstance(value, (Tensor, TensorArray)):
        raise TypeError(
            f"A program cannot carry a {type(value).__name__}. Use tensors, numbers and "
            "TensorArrays, alone or in tuples, lists and dicts."
        )
    return tracer.variable(value)


def _filled(like: Any, values: list[Any]) -> Any:
    remaining = iter(values)
    return rebuild(like, [None if leaf is None else next(remaining) for leaf in leaves(like)])
