"""The front page, the downloads, and what site.js does on every page."""

import json
import shlex
import shutil
import subprocess
import sys
import zipfile
from urllib.parse import quote, unquote

import pytest

pytest.importorskip("sphinx")

from site_pages import expect, serving

from website import ROOT, front
from website.runner import lessons_in

pytestmark = pytest.mark.slow
AWKWARD = "it's $HOME; a (site) & é!"

# What a reader cannot see whole, and whether it says so and takes the keyboard.
CUT_OFF = """() => [...document.querySelectorAll("article *:not(.mg-stepper *, .cm-editor *)")]
    .filter(box => box.scrollWidth > box.clientWidth + 1)
    .filter(box => /auto|scroll/.test(getComputedStyle(box).overflowX))
    .map(box => getComputedStyle(box, "::before").content.includes("Scroll") && box.tabIndex == 0)
"""


@pytest.fixture(scope="module")
def moved(site, tmp_path_factory):
    """The site under a name that a shell would trip on."""
    path = tmp_path_factory.mktemp("host") / AWKWARD
    path.symlink_to(site)
    return path


@pytest.fixture(scope="module")
def served(moved):
    with serving(moved) as address:
        yield address.replace(AWKWARD, quote(AWKWARD, safe="'$;()&!"))


@pytest.mark.parametrize("device", ["page", "phone"])
def test_the_first_screen_has_a_live_stepper(request, site, device):
    page = request.getfixturevalue(device)
    if device == "page":
        page.set_viewport_size({"width": 1280, "height": 720})
    page.goto((site / "index.html").as_uri())
    expect(page.locator(".mg-view")).to_be_in_viewport(ratio=0.9)
    page.get_by_role("button", name="Next", exact=True).click()
    expect(page.locator(".mg-counter")).to_contain_text("step 1 of")
    assert page.evaluate("[scrollY, document.documentElement.scrollWidth <= innerWidth]") == [0, 1]
    link = page.locator(".front-code a").get_attribute("href")
    assert unquote(link) == f"playground.html#code={front.CODE}"


def test_every_notebook_is_offered_alone_and_in_the_archive(site):
    with zipfile.ZipFile(site / "downloads/minigrad-course.zip") as archive:
        for lesson in lessons_in(ROOT):
            offered = (site / "notebooks" / lesson.name).read_bytes()
            assert offered == archive.read(f"minigrad-course/{lesson.name}")
            assert f'href="notebooks/{lesson.name}"' in (site / "downloads.html").read_text("utf-8")
            cells = [json.loads(each)["cells"] for each in (offered, lesson.read_bytes())]
            assert [cell["source"] for cell in cells[0]] == [cell["source"] for cell in cells[1]]
    assert 'href="../downloads.html"' in (site / "docs/install.html").read_text("utf-8")


@pytest.mark.skipif(not shutil.which("sh"), reason="It runs the command for Linux and macOS.")
@pytest.mark.parametrize("origin", ["file", "server"])
def test_the_install_command_finds_the_wheel(page, moved, served, origin, tmp_path):
    page.goto(f"{served if origin == 'server' else moved.as_uri()}/downloads.html?a=b#c")
    laptop, windows, colab = page.locator(".install pre").all_inner_texts()
    command, address = laptop.splitlines()[1], laptop.split('"')[1]
    assert f'"{address}"' in windows
    # Colab cannot reach this machine, so it is told to upload the wheel.
    assert colab.split('"')[1] == address.rpartition("/")[2]
    expect(page.locator(".by-hand")).to_contain_text("upload")

    command = command.replace("minigrad-env/bin/python", shlex.quote(sys.executable))
    subprocess.run(f"{command} --no-deps --no-index -t here", shell=True, cwd=tmp_path, check=True)
    assert (tmp_path / "here/minigrad/notebooks" / lessons_in(ROOT)[0].name).is_file()


def test_colab_installs_from_a_public_site(page, site):
    home = "https://course.example/autodiff/"  # answered from the folder, with no request made
    page.route(
        f"{home}**",
        lambda route: route.fulfill(path=site / route.request.url[len(home) :].partition("?")[0]),
    )
    page.goto(f"{home}downloads.html")
    expect(page.locator(".remote pre")).to_contain_text(f'%pip install -q "{home}downloads/minig')
    expect(page.locator(".by-hand")).to_have_count(0)


@pytest.mark.parametrize(("word", "manual"), [("vmap", "transforms"), ("LSTM", "training")])
def test_search_puts_the_manual_near_the_top(page, site, served, word, manual):
    found = page.locator(f'ul.search li:nth-child(-n+3):has(a[href^="docs/{manual}.html"])')
    page.goto(f"{served}/search.html?q={word}")
    expect(found.first.locator(".context")).to_contain_text(word)
    page.goto(f"{(site / 'search.html').as_uri()}?q={word}")
    expect(page.locator(".search-summary")).to_contain_text("Search finished")
    expect(found.first).to_be_visible()


@pytest.mark.parametrize("secure", [True, False])
def test_a_block_of_code_can_be_copied(page, served, secure):
    if not secure:
        page.add_init_script("delete Navigator.prototype.clipboard")
    page.goto(f"{served}/downloads.html")
    block = '<div class="highlight"><pre>x</pre></div>'
    added = f"<textarea></textarea><mg-cell>{block}</mg-cell><aside>{block}</aside>"
    page.locator("article").evaluate("(e, html) => e.insertAdjacentHTML('beforeend', html)", added)
    expect(page.locator("article aside .copy")).to_have_count(1)
    expect(page.locator("mg-cell button.copy")).to_have_count(0)
    page.locator("button.copy").first.press("Enter")
    expect(page.locator("button.copy").first).to_have_text("Copied")
    page.locator("article > textarea").press("ControlOrMeta+v")
    wanted = page.locator(".install pre").first.inner_text().strip()
    expect(page.locator("article > textarea")).to_have_value(wanted)


@pytest.mark.parametrize("number", [2, 10, 15])
def test_on_a_phone_an_output_fits_or_says_that_it_scrolls(phone, site, number):
    phone.goto(next(site.glob(f"notebooks/{number:02}_*.html")).as_uri())
    phone.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    phone.wait_for_function(f"({CUT_OFF})().every(Boolean)")
    fitting = {2: ".output.html table", 10: ".output.text pre:has-text('nan')", 15: ".output.plot"}
    outputs = phone.locator(fitting[number])
    assert outputs.count()
    assert outputs.evaluate_all("all => all.every(box => box.scrollWidth <= box.clientWidth + 1)")


def test_an_output_that_is_added_later_gets_the_sign_and_the_keyboard(phone, site):
    phone.goto((site / "downloads.html").as_uri())
    added = f'<div class="output text"><pre>{"a  column  " * 20}</pre></div>'
    phone.locator("article").evaluate("(e, html) => e.insertAdjacentHTML('beforeend', html)", added)
    output = phone.locator(".output pre")
    expect(output).to_have_attribute("data-scrolls", "right")
    assert phone.evaluate(CUT_OFF) == [True]
    output.press("ArrowRight")
    phone.wait_for_function("document.querySelector('.output pre').scrollLeft > 0")
    output.evaluate("pre => pre.textContent = 'narrow'")
    expect(phone.locator("article [data-scrolls], .output [tabindex]")).to_have_count(0)
