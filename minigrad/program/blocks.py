"""`cond` and `while_loop` under capture: each function is traced once, into a sub-block.

So one program takes either branch, and any number of turns, as its inputs decide.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

from ..control_flow import check_condition, next_state
from ..core.devices import NUMBERS, is_array
from ..core.tensor import Tensor
from ..nested import leaves, outline, rebuild
from ..tensor_array import TensorArray
from .captured import CapturedArray, merged
from .ir import Variable
from .tracer import Tracer


def cond(
    tracer: Tracer, pred: Tensor, true_fn: Any, false_fn: Any, operands: tuple[Any, ...]
) -> Any:
    condition, given = tracer.variable(pred), leaves(operands)
    taken = bool(pred._data.item())
    arms, results, homes = [], [], []
    for function, runs in ((true_fn, taken), (false_fn, not taken)):
        with tracer.sub_block([], runs) as arm:
            inner = [
                tracer.value(tracer.variable(x)) if isinstance(x, TensorArray) else x for x in given
            ]
            results.append(function(*rebuild(operands, inner)))
            homes.append(_homes(tracer, given, inner, leaves(results[-1])))
            arm.close(as_variables(tracer, leaves(results[-1]), pred.device))
        arms.append(arm)
    if outline(results[0]) != outline(results[1]) or _nones(results[0]) != _nones(results[1]):
        raise TypeError("Both arms of a captured cond must return the same number of values.")
    written = {place: home for each in homes for place, (home, changed) in each.items() if changed}
    if any(each.get(place, [None])[0] is not written[place] for each in homes for place in written):
        raise _lost_write()

    kinds = [merged(a.type, b.type) for a, b in zip(arms[0].results, arms[1].results, strict=True)]
    # The operands are listed so that one which neither arm uses still gets its zeros.
    listed = [tracer.variable(x) for x in given if isinstance(x, (Tensor, TensorArray))]
    outputs = tracer.emit("cond", [condition, *listed], kinds, blocks=tuple(arms))
    return _returned(tracer, results[0], outputs, written)


def while_loop(
    tracer: Tracer, cond_fn: Callable[..., Any], body_fn: Callable[..., Any], state: tuple[Any, ...]
) -> tuple[Any, ...]:
    given = [x for x in leaves(state) if x is not None]
    device = next((x.device for x in given if isinstance(x, Tensor)), "cpu")
    initial = as_variables(tracer, given, device)
    names = parameter_names(body_fn, len(initial)) if len(initial) == len(state) else []
    parameters = [tracer.fresh(v.type, name) for v, name in zip_longest(initial, names)]
    pairs = zip(parameters, initial, strict=True)
    tracer.examples.update({p: tracer.examples[v] for p, v in pairs if v in tracer.examples})

    def arguments() -> tuple[Any, ...]:
        inner = [tracer.value(parameter) for parameter in parameters]
        for value, original in zip(inner, given, strict=True):
            if isinstance(original, NUMBERS):  # `i += 1` on a number changes nobody else's
                tracer.created(value)
        return _filled(state, inner)

    with tracer.sub_block(parameters, runs=True) as test:
        pred = check_condition(cond_fn(*arguments()))
        test.close(as_variables(tracer, [pred], device))
    with tracer.sub_block(parameters, runs=bool(Tensor(getattr(pred, "_data", pred)))) as body:
        inner = arguments()
        result = next_state(state, body_fn(*inner))
        if _nones(result) != _nones(state):
            raise TypeError("A captured loop's state cannot change between None and a tensor.")
        homes = _homes(tracer, leaves(state), leaves(inner), leaves(result), parameters)
        body.close(as_variables(tracer, leaves(result), device))
    written = {place: home for place, (home, changed) in homes.items() if changed}
    if any(leaves(state)[place] is not home for place, home in written.items()):
        raise _lost_write()

    for parameter, new in zip(parameters, body.results, strict=True):
        kind = merged(parameter.type, new.type)
        # The body was traced for the first turn's shape, so a fixed shape stays fixed.
        parameter.type = kind if parameter.dynamic or not new.dynamic else parameter.type
    outputs = tracer.emit("while", initial, [p.type for p in parameters], blocks=(test, body))
    return _returned(tracer, state, outputs, written)


def parameter_names(f: Callable[..., Any], count: int) -> list[str]:
    """What f calls its first `count` arguments."""
    parameters = inspect.signature(f).parameters.values()
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [names[n] if n < len(names) else f"input{n}" for n in range(count)]


def as_variables(tracer: Tracer, values: list[Any], device: str) -> list[Variable]:
    variables = []
    for value in values:
        if isinstance(value, NUMBERS) or is_array(value):
            value = Tensor(value, device=None if is_array(value) else device)
        if isinstance(value, (Tensor, TensorArray)):
            variables.append(tracer.variable(value))
        elif value is not None:
            raise TypeError(
                f"A program cannot carry a {type(value).__name__}. Use tensors, numbers and "
                "TensorArrays, alone or in tuples, lists and dicts."
            )
    return variables


def _nones(value: Any) -> list[bool]:
    return [leaf is None for leaf in leaves(value)]


def _filled(like: Any, values: list[Any]) -> Any:
    remaining = iter(values)
    return rebuild(like, [None if leaf is None else next(remaining) for leaf in leaves(like)])


def _homes(
    tracer: Tracer, outer: list[Any], inner: list[Any], results: list[Any], unchanged: Any = ()
) -> dict[int, tuple[Any, bool]]:
    """For each result that is an array the block was given: the caller's array, and if it changed.

    Eagerly, a write inside the block is a write to the caller's array. A program must agree.
    """
    homes = {}
    for home, array in zip(outer, inner, strict=True):
        if isinstance(array, CapturedArray):
            changed = array.variable not in (tracer.variable(home), *unchanged)
            places = [place for place, result in enumerate(results) if result is array]
            if changed and not (places and isinstance(home, CapturedArray)):
                raise _lost_write()
            homes.update(dict.fromkeys(places, (home, changed)))
    return homes


def _lost_write() -> RuntimeError:
    return RuntimeError(
        "A captured block that writes to a TensorArray must return it: a loop in the same place of "
        "its state, and a cond in the same place from both arms. The array must be made inside "
        "the captured function, or be one of its inputs."
    )


def _returned(tracer: Tracer, like: Any, outputs: list[Variable], homes: dict[int, Any]) -> Any:
    values = leaves(_filled(like, [tracer.value(output) for output in outputs]))
    for place, value in enumerate(values):
        if isinstance(value, Tensor):
            tracer.created(value)
        elif place in homes:
            homes[place].assign(value.variable)
            values[place] = homes[place]
    return rebuild(like, values)
