"""A training curve that grows while the user's own loop runs, under a progress bar.

It keeps plain numbers, because a list of loss tensors would keep every step's graph alive. Drawing
is far slower than a small training step, so it redraws only now and then.
"""

import math
import numbers
from collections.abc import Iterable, Iterator
from time import monotonic
from typing import Any, Generic, TypeVar

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..widgets.keeper import keep_in_notebook
from .axes import axes_for, kind_of, legend, mark, mark_each
from .theme import outputs_of

Item = TypeVar("Item")

PAUSE = 0.5  # seconds between redraws, at least
DRAWING_SHARE = 0.1  # of the loop's time, at most
MAX_CURVES = 20
HUGE = 1e100  # a diverging loss nears float64's end, where an axis would overflow


class TrainingCurve(Generic[Item]):
    """Wraps the steps of a training loop, and plots up to 20 named curves as they grow.

    ```python
    curve = TrainingCurve(range(1000))
    for step in curve:
        ...
        curve.record(loss)
    ```

    `values` holds each curve's numbers by step, as in `curve.values["loss"][0]`, and `ax` the plot.
    A notebook redraws it in place, at most every 0.5 seconds. A terminal shows only a progress bar,
    and `curve.ax.figure.savefig(path)` saves the plot.
    """

    def __init__(self, steps: Iterable[Item], *, ax: Axes | None = None) -> None:
        if not isinstance(steps, Iterable):
            raise TypeError(
                f"steps must be what the loop runs over, not {type(steps).__name__}. Pass "
                "range(n), or your batches."
            )
        self.values: dict[str, dict[int, float]] = {}
        self.ax = axes_for(ax, (7.5, 3.4))
        self.ax.set_xlabel("step")
        self.ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        self.ax.set_ymargin(0.18)  # room for the marks
        self.ax.grid(axis="y", alpha=0.25)
        self._steps = steps
        self._step = -1
        self._lines: dict[str, Line2D] = {}
        self._marks: list[Line2D] = []
        self._bar: Any = None
        self._display: Any = None
        self._due = 0.0

    def __iter__(self) -> Iterator[Item]:
        from tqdm.auto import tqdm  # type: ignore[import-untyped, unused-ignore]

        self._due = monotonic() + PAUSE
        try:
            with tqdm(self._steps) as self._bar:
                if hasattr(self._bar, "container"):  # in a notebook, the bar is a widget
                    keep_in_notebook(self._bar.container)
                for item in self._bar:
                    self._step += 1
                    yield item
                    if monotonic() >= self._due:
                        self._show_latest()
                        self._redraw()
                    if self._step + 1 == self._bar.total:
                        self._show_latest()
        finally:  # also after a break, an error or an interrupt
            self._bar = None
            self._redraw()

    def record(self, value: Any, name: str = "loss") -> None:
        """Add a number, or a tensor of one element, to the curve of that name, at this step.

        It keeps a plain number, so no graph stays alive. On a GPU, that makes the host wait.
        """
        shape = getattr(value, "shape", None)
        if shape is not None and math.prod(shape) == 1:
            value = value.item()
        if not isinstance(value, numbers.Real):
            found = f"a {type(value).__name__}" if shape is None else f"shape {shape}"
            raise TypeError(f"A curve takes one number a step, but got {found}. Use .mean().")
        if self._step < 0:
            raise RuntimeError("The loop has not begun. Call record inside `for step in curve:`.")
        if not isinstance(name, str):
            raise TypeError("record takes one value and its name: record(accuracy, 'accuracy').")
        if name not in self.values and len(self.values) == MAX_CURVES:
            raise ValueError(f"A plot holds {MAX_CURVES} curves. Use the same names at each step.")
        curve = self.values.setdefault(name, {})
        if self._step in curve:
            raise ValueError(
                f"{name!r} already has a value at step {self._step}. Give this one another name, "
                "or record the mean of the step's values."
            )
        curve[self._step] = float(value)
        if self._bar is None:  # a last value, after the loop
            self._redraw()

    def _show_latest(self) -> None:
        latest = [f"{name}={next(reversed(c.values())):.4g}" for name, c in self.values.items()]
        self._bar.set_postfix_str(", ".join(latest).replace("\n", " "), refresh=False)

    def _redraw(self) -> None:
        began = monotonic()
        while self._marks:
            self._marks.pop().remove()
        logarithmic = self.ax.get_yscale() == "log"
        for name, curve in self.values.items():
            if name not in self._lines:
                (self._lines[name],) = self.ax.plot([], [], markersize=3, label=name)
            line = self._lines[name]
            steps, values = np.array(list(curve)), np.array(list(curve.values()))
            huge = np.isfinite(values) & (np.abs(values) > HUGE)
            lost = huge | ~np.isfinite(values) | (logarithmic & (values == 0))
            line.set_data(steps, np.where(lost, math.nan, values))
            line.set_marker("o" if np.count_nonzero(~lost) <= 50 else "none")
            kinds = [kind_of(value) for value in values[lost]]
            self._marks += mark_each(self.ax, kinds, steps[lost], colour=line.get_color())
            if huge.any():
                self._marks.append(mark(self.ax, "infinite", steps[huge], colour=line.get_color()))
                self._marks[-1].set(label=f"beyond ±{HUGE:g}", fillstyle="none")
        self.ax.relim()
        self.ax.autoscale_view()
        legend(self.ax)
        self._publish()
        now = monotonic()
        self._due = now + max(PAUSE, (now - began) / DRAWING_SHARE)

    def _publish(self) -> None:
        """In a notebook, replace the picture. A terminal has only the bar."""
        from IPython import display
        from IPython.core.getipython import get_ipython

        shell: Any = get_ipython()  # type: ignore[no-untyped-call, unused-ignore]
        if not hasattr(shell, "kernel"):
            return
        figure: Any = self.ax.figure.figure  # the whole figure, even from a subfigure
        pyplot.close(figure)  # or the cell would show it once more when it ends
        show: Any = display
        data, metadata = outputs_of(figure)
        if self._display is None:
            self._display = show.display(data, metadata=metadata, raw=True, display_id=True)
        else:
            self._display.update(data, metadata=metadata, raw=True)
