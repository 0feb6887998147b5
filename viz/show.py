"""`draw`, the steppers and `remember`: choose a reader, and hand its records on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Literal

import numpy as np

from .. import Program
from .fold.focus import focused
from .fold.folding import Depth, choices_for, fold, require_depth
from .fold.opening import UNFOLDED
from .model.graph import FOLDABLE, MAX_BOXES, Limit
from .read import collector_paused, read_graph, readers
from .read.micrograd import MicrogradReader
from .read.minigrad.forward import read_forward
from .read.minigrad.programs import read_listing, read_run
from .render.dot import MAX_HEAT_CELLS
from .render.style import Direction, Style, ViewName, style_for
from .widgets.carried import backward_view
from .widgets.forward import ForwardRecorder, ForwardStills
from .widgets.forward_pass import BothPassesStills, forward_steps
from .widgets.picture import GraphPicture, Picture, ProgramPicture
from .widgets.program_stills import ProgramStills
from .widgets.recording import PassRecorder
from .widgets.stepper import PREDICT, ForwardStepper, PassStepper, ProgramStepper, Stepper
from .widgets.stills import PassStills
from .widgets.tables import Tables
from .widgets.views import record_views
from .widgets.watched import BothWatchedStills, WatchedRecorder, WatchedStills

STEPPABLE = Limit(
    MAX_BOXES,
    "Step through an earlier result, run fewer steps, or .detach() the part that you do not need. "
    "mg.backward_steps walks a graph of any size.",
)
FOLLOWABLE = Limit(MAX_BOXES, "Step through a part of the function, or run fewer steps.")
PASSABLE = Limit(
    MAX_BOXES, 'Draw an earlier result, run fewer steps, or leave out view="backward".'
)


def draw(
    output: Any,
    *,
    saved: bool = False,
    depth: Depth = None,
    focus: Any = None,
    view: ViewName = "forward",
    direction: Direction = None,
    values: bool = True,
) -> Picture:
    """Draw the graph that leads to the tensor `output`, before or after `backward()`.

    The picture is a snapshot, which changes nothing and keeps no tensor alive. It needs no system
    Graphviz. `help(picture)` says how to read it. Given a program, this draws its listing, of at
    most 2,000 lines. It also draws a value of your own engine, if that is built like micrograd's.

    - `saved=True` lists what each node saved for the backward pass: the bytes, the version (`v0`),
      and whether it is freed or recomputed.
    - `depth=n` opens n levels of folds, even in a small graph, and `depth="all"` opens every one.
    - `focus=tensor` keeps only the paths from that tensor to `output`. There must be one.
      `focus=module` opens that module's calls with their inputs, and folds what is far from them.
    - `view="backward"` turns the arrows round, and writes on each the gradient that it carries.
    - `direction` lays the forward pass out left to right ("LR") or top to bottom ("TB"). The
      default is "LR" if that fits a notebook, and otherwise whichever is narrower.
    - `values=False` leaves out the numbers. A backward view then runs no pass, and names each
      gradient, as in `part of d_h`.

    **Folding.** Above 60 boxes, a teal block may stand for a frame, for the same ops or modules
    repeated (as by a plain Python loop), for more than 32 steps with no pattern, or for more than
    16 inputs side by side. A repeat of more than 12 turns opens into its first turn, its last and
    the rest, and then into tens, hundreds or thousands. Up to eight of your own named inputs and
    weights stay outside a fold. A built-in layer of more than 12 ops starts folded in any graph.

    The first picture opens what fits, outer levels first, and only the first of several like
    blocks. Built-in layers open last, and only if that leaves at most 36 boxes. If the picture is
    wider than 900 pixels, and the graph has at most 5,000 boxes, it tries opening less.

    **The backward view** runs a real pass, which calls your hooks, but changes no `.grad` and frees
    nothing. An output that is not a scalar is seeded with ones. The boxes show this pass alone, and
    not what earlier ones added up. An arrow shows its gradient after any broadcast is undone, or
    the norm if it has more than four elements, and has no head if it carries nothing.

    - `sum of 49` stands for 49 edges from a fold into one value. `3 gradients` stands for edges
      into three values, with the norm of all together. Large sparse terms are only counted.
    - `from all 2 results` marks the one gradient that an op with several results sends.
    - `?` means that the pass never got this far: it failed at the marked box, or the graph is
      freed. So draw before `backward()`, or pass `retain_graph=True` to it.
    - `39 *` is the gradient that a value with a single use kept from its latest pass. The arrow
      carried that if the pass started from this output, and no hook changed it.

    **Limits.** The graph may have 1,000,000 boxes, of which a plain number is one. The picture, and
    the graph of a backward view, may have 10,000 boxes. Each may have twice as many edges. Past
    these, the call raises `ValueError`. Layout, where many long edges are what costs, raises
    `TimeoutError` after 60 seconds. Past 100,000 cells of tiles, norm and range stand in.
    """
    require_depth(depth)
    style = style_for(view, direction, values)
    if isinstance(output, Program):
        _refuse_style(style)
        if saved:
            raise TypeError(
                "saved=True is for a tensor's graph. To see what a program holds, use "
                "viz.stepper(program, inputs=...)."
            )
        if depth is not None or focus is not None:
            raise TypeError("depth and focus are for a tensor's graph. A program is listed whole.")
        return ProgramPicture(read_listing(output)[0])
    style = style._replace(saved=saved)
    limit = UNFOLDED if depth == "all" and focus is None else FOLDABLE
    with collector_paused():
        reader = read_graph(output, PASSABLE if style.backward else limit, not style.backward)
        picture = GraphPicture(choices_for(focused(reader, focus), depth, reader.fill), style)
    if not style.backward:
        return picture
    graph, style = backward_view(reader, picture.graph, style)
    return GraphPicture([graph], style)


def stepper(
    output: Any,
    gradient: Any = None,
    *,
    forward: bool = False,
    predict: bool | Literal["node", "gradient"] = False,
    machinery: bool = False,
    depth: Depth = None,
    focus: Any = None,
    view: ViewName = "forward",
    direction: Direction = None,
    values: bool = True,
    inputs: Sequence[Any] | None = None,
    keep: Iterable[str] = (),
) -> Stepper:
    """A widget that walks a tensor's backward pass, or a program's run, one step at a time.

    ```python
    a = mg.tensor(2.0, requires_grad=True)
    viz.stepper(a * a + a, predict=True)
    ```

    It runs the real pass once, so call it before `backward()`. Hooks run, but no `.grad` changes
    and nothing is freed. `gradient` is the seed, and a loss that `backward` refuses is refused here
    too. `depth`, `focus`, `view` and `direction` are as in `draw`. With `values=False`, a step that
    is saved as a picture has names in place of numbers, though the widget and its page keep theirs.

    `forward=True` first steps through the forward pass, with the values that it gave, on the same
    picture. Nothing runs again. `index` and `len` then cover both passes.

    Use the buttons or the arrow keys, or set the widget's `index`, where -1 is the last step. `len`
    counts the steps. `predict` holds each step back until you answer: with "node" you click the box
    that runs next, with "gradient" you type a gradient that it sends, and True asks for both.
    `machinery=True` also shows the ready queue, who owns each buffer, and the bytes that are freed.

    A program runs once on the tuple `inputs`, and never frees the variables named in `keep`.
    For a value of your own micrograd-like engine, the steps are what its `backward()` really did.

    The manual's reference page on the stepper explains all that it shows, and gives its limits.
    """
    style = style_for(view, direction, values)
    if isinstance(output, Program):
        _refuse_style(style)
        if predict or depth is not None or focus is not None:
            raise TypeError("predict, depth and focus are for a tensor's graph, not for a program.")
        if forward or machinery:
            raise TypeError("forward and machinery are for a tensor's graph, not for a program.")
        return _step_program(output, gradient, inputs, keep)
    if inputs is not None or keep:
        raise TypeError(
            f"inputs and keep are for a program, and this is a {type(output).__name__}. "
            "Leave them out, or pass the program that mg.capture returns."
        )
    if not isinstance(predict, bool | str) or predict not in PREDICT:
        raise ValueError(
            f'predict must be "node", "gradient", True for both, or False, not {predict!r}.'
        )
    require_depth(depth)
    reader = read_graph(output, STEPPABLE, only_to_show=True)
    recorder: PassRecorder | WatchedRecorder
    kinds: tuple[type[PassStills], ...] = PassStills, BothPassesStills
    if isinstance(reader, MicrogradReader):
        if gradient is not None or predict or machinery:
            raise TypeError(
                "gradient, predict and machinery are not for an engine of your own, whose "
                "backward() is only watched. Leave them out: viz.stepper(value)."
            )
        recorder = WatchedRecorder(reader, reader.watch())
        kinds = WatchedStills, BothWatchedStills
    else:
        recorder = PassRecorder(reader, gradient)
    top = fold(focused(reader, focus), depth, reader.fill)
    views, graphs = record_views(top, style._replace(values=True))
    recording = recorder.record(top, views)
    recording["machinery"] = bool(machinery)
    if forward:
        recording["forward_steps"] = forward_steps(reader.graph, top, recorder.tables)
        recording["paths"] = recorder.tables.paths  # the forward steps may have added some
    stills = kinds[bool(forward)](recording, graphs, style, reader.graph)
    return PassStepper(recording, stills, PREDICT[predict])


def forward_stepper(
    f: Callable[..., Any],
    primals: Sequence[Any],
    tangents: Sequence[Any],
    *,
    depth: Depth = None,
    direction: Direction = None,
    values: bool = True,
) -> Stepper:
    """A widget that walks `func.jvp(f, primals, tangents)`, one op at a time.

    The first step shows the inputs' tangents, and the last the output's. If `f` or a rule raises an
    error, that is the last step, and the step where a tangent first becomes NaN or infinite has a
    warning. `depth`, `direction`, `values`, the controls and the limits are as in `stepper`.

    `dh` is the tangent of `h`. Each step shows what each operand contributes, and how the engine
    did without a rule for forward mode:

    - For an elementwise op, it runs the backward rule with the tangent as `g`: `ds = dx * cos(x)`.
    - For a linear op, it runs the op on the tangents: `ds = sum(dx, axis=0)`.
    - For a product, it does so for each factor in turn: `dh = dx @ W + x @ dW`.
    - For any other op, and your own, it differentiates the backward rule for `g`:
      `dp = (∂p/∂h) dh`. That is the Jacobian times the tangent, though the Jacobian is never built.
      Any rule that has no short form is written so too.

    A value that does not depend on the inputs has no step, nor has the result of `detach` or of a
    comparison. A tensor that `f` closes over is drawn as a constant, even if it is a parameter.
    `func.jvp` keeps no graph, so the one on show is the stepper's own record. It also asks for each
    operand's contribution, so a rule of yours may run more often than in `func.jvp`.
    """
    require_depth(depth)
    style = style_for("forward", direction, values)._replace(tangents=True)
    with np.errstate(all="ignore"):
        run = read_forward(f, primals, tangents, FOLLOWABLE)
        top = fold(run.graph, depth, lambda box: None, backward=False)  # they are filled already
        views, graphs = record_views(top, style._replace(values=True))
        recording = ForwardRecorder(run).record(top, views)
    return ForwardStepper(recording, ForwardStills(recording, graphs, style))


def _step_program(program: Program, gradient: Any, inputs: Any, keep: Iterable[str]) -> Stepper:
    if gradient is not None:
        raise TypeError(
            "A program takes no gradient. Name its inputs: viz.stepper(program, inputs=(x, w))."
        )
    if not isinstance(inputs, tuple | list | None):
        raise TypeError(
            f"inputs must be a tuple, not a {type(inputs).__name__}. For one input: inputs=(x,)."
        )
    tables = Tables(MAX_HEAT_CELLS)
    with np.errstate(all="ignore"):
        run = read_run(program, inputs or (), keep, tables.value)
    recording = run | {"values": tables.values}
    return ProgramStepper(recording, ProgramStills(recording))


def _refuse_style(style: Style) -> None:
    if style != Style():
        raise TypeError(
            "view, direction and values are for a tensor's graph. A program is a listing, with no "
            "arrows or numbers: leave them out."
        )


@contextmanager
def remember() -> Iterator[None]:
    """Let large results that are made in this block show their value and gradient in pictures.

    ```python
    with viz.remember():
        loss = model(x).sum()
    loss.backward()
    viz.draw(loss)
    ```

    Otherwise minigrad lets go of a result of more than 64 elements, unless a rule needs it. The
    block keeps summaries and no tensors, and computes the same numbers.

    **PyTorch** alone keeps the nodes, shapes and leaves, the values that a node saved or that you
    hold, and the gradients that you retained. An input that takes no gradient and was not saved is
    a box called `data` or `constant`. This block adds the value, gradient and line of every call
    that you wrote, the names inside `forward`, the inputs that you passed to a single op, and the
    calls of modules as they ran. After it, PyTorch runs as before, but the nodes that were made
    inside go on noting their gradients. A write to part of a tensor of more than 4,096 elements
    gets no summary, since a loop would then read the whole tensor for each row.

    Without the block, PyTorch's modules are worked out from their parameters, so the model must
    still exist. A module with no parameters then gets no frame, a block's last `x + ...` is drawn
    just after the block, and calls of your own module that follow one another share one frame.
    """
    with ExitStack() as stack:
        for reader in readers():
            stack.enter_context(reader.remembering())
        yield
