"""One step of a program's run as a picture, for slides."""

from collections.abc import Iterator
from functools import cached_property

from ..model.summaries import Record
from ..model.words import shorten
from ..render.listing import COLUMNS, FONT, Progress, listing_dot
from .deck import Slide, text_dot, wrapped
from .picture import Picture, ProgramPicture

ROWS_ON_A_SLIDE = 15


class ProgramStill(ProgramPicture, Slide):
    def __init__(self, rows: list[Record], progress: Progress) -> None:
        super().__init__(rows, progress)
        self.caption = progress.caption
        self._bare = progress._replace(caption=[" "], caption_lines=1)

    def figures(self) -> Iterator[str]:
        """The whole listing, and then only the lines around the one that runs."""
        if len(self._rows) <= 2 * ROWS_ON_A_SLIDE:
            yield listing_dot(self._rows, self._bare)
        running, lines = self._bare.line or 0, []
        first = max(running - ROWS_ON_A_SLIDE // 2, 0)
        for at, row in enumerate(self._rows[first : first + ROWS_ON_A_SLIDE], first):
            sign = "▶" if at == self._bare.line else " "
            line = f"{sign} {at + 1:>4}  {'│ ' * row['depth']}{row['text']}"
            lines.append(shorten(line, COLUMNS))
        yield text_dot(lines, FONT, bold=running - first)


class ProgramStills:
    def __init__(self, recording: Record) -> None:
        self._recording, self._whole = recording, ProgramPicture(recording["lines"])

    def __call__(self, index: int | None) -> Picture:
        if index is None:
            return self._whole
        step = self._recording["steps"][index]
        progress = Progress(step["line"], "failure" in step, self._caption(index), self._height)
        return ProgramStill(self._recording["lines"], progress)

    @cached_property
    def _height(self) -> int:
        return max(len(self._caption(index)) for index in range(len(self._recording["steps"])))

    def _caption(self, index: int) -> list[str]:
        steps, rows = self._recording["steps"], self._recording["lines"]
        step, what = steps[index], "the run" if index else "the inputs"
        if step["line"] is not None:
            what = f"{rows[step['line']]['op']}, line {step['line'] + 1}"
            what += f" (run {step['visit']})" * (step["visit"] > 1)
        freed = shorten(", ".join(step["freed"]) or "nothing", 48)
        memory = f"Live bytes: {step['live_bytes']:,}." + f" Just freed: {freed}." * (index > 0)
        lines = [f"Step {index} of {len(steps) - 1}: {what}", memory]
        lines += [step["failure"]["title"]] if "failure" in step else []
        lines += [f"{result['name']} = {self._text(result)}" for result in step["results"]]
        return wrapped(lines, COLUMNS)

    def _text(self, result: Record) -> str:
        if "value" in result:
            return str(self._recording["values"][result["value"]]["text"])
        return f"array of length {result['length']}"
