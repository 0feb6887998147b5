"""The checks and tables of lesson 2: what does forward record?"""

import html
from collections.abc import Callable
from typing import Any

import numpy as np
from IPython.display import HTML

import minigrad as mg

from .marking import Blank, Wrong, compare, exercise, require_written


def table(**tensors: mg.Tensor) -> HTML:
    """What autograd knows about each tensor now, a row for each."""
    rows = [["", "requires_grad", "grad_fn", "is_leaf", ".grad"]]
    for name, t in tensors.items():
        grad = None if t.grad is None else t.grad.numpy().round(4).tolist()
        rows.append([name, *map(str, [t.requires_grad, t.grad_fn, t.is_leaf, grad])])
    lines = []
    for number, row in enumerate(rows):
        tags = ["td" if number and column else "th" for column in range(len(row))]
        cells = [f"<{tag}>{html.escape(text)}</{tag}>" for tag, text in zip(tags, row, strict=True)]
        lines.append(f"<tr>{''.join(cells)}</tr>")
    body = f"<thead>{lines[0]}</thead><tbody>{''.join(lines[1:])}</tbody>"
    return HTML(f'<table style="margin-left: 0">{body}</table>')  # type: ignore[no-untyped-call]


def _program(rng: np.random.Generator) -> dict[str, mg.Tensor]:
    """The program that exercises 1 and 2 ask about, after its backward pass."""
    x = mg.tensor(rng.normal())
    w, b, u = (mg.tensor(rng.normal(), requires_grad=True) for _ in range(3))
    s = x * 2
    h = w * s
    k = u * 3
    d = k.detach()
    with mg.no_grad():
        n = w * w
    z = b * 0
    loss = h * d + n + z
    loss.backward()
    return {"x": x, "w": w, "b": b, "u": u, "s": s, "h": h, "k": k, "d": d, "n": n, "z": z}


def _names(answer: Any, tensors: dict[str, mg.Tensor]) -> set[str]:
    if answer is ...:
        raise Blank('Replace the ... with names in one string, such as "h k".')
    if not isinstance(answer, str):
        raise Wrong('Give the names in one string, such as "h k".')
    names = set(answer.replace(",", " ").split()) - {"loss"}
    if unknown := sorted(names - tensors.keys()):
        raise Wrong(f"The program has no tensor called {unknown[0]}.")
    return names


@exercise("The metadata agrees: those, and only those, have no grad_fn.")
def check_leaves(rng: np.random.Generator, answer: Any) -> None:
    tensors = _program(rng)
    names = _names(answer, tensors)
    why = {
        "x": "A tensor that you make is a leaf, whether or not it needs a gradient.",
        "s": "An op made it, but no input needed a gradient, so the op was not recorded.",
        "d": "detach() gives the numbers without their history.",
        "n": "Under no_grad nothing is recorded.",
    }
    for name, t in tensors.items():
        if t.is_leaf != (name in names):
            usual = "You made it yourself." if t.is_leaf else "A recorded op made it."
            raise Wrong(
                f"{name}.is_leaf is {t.is_leaf}: its grad_fn is {t.grad_fn}.\n"
                f"{why.get(name, usual)}"
            )
    if "loss" in answer:
        raise Wrong("loss is no leaf: a recorded op made it.")


@exercise("Only w and b have a .grad, and b's is zero, which is not the same as None.")
def check_none(rng: np.random.Generator, answer: Any) -> None:
    tensors = _program(rng)
    names = _names(answer, tensors)
    why = {
        "w": "It is a leaf that needs a gradient, and h leads back to it.",
        "b": "A path leads back to it, so a gradient arrives. Zero is not None.",
        "u": "It asks for a gradient, but detach() cut its only path to the loss.",
    }
    for name, t in tensors.items():
        if (t.grad is None) != (name in names):
            usual = "It does not need a gradient." if t.is_leaf else "Only a leaf keeps its .grad."
            grad = None if t.grad is None else f"{t.grad.item() + 0:.3g}"
            raise Wrong(f"{name}.grad is {grad}.\n{why.get(name, usual)}")


@exercise("It is small, it is a leaf, and backward() fills in its .grad.")
def check_new_weight(rng: np.random.Generator, new_weight: Callable[..., Any]) -> None:
    values = rng.normal(size=3).round(2)
    w = new_weight(values.copy())
    if w is ...:
        raise Blank("Replace the ... with your code.")
    if not isinstance(w, mg.Tensor):
        raise Wrong(f"Return a tensor, not {type(w).__name__}.")
    mistakes = {"Scale the values by 0.1.": values}
    compare("w", w, 0.1 * values, given={"values": values}, mistakes=mistakes)
    if not w.is_leaf:
        raise Wrong(f"w is no leaf: its grad_fn is {w.grad_fn}. Scale first, then ask.")
    if not w.requires_grad:
        raise Wrong("w is a leaf, but it does not ask for a gradient.")
    (w * w).sum().backward()
    compare("w.grad", w.grad, 0.2 * values)


@exercise("On random programs, you foretold every .grad without running backward().")
def check_gets_grad(rng: np.random.Generator, gets_grad: Callable[..., Any]) -> None:
    require_written(gets_grad)
    tensors = {name: mg.tensor(rng.normal(), requires_grad=name != "x") for name in "abcdx"}
    deep, shallow, cut, unused = rng.permutation(list("abcd")).tolist()
    h = tensors["h"] = tensors["x"] * tensors[deep]
    loss = mg.tanh(h) * tensors[cut].detach() + tensors[shallow]
    program = f"h = x * {deep}; loss = tanh(h) * {cut}.detach() + {shallow}"

    answers = {name: gets_grad(t, loss) for name, t in tensors.items()}
    if any(t.grad is not None for t in tensors.values()):
        raise Wrong("That ran backward(). Read the graph only.")
    loss.backward()
    why = {
        deep: "It is several edges from the loss. Follow every edge, to the end.",
        shallow: "An edge leads straight to it.",
        cut: "It asks for a gradient, but detach() cut its path: no edge leads to its node.",
        unused: "It asks for a gradient, but the loss does not use it.",
        "x": "It needs no gradient, so it has no node. An edge to None leads nowhere.",
        "h": "The walk reaches it, but only a leaf keeps its gradient.",
    }
    for name, t in tensors.items():
        if answers[name] is ...:
            raise Blank("Replace the ... with your code.")
        if answers[name] is None:
            raise Wrong(f"For {name} you returned None. Return True or False.")
        if bool(answers[name]) != (t.grad is not None):
            truth = "is None" if t.grad is None else "is filled in"
            raise Wrong(
                f"You said {answers[name]} for {name}, but {name}.grad {truth}.\n{why[name]}\n"
                f"Tried with {program}, where all but x need a gradient."
            )
