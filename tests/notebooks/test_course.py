"""The code that the lessons share: marking, widgets and source listings."""

import contextlib
import subprocess
import sys

import numpy as np
import pytest

import minigrad as mg

pytest.importorskip("ipywidgets")

from minigrad.course import compare, exercise, explore, rule_of, saved_values, show_source, slider
from minigrad.course.requirements import advising, gradient_of, in_turn, require_written


@exercise("Doubled.")
def check_double(rng, double):
    require_written(double)
    x = rng.normal(size=(2, 3))
    compare("y", double(x.copy()), 2 * x, mistakes={"That is the square.": x * x})


def test_a_check_names_the_first_wrong_element():
    def nearly(x):
        x[1, 1:] = 7
        return 2 * x

    assert "y[1, 1] is 14, but should be" in check_double(nearly).message


def test_a_check_gives_advice_only_for_the_mistake_that_was_made():
    assert "square" in check_double(lambda x: x * x).message
    assert "square" not in check_double(lambda x: 3 * x).message


def test_a_check_never_repeats_its_inputs():
    seen = []
    for _ in range(2):
        assert check_double(lambda x: seen.append(x[0, 0]) or 2 * x).status == "right"
    assert len(set(seen)) == len(seen) > 2


@pytest.mark.parametrize(
    "answer",
    [lambda x: 1 / 0, lambda x: str(x), lambda x: x[0], lambda x: x * np.nan, lambda: x, 3],  # noqa: F821
)
def test_a_check_never_raises(answer):
    assert check_double(answer).status == "wrong"


@pytest.mark.parametrize("answer", [lambda x: ..., lambda x: x * ..., lambda x: None])
def test_a_blank_is_not_called_wrong(answer):
    assert check_double(answer).status == "blank"


def test_a_verdict_keeps_the_students_text_as_text():
    def answer(x):
        raise ValueError("<img>")

    assert "&lt;img&gt;" in check_double(answer)._repr_html_()


def test_an_error_in_a_widget_is_shown_and_raised_and_the_widget_recovers():
    control = slider(1, 0, 4, step=1)
    output = explore(lambda n: 8 // n, n=control).children[1]
    with pytest.raises(ZeroDivisionError):
        control.value = 0
    assert output.outputs[0]["ename"] == "ZeroDivisionError"
    control.value = 4
    assert output.outputs[0]["data"]["text/plain"] == "2"


def test_the_source_shown_is_the_rule_that_runs():
    @mg.define_op
    def thrice(x):
        return 3 * x

    @thrice.rule("x")
    def thrice_x(g):
        return 3 * g

    assert "def thrice_x(g):\n    return 3 * g" in show_source(thrice).data


def test_a_class_is_shown_with_the_inherited_methods_that_it_calls():
    class Counter:
        def bump(self):
            return "bumped"

        def reset(self):
            return "never called"

    class Twice(Counter):
        def run(self):
            return self.bump(), self.bump(), self.run()

    shown = show_source(Twice).data
    assert shown.count("def bump(") == shown.count("def run(") == 1 and "reset" not in shown


def test_saved_values_are_the_nodes_own_arrays_until_it_is_freed():
    w, x = mg.tensor([2.0], requires_grad=True), mg.tensor([3.0])
    product = w * x
    assert list(saved_values(product)) == ["y"] and saved_values(product)["y"] is x._data
    assert list(saved_values(mg.exp(w))) == ["out"]
    assert list(saved_values(mg.einsum("i,i,i", w, w, x))) == ["xs[0]", "xs[1]", "xs[2]"]
    product.backward()
    assert saved_values(product) == saved_values(w) == {}


def test_rule_of_gives_the_rule_for_that_input_or_says_which_there_are():
    assert rule_of(mg.divide, "x")(1.0, 2.0) == 0.5
    assert rule_of(mg.divide, "y")(1.0, 2.0, 3.0) == -1.5
    with pytest.raises(ValueError, match=r"divide has no rule for 'w'.*\['x', 'y'\]"):
        rule_of(mg.divide, "w")
    with pytest.raises(TypeError, match="takes an op"):
        rule_of("divide", "y")


def test_an_endless_loop_is_stopped_even_if_it_catches_exceptions():
    @exercise("Done.", seconds=0.2)
    def check(rng, answer):
        answer()

    def endless():
        while True:
            with contextlib.suppress(Exception):
                sum(range(1000))

    assert "Does each loop end?" in check(endless).message
    assert check(answer=lambda: None).status == "right"


def test_the_students_own_interrupt_still_stops_a_check():
    def interrupted(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        check_double(interrupted)


def test_an_answer_may_be_a_list_of_tensors_but_not_parts_of_different_shapes():
    assert check_double(lambda x: list(2 * mg.tensor(x, requires_grad=True))).status == "right"
    assert "not this tuple" in check_double(lambda x: (x, x[0])).message
    assert check_double(lambda x: [..., ...]).status == "blank"


def test_a_check_that_could_never_fail_is_refused():
    with pytest.raises(TypeError, match="takes the praise"):
        exercise(lambda rng, answer: None)
    with pytest.raises(ValueError, match="every answer would pass"):
        exercise("Done.", trials=0)
    verdict = exercise("Done.")(lambda rng, answer: answer == 2)(3)
    assert verdict.status == "wrong" and "must raise Wrong" in verdict.message


def test_a_check_written_in_the_notebook_is_not_taken_for_the_students_code():
    notebook = {"__name__": "__main__"}
    exec("def trial(rng, answer): answer(1, 2)", notebook)
    check = exercise("Done.")(notebook["trial"])
    assert "Does it take and return just what" in check(lambda x: x).message


@pytest.mark.parametrize(
    ("name", "start"),
    [("the loss", "The loss"), ("your sum", "Your sum"), ("theta", "theta"), ("a * b", "a * b")],
)
def test_a_phrase_begins_with_a_capital_but_a_variable_keeps_its_name(name, start):
    check = exercise("Done.")(lambda rng, got: compare(name, got, 1))
    assert check(2).message == f"{start} is 2, but should be 1."
    assert check(None).message.startswith(f"{start} is None.")


def test_a_line_of_dots_is_a_blank_only_in_an_answer_that_did_nothing():
    def begun(x):
        total = 2 * x
        ...
        return total

    check = exercise("Done.")(lambda rng, answer, idle: require_written(answer, idle=idle))
    assert check(begun, idle=True).status == "blank"
    assert check(begun, idle=False).status == check(abs, idle=True).status == "right"


def test_advice_is_added_only_to_the_error_that_it_is_for():
    @exercise("Done.")
    def check(rng, error):
        with advising({"shape": "Mind the axes."}, ValueError):
            raise error

    assert check(ValueError("a bad shape")).message.endswith("a bad shape\nMind the axes.")
    assert "axes" not in check(ValueError("too big")).message + check(KeyError("shape")).message


def test_a_result_must_carry_a_gradient_to_the_input_itself():
    @exercise("Done.")
    def check(rng, answer):
        x = mg.tensor([1.0, 2.0], requires_grad=True)
        compare("x.grad", gradient_of(answer(x), x, "x", np.array([3, 4])), [6, 8])

    assert check(lambda x: 2 * x).status == "right"
    assert "not a tensor" in check(lambda x: 2 * x.data).message
    assert "No gradient reaches x" in check(lambda x: 2 * x.detach()).message
    assert "No gradient reaches x" in check(lambda x: 2 * x.detach().requires_grad_()).message


def test_an_answer_in_parts_is_told_how_far_it_has_come():
    @exercise("Done.")
    def check(rng, answer):
        for name, got in in_turn(answer, "abc"):
            compare(name, got, 1)

    assert check([1, 1, ...]).message == "2 of 3 are right. Next is c."
    assert check([1, 2, ...]).message.startswith("b is 2")
    assert check([1, 1]).message == "Return all three gradients, in this order: a, b, c."


def test_a_released_copy_of_lesson_12_is_told_where_call_rules_is():
    from minigrad.course import lesson12

    verdict = lesson12.check_append(lambda lines: call_rules(lines[-1], None))  # noqa: F821
    assert "so write lesson12.call_rules." in verdict.message


def test_only_drawing_needs_matplotlib_which_a_browser_lacks():
    script = """if True:
        import importlib, sys
        sys.modules["matplotlib"] = sys.modules["safetensors"] = None  # so importing them fails
        from minigrad.course import explore, lesson01, lesson08, slider
        for number in range(1, 20):
            importlib.import_module(f"minigrad.course.lesson{number:02}")
        panel = explore(lambda x: 2 * x, x=slider(3, 0, 5, step=1))
        assert panel.children[1].outputs[0]["data"] == {"text/plain": "6"}

        def keeps_everything(layers, h):
            for layer in layers:
                h = layer(h)
            return h

        assert "the peak is" in lesson08.check_thrifty(keeps_everything).message
        assert "minigrad.viz.plots" not in sys.modules
        try:
            lesson01.plot_tangent(abs, 1.0, 1.0)
        except ModuleNotFoundError as error:
            print(error.name)
    """
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout.startswith("matplotlib"), run.stderr
