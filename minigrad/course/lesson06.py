"""The checks and pictures of lesson 6: where are gradients added?"""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from IPython.display import HTML

import minigrad as mg

from ..autograd.modes import on_node
from ..core.accumulators import EagerAccumulator, SortedAccumulator  # the notebook uses the first
from ..core.devices import Array, Shape
from .figures import BLUE, GREY, ORANGE, Figure, legend_beside, subplots
from .marking import Wrong, compare, exercise, require_answer
from .requirements import Function, advising, require_written

Arrival = tuple[Array, int, int]  # a gradient, its sender's sequence number, and the input slot


@exercise("The pieces add up to the whole batch's gradient, and only one graph was needed at once.")
def check_in_pieces(rng: np.random.Generator, backward_in_pieces: Function) -> None:
    require_written(backward_in_pieces)
    _try_pieces(rng, backward_in_pieces, count=2, stale=round(rng.uniform(1, 9), 2))
    _try_pieces(rng, backward_in_pieces, count=int(rng.integers(4, 7)), stale=None)


def _try_pieces(
    rng: np.random.Generator, answer: Function, count: int, stale: float | None
) -> None:
    sizes = (1 + rng.choice(count + 2, count, replace=False)).tolist()
    batch = rng.choice(np.arange(10, 100) / 10, sum(sizes), replace=False)
    pieces, start = np.split(batch, np.cumsum(sizes)[:-1]), -round(rng.uniform(1, 4), 1)
    w = mg.tensor(start, requires_grad=True)
    (whole,) = mg.grad(((w - batch) ** 2).mean(), w)
    sums = np.array([2 * (start - piece).sum() for piece in pieces])

    # Each time that a gradient reaches w, no node that read w should still await its backward.
    readers: list[tuple[Any, int]] = []
    waiting: list[bool] = []

    def recorded(node: Any, results: tuple[mg.Tensor, ...]) -> None:
        if any(each is w.autograd_meta for each in node.inputs):
            readers.append((node, results[0].size))

    w.register_hook(lambda g: waiting.append(not all(node.freed for node, _ in readers)))
    w.grad = None if stale is None else mg.tensor(stale)
    with on_node(recorded):
        answer(w, [piece.copy() for piece in pieces])
    if not waiting or w.grad is None:
        raise Wrong("w.grad got nothing. Call backward() on each piece, and leave the sum there.")

    means, uncleared, last = sums / sizes, whole + (stale or 0), sums[-1] / len(batch)
    mistakes = {
        f"w.grad held {stale} from an earlier step. Clear it once, before the loop.": uncleared,
        "That is the sum of the pieces' means. Weight each by its share of the examples.": (
            means.sum()
        ),
        "The pieces differ in size, so they must not count equally.": means.mean(),
        "That is the last piece alone. Clear .grad before the loop, not inside it.": last,
        "That is the gradient of the summed errors, not the mean.": sums.sum(),
        "That divides by the number of pieces. The mean is over examples.": sums.mean(),
    }
    given = {"w": start} | {f"pieces[{i}]": piece for i, piece in enumerate(pieces)}
    hint = "Does .grad start clear, and does every example count as much as in the whole batch?"
    compare("w.grad", w.grad, whole, given=given, mistakes=mistakes, hint=hint)
    if len(waiting) < count or any(size > max(sizes) for _, size in readers):
        raise Wrong(
            "The value is right, but it saves no memory. Call backward() once per piece, on the "
            "loss of that piece alone."
        )
    if any(waiting):
        raise Wrong(
            "The value is right, but a graph was still held when a backward() ended, so it saves "
            "no memory. Let backward() free each piece's graph before you build the next."
        )


@exercise("That is the engine's .grad: sum this pass, run the hook, then add to what was there.")
def check_two_stages(rng: np.random.Generator, new_grad: Function) -> None:
    def hook(g: Any) -> Any:
        if np.ndim(g):
            raise Wrong("The hook takes one number, and was given several. Finish stage 1 first.")
        return g * g  # not linear, so it shows what it was applied to

    old = float(rng.integers(2, 10))
    few, many = rng.integers([2, 4], [5, 8]).tolist()
    for earlier, count in [(old, 2), (None, few), (-old, many)]:
        arrivals = rng.choice(np.arange(2.5, 10), count, replace=False).tolist()
        if earlier == -old:
            arrivals[-1] = arrivals[0]  # equal gradients, as w * w sends
        w = mg.tensor(1.0, requires_grad=True)
        w.grad = None if earlier is None else mg.tensor(earlier)
        w.register_hook(hook)
        mg.stack([w * arrival for arrival in arrivals]).sum().backward()

        got, before, total = new_grad(earlier, list(arrivals), hook), earlier or 0, sum(arrivals)
        if got is None and earlier is None:
            raise Wrong("With earlier = None, it returned None. A first pass leaves a .grad too.")
        mistakes = {
            "That overwrites. Add this pass to what earlier passes left.": hook(total),
            "The hook must see this pass only, not the earlier gradient.": hook(before + total),
            "The hook runs once, on the complete sum, not on each arrival.": (
                before + sum(map(hook, arrivals))
            ),
            "The hook never ran. What it returns replaces this pass's sum.": before + total,
            "The arrivals were averaged. Each use counts in full.": before + hook(total / count),
            "That keeps only the last arrival. Each use counts.": before + hook(arrivals[-1]),
            "Two arrivals are equal, and both count.": before + hook(sum(set(arrivals))),
        }
        hint = "Call the hook that you are given. This one squares its argument."
        given = {"earlier": earlier, "arrivals": arrivals}
        compare("the new .grad", got, w.grad, given=given, mistakes=mistakes, hint=hint)


def _sum_in_order(arrivals: Sequence[Arrival]) -> Array:
    accumulator = EagerAccumulator(len(arrivals))
    for gradient, _, _ in arrivals:
        accumulator.add(gradient)
    return accumulator.total()


def _students_total(kind: Function, arrivals: Sequence[Arrival]) -> Any:
    """Feed it copies, and see that it waits for them all and changes none."""
    accumulator = kind(len(arrivals))
    lent = [gradient.copy() for gradient, _, _ in arrivals]
    for count, (gradient, (_, sequence, slot)) in enumerate(zip(lent, arrivals, strict=True), 1):
        require_written(accumulator.add)
        accumulator.add(gradient, sequence, slot)
        complete = accumulator.complete
        complete = complete() if callable(complete) else complete  # the engine's is a property
        require_answer(complete, "complete()")
        if bool(complete) != (count == len(arrivals)):
            raise Wrong(f"complete() is {complete} after {count} of {len(arrivals)} arrivals.")
    total = accumulator.total()
    for gradient, (before, sequence, slot) in zip(lent, arrivals, strict=True):
        if changed := np.flatnonzero(gradient != before).tolist():
            i = changed[0]
            raise Wrong(
                f"The gradient from op {sequence}, slot {slot} was changed: element {i} went from "
                f"{before.flat[i]:g} to {gradient.flat[i]:g}.\n"
                "It is borrowed, so the sum needs an array of its own."
            )
    return total


@exercise("The engine's bits in every order of arrival that was tried, and no input was changed.")
def check_sorted(rng: np.random.Generator, kind: Function) -> None:
    first, second, third = np.sort(rng.choice(20, 3, replace=False)).tolist()
    senders = [(first, 0), (second, 0), (second, 1), (third, 0)]
    # The first order is unlike any sorted one, so that it tells the usual mistakes apart.
    _try_orders(rng, kind, senders, itertools.permutations([2, 0, 3, 1]), shape=(200,))

    crowd = list(itertools.product(range(third, third + 4), range(3)))
    for count in (1, int(rng.integers(7, 12))):
        senders = [crowd[i] for i in np.sort(rng.choice(len(crowd), count, replace=False))]
        turns = [rng.permutation(count) for _ in range(3)]
        _try_orders(rng, kind, senders, turns, shape=tuple(rng.integers(12, 20, 2)))


def _try_orders(
    rng: np.random.Generator,
    kind: Function,
    senders: Sequence[tuple[int, int]],
    turns: Iterable[Iterable[int]],
    shape: Shape,
) -> None:
    # With so many elements, every order that can round differently does so somewhere.
    arrivals = [((100 * rng.normal(size=shape)).astype(np.float16), *each) for each in senders]
    engine = SortedAccumulator(len(arrivals))
    for gradient, sequence, slot in arrivals:
        engine.add(gradient, sequence=sequence, slot=slot)
    right = sorted(arrivals, key=lambda arrival: (-arrival[1], arrival[2]))
    hint = "Add every one of them, one at a time: highest sequence number first, then lowest slot."

    for turn in turns:
        order = [arrivals[i] for i in turn]
        total = _students_total(kind, order)
        if getattr(total, "dtype", np.float16) != np.float16:
            raise Wrong(f"The total is {total.dtype}. Add in the gradients' own dtype, float16.")
        if np.isscalar(total):
            raise Wrong(
                "The total is one number. It should be an array, shaped like each gradient."
            )
        orders = {
            "That adds them as they arrived. Sort them first.": order,
            "That is earliest op first. The latest op has the highest sequence number.": arrivals,
            "One op sent two of these. Break the tie by slot, lowest first.": arrivals[::-1],
            "The gradient that starts the sum was added twice.": [right[0], *right],
        }
        mistakes = {advice: _sum_in_order(each) for advice, each in orders.items()}
        arrived = ", ".join(f"({sequence}, {slot})" for _, sequence, slot in order)
        with advising(f"They arrived as (sequence, slot) = {arrived}.", Wrong):
            compare("total()", total, engine.total(), mistakes=mistakes, hint=hint, rtol=0)


def plot_paths(paths: Mapping[str, list[float]], best: float) -> Figure:
    """The weight after each step, for two ways of descending."""
    figure, axes = subplots((8, 2.6))
    axes.axhline(best, color="grey", linestyle=":", label="the best w")
    for (label, path), colour in zip(paths.items(), [ORANGE, BLUE], strict=True):
        axes.plot(path, ".-", color=colour, label=label)
    axes.set(xlabel="step", ylabel="w")
    legend_beside(axes)
    return figure


def run_with_ledger(loss: mg.Tensor, w: mg.Tensor) -> Any:
    """Run `loss.backward()`, and show the engine's record of what reached the scalar leaf `w`."""
    meta, steps = w.autograd_meta, list(mg.backward_steps(loss))
    arrivals = [
        (f"{sent.count} of {sent.expected}, from {step.node.name}", f"{sent.gradient.item():+g}")
        for step in steps
        for sent in step.sent
        if sent.target is meta
    ]
    last = next(step for step in steps if meta in step.received)
    hooked = last.received[meta].item()
    total = last.before_hooks.get(meta, last.received[meta]).item()
    earlier = "None" if w.grad is None else f"{w.grad.item():g}"
    loss.backward()

    hook = [("gets", f"{total:g}"), ("returns", f"{hooked:g}")]
    grad = [("earlier passes", earlier), ("this pass", f"{hooked:+g}")]
    cards = [
        _card("Stage 1: this pass", [*arrivals, ("sum", f"{total:g}")], BLUE),
        *([_card("The hook, once", hook, GREY)] if meta in last.before_hooks else []),
        _card("Stage 2: all passes", [*grad, ("w.grad", f"{w.grad.item():g}")], ORANGE),
    ]
    row = "display: flex; flex-wrap: wrap; gap: 12px; align-items: center; margin: 8px 0"
    return HTML(f'<div style="{row}">{"→".join(cards)}</div>')  # type: ignore[no-untyped-call]


def _card(title: str, lines: list[tuple[str, str]], colour: str) -> str:
    """A column of figures, with a rule above the last."""
    line = "display: flex; justify-content: space-between; gap: 28px; padding: 2px 0"
    looks = [""] * (len(lines) - 1) + [f"border-top: 1px solid {colour}; font-weight: bold"]
    body = "".join(
        f'<div style="{line}; {look}"><span>{label}</span><span>{value}</span></div>'
        for (label, value), look in zip(lines, looks, strict=True)
    )
    box = f"border: 1px solid {colour}; background: {colour}1a; padding: 8px 12px"
    return f'<div style="{box}"><b>{title}</b>{body}</div>'


def plot_orders(gradients: Sequence[float], shuffle: int, dtype: str) -> Figure:
    """Give the engine's two accumulators the same arrivals. Op number i sends `gradients[i]`."""
    order = np.random.default_rng(shuffle).permutation(len(gradients)).tolist()
    figure, panels = subplots((9, 3.2), 1, 2, sharey=True)
    kinds = [("eager", EagerAccumulator, ORANGE), ("sorted", SortedAccumulator, BLUE)]
    for axes, (name, kind, colour) in zip(panels, kinds, strict=True):
        accumulator = kind(len(gradients))
        accumulator.summed = []
        for sequence in order:
            accumulator.add(np.array(gradients[sequence], dtype), sequence=sequence)
        added = [sequence for sequence, _ in accumulator.summed]
        terms = [(np.array(gradients[sequence], dtype), sequence, 0) for sequence in added]
        sums = [float(_sum_in_order(terms[: n + 1])) for n in range(len(terms))]
        lost = np.cumsum([gradients[sequence] for sequence in added]) - sums
        axes.bar_label(axes.bar(range(len(added)), lost, color=colour), [f"{s:g}" for s in sums])
        axes.set_xticks(range(len(added)), [f"{gradients[s]:+g}\nop {s}" for s in added])
        axes.axhline(0, color="grey", linewidth=0.8)
        axes.set_title(f"{name}: the total is {float(accumulator.total()):g}")
        axes.set(xlabel="in the order added; on each bar, the sum so far", ylim=(-2.9, 5.9))
    panels[0].set(ylabel="lost to rounding so far")
    return figure
