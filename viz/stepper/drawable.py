"""A value's summary in the form that `values.js` draws, with its text and colours worked out."""

import itertools
from collections import defaultdict
from typing import Any

from ..palette import heat_colour
from ..values import Summary, as_text, describe, format_number

Record = dict[str, Any]


def drawable(summary: Summary) -> Record:
    """A summary's `text`, with its `cells`, or its `lines` and perhaps a `heat` map."""
    record: Record = {"text": as_text(summary), "shape": summary.get("shape", [])}
    if record["shape"]:
        record["norm"] = format_number(summary["norm"])
    if summary["kind"] == "numbers":
        record["cells"] = summary["cells"]
    elif summary["kind"] != "none":
        record["lines"] = [str(tuple(summary["shape"])), *describe(summary)]
    if "rows" in summary:
        record["rows"] = summary["rows"]
    if summary["kind"] == "heatmap":
        rows = summary["values"]
        scale = max(abs(float(summary["min"])), abs(float(summary["max"])))
        colours = defaultdict(list)
        for cell, number in enumerate(itertools.chain(*rows)):
            colours[heat_colour(number, scale)].append(cell)
        record["heat"] = {"rows": len(rows), "columns": len(rows[0]), "colours": dict(colours)}
    return record
