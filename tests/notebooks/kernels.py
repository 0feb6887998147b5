"""Runs a notebook in a clean kernel, which has no network and counts each cell's CPU time."""

import json
import os

import pytest
from notebooks.lessons import nbformat

nbclient = pytest.importorskip("nbclient")

PATIENCE = 600  # seconds on the clock, for one cell: only a hang should take this long

# The kernel's own messages go through ZeroMQ, and never through Python's sockets.
WATCH = """
def _watch(times):
    import os, sys

    def refuse_sockets(event, arguments):
        if event.startswith(("socket.connect", "socket.send", "socket.getaddrinfo")):
            print("A lesson must not use the network.", file=sys.stderr)  # even if it is caught
            raise PermissionError("A lesson must not use the network.")

    sys.addaudithook(refuse_sockets)
    # The first four include child processes, such as Graphviz.
    get_ipython().events.register("post_run_cell", lambda _: times.append(sum(os.times()[:4])))

_watch(_times := [])
"""

# Runs in the kernel, so that an error in a widget's callback fails the cell.
MOVE_EVERY_CONTROL = """
def move(control):
    start = control.value
    if hasattr(control, "options"):
        ends = control._options_values
    elif isinstance(start, bool):
        ends = [not start]
    else:
        ends = [getattr(control, end) for end in ("min", "max") if hasattr(control, end)]
    for value in [*ends, start]:
        control.value = value

import ipywidgets
for widget in list(ipywidgets.widgets.widget._instances.values()):
    if isinstance(widget, ipywidgets.ValueWidget):
        move(widget)
"""


def extra_cell(code):
    """A cell that the tests add. Its time is not the lesson's."""
    return nbformat.v4.new_code_cell(code, metadata={"extra": True})


def execute(notebook, folder):
    """Run it in `folder`, and return its CPU seconds. An error or a warning fails the test."""
    cells = [cell for cell in notebook.cells if cell.cell_type == "code" and cell.source.strip()]
    watched = nbformat.v4.new_notebook(metadata=notebook.metadata)
    watched.cells = [extra_cell(WATCH), *cells, extra_cell("print(_times)")]
    client = nbclient.NotebookClient(
        watched,
        timeout=PATIENCE,
        startup_timeout=PATIENCE,
        resources={"metadata": {"path": folder}},
    )
    # Idle BLAS threads spin, so with more of them the count would depend on the machine.
    client.execute(env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"})

    outputs = [output for cell in cells for output in cell.outputs]
    warnings = [output.text for output in outputs if output.get("name") == "stderr"]
    assert not warnings, "".join(warnings)
    times = json.loads(watched.cells[-1].outputs[0].text)
    spans = zip(cells, times[:-1], times[1:], strict=True)
    return times[-1] - sum(end - start for cell, start, end in spans if "extra" in cell.metadata)
