"""Boxes are called what the user called them, even after their variables are gone."""

import linecache

import numpy as np
import pytest
from records import record_graph

import minigrad as mg
from minigrad import nn


def names(f):
    """Those of the results. `f` has returned by then, so none of its variables is alive."""
    graph, _ = record_graph(f(mg.tensor([1.0, 2.0], requires_grad=True, name="w")))
    return [box.name for box in graph.boxes if box.kind == "result"]


def test_a_result_is_named_by_its_variable_or_else_its_expression():
    def f(w):
        h = mg.tanh(w * 2 + 1)
        return (h @ w).exp()

    assert names(f) == ["w * 2", "w * 2 + 1", "h", "h @ w", "(h @ w).exp()"]


def test_a_variable_with_several_values_numbers_all_but_its_last():
    def f(w):
        h = mg.ones(2)
        for _ in range(3):
            h = h * w
        return h

    assert names(f) == ["h₁", "h₂", "h"]
    assert record_graph(f(mg.tensor(1.0, requires_grad=True)))[0].boxes[0].name == "h₀"


def test_a_live_variable_keeps_its_name_to_itself():
    h = mg.tensor(1.0, requires_grad=True)
    h = h * 2
    h = h * 3
    graph, _ = record_graph(h)
    assert [box.name for box in graph.boxes if box.kind != "number"] == ["h₀", "h₁", "h"]


def test_every_way_to_assign():
    def f(w):
        a, b = w * 2, w * 3
        c, d = a
        _, e = mg.split(b, 2)
        parts = mg.split(b, 2)
        p, q = (mg.exp(each) for each in (c, d))
        r: mg.Tensor = p * q if len(parts) else p
        r += e[0]
        return mg.stack([r, (s := parts[1][0]), s])

    expected = ["a", "b", "c", "d", "e", "parts[1]", "p", "q", "r₁", "e[0]", "r", "s"]
    assert names(f)[:-1] == expected


def test_an_unpacked_value_is_not_guessed_when_one_is_missing():
    def f(w):
        p, q = (mg.exp(each) for each in (w, w * 2))  # noqa: RUF059
        return q.sum()

    assert "p" not in names(f)


def test_a_write_gives_its_target_a_new_value():
    def f(w):
        out = mg.zeros(2)
        out[0] = w[0]
        out[1] += w[1]
        return out.sum()

    graph, _ = record_graph(f(mg.tensor([1.0, 2.0], requires_grad=True)))
    assert {box.op for box in graph.boxes if box.name.startswith("out") and box.named} == {"put"}
    assert [box.op for box in graph.boxes if box.name == "out[1] + w[1]"] == ["add"]


def test_only_the_last_step_of_a_call_gets_its_variable():
    def f(w):
        total = sum([w, w * 2, w * 3])
        return total

    assert names(f) == ["w * 2", "w * 3", "0 + w", "(0 + w) + w * 2", "total"]


def test_a_returned_value_is_named_where_it_is_used():
    def twice(x):
        return x * 2

    def f(w):
        h = twice(w)
        return h @ w

    assert names(f) == ["h", "h @ w"]


def test_a_call_over_several_lines():
    def f(w):
        # fmt: off
        y = (
            w.exp()
            .sum()
        )
        # fmt: on
        return y

    assert names(f) == ["w.exp()", "y"]


def test_blocks_and_checkpoints():
    def f(w):
        a = mg.cond(w.sum() > 0, lambda x: x * 2, lambda x: x, (w,))
        b, c = mg.cond(w.sum() > 0, lambda x: (x * 3, x * 4), lambda x: (x, x), (a,))
        d = mg.checkpoint(lambda x: x.exp().sin(), b)
        return mg.stack([d, c])

    assert names(f)[:-1] == ["x * 2", "a", "x * 3", "x * 4", "b", "c", "x.exp()", "d"]


def test_what_a_backward_pass_made_is_not_named_for_the_call_that_ran_it():
    def f(w):
        grads = mg.grad((w * w).sum(), w, create_graph=True)
        return grads[0].sum()

    assert not [name for name in names(f) if "grads" in name][:-1]


class Block(nn.Module):
    def __init__(self):
        self.fc = nn.Linear(2, 2)

    def forward(self, x):
        gate = self.fc(x).sigmoid()
        gate = gate * 2
        return x * gate


def test_variables_inside_forward_keep_their_names_in_every_call():
    def f(w):
        first, second = Block(), Block()
        a = first(w)
        b = second(a)
        return b

    assert names(f) == ["fc(x)", "gate₁", "gate", "a", "fc(x)", "gate₁", "gate", "b"]


def test_layers_in_a_sequential_do_not_take_its_variable():
    model = nn.Sequential(nn.Linear(2, 2), nn.ReLU(), Block())

    def f(w):
        y = model(w)
        return y

    assert names(f) == ["Linear(w)", "ReLU(Linear(w))", "fc(x)", "gate₁", "gate", "y"]


def test_a_constant_is_named_as_its_op_was_given_it():
    def f(w):
        mask = np.array([1.0, 0.0])
        return w * mask

    graph, _ = record_graph(f(mg.tensor([1.0, 2.0], requires_grad=True)))
    assert [box.name for box in graph.boxes if box.kind == "constant"] == ["mask"]


def test_a_long_expression_is_made_of_short_names():
    def f(weights):
        return mg.tanh(weights * weights + weights * weights * weights)

    assert names(f)[-1] == "tanh(add₁)"


@pytest.mark.parametrize("edited", ["", "def f(w:\n", "\n\nz = 1\n"])
def test_with_no_source_or_an_edited_one_the_ops_give_the_names(edited, monkeypatch):
    scope = {}
    exec(compile("def f(w):\n    y = w * 2\n    return y.exp()\n", "gone.py", "exec"), scope)
    monkeypatch.setitem(linecache.cache, "gone.py", (0, None, edited.splitlines(True), "gone.py"))
    assert names(scope["f"]) == ["w * 2", "exp(w * 2)"]


def test_text_that_is_not_ascii_does_not_shift_the_columns():
    def f(w):
        größe = len("é€") * w + w
        return größe

    assert names(f) == ["len('é€') * w", "größe"]


def test_no_name_is_dropped_that_may_be_a_tensor():
    class Layer(nn.Module):
        def forward(self, F):
            self.w = F.T * 2
            w = self.w.exp()
            return (self.w * F + w * F).sum()

    assert names(lambda w: Layer()(w))[:5] == ["F.T", "self.w", "w₁", "self.w * F", "w * F"]


def test_turns_of_a_loop_are_not_taken_for_the_parts_of_one_unpacking():
    def f(w):
        kept = []
        for _ in range(2):
            keep, drop = [w * k for k in (2, 3)]  # noqa: RUF059
            kept.append(keep)
        return mg.stack(kept)

    assert "drop" not in names(f)


def test_a_list_is_not_the_name_of_its_items():
    def f(w):
        ys = list(map(mg.tanh, [w, w]))
        return mg.stack(ys)

    assert names(f)[:2] == ["tanh(w)", "tanh₁"]
