"""`check_backward`: compare, find the slip, and put it into words."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..read.student_code import silently
from .backward_report import BackwardReport, Mark, windows_on
from .blame import Blame
from .calling import Student
from .comparing import Comparison, Gradient, results_of
from .forms import FORM
from .names import value_of
from .showing import listed
from .slips import as_numbers, remark, slip


def check_backward(
    forward: Callable[..., Any], backward: Callable[..., Any], *inputs: Any
) -> BackwardReport:
    """Check a backward pass that you wrote in NumPy, and find its first wrong line.

    ```python
    def forward(x, w):
        out = np.tanh(x @ w)
        return out, (x, w, out)


    def backward(dout, cache):
        x, w, out = cache
        dz = dout * (1 - out**2)
        return dz @ w.T, x.T @ dz


    assert viz.check_backward(forward, backward, np.random.randn(4, 3), np.random.randn(3, 2))
    ```

    `backward` returns the gradients in the order of the inputs. If `forward` returns no cache,
    it is called as `backward(dout, *inputs)`. A layer's two methods work too, and then gradients
    such as `self.dW` are checked as well. Inputs that are not float arrays, such as labels or a
    dict of settings, pass through. Neither the inputs nor the layer are changed.

    Call the gradient of `var` `dvar`, `d_var`, `grad_var` or `var_grad`, and it is checked on its
    own line. The true gradients come from running `forward` on tensors. Where that cannot be done,
    as with loops that fill `np.zeros`, finite differences check those that are returned.

    Print the report, or end a cell with it. Its `ok` says whether every returned gradient is right,
    `first` is the name of the first wrong one, and `lines` are the lines that may be at fault. The
    manual's reference page on checking a backward pass has the tolerances and the limits.
    """
    with silently():  # they run many times, so they print and stop at a breakpoint only in the last
        student = Student(forward, backward, inputs)
        comparison = Comparison(student, far=True)
        report = _report(comparison)
        if report.ok and comparison.moved:  # it must be right close to the given numbers too
            near = Comparison(Student(forward, backward, inputs), far=False)
            if near.run.error or not all(each.truth.is_rough for each in near.wrong):
                report = _report(near)
    with np.errstate(all="ignore"):
        student.run_backward(None)
    return report


def _report(comparison: Comparison) -> BackwardReport:
    run, results = comparison.run, comparison.results
    if not results and not run.error:
        what = "None. Is a return missing?" if run.result is None else "no float input's gradient."
        raise TypeError(f"backward returned {what} {FORM}")
    is_rough = any(each.truth.is_rough for each in results)
    if is_rough and all(each.truth.is_rough for each in comparison.wrong):
        raise ValueError(
            "The slopes of forward cannot be measured at these inputs, where it jumps or has a "
            "kink. Try random inputs of about size 1, and keep to float64."
        )
    return _passed(comparison) if results and not comparison.wrong else _failed(comparison)


def _passed(comparison: Comparison) -> BackwardReport:
    student, judged = comparison.student, [each.assigned.name for each in comparison.results]
    for each in results_of(comparison.run, student, []).values():
        if each.name not in judged and np.any(as_numbers(each.value)):
            raise TypeError(
                f"backward returns {each.name}, which goes with no float array among the inputs, "
                "and so cannot be checked. Pass its value as one, such as np.array(0.5), or do "
                f"not return it. {FORM}"
            )
    verdict = [f"{listed(judged)} {'is' if len(judged) == 1 else 'are'} right."]
    if missing := [name for name in student.sources if name not in comparison.checked]:
        verdict.append(
            f"No gradient was found for {listed(missing)}. If there is one, name it after its "
            "value, as dW is after W, and check again."
        )
    notes = [*_method(comparison), *_blind_spots(comparison)]
    return BackwardReport(True, None, [], verdict, notes, _marks(comparison, None), [])


def _failed(comparison: Comparison) -> BackwardReport:
    run, source, blame = comparison.run, comparison.source, Blame(comparison)
    lines, wrong, windows = sorted(blame.lines), blame.wrong, []
    if wrong and wrong.assigned.value is ...:
        name, line = wrong.assigned.name, source.line_of(wrong.assigned)
        verdict = [f"The next gradient to write is {name}, on line {line}."]
        return BackwardReport(False, name, [line], verdict, [], _marks(comparison, None), [])

    where = f"The slip is on line {listed(lines, 'or')}."
    if not source.function:
        where = f"Look at line {lines[-1]}, and at what it reads."
    if wrong:
        first: str | None = wrong.assigned.name
        verdict = [f"{first} is the first wrong gradient. {where}"]
        verdict += filter(None, _how(comparison, wrong))
        if wrong.got is not None and wrong.got.size:
            windows = windows_on(wrong)
    else:
        first = min(source.at_step(-1).writes, default=None)
        error = f"Line {run.lines[-1]} raised {type(run.error).__name__}: {str(run.error).strip()}"
        verdict = [f"backward stopped at an error. {where}", error]
    if blame.repairs:
        tried = "this change" if len(blame.repairs) == 1 else "any one of these changes"
        mended = listed(sorted(blame.mended))
        verdict.append(f"{blame.kind} With {tried}, {mended} would get the true gradient:")
        verdict += [f"    line {line}:  {code}" for line, code in blame.repairs.items()]

    notes = [*_method(comparison)]
    if comparison.moved:  # straight after the note that says so
        advice = "such as symmetry, make that inside forward."
        notes.insert(1, f"If backward relies on a pattern in them, {advice}")
    if names := comparison.student.took_inputs:
        notes.append(f"backward was given the inputs of forward, as {names}.")
    return BackwardReport(False, first, lines, verdict, notes, _marks(comparison, blame), windows)


def _how(comparison: Comparison, wrong: Gradient) -> list[str]:
    """What was seen, and then the slip, if it has a name."""
    name, got, truth = wrong.assigned.name, wrong.got, wrong.truth
    if got is None:
        return [f"{name} is {wrong.assigned.value!r:.40}, but should have shape {truth.shape}."]
    student = comparison.student
    for other in student.sources if wrong in comparison.results and got.any() else ():
        if student.arrays[other].shape == got.shape and comparison.truths.of(other).agrees(got):
            inputs = listed([x for x in student.inputs if x in student.sources])
            order = f"Return the gradients in the order of the inputs: {inputs}."
            seen = f"{name} is the gradient of {other}, where that of {wrong.of} belongs."
            return [seen, order if value_of(name, [other]) else ""]
    seen = f"{name} has shape {got.shape}, but should have shape {truth.shape}."
    if wrong.fits:
        place = wrong.first_difference
        index = [int(n) for n in np.unravel_index(place, got.shape)] or ""
        seen = f"{name}{index} is {got.flat[place]:.7g}, but should be {truth.at(place):.7g}."
    if (dout := student.douts[0]).size == 1 and truth.agrees(got * dout.item()):
        return [seen, f"It is not multiplied by dout, which need not be 1, and was {dout.item()}."]
    return [seen, slip(got, truth, wrong.of or "Its value") or remark(got, truth)]


def _marks(comparison: Comparison, blame: Blame | None) -> list[Mark]:
    """The lines of `backward`, each with what is known of the gradients that it sets."""
    source, lines = comparison.source, blame.lines if blame else set()
    wrong = [blame.wrong] if blame and blame.wrong else []
    said: dict[int, dict[str, str]] = {}
    for each in [*comparison.between, *comparison.results, *wrong]:
        name, is_result = each.assigned.name, each in comparison.results
        if each.got is None and each.assigned is comparison.run.latest(name):
            words = "has no numbers yet"
        elif each in wrong:
            words = f"is off, because of line {listed(sorted(lines), 'or')}"
            words = "is wrong" if source.line_of(each.assigned) in lines else words
        elif each.is_right:
            words = "is right"
        elif each.is_part and not is_result:
            words = f"is one part of the gradient of {each.of}"
        elif not is_result and each.assigned is not comparison.run.latest(name):
            continue  # it is not finished yet
        elif blame and wrong and (shared := sorted(lines & blame.suspects(each))):
            rests = f"rests on line {listed(shared)}" if len(shared) < 3 else "may share the slip"
            words = f"is off too, and {rests}"
        else:
            words = "is wrong too" if is_result else f"is not the gradient of {each.of}"
        said.setdefault(source.line_of(each.assigned), {})[name] = words

    marks = []
    for number, code in source.shown() or [(line, "") for line in sorted(said)]:
        here = said.get(number, {})
        look = "right" if {*here.values()} == {"is right"} else ""
        look = ("wrong" if len(lines) == 1 else "suspect") if number in lines else look
        marks.append(Mark(number, code, look, "; ".join(f"{a} {b}" for a, b in here.items())))
    return marks


def _method(comparison: Comparison) -> Iterator[str]:
    if comparison.moved:
        yield (
            f"The numbers of {listed(comparison.moved)} were shifted at random, since equal, zero "
            "or whole numbers can hide a slip."
        )
    if not comparison.truths.every:
        yield (
            f"forward could not be followed step by step{comparison.truths.obstacle}. So only the "
            "gradients that backward gives were checked, by finite differences."
        )
    if not comparison.source.function:
        yield (
            "The source of backward cannot be shown. Write it with def, in a file or a cell. If "
            "you have edited its file, import it again."
        )


def _blind_spots(comparison: Comparison) -> Iterator[str]:
    """What a pass does not show."""
    student, results = comparison.student, comparison.results
    if (first := comparison.checked[:1]) and (student.arrays[first[0]] > 0).all():
        yield f"All of {first[0]} is positive, which could hide a slip, as in a ReLU."
    if zero := [each.assigned.name for each in results if each.truth.is_zero]:
        yield f"At these inputs the true {listed(zero)} is all zeros, which could hide a slip."
    shapes = {name: student.arrays[name].shape for name in comparison.checked}
    shapes["the output"] = student.douts[0].shape
    long_axes = {name: [n for n in shape if n != 1] for name, shape in shapes.items()}
    alike = [f"{x} {shapes[x]}" for x, axes in long_axes.items() if len({*axes}) < len(axes)]
    if not alike and 1 in shapes["the output"]:
        alike = [f"the output {shapes['the output']}"]
    if alike:
        yield (
            f"These shapes could hide a mix-up of two axes: {listed(alike)}. If you can, check "
            "again with axes that all differ in length, and are longer than 1."
        )
