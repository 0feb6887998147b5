"""Steppers as Jupyter widgets. They differ only in their recording and their script.

The recording goes to the browser once, and only `index` travels after that, so no step waits for
the kernel.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Literal

import anywidget
import traitlets

from ..model.summaries import Record
from . import dropping, export
from .bundle import script, text_of
from .deck import save_deck
from .keeper import STILL_NOTE, keep_in_notebook
from .picture import Picture

PREDICT = {False: "off", "node": "node", "gradient": "gradient", True: "both"}

Stills = Callable[[int | None], Picture]  # the picture of a step, or for None, of the whole graph


class Stepper(anywidget.AnyWidget):
    """What `stepper` returns. `index` is the step on show: read it, set it, or link it."""

    _title: ClassVar[str]
    _player: ClassVar[str]  # the module that has its `mount`
    _css: ClassVar[str]
    _packed = traitlets.Unicode().tag(sync=True)  # the recording
    _predict = traitlets.Enum(list(PREDICT.values()), "off").tag(sync=True)
    index = traitlets.CInt(0).tag(sync=True)
    _ipython_display_ = None  # ipywidgets 7 has one, which would leave out the picture

    def __init__(self, recording: Record, stills: Stills, predict: str = "off") -> None:
        self._recording, self._stills = recording, stills
        self._steps = recording.get("forward_steps", []) + recording["steps"]  # by index
        super().__init__(_packed=export.pack(recording), _predict=predict)
        keep_in_notebook(self)
        dropping.allow_dropping(self)

    def observe(self, *args: Any, **kwargs: Any) -> None:
        """As for any ipywidget. An observed stepper stays in the kernel until it is closed."""
        dropping.forbid_dropping(self)
        super().observe(*args, **kwargs)

    def save(self, path: str | os.PathLike[str], steps: Literal["all"] | None = None) -> None:
        """Write the whole stepper as one .html file, or the step on show as .svg, .png or .pdf.

        With `steps="all"`, it writes a .pdf with a slide for each step in focus, and its working.
        A slide has a close-up where the whole graph would be too small to read.

        The page needs no network and no Python, and opens at the step and in the predict mode on
        show. It holds your source lines and the answers.

        Boxes keep their places from one step's picture to the next. A step that a fold hides is
        drawn in a close-up of its own, so pass `depth="all"` for one layout throughout. If saving
        fails, an older file stays whole.
        """
        if steps is not None:
            if not isinstance(steps, str) or steps != "all":
                raise ValueError(
                    f'steps must be "all", not {steps!r}. To save one step, set index and leave '
                    "steps out."
                )
            shown = [i for i, step in enumerate(self._steps) if not (i and step.get("unfocused"))]
            return save_deck(path, lambda page: self._stills(shown[page]), len(shown))
        if Path(path).suffix.lower() in (".svg", ".png", ".pdf"):
            return self._stills(self.index).save(path)
        state = {"packed": self._packed, "index": self.index, "predict": self._predict}
        export.save(path, self._title, self._player, str(self._css), state)

    @traitlets.validate("index")
    def _check_index(self, proposal: dict[str, int]) -> int:
        index, count = proposal["value"], len(self)
        if not -count <= index < count:
            raise IndexError(f"There is no step {index}. This pass has steps 0 to {count - 1}.")
        return index % count

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        """Where widgets do not run, as on GitHub or in an untrusted notebook, show the picture."""
        dropping.note_displayed(self)
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        picture = self._stills(None)._repr_mimebundle_()
        picture["text/html"] = STILL_NOTE.format("a stepper") + picture["text/html"]
        return {**data, **picture, "text/plain": repr(self)}, metadata

    def __len__(self) -> int:
        """The number of steps, with the seed's, and with a forward pass's if that is shown."""
        return len(self._steps)

    def __repr__(self) -> str:
        return f"<stepper at step {self.index} of {len(self) - 1}>"


class PassStepper(Stepper):
    """The stepper of a backward pass. Step 0 shows the seed, and each later step runs one node."""

    _title, _player = "A backward pass", "backward/player.js"
    _esm = script(_player, "widget.js")
    _css = text_of("stepper.css", "tiles.css", "backward/panel.css", "backward/lens.css")


class ForwardStepper(PassStepper):
    """The stepper of forward mode. `help(viz.forward_stepper)` says how to read a step."""

    _title = "Forward mode"


class ProgramStepper(Stepper):
    """The stepper of a program's run. Step 0 shows the inputs, and each later step runs one op."""

    _title, _player = "A program's run", "program/player.js"
    _esm = script(_player, "widget.js")
    _css = text_of("stepper.css", "tiles.css", "program/listing.css")
