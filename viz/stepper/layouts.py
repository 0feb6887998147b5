"""Many small layouts in one child process, since starting it costs more than a layout does."""

import json
import subprocess
import sys

_CHILD = """
import json, sys
sys.path[:] = sys.argv[1:]
import pygraphviz
for source in json.load(sys.stdin):
    drawn = pygraphviz.AGraph(string=source).draw(format="svg", prog="dot")
    print(json.dumps(drawn.decode()), flush=True)
"""


def render_many(sources: list[str], seconds: float) -> list[bytes]:
    """The SVG of each DOT source in turn, for as many as were finished in time."""
    if not sources:
        return []
    # The child finds packages where we do, but not in the folder with the student's own files.
    paths = [path for path in sys.path if path not in ("", ".")]
    paths.sort(key=lambda path: not path.startswith((sys.prefix, sys.base_prefix)))
    command = [sys.executable, "-I", "-c", _CHILD, *paths]
    try:
        child = subprocess.run(
            command,
            input=json.dumps(sources).encode(),
            capture_output=True,
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired as stopped:
        output = stopped.stdout or b""
    else:
        if child.returncode:
            reason = child.stderr.decode(errors="replace").strip()[-1000:]
            raise RuntimeError(f"Graphviz could not draw this (exit {child.returncode}).\n{reason}")
        output = child.stdout
    return [json.loads(line).encode() for line in output.split(b"\n")[:-1]]
