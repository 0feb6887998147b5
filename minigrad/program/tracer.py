"""The tracer hears of every op that runs under `capture`, and writes it down as an instruction.

It is Paddle's dygraph-to-static recorder, or torch.fx's Tracer. Beside each variable it keeps an
example value, from which the ops work out shapes and dtypes by simply running.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import zip_longest
from threading import get_ident
from typing import Any

import numpy as np

from ..autograd.modes import AS_CALLED, is_grad_enabled, switch
from ..autograd.user_code import user_callers
from ..core.devices import NUMBERS, Array, move, on_one_device
from ..core.dispatch import apply
from ..core.meta import AutogradMeta
from ..core.modes import Scope, current
from ..core.op import Op
from ..core.sites import line_at, user_site
from ..core.tensor import Tensor, unwrap, wrap
from ..nested import as_tuple
from ..random import RANDOM_OPS
from ..tensor_array import TensorArray
from .captured import (
    Captured,
    CapturedArray,
    escaped,
    following,
    merged,
    refuse_backward,
    refuse_reading,
)
from .interpreter import evaluate
from .ir import ArrayType, Block, Instruction, TensorType, Type, Variable
from .reach import Named, Reach
from .slots import Slots, from_items

MAX_DEPTH = 32  # of branches and loops inside one another


class Tracer:
    array_class = CapturedArray
    caller = "capture"  # what errors call it

    def __init__(self, main: Block) -> None:
        self.open = [main]  # the blocks being written, innermost last
        self.constants: dict[Variable, Any] = {}
        self.closed_over: dict[Variable, Any] = {}  # the user's own objects: read at each run
        self.names: set[str] = set()
        self.examples: dict[Variable, Any] = {}
        self.exact = True  # whether the examples are what the function would really compute
        self.gradient_of: Instruction | None = None
        self.variables: dict[AutogradMeta, Variable] = {}
        self._blocks: dict[Scope | None, Block] = {}  # by the scope in which each is written
        self._numbers: Counter[str] = Counter()
        self._undo: list[tuple[Tensor, AutogradMeta, int]] = []
        self._arrays: dict[TensorArray, CapturedArray] = {}
        self.outdated: set[CapturedArray] = set()  # a write to another array may have changed them
        self.leaves: dict[Variable, Variable] = {}  # each to the variable in which that leaf began
        self.facts: dict[Any, tuple[partial[Any], Any]] = {}  # see `relies_on`
        self.wanted: set[Variable] = set()  # all whose gradient was asked for
        self.around = current.mode.tracer  # that of a capture or a vmap around this one
        self.guards: list[Reach] = list(self.around.guards) if self.around else []
        self._callers_mode = current.mode.grad_enabled

    @property
    def block(self) -> Block:
        return self.open[-1]

    def trace(self, function: Callable[[], Any]) -> Any:
        """Call the function with both seams taken over."""
        seams = switch(
            tracer=self,
            apply=self.apply,
            run_pass=partial(_pass_unless_captured, current.mode.run_pass),
            grad_enabled=AS_CALLED,
            scope=self._scope_of(self.block),
        )
        following[self] = self.caller, get_ident(), self.variables
        try:
            with np.errstate(all="ignore"):
                return seams.run(function)
        finally:
            del following[self]
            self._unbuild_views()

    def trace_call(
        self, f: Callable[..., Any], examples: list[Any], names: Sequence[str] = ()
    ) -> tuple[Any, list[Variable]]:
        """Trace `f` on a parameter for each example. Give its result, and the inputs after it."""
        for example, name in zip_longest(examples, names):
            self.block.parameters.append(variable := self.fresh(self.type_of(example), name))
            self.examples[variable], self.leaves[variable] = example, variable

        def run() -> tuple[Any, list[Variable]]:
            inputs = [self.own_value(variable) for variable in self.block.parameters]
            return f(*inputs), [self.variable(x) for x in inputs]

        return self.trace(run)

    def guarded(self, f: Callable[..., Any], roots: Named, /, *args: Any, **kwargs: Any) -> Any:
        """Call the user's function, which must change nothing that it or the `roots` can reach."""
        self.guards.append(reach := Reach([("the function", f), *roots]))
        try:
            return reach.run(self.caller, partial(f, *args, **kwargs))
        finally:
            self.guards.pop()

    def callers_grad_mode(self) -> bool:
        """What `is_grad_enabled` says, until the function itself switches it."""
        if self._callers_mode is AS_CALLED and self.around:
            return bool(self.around.callers_grad_mode())
        self.facts[is_grad_enabled] = partial(is_grad_enabled), bool(self._callers_mode)
        return bool(self._callers_mode)

    def is_within(self, other: Tracer) -> bool:
        return self.around is not None and (self.around is other or self.around.is_within(other))

    def _scope_of(self, block: Block) -> Scope:
        self._blocks[scope := Scope("capture", "capture", {})] = block
        return scope

    def _unbuild_views(self) -> None:
        """A view that was rebuilt in a block has a variable of that block, which now ends."""
        for view, meta, seen in reversed(self._undo):
            view._meta, view._seen = meta, seen

    def maker(self, tensor: Tensor) -> Block | None:
        """The block that made the tensor's memory, or None if it is from outside the function."""
        scope = tensor._meta.version.scope
        while scope is not None and scope not in self._blocks:
            scope = scope.parent
        return self._blocks.get(scope)

    # Variables and their examples

    def fresh(self, kind: Type, name: str | None = None) -> Variable:
        return Variable(self.unique(name), kind)

    def unique(self, name: str | None, stem: str = "v") -> str:
        unique = name
        while not unique or unique in self.names:
            self._numbers[name or stem] += 1
            unique = f"{name}_{self._numbers[name] + 1}" if name else f"{stem}{self._numbers[stem]}"
        self.names.add(unique)
        return unique

    def type_of(self, value: Tensor | Slots) -> Type:
        if isinstance(value, Tensor):
            return TensorType(value._data.shape, value.dtype, value.device)
        kind: Type = ArrayType()
        for _, tensor in value.items():
            kind = merged(kind, ArrayType(self.type_of(tensor)))
        return kind

    def variable(self, value: Any) -> Variable:
        """The variable that holds a tensor or a tensor array."""
        if isinstance(value, TensorArray):
            return self.outside_array(value).variable
        meta = value.autograd_meta
        if meta not in self.variables:
            self.variables[meta] = self.first_met(value)
        return self.variables[meta]

    def first_met(self, tensor: Tensor) -> Variable:
        """A variable for a tensor that no instruction made."""
        if isinstance(tensor, Captured):
            raise escaped()
        if self.maker(tensor) is not None:  # made by the function itself, as by mg.zeros
            return self.constant(tensor._data)
        variable = self.fresh(self.type_of(tensor), _name_of(tensor))
        self.closed_over[variable] = self.examples[variable] = tensor
        if owner := tensor._meta.version.owner:  # a .grad, which the next pass may replace
            self.relies_on(partial(_is_grad_of, owner, tensor))
        return variable

    def outer(self, value: Any) -> Variable:
        """The variable of something that the function closes over, or that it might have."""
        known = (variable for variable, x in self.closed_over.items() if x is value)
        return next(known, None) or self.variable(value)

    def outside_array(self, array: TensorArray) -> CapturedArray:
        if isinstance(array, CapturedArray):
            return array
        if array not in self._arrays:
            slots = from_items(array._slots.items())
            variable = self.fresh(self.type_of(slots), _name_of(array))
            self.closed_over[variable], self.examples[variable] = array, slots
            self._arrays[array] = CapturedArray(variable=variable)
            self._arrays[array].block = None
        return self._arrays[array]

    def constant(self, value: Array | Slots) -> Variable:
        value = value if isinstance(value, Slots) else wrap(value.copy())
        variable = Variable(self.unique(None, stem="c"), self.type_of(value))
        self.constants[variable] = self.examples[variable] = value
        return variable

    def empty_array(self) -> Variable:
        return self.constant(Slots())

    def value(self, variable: Variable) -> Any:
        """A captured tensor or tensor array that stands for the variable."""
        if isinstance(variable.type, ArrayType):
            return CapturedArray(variable=variable)
        return self._adopt(self.example(variable), variable)

    def own_value(self, variable: Variable) -> Any:
        """`value`, for one that the open block may write to."""
        value = self.value(variable)
        if isinstance(value, Tensor):
            self.created(value)
        return value

    def example(self, variable: Variable) -> Tensor:
        """A plain tensor with a copy of the variable's example, or with made-up numbers."""
        example = self.examples.get(variable)
        return wrap(_made_up(variable.type) if example is None else example._data.copy())

    def _adopt(self, tensor: Tensor, variable: Variable) -> Tensor:
        tensor.__class__ = Captured
        self.variables[tensor._meta] = variable
        return tensor

    # Writing instructions

    def append(self, instruction: Instruction) -> None:
        instruction.gradient_of = self.gradient_of
        instruction.site = self.gradient_of.site if self.gradient_of else user_site()
        instruction.stops_gradient = not current.mode.grad_enabled
        self.block.instructions.append(instruction)

    def emit(
        self, name: str, operands: list[Any], kinds: Sequence[Type], *blocks: Block, **settings: Any
    ) -> list[Variable]:
        """Write an instruction that is no registered op, and run it if the examples are real."""
        outputs = [self.fresh(kind) for kind in kinds]
        instruction = Instruction(name, operands, outputs, settings, blocks)
        self.append(instruction)
        if self.exact:
            alone = Block([], [instruction], outputs, free=instruction.inputs)
            self.examples.update(zip(outputs, evaluate(alone, self.examples), strict=True))
            for output in outputs:
                if isinstance(output.type, TensorType):
                    output.type = output.type._replace(shape=self.examples[output].shape)
        return outputs

    def call(self, name: str, operands: list[Any], kind: Type, **settings: Any) -> Any:
        """`emit`, for an instruction with one result, which the function may go on to use."""
        return self.own_value(self.emit(name, operands, [kind], **settings)[0])

    @contextlib.contextmanager
    def sub_block(self, parameters: list[Variable], runs: bool = False) -> Iterator[Block]:
        """Write into a new block. `runs` says whether the examples really lead into it."""
        if len(self.open) > MAX_DEPTH:
            raise RecursionError(
                f"Branches and loops are nested more than {MAX_DEPTH} deep. Capture traces both "
                "arms of a cond, so a recursion never ends: write it with mg.while_loop."
            )
        exact, undo = self.exact, self._undo
        self.exact, self._undo = exact and runs, []
        self.open.append(Block(parameters))
        try:
            with switch(scope=self._scope_of(self.block)):
                yield self.block
        finally:
            self.open.pop()
            self._unbuild_views()
            self.exact, self._undo = exact, undo

    # What the engine tells us

    def apply(self, op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
        """The forward seam: run the op on the examples, and write it down."""
        if current.mode.tracer is not self:
            return self._run(op, operands, settings)
        try:
            result = self._run(op, operands, settings)
        except Exception:
            if self.exact:
                raise
            result = self._run(op, [self._harmless(x) for x in operands], settings)
        self._record(op, operands, settings, result)
        return result

    def _run(self, op: Any, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
        if op.builtin:
            return apply(op, operands, settings)
        with contextlib.ExitStack() as stack:
            for reach in self.guards:
                stack.enter_context(reach.allowing_draws())
            return apply(op, operands, settings)

    def _record(self, op: Any, operands: Sequence[Any], settings: Any, result: Any) -> None:
        if op in RANDOM_OPS and len(self.open) > 1:
            raise RuntimeError(
                "A captured cond or while_loop cannot draw random numbers, as Dropout does: its "
                "gradient runs the block again, and would draw others. Draw them before the "
                "block, and pass them in."
            )
        inputs = [self._operand(op, x, operands) for x in operands]
        dynamic = any(x.dynamic for x in inputs if isinstance(x, Variable))
        if op.name == "gather":  # a mask picks as many elements as it has True
            dynamic |= any(x.type.dtype == bool and x not in self.constants for x in inputs[1:])
        outputs = []
        for tensor in as_tuple(result):
            data = tensor._data
            kind = TensorType(data.shape, data.dtype, tensor.device, dynamic and data.ndim > 0)
            outputs.append(self.fresh(kind))
            self.examples[outputs[-1]] = wrap(data)
            if tensor._view is None:
                self.created(tensor)
            self._adopt(tensor, outputs[-1])
        if op.builtin and "in_place" in settings:  # a variable is assigned once, so it is a copy
            settings = {**settings, "in_place": False}
        self.append(Instruction(op.name, inputs, outputs, settings, several=type(result) is tuple))

    def _operand(self, op: Op, operand: Any, operands: Sequence[Any]) -> Any:
        if isinstance(operand, Tensor):
            return self.variable(operand)
        if isinstance(operand, NUMBERS):
            return operand
        _, arrays = on_one_device(op.name, [operand, *map(unwrap, operands)])
        return self.constant(arrays[0])

    def _harmless(self, x: Any) -> Any:
        """Another example, for an op that failed in an arm that the examples do not take."""
        return wrap(_made_up(self.type_of(x))) if isinstance(x, Captured) and x.dtype != bool else x

    def created(self, tensor: Tensor) -> None:
        tensor._meta.version.scope = current.mode.scope

    def begin_write(self, base: Tensor) -> None:
        if self.maker(base) is not self.block:
            raise RuntimeError(
                "A captured function, branch or loop body can write in place only to tensors that "
                "it made itself, or to the function's inputs. Write x = x + 1, write to a "
                ".clone(), or use a TensorArray. BatchNorm writes to its averages until eval()."
            )
        variable = self.variable(base)
        self.examples[variable] = wrap(base._data.copy())
        if base._meta.requires_grad and base._meta.is_leaf:
            self.leaves.setdefault(variable, variable)

    def finish_write(self, target: Tensor, result: Tensor) -> Tensor:
        target.__class__ = Captured
        self.block.instructions[-1].name += "_"
        if current.mode.grad_enabled or self.gradient_of or target.dtype.kind != "f":
            return result
        # As in eager mode, no_grad hides the write from the gradient, but not the tensor.
        old, new = self.variables[target._meta], self.variables[result._meta]
        both = self.variables[result._meta] = self.fresh(new.type)
        self.examples[both] = self.examples[new]
        if old in self.leaves:
            self.leaves[both] = self.leaves[old]
        site = None if old in self.leaves else str(line_at(user_site()))
        with switch(grad_enabled=True):
            self.append(Instruction("unrecorded_write", [old, new], [both], {"site": site}))
        return result

    def follows(self, tensor: Tensor) -> bool:
        """Whether its numbers are only an example, or may need a gradient in a later run."""
        return isinstance(tensor, Captured) or tensor.requires_grad

    def read(self, tensor: Tensor) -> Array:
        """Python is reading a tensor's numbers."""
        if isinstance(tensor, Captured):
            return self.reveal(tensor, "Reading numbers out, as .item(), .data and float() do,")
        if self.maker(tensor) is None:
            self.relies_on(partial(numbers_of, tensor))
        return tensor._data

    def reveal(self, tensor: Tensor, what: str) -> Array:
        """Python asks for the numbers of a variable. `what` names the code that asks."""
        refuse_reading(what)

    def relies_on(self, question: partial[Any]) -> None:
        """The program is right only for as long as the question has its present answer."""
        key = question.func, *map(id, question.args)
        if key not in self.facts:
            self.facts[key] = question, switch(tracer=None).run(question)

    def begin_refresh(self, tensor: Tensor) -> None:
        if tensor._view is not None:
            self._undo.append((tensor, tensor._meta, tensor._seen))
        elif tensor._meta in self.variables:
            raise RuntimeError(
                "A program cannot follow a write to memory that is shared through .detach(). "
                "Use .detach().clone()."
            )


def _pass_unless_captured(run_pass: Callable[[Any], None], backward_pass: Any) -> None:
    if current.mode.tracer is not None:
        refuse_backward()
    run_pass(backward_pass)  # an instruction is running on the examples, and has a pass inside


def _is_grad_of(owner: Any, tensor: Tensor) -> bool:
    return getattr(owner(), "grad", None) is tensor


def numbers_of(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.shape, tensor.dtype, move(tensor._data, "cpu").tobytes()


def _name_of(value: Any) -> str | None:
    """What the user calls a value that their function closes over."""
    caller = next(user_callers())
    known = (name for name, x in {**caller.f_globals, **caller.f_locals}.items() if x is value)
    return getattr(value, "name", None) or next((n for n in known if n[0] != "_"), None)


def _made_up(kind: Any) -> Array:
    """An example for a value that was never computed. 0 is a valid index for anything."""
    if kind.dtype.kind != "f":
        return move(np.full(kind.shape, kind.dtype == bool, kind.dtype), kind.device)
    floats = np.random.default_rng(0).uniform(0.5, 1, kind.shape)
    if len(kind.shape) > 1 and kind.shape[-1] == kind.shape[-2]:
        floats = np.where(np.eye(kind.shape[-1]), floats, floats / (2 * kind.shape[-1]))  # definite
    return move(floats.astype(kind.dtype), kind.device)
