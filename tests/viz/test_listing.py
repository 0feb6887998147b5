"""A program's static picture, and the recording of its run."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest

import minigrad as mg
from minigrad import viz
from minigrad.viz.read.minigrad.programs import MAX_LINES, MAX_STEPS

NAME = '<b>&amp; \\N ] "θ" </td>'


def layer(x, w):
    return mg.tanh(x @ w).sum()


def halve_or_grow(x, n):
    def body(i, h):
        return i + 1, mg.cond(h.sum() > 1, lambda h: h * 0.5, lambda h: mg.exp(h) * x, (h,))

    return mg.while_loop(lambda i, h: i < n, body, (mg.tensor(0), x))[1].sum()


def captured(f):
    if f is layer:
        inputs = mg.tensor(np.ones((4, 3))), mg.tensor(np.full((3, 2), 0.1), requires_grad=True)
    else:
        inputs = mg.tensor([0.3, 0.4], requires_grad=True), mg.tensor(3)
    return mg.capture(f, *inputs).with_gradients(), inputs


def record_run(program, inputs, keep=()):
    return viz.stepper(program, inputs=inputs, keep=keep)._recording


def drawn_rows(picture):
    """Each row's hover text and its text."""
    groups = ElementTree.fromstring(picture.svg).iterfind(".//{*}g[@data-box]")
    return [
        (g.findtext("{*}title"), "".join(text.text for text in g.iterfind("{*}text")))
        for g in groups
    ]


def letters(text):
    return "".join(text.replace("│", "").split())


@pytest.mark.parametrize("f", [layer, halve_or_grow])
def test_the_picture_has_every_line_at_its_depth(f):
    program, _ = captured(f)
    for (_, text), line in zip(drawn_rows(viz.draw(program)), program.lines(), strict=True):
        assert letters(text) == letters(line.text)
        assert text[: text.index(line.text[0])].count("│") == line.depth


def test_gradient_ops_carry_the_number_of_their_forward_op():
    program, _ = captured(layer)
    number = next(n for n, line in enumerate(program.lines(), 1) if "= tanh(" in line.text)
    picture = viz.draw(program)
    assert f"∂ {number} tanh" in picture.svg
    assert "return mg.tanh(x @ w).sum()" in drawn_rows(picture)[number - 1][0]
    assert "∂" not in viz.draw(mg.capture(mg.tanh, mg.tensor(1.0))).source


@pytest.mark.parametrize(
    ("suffix", "start"),
    [("svg", b"<svg"), ("png", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digraph")],
)
def test_the_picture_saves_in_each_format(tmp_path, suffix, start):
    viz.draw(captured(layer)[0]).save(tmp_path / f"program.{suffix}")
    assert (tmp_path / f"program.{suffix}").read_bytes().startswith(start)


def test_a_notebook_without_a_kernel_shows_the_listing():
    program, inputs = captured(layer)
    bundle = viz.draw(program)._repr_mimebundle_()
    assert "mg.tanh(x @ w)" in bundle["text/html"]
    data, _ = viz.stepper(program, inputs=inputs)._repr_mimebundle_()
    assert data["image/svg+xml"] == bundle["image/svg+xml"]


def test_a_name_stays_text():
    def named(x):
        y = x * 2
        y.name = NAME
        return y

    rows = drawn_rows(viz.draw(mg.capture(named, mg.tensor(1.0))))
    assert letters(rows[-1][1]) == letters(f"return {NAME}")


@pytest.mark.parametrize("f", [layer, halve_or_grow])
@pytest.mark.parametrize("keep", [(), ("x",)])
def test_each_step_shows_what_the_interpreter_did(f, keep):
    program, inputs = captured(f)
    recording = json.loads(json.dumps(record_run(program, inputs, keep), allow_nan=False))
    first, *records = recording["steps"]
    alive, lines = dict(first["held"]), program.lines()
    assert alive["x"] == inputs[0].data.nbytes
    assert first["live_bytes"] == sum(alive.values())
    for record, step in zip(records, program.steps(*inputs, keep=keep), strict=True):
        alive = {name: size for name, size in alive.items() if name not in record["gone"]}
        alive |= dict(record["held"])
        assert alive == step.alive()
        assert record["live_bytes"] == step.live_bytes
        assert lines[record["line"]].instruction is step.instruction
        assert [result["name"] for result in record["results"]] == list(step.results)
        assert set(record["gone"]) <= set(step.freed) == set(record["freed"])
    assert ("x" in alive) == bool(keep)
    assert all(tensor.grad is None for tensor in inputs)


def test_a_failure_inside_a_block_is_the_last_step_and_has_its_line():
    def pick(x, i):
        return mg.cond(x.sum() > 0, lambda: (x * 2)[i], lambda: x.sum())

    x = mg.tensor([1.0, 2.0])
    recording = record_run(mg.capture(pick, x, mg.tensor(0)), (x, mg.tensor(7)))
    before, last = recording["steps"][-2:]
    assert last["failure"]["title"].startswith("IndexError")
    assert recording["values"][before["results"][0]["value"]]["text"] == "[2, 4]"
    assert recording["lines"][last["line"]]["depth"] == 3
    assert last["line"] == before["line"] + 1


def test_a_long_tensor_array_shows_its_last_slots():
    def collect(n):
        state = mg.tensor(0), mg.TensorArray()
        return mg.while_loop(lambda i, a: i < n, lambda i, a: (i + 1, a.write(i, i * 10)), state)

    recording = record_run(mg.capture(collect, mg.tensor(1)), (mg.tensor(20),))
    array = recording["steps"][-1]["results"][1]
    assert array["length"] == 20
    shown = {slot: recording["values"][value]["text"] for slot, value in array["slots"]}
    assert shown == {slot: str(10 * slot) for slot in range(14, 20)}


def test_too_many_lines_are_refused():
    def chain(x):
        for _ in range(MAX_LINES):
            x = -x
        return x

    program = mg.capture(chain, mg.tensor(1.0))
    for show in (viz.draw, lambda program: viz.stepper(program, inputs=(1.0,))):
        with pytest.raises(ValueError, match=f"at most {MAX_LINES:,}"):
            show(program)


def test_a_loop_that_never_ends_is_refused():
    def countdown(x):
        return mg.while_loop(lambda x: x != 0, lambda x: (x - 1,), (x,))

    with pytest.raises(ValueError, match=f"more than {MAX_STEPS:,} steps"):
        viz.stepper(mg.capture(countdown, mg.tensor(2.0)), inputs=(-1.0,))


def test_arguments_that_do_not_fit_are_refused():
    program, (x, w) = captured(layer)
    for call, error, words in [
        (lambda: viz.stepper(program), TypeError, "x is missing"),
        (lambda: viz.stepper(program, (x, w)), TypeError, r"inputs=\(x, w\)"),
        (lambda: viz.stepper(program, inputs=x), TypeError, "must be a tuple"),
        (lambda: viz.stepper(program, inputs=(w, x)), ValueError, "captured as"),
        (lambda: viz.stepper(program, inputs=(x, w), keep=["ww"]), KeyError, "no variable"),
        (lambda: viz.stepper(layer(x, w), inputs=(x, w)), TypeError, "for a program"),
        (lambda: viz.stepper(layer(x, w), keep=["x"]), TypeError, "for a program"),
        (lambda: viz.draw(program, saved=True), TypeError, "tensor's graph"),
    ]:
        with pytest.raises(error, match=words):
            call()
