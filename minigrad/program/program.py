"""`capture` turns a function into a `Program`, which can be printed, differentiated and run.

This is the static graph of Paddle, or what torch.export makes.
"""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from ..autograd.define import OPS, find_op
from ..autograd.modes import no_grad
from ..autograd.writes import unrecorded_write
from ..control_flow import blank
from ..core.modes import current
from ..core.tensor import Tensor
from ..nested import leaves
from ..random import rewound, stream_state
from ..tensor_array import TensorArray
from . import blocks, gradient
from .boundary import as_value, copy_out, requires_grad, result_values, result_variables, write_all
from .closure_gradients import has_history, lies_behind, refuse_history
from .interpreter import Interpreter, Run, memory_of
from .ir import Block, Instruction, TensorType, Variable
from .listing import ListingLine, constant_text, program_lines
from .reach import Reach
from .tracer import Tracer


class Capturer(Tracer):
    """The tracer, with what `mg.cond`, `mg.while_loop` and `mg.grad` do under it."""

    cond, while_loop, grad = blocks.cond, blocks.while_loop, gradient.grad
    outside_updates: Sequence[Update] = ()  # only mg.compile follows writes to closed-over tensors


class Update(NamedTuple):
    """The function wrote to this input in place, so the program must too."""

    input: Variable
    final: Variable
    recorded: bool


def capture(f: Callable[..., Any], *example_inputs: Any) -> Program:
    """Run `f` on copies of the examples, and write down what it does as a `Program`.

    ```python
    program = mg.capture(lambda x: (x * x).sum(), mg.ones(3, requires_grad=True))
    value, (d_x,) = program.with_gradients()(mg.tensor([1.0, 2.0, 3.0]))
    ```

    The program takes inputs of the examples' shapes and dtypes. They have the names of `f`'s
    parameters, and a tensor's `.name` names its variable. `mg.grad` works inside `f`, to any order.
    Write `mg.cond` and `mg.while_loop` in place of an `if` or a `while` on a tensor.

    Tensors that `f` closes over are read anew at each run. If anything else that it can reach has
    changed, such as a number, an array or a module's training mode, the run captures `f` again.
    A function that itself changes such things is refused, since a program holds only ops.

    The manual's reference page on transforms lists all that is followed, and all that is refused.
    """
    if current.mode.tracer is not None:
        raise RuntimeError("capture cannot be nested. Call the inner function directly.")
    examples = [as_value(example, None) for example in example_inputs]
    return _captured(f, [requires_grad(example) for example in examples], examples)


def _captured(f: Callable[..., Any], wanting: list[bool], examples: list[Any]) -> Program:
    tracer = Capturer(Block())
    names = blocks.parameter_names(f, len(examples))
    program = traced(tracer, partial(tracer.guarded, f, []), names, examples)
    parameters = itertools.compress(program._main.parameters, wanting)
    program._wants_grad[:0] = parameters
    program._reach, program._again = Reach([("f", f)]).remembered(), partial(_captured, f, wanting)
    return program


def traced(
    tracer: Capturer, f: Callable[..., Any], names: list[str], examples: list[Any]
) -> Program:
    results, finals = tracer.trace_call(lambda *x: result_variables(tracer, f(*x)), examples, names)
    makers = {v: each for each in tracer.block.instructions for v in each.outputs}
    pairs = zip(tracer.block.parameters, finals, strict=True)
    updates = [Update(a, b, b not in tracer.leaves) for a, b in pairs if a is not b]
    updates += tracer.outside_updates
    for meta, variable in tracer.variables.items():
        if meta.name and meta.name != variable.name and variable in makers:
            variable.name = tracer.unique(meta.name)
    wants_grad = [variable for variable, x in tracer.closed_over.items() if requires_grad(x)]
    return Program(tracer, results, updates, wants_grad)


class Program:
    """A list of ops, from `capture`. `program(*inputs)` computes what the captured function would.

    That run is recorded, so it can be differentiated. The interpreter frees each variable after its
    last use. `print(program)` lists the ops, `viz.draw(program)` draws them, and
    `viz.stepper(program, inputs=...)` steps through a run.

    A program can be deep-copied, and pickled for a process that has the same minigrad and the same
    ops of your own. The copy has its own copies of the closed-over tensors, which must be leaves.
    It does not have the function, so it keeps Python's values as they were, and refuses to run if a
    tensor that Python read has changed.
    """

    # What the function could reach when this was written, and how to write it again.
    _reach: Reach | None = None
    _again: Callable[[list[Any]], Program] | None = None
    _wanted: Collection[Variable] = ()

    def __init__(
        self, tracer: Tracer, results: Any, updates: list[Update], wants_grad: list[Variable]
    ) -> None:
        self._facts = tracer.facts  # what Python saw of tensors
        self._wanted = tracer.wanted & {*tracer.block.parameters, *tracer.closed_over}
        self._main, self._results, self._updates = tracer.block, results, updates
        self._wants_grad = wants_grad
        self._returned = [v for r in leaves(results) if r for v in getattr(r, "parts", [r])]
        self._main.close(self._returned + [update.final for update in updates])
        self._closed_over = tracer.closed_over
        self._constants = {v: tracer.constants[v] for v in self._main.free if v in tracer.constants}
        if any(v not in self._constants and v not in self._closed_over for v in self._main.free):
            raise RuntimeError(
                "A tensor made inside a captured branch or loop was used outside it. Return it "
                "from the block; to collect one for each turn, carry a TensorArray."
            )
        inner = [v for block in self._main.all_blocks()[1:] for v in block.parameters]
        made = [variable for op in self._main.walk() for variable in op.outputs]
        everything = [*self._main.parameters, *self._closed_over, *self._constants, *inner, *made]
        self._variables = {variable.name: variable for variable in everything}

    @property
    def ops(self) -> tuple[Instruction, ...]:
        """The instructions, in order. Each has a `name`, `operands`, `outputs` and `blocks`."""
        return tuple(self._main.instructions)

    def gradient_ops(self, name: str) -> list[Instruction]:
        """The instructions that were appended for the forward ops of this name."""
        name = name if name in ("cond", "while") or "." in name else find_op(name).name
        ops = self._main.walk()
        return [op for op in ops if op.gradient_of and op.gradient_of.name in (name, f"{name}_")]

    def with_gradients(self, wrt: Any = None, *, seeded: bool = False) -> Program:
        """A program that returns `(results, gradients)`: these ops, and then their gradient ops.

        `wrt` lists input names, or tensors that the function closes over. By default it is the
        inputs, and then those tensors, that required a gradient when they were captured; no ops are
        appended for the rest. The first result is differentiated, and must have one element. If
        `seeded`, every float result is, and the program takes a cotangent for each after its
        inputs.
        """
        wrt = [wrt] if isinstance(wrt, (str, Tensor)) else wrt
        wrt = [variable.name for variable in self._wants_grad] if wrt is None else wrt
        return self._with_gradients([self._source(each) for each in wrt], seeded)

    def _with_gradients(self, sources: list[Any], seeded: bool) -> Program:
        """Each source is a variable's name, or something that the function closes over."""
        outputs = [v for v in self._returned if isinstance(v.type, TensorType) and v.differentiable]
        if not sources:
            raise ValueError("No example required a gradient. Name the inputs: wrt=['x'].")
        if not outputs or not (seeded or outputs[0] is self._returned[0]):
            raise ValueError("The program's first result must be a float tensor, such as a loss.")

        tracer = Capturer(Block(list(self._main.parameters), list(self._main.instructions)))
        tracer.names = set(self._variables)
        tracer.constants, tracer.closed_over = dict(self._constants), dict(self._closed_over)
        tracer.facts, tracer.wanted = dict(self._facts), set(self._wanted)

        def run() -> Any:
            wanted = [self._variable(x) if isinstance(x, str) else tracer.outer(x) for x in sources]
            seeds: list[Any] = [None]
            if seeded:
                cotangents = [tracer.fresh(v.type, f"{v.name}.seed") for v in outputs]
                tracer.block.parameters += cotangents
                seeds = [tracer.value(cotangent) for cotangent in cotangents]
            elif outputs[0].dynamic or np.prod(outputs[0].type[0]) != 1:
                raise ValueError(
                    f"The program's first result is {outputs[0].type}, not one number. Return "
                    "its .sum(), or pass seeded=True and give the program a cotangent."
                )
            ys, xs = ([tracer.value(v) for v in each] for each in (outputs[: len(seeds)], wanted))
            found = tracer.grad(ys, xs, seeds, create_graph=True, allow_unused=True)
            gradients = tuple(blank(x) if g is None else g for g, x in zip(found, xs, strict=True))
            return result_variables(tracer, gradients)

        def again(examples: list[Any]) -> Program:
            self._keep_true(examples[: len(self._main.parameters)])
            now: Any = self._reach
            return self._with_gradients([now.in_place_of(x, reach) for x in sources], seeded)

        results = self._results, tracer.trace(run)
        program = Program(tracer, results, self._updates, self._wants_grad)
        program._reach, program._again = (reach := self._reach), self._again and again
        return program

    def _keep_true(self, examples: list[Any]) -> None:
        """Write the program again, if Python would no longer see what it saw the first time."""
        same = self._reach is None or self._reach.holds()
        if same and all(question() == answer for question, answer in self._facts.values()):
            return
        if self._again is None:
            raise RuntimeError(
                "Something that the function closes over has changed since Python read it, and a "
                "copy of a program cannot follow that. Capture the function again."
            )
        with rewound(stream_state()):  # tracing must draw no numbers
            vars(self).update(vars(self._again(examples)))

    def __getstate__(self) -> dict[str, Any]:
        # Instructions hold an op's name, which in another process could be another op's.
        ops = {op.name: find_op(op.name) for op in self._main.walk() if op.name.rstrip("_") in OPS}
        return {**vars(self), "_again": None, "_reach": None, "_ops": ops}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, op in state.pop("_ops").items():
            if op is not (OPS.get(name) or OPS.get(name.removesuffix("_"))):
                raise ValueError(
                    f"This program calls an op {name!r} that is here called {op.name!r}. Define "
                    "your ops in the order that they had, or capture the function again."
                )
        vars(self).update(state)

    def __call__(self, *inputs: Any) -> Any:
        """Run the program. Like any function of tensors, the run is recorded for backward."""
        interpreter = Interpreter(grad_enabled=current.mode.grad_enabled)
        self._bind(interpreter, self._checked(inputs))
        interpreter.finish(self._main)
        return self._hand_over(interpreter, inputs)

    def compile(self) -> Any:
        """A function that computes the same by running `source()`. It records no graph."""
        from ..compiler.compiled import CompiledProgram  # it is built on programs, so it loads late

        return CompiledProgram(self)

    def source(self) -> str:
        """The program as a Python function on NumPy arrays."""
        return self.compile().source()

    def run(self, *inputs: Any, keep: Iterable[str] = ()) -> FinishedRun:
        """Run the program with no graph, and return its scope.

        The scope has the `results`, the `live_bytes` after each op, and `scope[name]` for each
        variable that is named in `keep`.
        """
        values, interpreter = self._checked(inputs), Interpreter(self._kept(keep))
        return no_grad().run(FinishedRun, self, interpreter, values, inputs)

    def steps(self, *inputs: Any, keep: Iterable[str] = ()) -> Run:
        """Run the program with no graph, pausing after each op. It changes none of the inputs."""
        values, interpreter = self._checked(inputs), Interpreter(self._kept(keep))
        self._bind(interpreter, values)
        return Run(interpreter, self._main)

    def _bind(self, interpreter: Interpreter, values: dict[Variable, Any]) -> None:
        for input, _, recorded in self._updates:  # an op may save the old value, so copy it
            if isinstance(x := values[input], Tensor):
                missed = not (recorded or x.is_leaf)  # it was captured as a leaf
                values[input] = unrecorded_write(x, site="the program") if missed else x.clone()
        interpreter.bind(list(values), values.values())
        values.clear()

    def _hand_over(self, interpreter: Interpreter, inputs: Sequence[Any]) -> Any:
        """After a run, make its writes to the caller's inputs, and give the results."""
        writes = []
        for input, final, recorded in self._updates:
            target, value = inputs[self._main.parameters.index(input)], interpreter.values[final]
            interpreter.bind([input], [value])
            writes.append((target, value, recorded))
        write_all(writes)
        return result_values(self._results, map(copy_out, interpreter.read(self._returned)))

    def _checked(self, inputs: Sequence[Any]) -> dict[Variable, Any]:
        if current.mode.tracer is not None:
            raise RuntimeError("A program cannot run inside capture. Call its function instead.")
        parameters = self._main.parameters
        if len(inputs) != len(parameters):
            missing = "".join(f" {v.name} is missing." for v in parameters[len(inputs) :])
            raise TypeError(
                f"The program takes the inputs {parameters}, but got {len(inputs)}.{missing}"
            )
        examples = [as_value(*pair) for pair in zip(inputs, parameters, strict=True)]
        self._keep_true(examples)
        parameters = self._main.parameters
        given = dict(zip(parameters, inputs, strict=True))
        if self._wanted and has_history(inputs, self._closed_over.values()):
            refuse_history(given, self._closed_over, self._wanted)
        given |= self._closed_over
        values = dict(zip(parameters, examples, strict=True))
        values |= {variable: as_value(x, variable) for variable, x in self._closed_over.items()}
        for input, _, _ in self._updates:
            holders = [x for x in given.values() if memory_of(x) == memory_of(given[input])]
            if len(holders) > 1 and isinstance(given[input], (Tensor, TensorArray)):
                raise ValueError(
                    f"The program writes to {input}, which shares its memory with another "
                    "input. Pass a copy."
                )
        return {**values, **self._constants}

    def _kept(self, names: Iterable[str]) -> set[Variable]:
        return {self._variable(name) for name in ([names] if isinstance(names, str) else names)}

    def _variable(self, name: str) -> Variable:
        if name not in self._variables:
            nearest = difflib.get_close_matches(str(name), self._variables, n=1, cutoff=0)
            raise KeyError(f"The program has no variable {name!r}. The nearest is {nearest}.")
        return self._variables[name]

    def _source(self, source: Any) -> Any:
        """An entry of `wrt`, checked: a name, or the very thing that the function closes over."""
        found = [variable for variable, value in self._closed_over.items() if value is source]
        if not found and not isinstance(source, str):
            # If Python chose a path by a tensor's value, another path may come to use this one.
            if isinstance(source, Tensor) and (
                self._facts or lies_behind(self._closed_over, source)
            ):
                return source
            raise ValueError(
                "wrt takes names of variables, and tensors that the function closes over."
            )
        variable = found[0] if found else self._variable(source)
        outer = {*self._main.parameters, *self._closed_over}
        if variable not in outer and not any(variable in op.outputs for op in self.ops):
            raise ValueError(f"{variable} is a constant, or lives inside a block. Name an input.")
        if not variable.differentiable:
            raise TypeError(f"{variable} is {variable.type}, and only floats have a gradient.")
        return self._closed_over.get(variable, variable.name)

    def lines(self) -> list[ListingLine]:
        """The listing, with each line's depth, its instruction, and the op it is a gradient of."""
        outside = dict.fromkeys(self._closed_over, "closed over")
        outside |= {variable: constant_text(value) for variable, value in self._constants.items()}
        return program_lines(self._main, outside, self._returned)

    def __repr__(self) -> str:
        texts = []
        for line in self.lines():
            forward = line.instruction and line.instruction.gradient_of
            note = f"  # gradient of {forward.outputs[0]} = {forward.name}" if forward else ""
            texts.append("    " * line.depth + line.text + note)
        return "\n".join(texts)


class FinishedRun(Mapping[str, Any]):
    """What a run leaves: `results`, the variables still alive, and `live_bytes` after each op."""

    def __init__(self, program: Program, interpreter: Interpreter, given: Any, inputs: Any) -> None:
        program._bind(interpreter, given)
        # A loop's variable would keep each step's results alive through the next.
        self.live_bytes = list(map(attrgetter("live_bytes"), interpreter.run(program._main)))
        self.results = program._hand_over(interpreter, inputs)
        self._program, self._values = program, interpreter.values

    def __getitem__(self, name: str) -> Any:
        variable = self._program._variable(name)
        if variable not in self._values:
            raise KeyError(
                f"{name} was freed after its last use, or its block never ran. To read it "
                f"afterwards, run with keep=[{name!r}]."
            )
        return copy_out(self._values[variable])

    def __iter__(self) -> Iterator[str]:
        return (variable.name for variable in self._values)

    def __len__(self) -> int:
        return len(self._values)
