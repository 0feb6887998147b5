"""The one child process that lays graphs out, its fonts, and the paths that files are saved to."""

import errno
import io
import json
import os
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import minigrad as mg
from minigrad import viz
from minigrad.core.sites import Line
from minigrad.viz.render import layout

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")
PAIRS = np.random.default_rng(0).integers(1000, size=(5000, 2))
TANGLE = "digraph {" + "".join(f"{a} -> {b};" for a, b in PAIRS) + "}"  # takes minutes


def draws(word):
    return f">{word}</text>".encode() in layout.render(f"digraph {{{word}}}", "svg")


def run(script):
    start = "from minigrad.viz.render import layout\n"
    warnings = ["-W", "error", "-W", "ignore::DeprecationWarning"]  # Colab's Jupyter has some
    command = [sys.executable, *warnings, "-c", start + textwrap.dedent(script)]
    return subprocess.run(command, capture_output=True, text=True, timeout=50)


def test_one_process_draws_everything_and_no_drawing_depends_on_those_before():
    first, process = layout.render("digraph {a -> b}", "svg"), layout._worker.process
    layout.render('digraph {node [shape=nonsense, label="x"]; c}', "png")  # Graphviz warns
    assert layout.render("digraph {a -> b}", "svg") == first
    assert layout._worker.process is process


def test_it_starts_again_after_an_error_a_time_out_or_its_death():
    with pytest.raises(RuntimeError, match="syntax error"):
        layout.render("digraph {", "svg")
    assert draws("a")
    assert len(layout.render_many(["digraph {a}", TANGLE, "digraph {b}"], seconds=1)) == 1
    assert draws("c")
    layout._worker.process.kill()
    layout._worker.process.wait()
    assert draws("d")


def test_a_dead_child_gives_its_reason_where_a_write_to_it_is_an_invalid_argument(monkeypatch):
    class WindowsPipe(io.BytesIO):
        def flush(self):
            raise OSError(errno.EINVAL, "Invalid argument")

        def close(self):
            if not self.closed:
                super().close()
                self.flush()

    def start():
        command = [sys.executable, "-c", "print('no pygraphviz')"]
        worker.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        worker.process.stdin = WindowsPipe()

    monkeypatch.setattr(layout, "_worker", worker := layout.Worker())
    monkeypatch.setattr(worker, "start", start)
    for _ in range(2):  # the second time, it first clears the dead one away
        with pytest.raises(RuntimeError, match="no pygraphviz"):
            draws("a")
    worker.stop()


@posix
def test_an_interrupt_ends_the_layout_and_the_next_graph_gets_its_own_drawing():
    assert draws("a")
    process = layout._worker.process
    threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        layout.render(TANGLE, "svg")
    assert process.poll() is not None and draws("b")


def test_each_thread_gets_its_own_drawing():
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(draws, [f"w{n}" for n in range(40)]))


@posix
def test_a_fork_has_its_own_process_and_nothing_is_printed():
    done = run("""
        import os, sys
        layout.render("digraph {a [shape=nonsense]}", "svg")
        ours = layout._worker.process
        layout._worker.lock.acquire()  # as if another thread were drawing
        if not os.fork():
            layout.render("digraph {b}", "svg")
            sys.exit(layout._worker.process.pid == ours.pid)
        layout._worker.lock.release()
        assert os.wait()[1] == 0
        assert b">c<" in layout.render("digraph {c}", "svg") and layout._worker.process is ours
    """)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_it_ends_when_its_parent_is_gone():
    assert draws("a")
    layout._worker.process.stdin.close()  # as the system does for a parent that was killed
    assert layout._worker.process.wait(30) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have fonts")
def test_letters_are_readable_and_fit_their_boxes_with_no_system_fonts(monkeypatch, tmp_path):
    (tmp_path / "fonts.conf").write_text("<fontconfig/>")  # in place of the one in /etc/fonts
    monkeypatch.setenv("FONTCONFIG_PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(layout, "_worker", worker := layout.Worker())
    try:
        x = mg.tensor(2.0, requires_grad=True)
        viz.draw(x * x).save(tmp_path / "graph.pdf")
        viz.draw(mg.capture(mg.tanh, x)).save(tmp_path / "listing.pdf")
        letters = f"digraph {{{'i' * 20}; {'W' * 20}}}"
        narrow, wide = json.loads(layout.render(letters, "json"))["objects"]
    finally:
        worker.stop()
    graph, listing = ((tmp_path / f"{name}.pdf").read_bytes() for name in ("graph", "listing"))
    assert b"DejaVuSans-Bold" in graph and b"DejaVuSansMono" in listing
    assert b"Liberation" not in graph + listing
    assert float(wide["width"]) > 2 * float(narrow["width"])  # empty boxes are all one width


def test_a_tilde_is_the_home_folder(monkeypatch, tmp_path):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    x = mg.tensor(2.0, requires_grad=True)
    viz.draw(x * x).save("~/x.dot")
    viz.stepper(x * x).save("~/x.html")
    mg.save({"x": x}, "~/x.safetensors")
    assert mg.load("~/x.safetensors")["x"].item() == 2
    assert {"x.dot", "x.html", "x.safetensors"} <= set(os.listdir(tmp_path))


@pytest.mark.parametrize(
    "file", ["/content/ipython-input-1234567.py", "<ipython-input-3-ab12>", "ipykernel_7/123.py"]
)
def test_a_cell_is_called_a_cell(file):
    assert str(Line(file, 3, "y = x")) == "line 3 of a cell: y = x"
