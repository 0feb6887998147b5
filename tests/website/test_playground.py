"""The playground, and what typed code can and cannot do to a page."""

import shutil
from urllib.parse import quote

import pytest

pytest.importorskip("sphinx")

from browser import open_page
from site_pages import PATIENCE, Quiet, expect, run, serving, source, status, wait, write

from website import runtime

slow = pytest.mark.slow
EXERCISE = "from minigrad.course import exercise\n"
START = "import minigrad as mg\nfrom minigrad import viz\nx = mg.tensor(2.0, requires_grad=True)\n"


def open_playground(page, host, fragment=""):
    page.set_default_timeout(PATIENCE)
    page.goto(f"{host}/playground.html{fragment}")
    return page.locator("mg-cell")


@pytest.fixture(scope="module")
def _kept_open(chromium, host):
    with open_page(chromium) as (page, problems):
        yield open_playground(page, host), problems


@pytest.fixture
def cell(_kept_open):
    """In a page that these tests share, since Python takes seconds to start."""
    cell, problems = _kept_open
    problems.clear()
    yield cell
    assert not problems, "\n".join(problems)


def test_without_npm_the_build_says_what_to_install(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(SystemExit, match=r"needs npm.*Node\.js"):
        runtime.require_npm()


@slow
def test_it_opens_on_a_recording_and_a_link_waits_for_run(page, host):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    cell = open_playground(page, host)
    cell.get_by_role("button", name="Next", exact=True).click()
    expect(cell.locator(".mg-counter")).to_contain_text("step 1 of")
    write(cell, mine := "print('1 + 1 = 2 & 50% (é) #ß')\n")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy a link").click()
    expect(page.get_by_text("The link is copied")).to_be_visible()
    link = page.evaluate("navigator.clipboard.readText()")
    assert link == f"{host}/playground.html#code={quote(mine, safe='')}"

    write(cell, "# not in the link")
    for address, code in {
        link: mine,
        f"{host}/playground.html#code=5%2%20+%201%E2": "5%2 + 1�",
    }.items():
        page.goto(address)
        expect(cell.locator(".cm-content")).to_contain_text(code.strip())
        assert source(cell) == code and not cell.locator(".output").count()
    write(cell, "# the link's, changed")
    page.reload()
    assert source(cell) == "# the link's, changed"
    cell.get_by_role("button", name="Reset").click()
    assert source(cell) == code
    page.get_by_label("Example").select_option("neuron")
    assert source(cell) == "# not in the link"
    assert not [url for url in fetched if "worker" in url or ".wasm" in url]


@slow
@pytest.mark.parametrize(
    "name", ["neuron", "diamond", "convolution", "branch", "batch_norm", "engine"]
)
def test_an_example_shows_the_same_when_it_is_run(cell, name):
    def words(outputs):
        outputs.scroll_into_view_if_needed()
        if outputs.locator("mg-stepper").count():
            outputs.get_by_role("button", name="Last").click()
        return sorted(outputs.inner_text().split())

    cell.page.locator("mg-playground > .bar select").select_option(name)
    recorded = words(cell.locator(".outputs"))
    assert words(run(cell)) == recorded and len(recorded) > 30


@slow
@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("print('a', end='')\nprint('b')\n1 + 1", "ab 2"),
        (f"{START}left_over = mg.set_grad_enabled(False)\nmg.set_default_dtype('f4')\n0", "0"),
        (
            f"{START}'left_over' in dir(), (x * x).requires_grad, x.dtype.name",
            "False, True, 'float64'",
        ),
        ("viz.draw(1)", "from minigrad import viz"),
        ("input()", "cannot ask for input"),
        ("%pip install scipy", "install a package"),
        (
            "def f(n):\n    return 1 / n\nf(0)",
            "Line 3: f(0) Line 2, in f: return 1 / n ZeroDivisionError",
        ),
        ("x = 1 +* 2", "SyntaxError"),
        ("exit()", "SystemExit"),
        ("import matplotlib", "minigrad on your own computer"),
        ("for n in range(10**5): print(n)", "too much to show"),
        ("print('a' * 10**6)", "aaa That is too much"),
        (f"{EXERCISE}exercise('Yes.')(lambda rng: print(*range(10**5)))()", "Right. Yes."),
        (
            f"{EXERCISE}exercise('', trials=99, seconds=0.01)(lambda rng: sum(range(10**5)))()",
            "stopped",
        ),
        (f"{START}viz.draw(x * x).save('a.png')", "Save it as .svg"),
        (f"{START}viz.draw(x * x).save('a.svg')", "Download a.svg"),
        (f"{START}viz.explain(x * x, x).total", "4.0"),
        (f"{START}viz.stepper(mg.capture(lambda x: x * x, x), inputs=(3.0,))", "step 0 of"),
        (f"{START}y = x\nfor _ in range(30_000): y = y + x\ny.backward()\ndel y\nx.grad", "30001"),
        (
            "class A: pass\nb = None\nfor _ in range(10**5): a = A(); a.b = b; b = a\n"
            "del a, b\n'freed'",
            "freed",
        ),
    ],
    ids=lambda text: text[-20:],
)
def test_typed_code_shows(cell, code, shown):
    outputs = run(cell, code)
    outputs.scroll_into_view_if_needed()
    assert not status(cell).inner_text()
    expect(outputs).to_contain_text(shown, use_inner_text=True)


@slow
def test_an_endless_loop_and_a_crash_each_cost_a_message_and_a_restart(cell):
    write(cell, loop := "print('begun')\nwhile True: pass")
    cell.get_by_role("button", name="Run", exact=True).click()
    expect(cell.locator(".outputs")).to_contain_text("begun")
    cell.get_by_role("button", name="Stop").click()
    wait(cell)
    assert "Python was stopped" in status(cell).inner_text() and source(cell) == loop
    run(cell, "class A:\n    def __radd__(self, other): return other + self\n1 + A()")
    expect(status(cell)).to_contain_text("Does a method call itself")
    expect(run(cell, "6 * 7")).to_have_text("42")


@slow
def test_a_failed_download_costs_a_message_and_can_be_tried_again(page, site):
    faults = {}

    class Faulty(Quiet):
        def do_GET(self):
            fault = faults.get(self.path.partition("?")[0].rpartition("/")[2])
            if fault == "missing":
                return self.send_error(404)
            if fault is None:
                return super().do_GET()
            self.send_response(200)
            self.send_header("Content-Length", "5" if fault == "another file" else "9000000")
            self.end_headers()
            self.wfile.write(b"<html")

    with serving(site, Faulty) as host:
        cell = open_playground(page, host)
        write(cell, "6 * 7")
        for name, fault in [
            ("worker.js", "missing"),
            ("packages.bin", "missing"),
            ("pyodide.asm.wasm", "another file"),
            ("library.bin", "cut short"),
        ]:
            faults = {name: fault}
            run(cell)
            assert "Python could not be loaded" in status(cell).inner_text(), name
        faults = {}
        cell.get_by_role("button", name="Run", exact=True).click()
        expect(cell.locator("progress")).to_be_visible()
        expect(wait(cell)).to_have_text("42")


MARKUP = (
    "<script>top.ran = 1</script><img src=none onerror='top.ran = 1'><svg onload='top.ran = 1'/>"
    "<iframe srcdoc='<script>top.ran = 1</script>'></iframe><style>h1 { display: none }</style>"
    "<a href='javascript:top.ran = 1'>link</a><mg-stepper data-player='x.js'></mg-stepper>"
)
IN_A_PICTURE = (
    "h1 { display: none }</style><g onclick='top.ran = 1'><script>top.ran = 1</script></g>"
)


@slow
@pytest.mark.parametrize(
    "code",
    [
        "print(text)\ntext",
        "raise ValueError(text)",
        "from IPython import display as d\n"
        "display(d.HTML(text), d.Markdown(text), d.Javascript('top.ran = 1'))",
        "x.name = text\ndisplay(viz.draw(x * x), viz.stepper(x * x))",
        "from minigrad.course import Wrong, exercise\n"
        "def no(rng): raise Wrong(text)\nexercise('')(no)()",
        "from minigrad.course import explore\nfrom ipywidgets import Dropdown\n"
        "explore(lambda a: a, a=Dropdown(options=[text], description=text))",
        "s = viz.stepper(x * x)\nview = s._recording['views'][0]\n"
        f"view['picture'] = view['picture'].replace('</style>', {IN_A_PICTURE!r})\ns",
    ],
    ids=["text", "error", "html", "name", "verdict", "panel", "recording"],
)
def test_what_typed_code_shows_runs_no_script(cell, code):
    outputs = run(cell, f"{START}text = {MARKUP!r}\n{code}")
    for part in outputs.locator("mg-stepper, mg-panel").all():
        part.scroll_into_view_if_needed()
        expect(part.locator("[data-box], select").first).to_be_visible()
    assert outputs.locator(".output").count() and ("raise V" in code) == bool(
        outputs.locator(".error").count()
    )
    assert not outputs.locator(
        "script, iframe, [onerror], [onload], [onclick], [href^=java]"
    ).count()
    assert cell.page.evaluate("window.ran") is None and cell.page.locator("h1").is_visible()


@slow
def test_neither_an_output_nor_typed_code_reaches_another_server(cell, tmp_path):
    asked = []

    class Noting(Quiet):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with serving(tmp_path, Noting) as other:  # on another port, so of another origin
        code = f"""import js, IPython.display
display(IPython.display.HTML('<img src="{other}/image">'))
request = js.XMLHttpRequest.new()
request.open("GET", "{other}/typed", False)
request.send()"""
        outputs = run(cell, code)
        cell.page.wait_for_function("() => document.querySelector('.outputs img').complete")
        assert not asked and "NetworkError" in outputs.inner_text()

        # The page's policy also holds if something should get past the cleaning.
        outputs.evaluate("box => box.innerHTML = `<b onclick='top.ran = 1'>here</b>`")
        outputs.locator("b").click()
        assert cell.page.evaluate("window.ran") is None
