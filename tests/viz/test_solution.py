"""`viz.solution`: what it says is true, a blank one gives nothing away, and it compiles."""

import gc
import re
import shutil
import subprocess
import weakref

import numpy as np
import pytest
from markdown_it import MarkdownIt

import minigrad as mg
from minigrad import nn, viz
from minigrad.viz.model.words import format_number

NAMES = ["a_b_c", "^%$\\{}#&", "`x`", "<b>x</b>", "a\nb", "θ", "h₁", "…", "重み", 'é~|"', "*a*"]
NAMES += ["$$", "\\end{document}", "x''", "₁", "'", "重" * 18, "blocks.0.attention.qkv.weight"]


def leaf(data, name=None):
    return mg.tensor(data, requires_grad=True, name=name)


def shared():
    a = leaf(2.0)
    b = 3 * a
    loss = b * b + b
    return loss


def network():
    random = np.random.default_rng(0)
    x, y = mg.tensor(random.normal(size=(2, 3))), mg.tensor([0, 2])
    w, b, v = (leaf(random.normal(size=shape)) for shape in [(3, 4), (4,), (4, 3)])
    return mg.cross_entropy(mg.relu(x @ w + b) @ v, y) + 0.1 * (v * v).sum()


def convolution():
    mg.manual_seed(0)
    image = leaf(np.random.default_rng(0).normal(size=(1, 1, 6, 6)))
    layers = nn.Conv2d(1, 3, 3), nn.LayerNorm(4), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(12, 2)
    return -mg.log(mg.softmax(nn.Sequential(*layers)(image), -1)[0, 1])


def awkward():
    v = leaf(np.random.default_rng(0).normal(size=(1, 12)) * 1e-5)
    loss = (v * v / (v + 1)).sum()
    for name in NAMES:
        loss = loss * leaf(1.5, name)
    return loss


def control_flow():
    x = leaf([1.0, 2.0, 0.0, 4.0])
    first, second = mg.split(mg.sqrt(x), 2)
    return mg.cond(x[0] > 0, lambda a, b: a.sum(), lambda a, b: b.sum(), (first, second))


def compact(text):
    return re.sub(r"\\text|\\qquad|[{} ]", "", text)


def test_it_has_the_inputs_the_forward_values_the_steps_the_sums_and_the_gradients():
    text = compact(viz.solution(shared()).latex)
    expected = ["a=2", r"b=3\cdota=6", "loss=t_1+b=42", r"=1\cdot\underbrace6_local=6"]
    expected += [r"\partialb=1+6+6=13", r"Thegradients", r"\partiala=39"]
    places = [text.rindex(each) for each in expected]
    assert places[-1] > places[-2] > places[-3] > places[-4]


def test_a_blank_one_has_no_answer_anywhere():
    found = viz.solution(shared(), blank=True)
    for text in (found.markdown, found.latex.partition(r"\begin{document}")[2]):
        assert set(re.findall(r"\d+", text.replace("12em", ""))) == {"1", "2", "3"}  # t₁, a and 3
        assert text.count("underline") == 4 and "underbrace" not in text


def as_python(latex):
    """A line of numbers, as a program."""
    text = re.sub(r"\\text\{(.*?)}", r"\1", latex.replace("_{\\text{local}}", ""))
    text = text.replace(r"\begin{bmatrix}", "np.array([[").replace(r"\end{bmatrix}", "]])")
    words = {r"\cr": "],[", "&": ",", r"\mathbin{}": "@", r"^{\top }": ".T", "^": "**"}
    words |= {r"\left(": "np.array((", r"\right)": "))", r"\underbrace": "", r"\fit": ""}
    words |= dict.fromkeys([r"\cdot", r"\odot", r"\times"], "*")
    text = re.sub(r"\\frac\{([^{}]*)}", r"{\1}/", text)
    for old, new in words.items():
        text = text.replace(old, new)
    return text.replace("{", "(").replace("}", ")")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_numbers_as_written_give_the_result_as_written(dtype):
    random = np.random.default_rng(3)
    x, w = (leaf(random.normal(0, 2, s).astype(dtype)) for s in [(2, 3), (3, 3)])
    h = mg.tanh(x @ w)
    y = mg.sigmoid(h * x - x * 0.999)
    text = viz.solution((y * y).sum()).latex
    pairs = re.findall(r"\\maths\{\\qquad = (.*)}\n\\maths\{\\qquad = (.*)}", text)
    pairs += re.findall(r"partial +x} = (.* \+ .*) = (.*)}", text)
    pairs = [pair for pair in pairs if "mathbf" not in pair[0]]
    assert len(pairs) >= 10
    for pair in pairs:
        left, right = (np.ravel(eval(as_python(side), {"np": np})) for side in pair)
        assert [*map(format_number, left)] == [*map(format_number, right)], pair


def test_a_large_tensor_is_described_and_one_element_is_worked():
    w = leaf(np.full((9, 9), 0.5))
    text = compact(viz.solution(mg.exp(w).sum()).markdown)
    assert "anarrayofshape(9,9)" in text and "bmatrix" not in text
    assert r"element[0,0]:1\cdot1.649=1.649" in text


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("blank", [False, True])
@pytest.mark.parametrize("build", [shared, network, convolution, awkward, control_flow])
def test_it_compiles_and_stays_on_the_page(build, blank, tmp_path):
    viz.solution(build(), blank=blank).save(tmp_path / "q.tex")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "q.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True)
    log = (tmp_path / "q.log").read_text("latin-1")
    assert run.returncode == 0, log[-2000:]
    assert "Overfull" not in log and "Missing character" not in log


def test_markdown_finds_nothing_to_act_on_in_a_name(tmp_path):
    viz.solution(awkward()).save(tmp_path / "q.md")
    text = (tmp_path / "q.md").read_text("utf-8")
    assert set(re.findall(r"<(\w+)", MarkdownIt().render(text))) == {"h2", "h3", "p"}
    assert {line for line in text.splitlines() if "$" in line} == {"$$"}
    assert r"\text{重}\text{み}" in text and "%" not in text


def test_pytorchs_pass_is_worked_too():
    torch = pytest.importorskip("torch")
    a = torch.tensor(2.0, requires_grad=True)
    with viz.remember():
        b = 3 * a
        loss = b * b + b
    text = compact(viz.solution(loss).latex)
    assert "loss=t_1+b=42" in text and r"\partiala=39" in text and a.grad is None


def test_it_changes_nothing_and_keeps_nothing_alive():
    def hook(g):
        return 2 * g

    a = leaf(2.0)
    loss, held = a * 3, weakref.ref(hook)
    loss.register_hook(hook)
    found = viz.solution(loss)
    assert a.grad is None and "A hook" in found.markdown and "partiala=6" in compact(found.latex)
    del loss, hook
    gc.collect()
    assert held() is None


def test_an_input_that_was_written_over_shows_what_it_was():
    x, out = leaf(3.0), mg.zeros(2)
    out[0] = x
    assert r"\left(0,0\right)" in compact(viz.solution(out.sum(), blank=True).latex)


def test_refusals_say_what_to_do(tmp_path):
    w = leaf([1.0, 2.0])
    with pytest.raises(ValueError, match=r"one number.*\.sum\(\)"):
        viz.solution(w * 2)
    with pytest.raises(ValueError, match=r"more than 300 boxes.*smaller example"):
        viz.solution(sum(w[0] for _ in range(200)))
    with pytest.raises(ValueError, match=r"\.md or \.tex"):
        viz.solution(w.sum()).save(tmp_path / "q.pdf")
    loss = (w + 1).sum()
    with mg.no_grad():
        w -= 1
    with pytest.raises(ValueError, match="w was changed after the forward pass"):
        viz.solution(loss)
    loss = (w * w).sum()
    loss.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        viz.solution(loss)


@pytest.mark.slow
def test_jupyterlab_typesets_every_equation(lab):
    cell = f"""import minigrad as mg, numpy as np
from minigrad import viz
W = mg.tensor([[1.0, -2.0], [0.5, 3.0]], requires_grad=True)
h = mg.relu(np.array([[1.0, 2.0]]) @ W)
loss = (h * h).mean()
for name in {NAMES!r}:
    loss = loss * mg.tensor(1.5, name=name)
viz.solution(loss)"""
    lab.run([cell])
    output = lab.output(0)
    output.locator("p:last-child mjx-container").wait_for()
    assert output.locator("mjx-container").count() > 80
    assert not output.locator("mjx-merror, b, code, em").count() and "$$" not in output.inner_text()


def test_a_sheet_gives_every_setting_and_no_bias_that_nobody_wrote():
    x, k = (mg.ones(1, 1, n, n, requires_grad=True) for n in (4, 2))
    for name, value in [("stride", 2), ("dilation", 2), ("padding", 1)]:
        y = mg.nn.functional.conv2d(x, k, **{name: value})
        line = next(n for n in viz.solution(y.sum(), True).latex.splitlines() if "conv2d" in n)
        assert f"{name}=({value}, {value})" in line and ", 0" not in line
        assert ("padding" in line) == (name == "padding")


def test_a_blank_sheet_that_lacks_an_input_is_refused():
    w = mg.ones(30, 3, requires_grad=True)
    with pytest.raises(ValueError, match=r"its input w, of shape \(30, 3\)"):
        viz.solution(w.sum(), blank=True)


def test_typed_numbers_keep_their_digits():
    x = leaf(1.0)
    loss = ((x + 1000.5) - 1000) * leaf(0.123456, "c")
    text = compact(viz.solution(loss).latex)
    assert all(each in text for each in ("x+1000.5=1001.5", "-1000=1.5", "c=0.123456"))


def test_a_mask_is_told_from_indices():
    x = leaf([1.0, -2.0, 3.0])
    for places, is_mask in (([True, False, True], True), ([1, 0, 1], False)):
        assert ("a mask" in viz.solution(x[mg.tensor(places)].sum(), True).markdown) == is_mask


def test_a_spare_name_does_not_look_like_the_users():
    t1, t_2 = leaf(4.0), leaf(5.0)
    assert "t_3=t1" in compact(viz.solution(mg.exp(t1 * t_2)).latex)
