"""Calling a student's `forward` and `backward` in the form that they were written in.

Each call gets fresh copies of the inputs and of the layer, and the same random numbers.
"""

import inspect
import random
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from itertools import combinations
from typing import Any

import numpy as np

from .forms import FORM, calls_of, completed, parted, takes_dout
from .names import value_of, variables
from .watching import Assigned, Call, Run, copy_of_numbers, watch

MAX_ELEMENTS = 1_000_000
MAX_SECONDS = 0.25  # of processor time for one call of forward, which may be called 200 times
SMALLER = "Check a smaller example: a few rows show a slip just as well."


def is_floats(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.size > 0


class Student:
    """`arrays` has the float arrays of the inputs and of the layer by name, as they are used.

    `sources` names those of them that a gradient may be for, and `inputs` names every input.
    `outside` names a global variable in which `forward` stores an array, if there is one.
    """

    def __init__(self, forward: Any, backward: Any, inputs: tuple[Any, ...]) -> None:
        # An array that is passed twice, as to self-attention, has a gradient for each place.
        inputs = tuple(x.copy() if is_floats(x) else x for x in inputs)
        self.forward, self.backward = calls_of(forward, backward)
        self._given = self.forward, self.backward, inputs
        try:
            named = dict(variables(self.forward.given(*inputs).named()))
        except TypeError as error:
            raise TypeError(f"forward cannot take these inputs: {error}. {FORM}") from None
        names = {id(x): name for name, x in named.items()}
        self.inputs = [names.get(id(x), "") for x in inputs]

        self._modules = {id(x): x for x in named.values() if inspect.ismodule(x)}  # not copied
        self._originals = {name: x for name, x in named.items() if is_floats(x)}
        layer = [name for name in self._originals if name.startswith("self.")]
        self._gradients = {name: of for name in layer if (of := value_of(name, layer))}
        # A layer may hold one array under two names. The one that has a gradient is kept.
        ranked = [*self._gradients, *self._gradients.values(), *self._originals]
        kept = {id(self._originals[name]): name for name in reversed(ranked)}.values()
        self.arrays = {
            name: x.astype("float64")
            for name, x in self._originals.items()
            if name in kept and name not in self._gradients
        }
        if not self.arrays:
            raise TypeError(
                "No input is a NumPy array of floats, so there is no gradient to check. Write "
                f"np.array([1.0, 2.0]), x.astype(float) or tensor.detach().numpy(). {FORM}"
            )
        if sum(x.size for x in self.arrays.values()) > MAX_ELEMENTS:
            raise ValueError(f"The arrays have more than {MAX_ELEMENTS:,} elements. {SMALLER}")
        self._random = np.random.get_state(), random.getstate()
        outs, run = self._try_forward()
        parameters = [*self.forward.given(*inputs).named()]
        self._takes_dout = takes_dout(self.backward, parameters, run, len(inputs))
        rng = np.random.default_rng(0)
        drawn = [rng.normal(0.3, 1, np.shape(out)).round(2) for out in outs]
        drawn = [np.where(g == g.round(), 0.5, g) for g in drawn]  # 0 and 1 would hide slips
        self.douts = drawn if self._takes_dout else [np.array(1.0)]
        # A layer also holds what an earlier call left, and a dict may hold running averages.
        self.sources = [
            name
            for name, x in self.arrays.items()
            if name in self.inputs or not self._gives(outs, {name: np.array(0.9 * x + 0.01)})
        ]
        for a, b in combinations(self.sources, 2):
            if np.shares_memory(self._originals[a], self._originals[b]):
                raise ValueError(
                    f"{a} and {b} share memory, and their copies would not. Keep one of them, and "
                    "make the other from it inside forward."
                )

    def _gives(self, outs: list[Any], changes: Mapping[str, Any]) -> bool:
        return all(map(np.array_equal, outs, self.run_forward(changes)[0]))

    def _try_forward(self) -> tuple[list[Any], Run]:
        """Its outputs and its run, unless it is a function that cannot be checked."""
        try:
            outs, run = self.run_forward({})
        except Exception as error:
            error.add_note(f"The check met this in {self.forward.code.co_name}. {FORM}")
            raise
        if not all(isinstance(out, np.floating | float) or is_floats(out) for out in outs):
            kinds = ", ".join(str(getattr(out, "dtype", type(out).__name__)) for out in outs)
            raise TypeError(f"forward must return its output, as floats, and not {kinds}. {FORM}")
        if not all(np.isfinite(out).all() for out in outs):
            raise ValueError("forward gives NaN or infinity. Choose inputs for which it is finite.")
        outer = dict(variables(self.forward.outer()))
        processor, clock = time.process_time(), time.monotonic()
        if not self._gives(outs, {}):
            raise ValueError(
                "forward gave two different outputs for the same inputs. If it draws random "
                "numbers, use np.random's functions, or pass the generator as an input."
            )
        after = variables(self.forward.outer())
        self.outside = next((x for x, v in after if is_floats(v) and v is not outer.get(x)), "")
        if min(time.process_time() - processor, time.monotonic() - clock) > MAX_SECONDS:
            raise ValueError(
                f"forward takes over {MAX_SECONDS} s, and is run many times. {SMALLER}"
            )
        return outs, run

    @contextmanager
    def _fresh(self, changes: Mapping[str, Any]) -> Iterator[tuple[Call, Call, tuple[Any, ...]]]:
        # A layer may add to its gradients, so they start at zero, as after zero_grad().
        zeros = {name: np.zeros(self._originals[name].shape) for name in self._gradients}
        arrays = {name: x.copy() for name, x in self.arrays.items()} | zeros
        copies = {id(self._originals[name]): x for name, x in [*arrays.items(), *changes.items()]}
        try:
            yield deepcopy(self._given, copies | self._modules)  # it takes these as its copies
        finally:
            np.random.set_state(self._random[0])
            random.setstate(self._random[1])

    def run_forward(self, changes: Mapping[str, Any], note: Any = None) -> tuple[list[Any], Run]:
        """The outputs, with these arrays in place of the given ones."""
        with self._fresh(changes) as (forward, _, inputs):
            run = watch(forward.given(*inputs), note)
        if run.error:
            raise run.error
        return parted(run.result)[0], run

    def run_backward(
        self, note: Any = copy_of_numbers, put: Assigned | None = None, instead: Any = None
    ) -> Run:
        """Both passes. `instead` is a function to call in the place of `backward`."""
        with self._fresh({}) as (forward, backward, inputs):
            first = watch(forward := forward.given(*inputs), None)
            douts = [dout.copy()[()] for dout in self.douts] if self._takes_dout else []
            backward = backward.given(*douts)
            backward, self.took_inputs = completed(backward, forward.named(), first, inputs)
            return watch(backward._replace(function=instead or backward.function), note, put)

    def move_off_ties(self, names: list[str], far: bool) -> list[str]:
        """Shift those of these arrays that have equal, zero or whole numbers, and list them.

        At a tie or a kink there is no true gradient. Moving `far` also shows a missing factor of
        a gamma that was all ones, but may change the case, as when it turns every ReLU on.
        """
        rng, given = np.random.default_rng(1), self.arrays.copy()
        for name, x in ((name, given[name]) for name in names):
            if np.unique(x).size < x.size or not x.all() or not (x % 1).any():
                # Each keeps its sign and does not grow, so a probability stays one.
                for_zero, low = (0.3, 0.5) if far else (1e-7, 0.999)
                factors = rng.uniform(low, 1, x.shape)
                self.arrays[name] = np.array(np.where(x, x, for_zero) * factors)
        with suppress(Exception):
            if all(np.isfinite(out).all() for out in self.run_forward({})[0]):
                return [name for name in names if self.arrays[name] is not given[name]]
        self.arrays = given
        return []
