"""The lessons, worked in the page. Any error in it, or a request that leaves, fails a test."""

import csv
import json
import re
import subprocess
import sys

import pytest

pytest.importorskip("sphinx")

from firefox import open_firefox
from notebooks.kernels import execute
from notebooks.lessons import NOTEBOOKS, each, exercises, is_code, read, wrong_cells
from site_pages import PATIENCE, expect, run, source, status, wait, write

from website.gist import agree, gist_of

pytestmark = pytest.mark.slow
FIRST, FIFTH, LAST = NOTEBOOKS[0], NOTEBOOKS[4], NOTEBOOKS[18]
PREDICT = "return loss + grad_a * nudge_a + grad_b * nudge_b"


def open_lesson(page, host, path):
    page.set_default_timeout(PATIENCE)
    page.goto(f"{host}/notebooks/{path.stem}.html")
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")


def cell_of(page, exercise):
    return page.locator(f"mg-cell[data-check={exercise.name}]")


def solve(page, exercise):
    return run(cell_of(page, exercise), exercise.answered(exercise.solution))


@each(NOTEBOOKS)
def test_each_cell_runs_and_each_exercise_is_marked(page, host, path):
    open_lesson(page, host, path)
    notebook, cells = read(path), iter(page.locator("mg-cell").all())
    set_at = {exercise.position: exercise for exercise in exercises(notebook)}

    # First with nothing answered, as when the outputs were recorded.
    for position, written in enumerate(notebook.cells):
        if not is_code(written):
            continue
        cell = next(cells)
        assert source(cell) == written.source
        if cell.get_attribute("data-recorded") or position in set_at:
            continue
        recorded = "".join(cell.locator(".outputs > .text").all_inner_texts())
        outputs = run(cell)
        assert not outputs.locator(".error").all_inner_texts() and not status(cell).inner_text()
        printed = "".join(outputs.locator("> :is(.text, .printed)").all_inner_texts())
        if "varies" not in written.metadata.get("tags", ()):
            printed = printed.replace("int32", "int64")  # NumPy's usual integer, on 32 bits
            assert agree(gist_of(printed), gist_of(recorded)), (printed, recorded)
        for panel in outputs.locator("mg-panel").all():
            panel.scroll_into_view_if_needed()
            button = panel.locator(".named button[aria-pressed=false]").last
            button = panel.get_by_role("button", name=button.inner_text(), exact=True)
            before = panel.locator(".frame").inner_html()
            button.click()
            expect(button).to_have_attribute("aria-pressed", "true")
            assert panel.locator(".frame").inner_html() != before
            assert not panel.locator(".error").all_inner_texts()

    for exercise in set_at.values():
        cell, (mistake, advice) = cell_of(page, exercise), wrong_cells(path, exercise)[0]
        said = run(cell, mistake).inner_text()
        assert cell.get_attribute("data-status") == "wrong" and advice in said, exercise.name
        said = solve(page, exercise).inner_text()
        assert cell.get_attribute("data-status") == "right", said
    expect(page.locator(".my-work").first).to_contain_text(f"{len(set_at)} of {len(set_at)}")

    if path == LAST:
        # A frame that was recorded with no answers must not stand in for the student's engine.
        open_lesson(page, host, path)
        panel = page.locator("mg-cell:has(mg-panel)")
        expect(panel).to_contain_text("recorded with the exercises unanswered")
        panel.locator("mg-panel").scroll_into_view_if_needed()
        panel.get_by_label("program").select_option("square")
        expect(panel.locator(".frame")).to_contain_text("Your engine gives")
        # And the student leaves with a file that runs.
        with page.expect_download() as download:
            run(page.locator("mg-cell").last).get_by_text("Download my_engine.py").click()
        said = subprocess.check_output([sys.executable, download.value.path()], text=True)
        assert "new points right" in said


def test_work_survives_a_reload_and_its_notebook_runs_and_is_marked(page, host, tmp_path):
    open_lesson(page, host, FIFTH)
    first, second, third, *_ = found = exercises(read(FIFTH))
    assert not page.locator(".mg-verdict").count()
    solve(page, first)  # no cell above it has been run
    expect(page.locator(".doubt:visible")).to_have_count(0)
    run(cell_of(page, second), mistake := wrong_cells(FIFTH, second)[0][0])
    write(cell_of(page, third), draft := f"# «half» done </script>\n{source(cell_of(page, third))}")

    open_lesson(page, host, FIFTH)
    assert [source(cell_of(page, each)) for each in (second, third)] == [mistake, draft]
    expect(page.locator(".mg-verdict")).to_have_text([re.compile("^✓"), re.compile("^✗")])
    marks = page.locator(".lesson-contents a[data-mark]").evaluate_all(
        "all => all.map(a => a.dataset.mark)"
    )
    assert marks == ["✓", "✗", *"○" * (len(found) - 2)]

    with page.expect_download() as download:
        page.get_by_role("button", name="Download my notebook").first.click()
    download.value.save_as(file := tmp_path / "ada" / download.value.suggested_filename)
    mine, theirs = read(file), read(FIFTH)
    changed = [
        a.source for a, b in zip(mine.cells, theirs.cells, strict=True) if a.source != b.source
    ]
    assert changed == [first.answered(first.solution), mistake, draft]
    execute(tmp_path, mine)
    command = [sys.executable, "-m", "minigrad", "mark", ".", "--output", "marks.csv"]
    subprocess.run(command, cwd=tmp_path, check=True)
    rows = list(csv.DictReader((tmp_path / "marks.csv").read_text("utf-8-sig").splitlines()))
    assert [row["result"] for row in rows][:3] == ["right", "wrong", "blank"]

    page.goto(f"{host}/playground.html")
    expect(page.locator(".sidebar-tree a[data-mark]")).to_have_attribute(
        "data-mark", f"1/{len(found)}"
    )


def test_what_the_first_release_kept_is_read_even_for_a_cell_that_is_gone(page, host):
    verdict = {"status": "right", "text": "✓ Right. Yes.", "above": 123}
    kept = {
        "minigrad.cell.01.check_prediction": {"version": 1, "source": "mine", "verdict": verdict},
        "minigrad.cell.01.0123456789ab": {"version": 1, "source": "print('<old>')"},
    }
    open_lesson(page, host, FIRST)
    page.evaluate(
        "kept => { for (const k in kept) localStorage[k] = JSON.stringify(kept[k]) }", kept
    )
    open_lesson(page, host, FIRST)
    cell = page.locator("mg-cell[data-check=check_prediction]")
    assert source(cell) == "mine" and cell.locator(".outputs").inner_text() == verdict["text"]
    expect(page.locator("details", has_text="no longer has")).to_contain_text("print('<old>')")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download my notebook").last.click()
    assert "print('<old>')" in json.loads(download.value.path().read_bytes())["cells"][-1]["source"]

    # An edit takes the verdict back, here and in another tab. Reset can be undone.
    other = page.context.new_page()
    open_lesson(other, host, FIRST)
    write(cell, "mine too")
    expect(other.locator("mg-cell[data-check=check_prediction]")).to_contain_text("mine too")
    expect(other.locator(".my-work").first).to_contain_text("0 of 3")
    cell.get_by_role("button", name="Reset").click()
    assert "return ..." in source(cell)
    page.keyboard.press("ControlOrMeta+z")
    assert source(cell) == "mine too"


def test_a_slip_in_an_earlier_cell_is_named_and_an_endless_loop_costs_no_answer(page, host):
    open_lesson(page, host, FIRST)
    first, second, _ = exercises(read(FIRST))
    earlier, later = cell_of(page, first), cell_of(page, second)
    write(earlier, "def predict(:")
    expect(solve(page, second)).to_contain_text("Right.")
    expect(status(later)).to_contain_text("predict a nudge”, failed: SyntaxError")

    write(earlier, "while True: pass")
    later.get_by_role("button", name="Run", exact=True).click()
    expect(status(later)).to_contain_text("Running the cells above")
    later.get_by_role("button", name="Stop").click()
    expect(status(later)).to_contain_text("It was in an earlier cell")
    assert later.get_attribute("data-status") == "right"
    expect(page.locator(".my-work").first).to_contain_text("1 of 3 exercises right, 1 to run again")

    # A check stops such a loop itself, and only when it is that cell which is run.
    loop = "from minigrad.course import exercise\ndef loop(rng):\n    while True: pass\n"
    expect(run(earlier, f"{loop}exercise('', seconds=0.2)(loop)()")).to_contain_text("after 0.2 s")
    write(earlier, first.answered("def predict(*_):\n    while True: pass"))
    expect(run(later, f"{source(later)}\nprint('after the check')")).to_contain_text("Right.")
    expect(page.locator(".doubt:visible")).to_have_count(0)

    top, below = page.locator("mg-cell").first, page.locator("mg-cell").nth(1)
    write(top, source(top).replace("2.0", "4.0"))
    expect(below.locator(".doubt")).to_be_visible()
    run(below)
    expect(below.locator(".doubt")).to_be_hidden()


def test_after_reset_nothing_of_the_edited_code_is_left(page, host):
    open_lesson(page, host, NOTEBOOKS[17])
    cell = page.locator("mg-cell:has(mg-panel)").first
    write(cell, source(cell).replace("return lesson18", "return 'edited', lesson18"))
    cell.get_by_role("slider").first.press("End")
    expect(cell.locator(".outputs")).to_contain_text("edited")
    cell.get_by_role("button", name="Reset").click()
    expect(cell.locator(".outputs")).not_to_contain_text("edited")

    cell = page.locator(f"mg-cell[data-key='{cell.get_attribute('data-key')}']")
    write(cell, "import time\nfor _ in range(20): print('edited'); time.sleep(0.1)")
    cell.get_by_role("button", name="Run", exact=True).click()
    expect(cell.locator(".outputs")).to_contain_text("edited")
    cell.get_by_role("button", name="Reset").click()
    assert "edited" not in wait(cell).inner_text()


def test_a_panel_with_no_plot_reaches_what_was_not_recorded(page, host):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    open_lesson(page, host, NOTEBOOKS[6])
    cell = page.locator("mg-cell:has(mg-panel)")
    cell.locator("mg-panel").scroll_into_view_if_needed()
    cell.locator(".named button").first.click()
    expect(cell.locator(".named button").first).to_have_attribute("aria-pressed", "true")
    assert not [url for url in fetched if "worker" in url]  # Python is not wanted yet

    cell.locator("input[type=text]").fill("dog dog dog dog saw")
    page.keyboard.press("Enter")
    expect(cell.locator(".named [aria-pressed=true]")).to_have_count(0)
    assert [url for url in fetched if "worker" in url]
    before = cell.locator(".frame").inner_text()
    for _ in range(3):
        cell.get_by_role("slider").press("ArrowRight")
    expect(cell.locator("mg-panel output").last).to_have_text("40")
    wait(cell)
    assert cell.locator(".frame").inner_text() != before


def test_an_exercise_is_reached_answered_and_left_by_keys_alone(page, host):
    open_lesson(page, host, FIRST)
    cell, keys = page.locator("mg-cell[data-check]").first, page.keyboard
    page.locator(".my-work button").first.focus()
    for _ in range(60):  # past other editors, which must not hold on to Tab
        keys.press("Tab")
        if cell.evaluate("cell => cell.matches(':focus-within')"):
            break
    for key in ("ArrowDown", "End", "Shift+Home", "Backspace", "Shift+Tab", "Tab"):
        keys.press(key)
    keys.type(PREDICT)
    keys.press("Shift+Enter")
    expect(cell).to_have_attribute("data-status", "right")
    keys.press("Escape")
    keys.press("Tab")
    expect(cell.get_by_role("button", name="Run", exact=True)).to_be_focused()
    assert page.evaluate("Object.keys(localStorage).filter(k => k.includes('.cell.')).length") == 1


def test_from_a_file_the_page_gives_the_command_that_serves_it(page, site):
    page.goto((site / "notebooks" / f"{FIRST.stem}.html").as_uri())
    cell = page.locator("mg-cell").first
    assert run(cell).locator("img").count() == 1  # the recording stays
    expect(status(cell)).to_contain_text(f"python3 -m http.server -b 127.0.0.1 -d '{site}'")


def test_where_nothing_can_be_kept_the_page_says_so(page, host):
    page.add_init_script("""const usual = Storage.prototype.setItem;
        Storage.prototype.setItem = function (key, text) {
            if (key.startsWith("minigrad")) throw new DOMException("Full", "QuotaExceededError");
            usual.call(this, key, text);
        }""")
    open_lesson(page, host, FIRST)
    write(cell := page.locator("mg-cell[data-check]").first, "mine")
    expect(cell.get_by_role("alert")).to_contain_text("Copy it before you leave")


def test_a_sample_in_firefox(host, tmp_path):
    def run_in(page, selector, code):
        cell = f"document.querySelector('{selector}')"
        page.evaluate(f"({cell}.editor.write({json.dumps(code)}), {cell}.run(), null)")
        page.wait_for_function(f"{cell}.ariaBusy == 'false'")
        return page.evaluate(f"{cell}.dataset.status")

    with open_firefox(tmp_path) as page:
        for path in (NOTEBOOKS[2], LAST):  # both free very long chains
            page.goto(f"{host}/notebooks/{path.stem}.html")
            for exercise in exercises(read(path))[:2]:
                cell = f"mg-cell[data-check={exercise.name}]"
                assert run_in(page, cell, wrong_cells(path, exercise)[0][0]) == "wrong"
                assert run_in(page, cell, exercise.answered(exercise.solution)) == "right"
        run_in(
            page,
            "mg-cell",
            "import minigrad as mg\nmg.viz.stepper(mg.ones(2, requires_grad=True).sum())",
        )
        page.evaluate("document.querySelector('mg-cell').scrollIntoView()")
        page.wait_for_function("!!document.querySelector('mg-cell .mg-stepper [data-box]')")
