"""Running Graphviz, which pygraphviz bundles, so that none need be installed.

It runs in a child process: there it can be stopped when it takes too long, and if it crashes the
student's kernel lives on.
"""

import subprocess
import sys

from .dot import PAGE_WIDTH, to_dot
from .graph import Graph
from .svg import finish_svg

TIME_LIMIT = 60  # seconds

_CHILD = """
import sys
sys.path[:] = sys.argv[2:]
import pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
if sys.argv[1] == "png":
    graph.graph_attr["dpi"] = "144"
sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog="dot"))
"""


def render(source: str, format: str) -> bytes:
    """Lay out DOT, and draw it as "svg", "png" or "pdf"."""
    # The child finds packages where we do, but not in the folder with the student's own files.
    paths = [path for path in sys.path if path not in ("", ".")]
    paths.sort(key=lambda path: not path.startswith((sys.prefix, sys.base_prefix)))
    command = [sys.executable, "-I", "-c", _CHILD, format, *paths]
    try:
        child = subprocess.run(
            command, input=source.encode(), capture_output=True, timeout=TIME_LIMIT, check=False
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError(
            f"Graphviz did not finish laying out this graph in {TIME_LIMIT} seconds. Many long "
            "edges are the usual cause. Draw an earlier result, or run fewer steps."
        ) from None
    if child.returncode or not child.stdout:
        reason = child.stderr.decode(errors="replace").strip()[-1000:]
        raise RuntimeError(f"Graphviz could not draw this (exit {child.returncode}).\n{reason}")
    return child.stdout


def to_svg(graph: Graph, blank_gradients: bool = False, width: int = PAGE_WIDTH) -> str:
    """The picture, with `data-box`, `data-edge` and `data-gradient` marks for scripts."""
    return finish_svg(render(to_dot(graph, blank_gradients, width), "svg"), graph)
