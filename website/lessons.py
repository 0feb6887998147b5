"""A lesson that has run, as a page of Markdown. static/site.js brings its outputs to life.

Images and recordings go into files of their own, which a page loads as the reader nears them.
"""

import re
from pathlib import Path
from typing import Any

from .outputs import Outputs
from .runner import Run

HIDE = "hide_output()"
INVITATION = "Think first, and then open this to see the output."
NOTICE = (
    '<p class="notice">This page shows a run of the lesson with its exercises left blank. The '
    "steppers work here. To run the code and have your answers marked, "
    '<a href="../docs/install.html">install the course</a>.</p>'
)


def fenced(language: str, text: str) -> str:
    fence = "```" + max(re.findall("`+", text), key=len, default="")
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def page_of(notebook: Any, run: Run, beside: Path) -> str:
    """`beside` is the folder in which the page will be served."""
    outputs, blocks = Outputs(beside), list[str]()
    for cell, parts in zip(notebook.cells, run, strict=True):
        if cell.cell_type == "markdown":
            blocks += [cell.source] + [NOTICE] * (not blocks)
        elif cell.cell_type == "code":
            code = fenced("python", cell.source)
            shown = [fenced("{raw} html", outputs.html(parts))] * bool(parts)
            if "solution" in cell.metadata.get("tags", ()):
                blocks += folded("<details>", "This cell gives an answer away", code, *shown)
            elif cell.source.startswith(HIDE):
                blocks += [code, *folded('<details class="mg-curtain">', INVITATION, *shown)]
            else:
                blocks += [code, *shown]
    return "\n\n".join(["---\nhide-toc: true\n---", *blocks]) + "\n"


def folded(opening: str, summary: str, *blocks: str) -> list[str]:
    return [f"{opening}<summary>{summary}</summary>", *blocks, "</details>"]
