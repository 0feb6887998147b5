"""The values, rules and paths of a recording. Each is stored once, and steps give its position."""

import json
import math
from typing import Any

import numpy as np

from ..model.formula import RuleSource
from ..model.graph import SourceLine
from ..model.numbers import Numbers, json_safe
from ..model.summaries import Record, Summary, as_text, describe
from ..model.tiles import tiling_for
from ..model.words import format_number
from ..render.tiles import letters_of, thumbnail_for

LABEL_LETTERS = 22  # on an edge; a longer gradient is written as its norm
MAX_ELEMENTS = 200_000  # in all the tiles that can be enlarged
DIGITS = 8  # of each number that terms are worked from


class Tables:
    """Past MAX_ELEMENTS, only the tiles for boxes are kept. Past `heat_cells` of those, none."""

    def __init__(self, heat_cells: float = math.inf) -> None:
        self.values: list[Record] = []
        self.rules: dict[RuleSource, int] = {}
        self._paths: dict[tuple[int | None, str], int] = {}
        self._positions: dict[tuple[str, int], int] = {}
        self._heat_cells, self._elements = heat_cells, MAX_ELEMENTS

    def value(self, numbers: Numbers, extra_digits: int = 0) -> int:
        summary = numbers.summary
        if extra_digits:
            cells = [[format_number(x, extra_digits) for x in row] for row in summary["values"]]
            summary = summary | {"cells": cells}
        record, tiles = _drawable(summary), summary.get("tiles")
        key = json.dumps(record), 0 if tiles is None else hash(tiles.tobytes())
        position = self._positions.setdefault(key, len(self.values))
        if position == len(self.values):
            self.values.append(record if tiles is None else record | self._tiles(summary))
        return position

    def _tiles(self, summary: Summary) -> Record:
        record, shape, tiles = dict[str, Any](), tuple(summary["shape"]), summary["tiles"]
        if self._heat_cells >= 0:
            record["letters"] = letters_of(summary)
            record["caveats"] = thumbnail_for(shape).tiling.caveats
            self._heat_cells -= len(record["letters"])
        if tiles.size <= self._elements and "complex" not in summary:
            self._elements -= tiles.size
            tiling = tiling_for(shape)
            record["numbers"] = as_json(tiles, 4 if tiling.block != (1, 1) else DIGITS)
            record["tiling"] = tiling._asdict() | {"caveats": tiling.caveats}
        return record

    def rule(self, rule: RuleSource) -> int:
        return self.rules.setdefault(rule, len(self.rules))

    def path(self, titles: list[str]) -> int | None:
        """Of a turn or a block, within those that are named before it."""
        position = None
        for title in titles:
            position = self._paths.setdefault((position, title), len(self._paths))
        return position

    @property
    def paths(self) -> list[Record]:
        return [{"parent": parent, "title": title} for parent, title in self._paths]


def line_of(source: SourceLine) -> Record:
    """The user's line, as a step holds it."""
    return {"text": source.text, "place": source.place}


def as_json(array: Any, digits: int = DIGITS) -> list[Any]:
    """Its elements in a flat list. Whole numbers keep all their digits."""
    flat = np.ravel(array).tolist()
    return [json_safe(float(f"{x:.{digits}g}") if isinstance(x, float) else x) for x in flat]


def _drawable(summary: Summary) -> Record:
    """What values.js draws: `text`, with `cells` or `lines`. The `numbers` are to compute with.

    An edge has room for `text`, unless there is a `brief` to write in its place.
    """
    record: Record = {"text": as_text(summary), "shape": summary.get("shape", [])}
    if record["shape"]:
        record["norm"] = format_number(summary["norm"])
        if len(record["text"]) > LABEL_LETTERS:
            record["brief"] = f"norm {record['norm']}"
    if summary["kind"] == "numbers":
        record["cells"] = summary["cells"]
        if "complex" not in summary:  # magnitudes are not to be computed with
            record["numbers"] = [x for row in summary["values"] for x in row]
    elif summary["kind"] != "none":
        record["lines"] = [str(tuple(summary["shape"])), *describe(summary)]
    if "rows" in summary:
        record["rows"] = summary["rows"]
    return record
