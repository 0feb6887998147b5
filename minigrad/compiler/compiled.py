"""A program's source, made into a function, with tensors taken off and put on at its ends."""

import itertools
import linecache
import re
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

from ..autograd.define import DefinedOp
from ..autograd.modes import no_grad
from ..core import dispatch
from ..core.devices import is_array
from ..core.modes import current
from ..core.node import Node
from ..core.op import Op
from ..core.sites import user_site
from ..core.tensor import Tensor, public, unwrap
from ..func.arguments import inside_transform
from ..nested import leaves, rebuild
from ..program.boundary import as_value, copy_out, requires_grad, result_values, write_all
from ..program.closure_gradients import has_history, no_more_entangled
from ..program.interpreter import memory_of
from ..program.ir import ArrayType, Variable, affected
from ..program.program import Program
from .writer import Writer

_files = itertools.count(1)


class Source(str):
    """Python source. It is a string, which a notebook shows highlighted."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_markdown_(self) -> str:
        fence = "```" + max(re.findall("`+", self), key=len, default="")
        return f"{fence}python\n{self}{fence}"


# Compiled code records nothing. So that no gradient is lost in silence, a result that would have
# needed one gets a node of this op.
UNRECORDED = DefinedOp(lambda *inputs: None, "compiled")


@UNRECORDED.rule("inputs")
def _refuse(g: Any) -> NoReturn:
    raise RuntimeError(
        "A compiled function records no graph, so no gradient can pass through it. Take the "
        "gradient inside it, as in mg.compile(func.value_and_grad(f)), or .detach() its result."
    )


def is_watched() -> bool:
    """Whether something must see each op, as capture and the transforms must."""
    return current.mode.apply is not dispatch.apply or inside_transform()


class Code:
    """The function that one program compiles to."""

    def __init__(self, program: Program, name: str, hints: dict[Variable, str]) -> None:
        writer = no_grad().run(Writer, program, name, hints)
        self.program, self.main, self.source = program, program._main, Source(writer.source)
        self.reach = program._reach
        self.passed, self.outside = writer.passed, list(program._closed_over.values())
        self.variables = [*self.main.parameters, *program._closed_over]
        ends = self.variables + self.main.results
        self.has_arrays = any(isinstance(variable.type, ArrayType) for variable in ends)
        self.plain = not self.has_arrays and leaves(program._results) == program._returned
        self.types = [
            (x, *variable.type[:2], type(x._data))
            for variable, x in program._closed_over.items()
            if isinstance(x, Tensor)
        ]
        self._plans: dict[tuple[int, ...], Any] = {}

        file, scope = f"<compiled {next(_files)}>", dict[str, Any]()
        exec(compile(writer.source, file, "exec"), scope)
        self.function: Callable[..., Any] = scope[writer.name]
        linecache.cache[file] = (0, None, writer.source.splitlines(True), file)  # for tracebacks
        weakref.finalize(self.function, linecache.cache.pop, file, None)

    def is_current(self) -> bool:
        """Whether all that it took for granted about the function's surroundings still holds."""
        if self.reach and not self.reach.holds():
            return False
        leaves_only = not self.has_arrays
        for tensor, shape, dtype, kind in self.types:
            data, meta = tensor._data, tensor._meta
            if data.shape != shape or data.dtype != dtype or type(data) is not kind:
                return False
            if meta.hooks or not meta.is_leaf:
                leaves_only = False
        for question, answer in self.program._facts.values():
            if not (leaves_only and question.func is no_more_entangled) and question() != answer:
                return False
        return True

    def run(self, inputs: Sequence[Any], as_arrays: bool) -> Any:
        """Call the function on inputs that are known to fit."""
        given, program = [*inputs, *self.outside], self.program
        if program._updates:
            self._refuse_shared_memory(given)
        values = [as_value(x, None) for x in given] if self.has_arrays else given
        arrays = [x._data if isinstance(x, Tensor) else x for x in values]
        outputs = self.function(*arrays, *self.passed)
        outputs = [outputs] if len(self.main.results) == 1 else outputs
        new_node, behind = self._refusal(given)
        if as_arrays and self.plain and not (program._updates or behind):
            return rebuild(program._results, [x if x.ndim else x[()] for x in outputs])

        tensors = [
            Op.output(UNRECORDED, data, new_node(), (), {}) if v in behind else public(data)
            for v, data in zip(self.main.results, outputs, strict=True)
        ]
        results, finals = tensors[: len(program._returned)], tensors[len(program._returned) :]
        if program._updates:
            pairs = zip(program._updates, finals, strict=True)
            write_all([(given[self.variables.index(u.input)], x, u.recorded) for u, x in pairs])
        if self.has_arrays:
            results = [x if isinstance(x, Tensor) else copy_out(x) for x in results]
        if as_arrays:
            results = [_as_array(x) for x in results]
        if self.plain:
            return rebuild(program._results, results)
        return result_values(program._results, results)

    def _refusal(self, given: list[Any]) -> tuple[Any, Any]:
        """What makes a node that refuses a gradient, and the results that need one."""
        if not current.mode.grad_enabled:
            return None, ()
        wanting = tuple([n for n, x in enumerate(given) if getattr(x, "requires_grad", False)])
        if self.has_arrays and any(requires_grad(as_value(x, None)) for x in given):
            raise RuntimeError(
                "A compiled function records no graph, and cannot mark the slots of a TensorArray "
                "that it takes or returns. Call it under mg.no_grad(), or use .stack()."
            )
        if not wanting:
            return None, ()
        if wanting not in self._plans:
            behind = affected(self.main.instructions, [self.variables[n] for n in wanting])
            plan = UNRECORDED.plan(tuple(range(len(wanting))), len(wanting))
            self._plans[wanting] = plan, behind.intersection(self.main.results)
        plan, behind = self._plans[wanting]
        metas = [given[n].autograd_meta for n in wanting]
        return partial(Node, UNRECORDED, metas, plan, {}, user_site(), current.mode.scope), behind

    def _refuse_shared_memory(self, given: list[Any]) -> None:
        counts, bare = Counter(map(memory_of, given)), [x for x in given if type(x) is np.ndarray]
        for input, _, _ in self.program._updates:
            target = unwrap(given[position := self.variables.index(input)])
            others = map(unwrap, given) if target is given[position] else bare
            overlaps = (x is not target and _overlap(x, target) for x in others)
            if counts[memory_of(given[position])] > 1 or any(overlaps):
                raise ValueError(
                    f"The compiled function writes to {input}, which shares its memory with "
                    "another tensor that it reads. Use a copy."
                )


def _overlap(a: Any, b: Any) -> bool:
    return type(a) is type(b) is np.ndarray and np.may_share_memory(a, b)


def _as_array(x: Any) -> Any:
    return x._data[()] if isinstance(x, Tensor) and not x.requires_grad else x


def only_arrays(inputs: Sequence[Any]) -> bool:
    """Arrays in give arrays out."""
    for x in inputs:
        if isinstance(x, Tensor):
            return False
    return any(is_array(x) or isinstance(x, np.generic) for x in inputs)


class CompiledProgram:
    """What `program.compile()` returns. It is called as the program is."""

    def __init__(self, program: Program) -> None:
        self._program, self._code = program, Code(program, "program", {})

    def source(self) -> Source:
        """The source that a call runs."""
        return self._code.source

    def __call__(self, *inputs: Any) -> Any:
        program = self._program
        if is_watched():
            return program(*inputs)
        parameters = program._main.parameters
        fits = len(inputs) == len(parameters) and all(map(_fits, inputs, parameters))
        fits = fits and not (program._wanted and has_history(inputs, self._code.outside))
        values = inputs
        if not (fits and self._code.main is program._main and self._code.is_current()):
            checked = program._checked(inputs)  # converts, refuses, or captures again
            pairs = zip(inputs, program._main.parameters, strict=True)
            values = tuple(
                x if is_array(x) or isinstance(v.type, ArrayType) else checked[v] for x, v in pairs
            )
            if self._code.main is not program._main:
                self._code = Code(program, "program", {})
        return self._code.run(values, only_arrays(inputs))


def _fits(x: Any, variable: Variable) -> bool:
    if type(x) is np.ndarray:
        return (x.shape, x.dtype, "cpu", False) == variable.type
    return isinstance(x, Tensor) and (x.shape, x.dtype, x.device, False) == variable.type
