"""The stepper as a Jupyter widget.

The recording goes to the browser once, and only `index` travels after that, so no step waits for
the kernel.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from ...core.tensor import Tensor
from ...program.program import Program
from ..layout import to_svg
from .recording import record_pass

FOLDER = Path(__file__).parent
PLAYER = ("dom.js", "values.js", "camera.js", "graph.js", "panel.js", "controls.js", "player.js")


def script(*modules: str) -> str:
    """Several ES modules as one. A widget's script has no address, so it cannot import files."""
    source = "\n".join((FOLDER / name).read_text(encoding="utf-8") for name in modules)
    return re.sub(r'^import .* from "\.\.?/.*";\n', "", source, flags=re.MULTILINE)


class Stepper(anywidget.AnyWidget):
    """A recorded backward pass. `index` is the step on show: read it, set it, or link it."""

    _esm = script(*PLAYER, "widget.js")
    _css = (FOLDER / "stepper.css").read_text(encoding="utf-8")
    _recording = traitlets.Dict().tag(sync=True)
    index = traitlets.CInt(0).tag(sync=True)

    def __init__(self, loss: Tensor, gradient: Any = None) -> None:
        self._graph, recording = record_pass(loss, gradient)
        super().__init__(_recording=recording)

    @traitlets.validate("index")
    def _check_index(self, proposal: dict[str, int]) -> int:
        index, count = proposal["value"], len(self._recording["steps"])
        if not -count <= index < count:
            raise IndexError(f"There is no step {index}. This pass has steps 0 to {count - 1}.")
        return index % count

    @functools.cached_property
    def _still(self) -> str:
        return to_svg(self._graph)

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        """Where widgets do not run, as on GitHub, the cell shows the static picture."""
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return {**data, "image/svg+xml": self._still, "text/plain": repr(self)}, metadata

    def __repr__(self) -> str:
        return f"<stepper at step {self.index} of {len(self._recording['steps']) - 1}>"


def stepper(
    output: Tensor | Program,
    gradient: Any = None,
    *,
    inputs: Sequence[Any] | None = None,
    keep: Iterable[str] = (),
) -> Stepper:
    """A widget that walks a tensor's backward pass, or a program's run, one step at a time.

    For a tensor, `gradient` is the seed, as in `backward`. No `.grad` changes, and nothing is
    freed. If the pass fails, or a NaN or infinite gradient reaches a leaf, the step at fault is
    the last.

    A program runs on the tuple `inputs`, and never frees the variables named in `keep`. An op
    that raises an error is the last step.
    """
    if not isinstance(output, Program):
        if inputs is not None or keep:
            raise TypeError(
                f"inputs and keep are for a program, and this is a {type(output).__name__}. "
                "Leave them out, or pass the program that mg.capture returns."
            )
        return Stepper(output, gradient)
    if gradient is not None:
        raise TypeError(
            "A program takes no gradient. Name its inputs: viz.stepper(program, inputs=(x, w))."
        )
    if not isinstance(inputs, tuple | list | None):
        raise TypeError(
            f"inputs must be a tuple, not a {type(inputs).__name__}. For one input: inputs=(x,)."
        )
    from ..listing.widget import ProgramStepper  # it builds on this module

    return ProgramStepper(output, inputs or (), keep)
