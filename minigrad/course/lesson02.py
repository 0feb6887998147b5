"""The checks and tables of lesson 2: what does forward record?"""

import html
import re
from typing import Any

import numpy as np
from IPython.display import HTML

import minigrad as mg

from .marking import Blank, Wrong, compare, exercise, explain, require_answer
from .requirements import Function, require_written


def table(**tensors: mg.Tensor) -> HTML:
    """What autograd knows about each tensor now, a row for each."""
    head = "".join(f"<th>{c}</th>" for c in ["", "requires_grad", "grad_fn", "is_leaf", ".grad"])
    rows = ""
    for name, t in tensors.items():
        grad = None if t.grad is None else t.grad.numpy().round(4).tolist()
        facts = [t.requires_grad, t.grad_fn, t.is_leaf, grad]
        cells = "".join(f"<td>{html.escape(str(fact))}</td>" for fact in facts)
        rows += f"<tr><th>{html.escape(name)}</th>{cells}</tr>"
    body = f"<thead><tr>{head}</tr></thead><tbody>{rows}</tbody>"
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
    """The names in a string, however they are separated, or in a collection of strings."""
    if answer is ... or (isinstance(answer, str) and answer.strip() == "..."):
        raise Blank('Replace the ... with names in one string, such as "h k".')
    parts = answer if isinstance(answer, list | tuple | set | frozenset) else [answer]
    if not all(isinstance(part, str) for part in parts):
        raise Wrong('Give the names in quotes, such as "h k".')
    words = set(re.findall(r"\w+", " ".join(parts).lower())) - {"and"}
    for word in sorted(words - {"loss"}):
        if not set(word) <= tensors.keys():
            raise Wrong(f"The program has no tensor called {word}.")
    return {name for word in words for name in ([word] if word == "loss" else word)}


@exercise("Those, and only those, have no grad_fn.")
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
            fact = f"{name}.is_leaf is {t.is_leaf}: its grad_fn is {t.grad_fn}."
            raise Wrong(f"{fact}\n{why.get(name, usual)}")
    if "loss" in names:
        raise Wrong("loss is no leaf: a recorded op made it.")


@exercise("Only w and b have a .grad, and b's is zero, which is not the same as None.")
def check_none(rng: np.random.Generator, answer: Any) -> None:
    tensors = _program(rng)
    names = _names(answer, tensors)
    if names == {name for name, t in tensors.items() if t.grad is not None}:
        raise Wrong("Those are the ones that get a .grad. The question asks for the others.")
    why = {
        "w": "It is a leaf that needs a gradient, and a recorded path leads back to it, through h.",
        "d": "detach() gives a tensor that does not need a gradient.",
        "n": "It was made under no_grad, so it does not need a gradient.",
        "b": "A path leads back to it, so a gradient arrives. Zero is not None.",
        "u": "It asks for a gradient, but detach() cut its only path to the loss.",
    }
    for name, t in tensors.items():
        if (t.grad is None) != (name in names):
            usual = "It does not need a gradient." if t.is_leaf else "Only a leaf keeps its .grad."
            grad = None if t.grad is None else f"{t.grad.item():z.3g}"
            raise Wrong(f"{name}.grad is {grad}.\n{why.get(name, usual)}")


@exercise("It is small, it is a leaf, and backward() fills in its .grad.")
def check_new_weight(rng: np.random.Generator, new_weight: Function) -> None:
    values = rng.uniform(1, 4, rng.integers(2, 4, rng.integers(1, 3))).round(2)
    w = new_weight(values.copy())
    nothing = "Did a call give None, as retain_grad() does? Is a `return` missing?"
    require_answer(w, "weight", nothing)
    mistakes = {"Scale the values by 0.1.": values}
    hint = "Start from the values that are passed in."
    compare("weight", w, 0.1 * values, given={"values": values}, mistakes=mistakes, hint=hint)
    if not isinstance(w, mg.Tensor):
        raise Wrong("The numbers are right, but only a tensor can have a .grad.")
    if not w.is_leaf:
        advice = "The scaling was recorded, as if it were part of the model."
        if w.autograd_meta.keeps_grad:
            advice = (
                "retain_grad() gives it a .grad once, but a weight must be a leaf: the next step "
                "would go back through the same scaling."
            )
        raise Wrong(f"weight is no leaf: its grad_fn is {w.grad_fn}.\n{advice}")
    if not w.requires_grad:
        raise Wrong("weight is a leaf, but it does not ask for a gradient.")
    (w * w).sum().backward()
    compare("weight.grad", w.grad, 0.2 * values)


def _first_program(rng: np.random.Generator) -> list[str]:
    """Short, with one tensor of each kind."""
    deep, shallow, cut, _unused = rng.permutation(list("abcd")).tolist()
    return [f"h = {deep} * x", f"loss = tanh(h) * {cut}.detach() + {shallow}"]


def _random_program(rng: np.random.Generator) -> list[str]:
    """The last line's result is always used, so that paths to the loss grow long."""
    names, lines = ["x", *rng.permutation(list("abcd")).tolist()], []
    for name in [*(f"h{number}" for number in range(rng.integers(2, 9))), "loss"]:
        operands = [names[-1], rng.choice(names) + rng.choice(["", "", ".detach()"])]
        lines.append(f"{name} = " + rng.choice([" + ", " * "]).join(rng.permutation(operands)))
        names.append(name)
    return lines


def _foretold(gets_grad: Function, t: mg.Tensor, loss: mg.Tensor) -> bool:
    try:
        answer = gets_grad(t, loss)
    except AttributeError as error:
        advice = {
            tuple: "Each entry of next_functions is a pair. The node is its first item.",
            type(None): "An input that needs no gradient has None in place of a node.",
        }
        if error.name != "next_functions" or type(error.obj) not in advice:
            raise
        raise Wrong(f"{explain(error)}\n{advice[type(error.obj)]}") from None
    require_answer(answer, advice="Return True or False, on every path.")
    return bool(answer)


def _why(t: mg.Tensor, loss: mg.Tensor) -> str:
    if not t.is_leaf:
        return "An op made it, and only a leaf keeps its gradient."
    if not t.requires_grad:
        return "It needs no gradient, so it has no node. An edge to None leads nowhere."
    if t.grad is None:
        return "It asks for a gradient, but no edge leads to its node: it is detached, or unused."
    if loss.grad_fn and (t.autograd_meta.node, 0) in loss.grad_fn.next_functions:
        return "An edge leads straight to it. Follow every edge of a node."
    return "It is several edges from the loss. Follow every edge, to the end."


@exercise("On random programs, you foretold every .grad without running backward().")
def check_gets_grad(rng: np.random.Generator, gets_grad: Function) -> None:
    require_written(gets_grad)
    three_inputs = ["loss = where(x > 0, a, b)"]
    for lines in [_first_program(rng), three_inputs, *(_random_program(rng) for _ in range(3))]:
        program = "; ".join(lines)
        made = {name: mg.tensor(rng.normal(), requires_grad=name != "x") for name in "abcdx"}
        exec(program, {"tanh": mg.tanh, "where": mg.where}, made)  # just what the message shows
        loss, passes = made.pop("loss"), list[Any]()
        loss.register_hook(passes.append)

        answers = {}
        for name, t in reversed(made.items()):
            answers[name] = _foretold(gets_grad, t, loss)
            if passes:
                raise Wrong("That ran a backward pass. Read the graph, without running it.")
        loss.backward()
        for name, said in answers.items():
            if said == (made[name].grad is not None):
                continue
            why = _why(made[name], loss)
            if not any(answers.values()):
                why = (
                    "You said False for every tensor. backward() has not run yet, so .grad says "
                    "nothing. And a leaf's grad_fn is None: edges end at its autograd_meta.node."
                )
            raise Wrong(
                f"You said {said} for {name}, but {name}.grad is {'None' if said else 'filled in'}."
                f"\n{why}\nTried with {program}, where a, b, c and d need a gradient."
            )
