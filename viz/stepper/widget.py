"""The stepper as a Jupyter widget.

The recording goes to the browser once, and only `index` travels after that, so no step waits for
the kernel.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

import anywidget
import traitlets

from ...core.tensor import Tensor
from ...files import write_whole
from ...program.program import Program
from ..layout import to_svg
from .page import to_page
from .recording import Depth, record_pass

FOLDER = Path(__file__).parent
PLAYER = ["dom.js", "values.js", "camera.js", "history.js", "views.js", "graph.js", "panel.js"]
PLAYER += ["answers.js", "quiz.js", "controls.js", "player.js"]
PREDICT = {False: "off", "node": "node", "gradient": "gradient", True: "both"}

Predict = bool | Literal["node", "gradient"]


def script(*modules: str) -> str:
    """Several ES modules as one. A widget's script has no address, so it cannot import files."""
    source = "\n".join((FOLDER / name).read_text(encoding="utf-8") for name in modules)
    return re.sub(r'^import .* from "\.\.?/.*";\n', "", source, flags=re.MULTILINE)


class Stepper(anywidget.AnyWidget):
    """A recorded backward pass. `index` is the step on show: read it, set it, or link it."""

    _title = "A backward pass"
    _player = script(*PLAYER)
    _esm = script(*PLAYER, "widget.js")
    _css = (FOLDER / "stepper.css").read_text(encoding="utf-8")
    _recording = traitlets.Dict().tag(sync=True)
    _predict = traitlets.Enum(list(PREDICT.values()), "off").tag(sync=True)
    index = traitlets.CInt(0).tag(sync=True)

    def __init__(
        self, loss: Tensor, gradient: Any, predict: Predict, depth: Depth, focus: Tensor | None
    ) -> None:
        if not isinstance(predict, bool | str) or predict not in PREDICT:
            raise ValueError(
                f'predict must be "node", "gradient", True for both, or False, not {predict!r}.'
            )
        self._graph, recording = record_pass(loss, gradient, depth, focus)
        super().__init__(_recording=recording, _predict=PREDICT[predict])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole stepper as one .html file, which needs no network and no Python.

        It opens at the step on show. If saving fails, an older file stays whole.
        """
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(
                f"A stepper is saved as a web page, so end {os.fspath(path)!r} with .html. For an "
                "image, use viz.draw(...).save."
            )
        state = {"recording": self._recording, "index": self.index, "predict": self._predict}
        write_whole(path, to_page(self._title, self._player, str(self._css), state).encode())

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
    predict: Predict = False,
    depth: Depth = None,
    focus: Tensor | None = None,
    inputs: Sequence[Any] | None = None,
    keep: Iterable[str] = (),
) -> Stepper:
    """A widget that walks a tensor's backward pass, or a program's run, one step at a time.

    For a tensor, `gradient` is the seed, as in `backward`. No `.grad` changes, and nothing is
    freed. If the pass fails, or a NaN or infinite gradient reaches a leaf, the step at fault is
    the last. `predict` hides the next "node" or "gradient" (True: both) until you answer. `depth`
    and `focus` choose the boxes, as in `draw`.

    A program runs on the tuple `inputs`, and never frees the variables named in `keep`. An op
    that raises an error is the last step.
    """
    if not isinstance(output, Program):
        if inputs is not None or keep:
            raise TypeError(
                f"inputs and keep are for a program, and this is a {type(output).__name__}. "
                "Leave them out, or pass the program that mg.capture returns."
            )
        return Stepper(output, gradient, predict, depth, focus)
    if predict or depth is not None or focus is not None:
        raise TypeError("predict, depth and focus are for a tensor's graph, not for a program.")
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
