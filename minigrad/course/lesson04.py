"""The checks and plots of lesson 4: what does a rule compute?"""

import copy
import tracemalloc
from typing import Any

import numpy as np

import minigrad as mg

from .figures import Axes, Figure, subplots
from .marking import Blank, Wrong, compare, exercise, explain
from .requirements import Function, objecting


def peak_bytes(function: Function, *arguments: Any) -> int:
    """The most new memory that the call held at one time."""
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@exercise("That is g @ J, and with hundreds of elements it built no matrix.")
def check_softmax_rule(rng: np.random.Generator, rule: Function) -> None:
    size = rng.integers(3, 6)
    g = rng.choice(np.arange(1.0, 10), size, replace=False)
    p = mg.softmax(rng.choice(np.linspace(-1, 1, 21), size, replace=False))
    jacobian = np.diag(p) - np.outer(p, p)
    mistakes = {
        "That is J's diagonal alone. Each input moves the other outputs too, so the second "
        "term needs a sum over them all, which is one number.": g * p * (1 - p),
        "That is g @ diag(p). Now subtract g @ outer(p, p).": g * p,
        "In g @ outer(p, p), the sum of g is weighted by p.": p * (g - g.sum()),
        "In g @ outer(p, p), g is inside the sum, weighted by p.": g * (p - p @ p),
        "The second term of J is subtracted.": p * (g + g @ p),
        "The second term has lost a factor of p.": p * g - g @ p,
        "That does not use g.": p * (1 - p),
        "That is the Jacobian itself. A rule returns g @ J.": jacobian,
    }
    hint = "Work out g @ diag(p) and g @ outer(p, p) separately, for two elements, on paper."
    got, given = rule(g.copy(), p.copy()), {"g": g, "p": p.round(4)}
    compare("the gradient", got, g @ jacobian, given=given, mistakes=mistakes, hint=hint)
    x, g = rng.normal(size=(2, rng.integers(300, 400)))
    p = mg.softmax(x)
    hint = f"It was right for {size} elements, but must work for any number."
    compare("the gradient", rule(g.copy(), p.copy()), p * (g - g @ p), hint=hint)
    if (used := peak_bytes(rule, g, p)) > x.size * x.nbytes / 2:
        raise Wrong(
            f"The numbers are right, but {x.size} elements took {used:,} bytes: that built the "
            "Jacobian, or a term of it. Multiply by g first, so that nothing is a matrix."
        )


def _compare_rule(op: Any, inputs: list[Any], at: int, g: Any, due: Any, **advice: Any) -> None:
    """Compare what the rule of input `at` returns, before the engine fits it or refuses it."""
    operands = [mg.tensor(each, requires_grad=n == at) for n, each in enumerate(inputs)]
    with objecting("{error}", RuntimeError):  # there is no such rule
        node, rule = op(*operands).grad_fn, op.rule_for(at)
    saved = [copy.copy(read(node, key)) for read, key in rule.reads]
    try:
        compare(f"{rule.input}.grad", rule.function(np.array(g), *saved), due, **advice)
    except Exception as error:
        if isinstance(error, Blank) or "ellipsis" in str(error):
            raise Blank(f"Replace the ... in the rule for {rule.input}.") from None
        said = explain(error)
        if np.ndim(g) == 0 and "matmul" in said:
            said += "\nThe loss is one number, and so is g. That needs no matrix product."
        raise Wrong(said) from None


def _gradcheck(op: Any, inputs: list[mg.Tensor]) -> None:
    failed = "The numbers were right, but then gradcheck failed.\n{error}"
    with objecting(failed, RuntimeError, TypeError, ValueError):
        mg.gradcheck(op, inputs)


def _telling_squares(rng: np.random.Generator) -> Any:
    """An x, w and g for which no two ways to multiply g by an input give the same matrix."""
    while True:
        x, w, g = rng.permutation(np.arange(2.0, 14)).reshape(3, 2, 2)
        pairs = [(a, b) for a in (g, g.T) for b in (x, x.T, w, w.T)]
        if len({product.tobytes() for a, b in pairs for product in (a @ b, b @ a)}) == 16:
            return x, w, g


@exercise("Both rules give the right numbers, and pass gradcheck, on matrices of several shapes.")
def check_matmul(rng: np.random.Generator, op: Function) -> None:
    # Square first: there a wrong rule still runs, and its numbers show which mistake it is.
    x, w, g = _telling_squares(rng)
    shapes = "Square matrices hide that: work out the shapes for x of (2, 3) and w of (3, 4)."
    each = "* multiplies element by element. The sum over an index needs @"
    rules = [(w, g @ w.T, g @ w, w.T @ g, "columns"), (x, x.T @ g, x @ g, g @ x.T, "rows")]
    for position, (other, due, plain, swapped, summed) in enumerate(rules):
        mistakes = {
            f"A transpose is missing. {shapes}": plain,
            f"The factors are in the wrong order. {shapes}": swapped,
            f"That is the transpose of the gradient. {shapes}": due.T,
            f"{each}.": g * other,
            f"{each}, as well as a transpose.": g * other.T,
            "That does not use g. It is only the slope.": other.T,
            "The gradients of an element's uses are added, not averaged.": due / 2,
        }
        hint = f"The products must be summed over the {summed} of both g and the other input. "
        hint += "Work out the shapes for x of (2, 3) and w of (3, 4)."
        given = {"x": x, "w": w, "g": g}
        _compare_rule(op, [x, w], position, g, due, given=given, mistakes=mistakes, hint=hint)

    for sizes in [rng.choice(range(2, 6), 3, replace=False), rng.permutation([1, 2, 3])]:
        n, k, m = sizes.tolist()
        x, w, g = (rng.normal(size=shape) for shape in [(n, k), (k, m), (n, m)])
        hint = f"It was right for square matrices, but not for x of {x.shape} and w of {w.shape}."
        for position, due in enumerate([g @ w.T, x.T @ g]):
            _compare_rule(op, [x, w], position, g, due, hint=hint)
        _gradcheck(op, [mg.tensor(each, requires_grad=True) for each in (x, w)])


@exercise("It agrees with the engine's, passes gradcheck, and survives logits of 1,000.")
def check_cross_entropy(rng: np.random.Generator, op: Function) -> None:
    for sizes in [rng.permutation([2, 3]), rng.choice(range(4, 8), 2, replace=False)]:
        rows, classes = sizes.tolist()
        logits = rng.choice(np.arange(-30, 30) / 10, (rows, classes), replace=False)
        labels = rng.integers(classes, size=rows)
        target, g = np.eye(classes)[labels], float(rng.choice([0.3, 0.7, 1.7, 2.3]))
        leaf, p = mg.tensor(logits, requires_grad=True), mg.softmax(logits)
        due = mg.grad(g * mg.cross_entropy(leaf, mg.tensor(labels)), leaf)[0].numpy()
        share = g / rows
        raw = "The formula needs the probabilities, not"
        mistakes = {
            "The loss is a mean over the rows, so each row has only its share.": due * rows,
            "Multiply by g. It is 1 only when this op is the last.": due / g,
            "That is the slope of one row's loss. Two things are left: this op takes a mean over "
            "the rows, and it may not be the last op.": due / share,
            "The sign is wrong: raising the right class's logit lowers the loss.": -due,
            "Softmax goes along each row.": share * (mg.softmax(logits, axis=0) - target),
            f"{raw} the logits.": share * (logits - target),
            f"{raw} their logarithms.": share * (np.log(p) - target),
            "The 1 comes off only at the right class.": share * (p - 1),
            "That adds the rows together, but each row has its own gradient.": due.sum(axis=0),
        }
        for n in {2, 3, classes, rows * classes} - {rows}:
            mistakes[f"That divides by {n}, but the number of rows is {rows}."] = due * rows / n
        hint = "Start from the formula for one row, and then think what the mean does to it."
        given = {"logits": logits, "target": target, "g": g} if rows < 4 else {}
        _compare_rule(op, [logits, target], 0, g, due, given=given, mistakes=mistakes, hint=hint)
        _gradcheck(op, [leaf, mg.tensor(target)])

        logits[0] += 1000  # one row only, so that one shift for the whole batch will not do
        hint = "With 1,000 added to the first row, exp overflows, unless each row is shifted by "
        hint += "its own largest logit. mg.softmax does that."
        _compare_rule(op, [logits, target], 0, g, due, hint=hint)


def _cells(axes: Axes, values: Any, title: str, scale: float) -> None:
    from matplotlib.colors import LinearSegmentedColormap

    signs = LinearSegmentedColormap.from_list("signs", ["#6aa5e0", "#f4f4f4", "#f0a060"])
    axes.imshow(values, cmap=signs, vmin=-scale, vmax=scale, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        text = f"{round(value, 3):zg}"
        axes.text(column, row, text, ha="center", va="center", color="black" if value else "grey")
    axes.set(xticks=[], yticks=[])
    axes.set_title(title, size=10)


def plot_product(g: Any, jacobian: Any, gradient: Any) -> Figure:
    """Each row of the Jacobian weighted by g, their sum, and what backward gave."""
    figure, panels = subplots((8.5, 3.5), 2, 3, width_ratios=[1, 3, 3], height_ratios=[3, 1])
    panels[1, 0].remove()
    rows = g[:, None] * jacobian
    scale = max(np.abs(rows).max(), np.abs(jacobian).max(), np.abs(gradient).max())
    _cells(panels[0, 0], g[:, None], "cotangent g", 2)
    _cells(panels[0, 1], jacobian, "Jacobian J: a row for each output", np.abs(jacobian).max())
    _cells(panels[0, 2], rows, "each row of J, times its g", scale)
    _cells(panels[1, 2], rows.sum(axis=0)[None], "those rows added up: g @ J", scale)
    _cells(panels[1, 1], gradient[None], "x.grad, from y.backward(g)", scale)
    return figure


def plot_patterns(x: mg.Tensor, functions: dict[str, Function]) -> Figure:
    """The Jacobians of several functions at the vector `x`, side by side."""
    figure, panels = subplots((9, 2.5), 1, len(functions), squeeze=False)
    for axes, (name, function) in zip(panels.flat, functions.items(), strict=True):
        _cells(axes, mg.jacobian(function, x).numpy().reshape(-1, x.size), name, 1)
        axes.set_aspect(0.75, anchor="N")
    return figure
