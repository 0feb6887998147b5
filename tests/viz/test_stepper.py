"""What the stepper records. test_stepper_in_lab.py drives it in a browser."""

import itertools
import json
import tracemalloc

import numpy as np
import pytest

import minigrad as mg
from minigrad import viz
from minigrad.viz.model.summaries import as_text
from minigrad.viz.read.minigrad.lending import summarise


def leaf(data, name=None):
    return mg.tensor(data, requires_grad=True, name=name)


class Recorded:
    def __init__(self, loss, gradient=None):
        self.json = json.dumps(viz.stepper(loss, gradient)._recording, allow_nan=False)
        self.data = json.loads(self.json)
        self.steps = self.data["steps"]
        self.failure = self.steps[-1].get("failure")

    def text(self, number):
        return self.data["values"][number]["text"]

    def name(self, box):
        return self.data["names"][box]

    def op(self, name):
        return next(step for step in self.steps if step.get("op") == name)

    def ledgers(self, name):
        every = [ledger for step in self.steps[1:] for ledger in step["ledgers"]]
        mine = [ledger for ledger in every if self.name(ledger["box"]) == name]
        return [(each["sum"], each["count"], each["expected"], each["ready"]) for each in mine]

    def leaf(self):
        return {part: self.text(number) for part, number in self.steps[-1]["leaf"].items()}


def test_a_node_waits_for_all_its_gradients():
    a = leaf(2.0)
    b = 3 * a
    recorded = Recorded(b * b + b)
    expected = {recorded.name(k): v["expected"] for k, v in recorded.steps[0]["changes"].items()}
    assert (expected["a"], expected["b"]) == (1, 3)
    assert recorded.ledgers("b") == [("1", 1, 3, False), ("1 + 6 + 6 = 13", 3, 3, True)]
    assert recorded.leaf() == {"earlier": "None", "this_pass": "39", "total": "39"}


def test_a_step_has_the_users_line_the_rules_source_and_its_numbers():
    x, y = leaf(-3.0), leaf(2.0)
    quotient = x / y
    recorded = Recorded(quotient, 4.0)
    step = recorded.op("divide")
    assert step["line"]["text"] == "quotient = x / y"
    assert "return -g * out / y" in recorded.data["rules"][step["sent"][1]["rule"]]
    assert [each["numbers"] for each in step["sent"]] == ["4 / 2", "-4 * (-1.5) / 2"]
    assert [recorded.text(each["gradient"]) for each in step["sent"]] == ["2", "3"]


def test_a_square_reads_as_in_a_textbook():
    (sent,) = Recorded(leaf(3.0) ** 2).op("power")["sent"]
    assert sent["numbers"] == "1 * 2 * 3"


@pytest.mark.parametrize(
    ("shape", "line"), [((3,), "g[..., None] * y"), ((3, 2), "g @ y.swapaxes(-1, -2)")]
)
def test_the_marked_line_is_the_one_that_returned(shape, line):
    recorded = Recorded((leaf(np.ones((2, 3))) @ np.ones(shape)).sum())
    (sent,) = recorded.op("matmul")["sent"]
    lines = recorded.data["rules"][sent["rule"]].split("\n")
    assert lines[sent["returned_at"] - 1].strip() == f"return {line}"


def test_broadcasting_is_undone_after_the_rule():
    bias = leaf([1.0, 2.0, 3.0])
    (sent,) = Recorded((np.full((4, 3), 5.0) * bias).sum()).op("multiply")["sent"]
    assert sent["broadcast"] == "(4, 3) → sum over axis 0 → (3,)"
    assert sent["example"] == {"place": "element [0]", "arithmetic": "1 * 5 + " * 3 + "1 * 5 = 20"}
    (sent,) = Recorded((np.full((20, 3), 5.0) * bias).sum()).op("multiply")["sent"]
    assert sent["example"]["arithmetic"] == "1 * 5 + " * 3 + "85 [17 more terms] = 100"


def test_looking_changes_nothing_and_a_leaf_shows_earlier_passes():
    a = leaf(2.0)
    loss = a * a
    loss.backward(retain_graph=True)
    assert Recorded(loss).leaf() == {"earlier": "4", "this_pass": "4", "total": "8"}
    assert a.grad.item() == 4
    loss.backward()
    assert a.grad.item() == 8


def test_hooks_and_rules_run_once():
    calls = []

    def noted(g):
        calls.append("rule")
        return g

    copy = mg.define_op(lambda x: x.copy())

    @copy.rule("x")
    def copy_x(g):
        return noted(g) * 1

    h = copy(leaf(1.0))
    h.register_hook(lambda g: calls.append("hook") or g * 10)
    try:
        recorded = Recorded(h * 2)
    finally:
        del mg.autograd.define.OPS[copy.name]
    assert calls == ["hook", "rule"]
    (received,) = recorded.steps[2]["received"]
    assert [recorded.text(received[key]) for key in ("before_hooks", "gradient")] == ["2", "20"]


def test_a_node_with_several_outputs_is_ready_when_all_have_their_gradients():
    first, second, _ = mg.split(leaf([1.0, 2.0, 3.0]), 3)
    recorded = Recorded((first * 2 + second[0]).sum())
    assert [ready for *_, ready in recorded.ledgers("second")] == [False]
    assert [ready for *_, ready in recorded.ledgers("first")] == [True]
    assert len(recorded.op("split")["boxes"]) == 2


@pytest.mark.parametrize("height", [3, 100])
def test_gradients_of_indices_add_up_to_the_engines_total(height):
    x = leaf(np.ones((height, 2)))
    recorded = Recorded(x[[2, 0, 2]].sum() + x[1, 1])
    assert recorded.leaf()["total"] == as_text(
        summarise(mg.grad(x[[2, 0, 2]].sum() + x[1, 1], x)[0])
    )


def test_freed_bytes_are_those_of_saved_results():
    assert Recorded(mg.exp(leaf(np.zeros(100))).sum()).op("exp")["freed_bytes"] == 800


def test_nan_and_inf_end_the_pass_and_survive_json():
    x = leaf([1.0, 2.0])
    with np.errstate(invalid="ignore"):
        recorded = Recorded(mg.sqrt(x - 2).sum())
    assert recorded.steps[-1]["op"] == "sqrt"
    assert "nan at element [0]" in recorded.failure["title"]
    assert recorded.failure["arithmetic"] == "1 / (2 * nan) = nan"
    assert "out was already nan" in recorded.failure["notes"][0]
    sent = recorded.text(recorded.steps[-1]["sent"][0]["gradient"])
    assert "nan" in sent and "inf" in sent


def test_the_element_at_fault_comes_with_its_arithmetic():
    failure = Recorded(mg.sqrt(leaf([[4.0, 1.0], [0.0, 0.0]])), [[1, 1], [0, 1]]).failure
    assert "nan at element [1, 0]" in failure["title"]
    assert failure["notes"] == ["The operation at fault is 0 / 0."]


def test_a_sum_that_overflows_is_a_failure_too():
    a = leaf(1e-300)
    assert "too large a sum" in Recorded(a * 1e308 + a * 1e308).failure["notes"][0]


def test_a_value_changed_in_place_names_both_lines_and_versions():
    y = mg.exp(leaf([1.0, 2.0]))
    y[0] = 9
    saved, written, _ = Recorded(y.sum()).failure["notes"]
    assert "version 0" in saved and "y = mg.exp(" in saved
    assert "version 1" in written and "y[0] = 9" in written


def test_a_freed_graph_says_how_to_keep_it():
    loss = mg.exp(leaf(1.0)) + 1
    loss.backward()
    recorded = Recorded(loss)
    assert recorded.steps[0]["freed_already"]
    assert "retain_graph=True" in " ".join(recorded.failure["notes"])


def test_a_failing_hook_is_the_last_step():
    h = leaf(1.0) * 2
    h.register_hook(lambda g: 1 / 0)
    assert Recorded(h + 1).failure["title"].startswith("ZeroDivisionError")


def test_bad_input_is_refused():
    with pytest.raises(RuntimeError, match="needs a scalar"):
        viz.stepper(leaf([1.0, 2.0]) * 2)
    with pytest.raises(RuntimeError, match="does not require a gradient"):
        viz.stepper(mg.tensor(1.0))
    with pytest.raises(TypeError, match="must be a tensor"):
        viz.stepper(1.0)


def test_index_counts_like_a_list():
    widget = viz.stepper(leaf(1.0) * 2)
    widget.index = -1
    assert widget.index == 2
    with pytest.raises(IndexError, match="steps 0 to 2"):
        widget.index = 3


def test_the_static_picture_is_there_for_readers_without_widgets():
    loss = leaf(1.0) * 2
    data, _ = viz.stepper(loss)._repr_mimebundle_()
    assert "application/vnd.jupyter.widget-view+json" in data
    assert data["image/svg+xml"] == viz.draw(loss).svg


def test_a_long_ledger_is_shortened():
    a = leaf(1.0)
    assert Recorded(mg.stack([a] * 20).sum()).ledgers("a") == [
        ("1 + 1 + … 15 more … + 1 + 1 + 1 = 20", 20, 20, True)
    ]


def test_no_copy_of_a_large_tensor_is_sent_or_kept():
    w = leaf(np.random.default_rng(0).normal(size=(1000, 1000)))
    loss = mg.tanh(w * w + w).mean()
    tracemalloc.start()
    widget = viz.stepper(loss)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < w.data.nbytes / 4
    assert len(json.dumps(widget.get_state())) < 400_000


@pytest.mark.parametrize("count", [3, None])
def test_stepping_leaves_a_checkpoint_as_it_found_it_even_if_stopped_early(count):
    out = mg.checkpoint(lambda x: mg.exp(mg.exp(x)), leaf(np.zeros(3)))
    saved, held = out.grad_fn.saved[-1], []
    for _ in itertools.islice(mg.backward_steps(out.sum()), count):
        held.append(saved.held)
    assert held[1] and not saved.held
