"""The whole site, in Chromium. Any error in a page, or a request that leaves, fails a test."""

import functools
import html
import io
import re
import shutil
from urllib.parse import unquote, urlsplit

import pytest

pytest.importorskip("sphinx")

from PIL import Image, ImageStat
from site_pages import PATIENCE, expect

from website import ROOT
from website.build import build
from website.runner import lessons_in, read

pytestmark = pytest.mark.slow
FIRST = "notebooks/01_what_backward_does.html"


@pytest.fixture(params=["page", "phone"])
def reader(request):
    """A page at each width, on which a file that fails to load is a failure."""
    page, failed = request.getfixturevalue(request.param), []
    page.set_default_timeout(PATIENCE)

    def note(request):
        # An image is aborted when its frame is replaced, and MathJax asks for a blank font.
        if "ABORTED" not in request.failure and request.url != "about:blank":
            failed.append(request.url)

    page.on("requestfailed", note)
    page.on("response", lambda response: response.status >= 400 and failed.append(response.url))
    yield page
    assert not failed


@pytest.fixture(params=["file", "sub-path"])
def address(request, site):
    if request.param == "file":
        return site.as_uri()
    return request.getfixturevalue("host")


def broken_links(site):
    text_of = functools.cache(lambda path: path.read_text("utf-8"))
    broken = []
    for path in site.rglob("*.html"):
        for link in re.findall(r'<\w[^>]*? (?:href|src)="([^"]*)"', text_of(path)):
            parts = urlsplit(html.unescape(link))
            if parts.scheme:
                continue
            parts = parts._replace(fragment="") if parts.fragment.startswith("code=") else parts
            target = (path.parent / unquote(parts.path)).resolve() if parts.path else path
            if not (target.is_file() and target.is_relative_to(site)) or (
                parts.fragment and f'id="{unquote(parts.fragment)}"' not in text_of(target)
            ):
                broken.append(f"{path.name}: {link}")
    return broken


def test_every_page_is_there_and_no_link_is_broken(site):
    sources = [*lessons_in(ROOT), *ROOT.glob("docs/*.md"), ROOT / "CONTRIBUTING.md"]
    wanted = [path.relative_to(ROOT).with_suffix(".html") for path in sources]
    wanted += [f"docs/examples/{path.name}.html" for path in ROOT.glob("docs/examples/*.py")]
    wanted += ["index.html", "benchmarks/index.html", "minigrad/core/loop.py.html"]
    assert not [name for name in wanted if not (site / name).is_file()]
    assert not broken_links(site)


def test_the_search_for_broken_links_finds_them(tmp_path):
    links = '<a id="top" href="#top"><a href="a.html#end"><img src="b.png"><a href="/a.html">'
    (tmp_path / "a.html").write_text(links)
    assert broken_links(tmp_path) == ["a.html: a.html#end", "a.html: b.png", "a.html: /a.html"]


def test_a_link_to_nothing_stops_the_build_and_keeps_the_old_site(tmp_path, capfd, monkeypatch):
    monkeypatch.setattr("website.runtime.write", lambda wheel, live: None)  # these are slow
    monkeypatch.setattr("website.playground.page", lambda site: "# Playground")
    monkeypatch.setattr("website.front.page", lambda site: "# Front")
    root, site = tmp_path / "root", tmp_path / "site"
    shutil.copytree(ROOT / "docs/pictures", root / "docs/pictures")
    for name in (
        "README.md",
        "CHANGELOG.md",
        "CONTRIBUTING.md",
        "benchmarks/README.md",
        "docs/examples/README.md",
    ):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text("# A page\n" + "[lost](gone.md)\n" * (name == "CONTRIBUTING.md"))
    site.mkdir()
    (site / "old.html").touch()
    with pytest.raises(SystemExit, match="left as it was"):
        build(root, {}, site)
    assert "gone.md" in capfd.readouterr().err and (site / "old.html").exists()


def open_curtains(page):
    for curtain in page.locator(".mg-curtain > summary").all():
        curtain.click()


def wake(element):
    """Scroll to a stepper or a panel, and wait until it has loaded."""
    element.scroll_into_view_if_needed()
    expect(element.locator(".mg-stepper, .controls label").first).to_be_visible()
    return element


def assert_whole(page):
    """Its images load, its maths is typeset, and it does not scroll sideways."""
    page.evaluate("""() => Promise.all([...document.images].map(image => {
        image.loading = "eager";
        return image.decode();
    }))""")
    expect(page.locator(".math.notranslate:not(:has(.MathJax .mrow))")).to_have_count(0)
    assert not page.locator(".MathJax_Error, .noError, .merror, .mtext[style*=red]").count(), (
        page.url
    )
    width = page.evaluate("document.documentElement.scrollWidth")
    assert width <= page.viewport_size["width"], page.url


def test_every_other_page_is_whole(reader, site):
    paths = [path for path in sorted(site.rglob("*.html")) if path.parent.name != "notebooks"]
    if reader.viewport_size["width"] > 600:  # the many listings of source differ only in width
        paths = [path for path in paths if not path.is_relative_to(site / "minigrad")]
    assert len(paths) > 30
    for path in paths:
        reader.goto(path.as_uri())
        assert_whole(reader)


def count(parts, kind):
    return sum((part["kind"] == kind) + count(part.get("parts", ()), kind) for part in parts)


@pytest.mark.parametrize("lesson", lessons_in(ROOT), ids=lambda path: path.name[:2])
def test_a_lesson_is_whole_and_its_steppers_and_panels_move(reader, site, runs, lesson):
    reader.goto((site / "notebooks" / f"{lesson.stem}.html").as_uri())
    assert reader.locator("details", has_text="Solution").count() > 0
    assert reader.locator("details[open]").count() == 0
    assert reader.locator("details pre:visible").count() == 0
    open_curtains(reader)
    assert not reader.locator(".mg-verdict", has_text="Not yet").count()
    assert not reader.locator("article p", has_text=re.compile("Run All")).count()
    for recording in reader.locator("mg-cell:has(.plot)").all():
        expect(recording.locator("> .notice")).to_contain_text("needs matplotlib")

    steppers = reader.locator("mg-stepper").all()
    assert len(steppers) == sum(count(parts, "stepper") for parts in runs[lesson])
    for stepper in map(wake, steppers):
        if (predict := stepper.locator(".mg-predict select")).count():
            predict.select_option("off")
        # It may be disabled, and a forced click would miss if a panel above moved the page.
        stepper.get_by_role("button", name="First", exact=False).dispatch_event("click")
        root = stepper.locator(".mg-stepper")
        before = root.inner_text()
        stepper.get_by_role("button", name="Next", exact=True).click()
        assert root.inner_text() != before
    assert_whole(reader)

    named = []
    for panel in map(wake, reader.locator("mg-panel").all()):
        seen = {panel.evaluate("panel => JSON.stringify(panel.settings)")}
        controls = panel.locator("> .controls :is(input, select):enabled").all()
        for control in controls:
            for key in (
                ["Space"] if control.get_attribute("type") == "checkbox" else ["Home", "End"]
            ):
                control.press(key)
                seen.add(panel.evaluate("panel => JSON.stringify(panel.settings)"))
        assert len(seen) > 1 or not controls
        # From a file, Python cannot draw. So what the text asks for must have been recorded.
        for button in panel.locator("> .named button").all():
            button.click()
            expect(button).to_have_attribute("aria-pressed", "true")
            named.append(button.inner_text())
        for stepper in panel.locator("mg-stepper").all():
            wake(stepper)
    wishes = [cell.metadata.get("panel", {}) for cell in read(lesson).cells]
    assert named == [each["name"] for wish in wishes for each in wish.get("settings", ())]
    assert_whole(reader)


def test_a_panel_shows_what_the_engine_drew_for_that_setting(reader, site, address):
    reader.goto(f"{address}/{FIRST}")
    assert reader.locator("mg-stepper").last.locator("*:visible").count() == 0  # not loaded yet
    open_curtains(reader)
    panel = wake(reader.locator("mg-panel").first)
    expect(panel.locator(".notice")).to_contain_text("one control at a time")

    def picture():
        source = panel.locator(".picture img").get_attribute("src")
        return (site / "notebooks" / source).read_text("utf-8")

    assert ">-3<" not in picture()
    w, b, _ = panel.get_by_role("slider").all()
    w.press("Home")
    expect(panel.locator("output")).to_have_text(["-3", "-1", "2"])
    assert ">-3<" in picture()
    b.press("End")
    expect(panel.locator("output")).to_have_text(["0.5", "3", "2"])
    wake(reader.locator("mg-stepper").last)
    expect(reader.locator(".MathJax .mrow").first).to_be_attached()


@pytest.mark.parametrize(
    ("words", "found"),
    [("broadcasting", "05_undoing_broadcasting.html"), ("StepLR", "optim.lr_scheduler.html")],
)
def test_search_finds_a_lesson_and_a_name(reader, address, words, found):
    reader.goto(f"{address}/index.html")
    if reader.viewport_size["width"] < 600:
        reader.locator(".mobile-header .nav-overlay-icon").click()
    reader.locator("input.sidebar-search").fill(words)
    reader.keyboard.press("Enter")
    reader.locator(f'ul.search li:nth-child(-n+5) a[href*="{found}"]').first.click()
    expect(reader).to_have_url(re.compile(found))


@pytest.mark.parametrize("system", ["light", "dark"])
def test_pictures_plots_and_steppers_follow_the_theme(reader, site, system):
    def is_dark(selector):
        element = reader.locator(selector).first
        element.scroll_into_view_if_needed()
        picture = Image.open(io.BytesIO(element.screenshot())).convert("L")
        return ImageStat.Stat(picture).median[0] < 128

    reader.emulate_media(color_scheme=system)
    reader.goto((site / FIRST).as_uri())
    open_curtains(reader)
    wake(reader.locator("mg-stepper").first)
    assert_whole(reader)
    things = ["h1", ".picture img", ".plot img", ".mg-stepper .mg-view", ".mg-stepper .mg-panel"]
    assert [is_dark(each) for each in things] == [system == "dark"] * len(things)
    reader.locator(".theme-toggle:visible").click()
    assert [is_dark(each) for each in things] == [system != "dark"] * len(things)
