"""A lesson that has run, as a page of Markdown. live/page.js makes its cells live."""

import json
import re
from pathlib import Path
from typing import Any

from minigrad.course.lab import edition

from . import Part
from .gist import digest
from .outputs import Outputs, attributes, flat, raw
from .runner import Run, read

CHECK = re.compile(r"^lesson\d\d\.(check_\w+)\(", re.MULTILINE)
DEFINED = re.compile(r"^(?:def|class) (\w+)", re.MULTILINE)
NEEDS = {
    "needs-matplotlib": "matplotlib",
    "needs-safetensors": "safetensors",
    "needs-pytorch": "PyTorch",
}
# What a notebook says that holds only in Jupyter, and what the page says in its place.
IN_THE_PAGE = {
    "Choose **Run → Run All Cells**, then read down.": (
        "Read down, and press **Run** under any code that you write or change."
    ),
    "When you come back, choose **Run All Cells** again.": "This browser keeps your answers.",
    "saves it beside this notebook, as": "offers it for download, as",
}
CONTENTS = """<details class="lesson-contents"><summary>Contents and exercises</summary>

```{contents}
:local:
:backlinks: none
:class: this-will-duplicate-information-and-it-is-still-useful-here
```

</details>"""  # without that class, the theme objects that it has a list of its own
WITHOUT_ANSWERS = "This was recorded with the exercises unanswered."
MY_WORK = '<p class="my-work"></p>'


def page_of(path: Path, run: Run, beside: Path) -> str:
    """`beside` is the folder in which the page will be served."""
    outputs, blocks = Outputs(beside), list[str]()
    notebook, number = read(path), path.name[:2]
    answers: set[str] = set()  # the names that the exercises so far define
    for cell, parts in zip(notebook.cells, run, strict=True):
        if cell.cell_type == "markdown":
            text = cell.source
            for there, here in IN_THE_PAGE.items():
                text = text.replace(there, here)
            blocks += [text] + [CONTENTS, MY_WORK] * (not blocks)
        elif cell.cell_type == "code":
            blocks.append(raw(_cell(outputs, number, cell, parts, answers)))
            answers |= set(DEFINED.findall(cell.source) if check_in(cell) else ())
    blank = json.dumps(json.loads(edition(path, solutions=True)))  # for "Download my notebook"
    about = attributes(number=number, file=path.name, notebook=blank)
    scripts = f'<mg-lesson{about}></mg-lesson><script defer src="../live/page.js"></script>'
    return "\n\n".join(["---\nhide-toc: true\n---", *blocks, MY_WORK, raw(scripts)]) + "\n"


def check_in(cell: Any) -> str | None:
    """The name of its check, if the cell is an exercise."""
    found = CHECK.search(cell.source)
    return found[1] if found else None


def lacks(cell: Any, parts: list[Part]) -> str | None:
    """What the page would need to run this cell. A tag tells, where no plot shows it."""
    tagged = [NEEDS[tag] for tag in cell.metadata.get("tags", ()) if tag in NEEDS]
    plotted = ["matplotlib" for part in flat(parts) if part["kind"] == "plot"]
    return next(iter(tagged + plotted), None)


def _cell(outputs: Outputs, number: str, cell: Any, parts: list[Part], answers: set[str]) -> str:
    check, is_solution = check_in(cell), "solution" in cell.metadata.get("tags", ())
    missing = lacks(cell, parts)
    if any(re.search(rf"[(,] ?{name}\b|\b{name}[(,)]", cell.source) for name in answers):
        said = WITHOUT_ANSWERS + " Press Run to use yours." * (not missing)
        parts = [{"kind": "notice", "html": said}, *parts]
    made = outputs.cell(
        cell.source,
        [] if check else parts,  # a reader who has answered nothing gets no verdict
        key=f"{number}.{check or digest(cell.source)}",
        check=check,
        lacks=missing,
        curtain=cell.source.startswith("hide_output()") and not is_solution,
    )
    folded = f"<details><summary>This cell gives an answer away</summary>{made}</details>"
    return folded if is_solution else made
