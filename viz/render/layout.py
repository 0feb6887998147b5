"""Running Graphviz, which pygraphviz bundles, so that none need be installed.

It runs in a child process: there it can be stopped when it takes too long, and if it crashes the
student's kernel lives on.
"""

import base64
import json
import subprocess
import sys

from ..model.graph import Graph
from .dot import to_dot
from .style import Style
from .svg import graph_svg

TIME_LIMIT = 60  # seconds

# One process lays out many graphs, since starting it costs more than a small layout does.
_CHILD = """
import base64, json, sys
sys.path[:] = sys.argv[2:]
import pygraphviz
for source in json.load(sys.stdin):
    graph = pygraphviz.AGraph(string=source)
    if sys.argv[1] == "png":
        graph.graph_attr["dpi"] = "144"
    print(base64.b64encode(graph.draw(format=sys.argv[1], prog="dot")).decode(), flush=True)
"""


def render(source: str, format: str) -> bytes:
    """Lay out DOT, and draw it as "svg", "png" or "pdf"."""
    drawings = render_many([source], TIME_LIMIT, format)
    if not drawings:
        raise TimeoutError(
            f"Graphviz did not finish laying out this graph in {TIME_LIMIT} seconds. Many long "
            "edges are the usual cause. Draw an earlier result, or run fewer steps."
        )
    return drawings[0]


def render_many(sources: list[str], seconds: float, format: str = "svg") -> list[bytes]:
    """A drawing of each DOT source in turn, for as many as were finished in time."""
    if not sources:
        return []
    # The child finds packages where we do, but not in the folder with the student's own files.
    paths = [path for path in sys.path if path not in ("", ".")]
    paths.sort(key=lambda path: not path.startswith((sys.prefix, sys.base_prefix)))
    command = [sys.executable, "-I", "-c", _CHILD, format, *paths]
    request = json.dumps(sources).encode()
    try:
        child = subprocess.run(command, input=request, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired as stopped:
        output = stopped.stdout or b""
    else:
        output = child.stdout
        if child.returncode or len(output.split()) < len(sources):
            reason = child.stderr.decode(errors="replace").strip()[-1000:]
            raise RuntimeError(f"Graphviz could not draw this (exit {child.returncode}).\n{reason}")
    return [base64.b64decode(line) for line in output.split(b"\n")[:-1]]


def to_svg(graph: Graph, style: Style) -> str:
    """The picture, with `data-box`, `data-edge` and `data-gradient` marks for scripts."""
    return graph_svg(render(to_dot(graph, style), "svg"), graph)
