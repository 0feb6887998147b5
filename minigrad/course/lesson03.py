"""The graph interface, checks and plot of lesson 3: why must a node wait?

A `Node` here is a plain face on one of the engine's nodes. Its edges are the recorded ones, and
its rules are the registered ones, so a student's loop does the engine's real work.
"""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

import minigrad as mg

from ..viz.read.time_limit import TooSlow, at_most
from .figures import BLUE, ORANGE, Figure, subplots
from .marking import Blank, Wrong, compare, exercise, require_answer
from .requirements import Function, advising, objecting, require_written

DEEP = 10_000


class Node:
    """One step of a graph of scalars: `inputs`, `rules(g)` and `sequence`."""

    def __init__(self, recorded: Any, name: str) -> None:
        self._recorded = recorded
        self._inputs: list[Node] = []
        self._arrived: list[float] = []  # what the rules of its users have sent it
        self._referee: _Referee | None = None
        self.name = name
        self.sequence: int = recorded.sequence
        self.runs = 0

    @property
    def inputs(self) -> list[Node]:
        """The node at the end of each edge. A node that is used twice is listed twice."""
        if self._referee:
            self._referee.looked(self)
        return list(self._inputs)

    def rules(self, g: float) -> list[float]:
        """Given this node's gradient, the gradient to send along each edge."""
        self.runs += 1
        if self._referee:
            self._referee.ran(self, g)
        node, sent = self._recorded, []
        for position, source in zip(node.edges, self._inputs, strict=True):
            rule = node.op.rule_for(position)
            saved = [read(node, key) for read, key in rule.reads]
            sent.append(float(rule.function(np.asarray(g, dtype=float), *saved)))
            source._arrived.append(sent[-1])
        return sent

    def __repr__(self) -> str:
        return self.name


def _nodes(loss: mg.Tensor, names: dict[str, mg.Tensor]) -> dict[Any, Node]:
    """A face for each of the engine's nodes behind `loss`, whose own comes first."""
    known = {t.autograd_meta.node: name for name, t in {"loss": loss, **names}.items()}
    nodes: dict[Any, Node] = {}
    stack: list[Any] = [loss.autograd_meta.node]
    while stack:
        if (recorded := stack.pop()) is not None and recorded not in nodes:
            nodes[recorded] = Node(recorded, known.get(recorded, recorded.name))
            stack += [source for source, _ in recorded.next_functions]
    for recorded, node in nodes.items():
        node._inputs = [nodes[source] for source, _ in recorded.next_functions if source]
    return nodes


def graph(loss: mg.Tensor, /, **names: mg.Tensor) -> Node:
    """The node of `loss`, from which the others can be reached. `names` are for printing."""
    return _nodes(loss, names)[loss.autograd_meta.node]


class _Referee:
    """Watches a student's walk over one graph, and stops it at the first wrong move."""

    def __init__(self, about: str, loss: mg.Tensor, /, **names: mg.Tensor) -> None:
        self.tried, self.loss = f"Tried with {about}.", loss
        self.faces = _nodes(loss, names)
        self.nodes = list(self.faces.values())
        self.root = self.nodes[0]
        self.uses = Counter(source for node in self.nodes for source in node._inputs)
        self.looks: Counter[Node] = Counter()
        self.order: list[Node] = []
        named = [t for t in (loss, *names.values()) if t.autograd_meta.node in self.faces]
        pairs = zip(named, mg.grad(loss, named, retain_graph=True), strict=True)
        self.gradients = {self.faces[t.autograd_meta.node]: g.item() for t, g in pairs}
        for node in self.nodes:
            node._referee = self

    def wrong(self, message: str) -> Wrong:
        return Wrong(f"{message}\n{self.tried}")

    def looked(self, node: Node) -> None:
        self.looks[node] += 1
        if self.looks[node] > 1000:  # or the kernel would hang on stacked diamonds
            advice = "That follows every path. Go on from a node only the first time you meet it."
            if len(self.nodes) < 10:  # too few paths to be the cause
                advice = "It never moves on. Take each node off the stack when you visit it."
            raise self.wrong(f"Stopped after 1,000 looks at the inputs of {node}. {advice}")

    def ran(self, node: Node, g: float) -> None:
        if node.runs > 1:
            raise self.wrong(
                f"The rules of {node} ran twice. One call serves all its edges. A node joins the "
                "queue once, just as its count reaches 0, and leaves the queue when it runs."
            )
        if (arrived := len(node._arrived)) < self.uses[node]:
            raise self.wrong(
                f"{node} ran with {arrived} of its {self.uses[node]} gradients. It must wait: a "
                "node is ready only when its own count reaches 0."
            )
        self.compare(f"The g given to the rules of {node}", node, g)
        self.order.append(node)

    def compare(self, name: str, node: Node, g: Any) -> None:
        if node not in self.gradients:
            return
        hint = (
            "Give the rules the node's own gradient. What they return is already multiplied by "
            "it, so add that to each input's sum as it is."
        )
        if node is self.root:
            hint = "Backward starts from the gradient of the loss with respect to itself."
        sent = node._arrived
        mistakes = {"Start its sum from 0. Only the root starts from 1.": sum(sent) + 1}
        if len(sent) > 1:
            mistakes[f"It is sent {len(sent)} gradients. Add them: do not overwrite."] = sent[-1]
        with advising(self.tried, Wrong):
            compare(name, g, self.gradients[node], mistakes=mistakes, hint=hint)

    def walk(self, answer: Callable[[Node], Any]) -> Any:
        missing = "The first time that you meet a node, the dict has no entry for it yet."
        unordered = "Nodes cannot be compared. Say what to compare them by, with key=."
        recursive = "Python ran out of stack. Use a list and a while loop."
        with (
            objecting(f"{recursive}\n{self.tried}", RecursionError),
            advising(f"{missing}\n{self.tried}", KeyError),
            advising({"between instances of 'Node'": f"{unordered}\n{self.tried}"}, TypeError),
        ):
            result = answer(self.root)
            result = list(result) if isinstance(result, Iterator) else result
        require_answer(result)
        return result

    def table(self, answer: Callable[[Node], Any]) -> Mapping[Node, Any]:
        """The result of a walk that should give a number for each node."""
        result = self.walk(answer)
        if not isinstance(result, Mapping) or not all(isinstance(key, Node) for key in result):
            raise Wrong("Return a dict, whose keys are the nodes themselves.")
        return result


def _small_graphs(rng: np.random.Generator) -> Iterator[_Referee]:
    """Each adds one difficulty, so the first failure is the simplest."""
    a = mg.tensor(round(rng.uniform(0.2, 0.9), 2), requires_grad=True)
    b, at = 3 * a, f"a = {a.item()}; b = 3 * a"
    c, d = mg.sin(b), 5 * b
    e = mg.tanh(c)
    yield _Referee(f"{at}; loss = sin(b)", c, b=b, a=a)
    diamond = f"a diamond: {at}; c = sin(b); d = 5 * b; loss = c * d"
    yield _Referee(diamond, c * d, d=d, c=c, b=b, a=a)
    yield _Referee(f"one input used twice: {at}; loss = b * b", b * b, b=b, a=a)
    shortcut = f"a shortcut: {at}; c = sin(b); e = tanh(c); loss = b * e"
    yield _Referee(shortcut, b * e, e=e, c=c, b=b, a=a)


def _random_graph(rng: np.random.Generator) -> _Referee:
    values = [mg.tensor(rng.uniform(0.5, 1), requires_grad=True) for _ in range(3)]
    for _ in range(rng.integers(8, 16)):
        other = values[rng.integers(len(values))]
        values.append(mg.sin(values[-1]) + other if rng.random() < 0.5 else other * values[-1])
    tensors = {f"v{number}": value for number, value in enumerate(values[:-1])}
    return _Referee("a random graph", values[-1], **tensors)


def _graphs(rng: np.random.Generator) -> Iterator[_Referee]:
    """The large ones are built only for an answer that has come so far."""
    yield from _small_graphs(rng)
    yield _random_graph(rng)
    a = tower = chain = mg.tensor(rng.uniform(0.5, 1), requires_grad=True)
    for _ in range(50):
        tower = 0.25 * tower + 0.75 * tower
    for factor in rng.uniform(0.999, 1.001, DEEP).tolist():
        chain = chain * factor
    yield _Referee("50 diamonds in a row", tower, a=a)
    yield _Referee(f"a chain {DEEP:,} deep", chain, a=a)


@exercise(f"Every count is right, on diamonds and on a chain {DEEP:,} deep.", trials=2)
def check_count_uses(rng: np.random.Generator, count_uses: Function) -> None:
    for referee in _graphs(rng):
        _compare_counts(referee, count_uses)


def _compare_counts(referee: _Referee, count_uses: Function) -> None:
    counts = referee.table(count_uses)
    require_written(count_uses, idle=not referee.looks)
    for node in sorted(referee.nodes, key=lambda node: -node.sequence):
        got, due = counts.get(node, 0), referee.uses[node]
        if got == due:
            continue
        if node is referee.root:
            advice = "No edge leads to the root. Count the edges that lead to a node, not from."
        elif node not in counts:
            advice = "It was never reached. Put each new node on the stack."
        elif all(counts.get(each) == n + 1 for each, n in referee.uses.items()):
            advice = "Each count is one too many. Is the first edge to a node counted twice?"
        elif isinstance(got, int | float | np.number) and got > due:
            advice = "An edge was counted again. Go on from a node only the first time."
        else:
            advice = "Count every edge, even one to a node that you have met."
        raise referee.wrong(f"The count of {node} is {got}, but should be {due}.\n{advice}")


def _require_exercise_1(referee: _Referee, answer: Any) -> None:
    """An answer is not blamed for what is wrong with the `count_uses` that it calls."""
    if inspect.isfunction(answer) and "count_uses" in answer.__code__.co_names:
        try:
            with at_most(5):
                _compare_counts(referee, answer.__globals__["count_uses"])
        except (Exception, TooSlow):
            raise Blank("This calls your count_uses, so finish exercise 1 first.") from None
        referee.looks.clear()


@exercise(
    "Your gradients are the engine's, and no node ran twice, on a shortcut, a random graph, 50 "
    f"diamonds in a row and a chain {DEEP:,} deep.",
    trials=2,
)
def check_backward(rng: np.random.Generator, backward: Function) -> None:
    for referee in _graphs(rng):
        _require_exercise_1(referee, backward)
        grads = referee.table(backward)
        if not referee.root.runs:
            require_written(backward, idle=True)
            raise referee.wrong("The root's rules never ran. It is ready from the start.")
        if not any(grads.values()):
            raise referee.wrong("Every value is 0. Return the gradients, not the counts.")
        for node in referee.gradients:
            if node not in grads or len(node._arrived) < referee.uses[node]:
                late = "Not every" if node._arrived else "No"
                raise referee.wrong(
                    f"{late} gradient reached {node}. Take 1 from a node's count at each "
                    "arrival, and put it in the queue when the count reaches 0."
                )
            referee.compare(f"The gradient of {node}", node, grads[node])


@exercise("That is the order of the engine's own steps, node for node.")
def check_engine_order(rng: np.random.Generator, engine_order: Function) -> None:
    for referee in [*_small_graphs(rng), _random_graph(rng)]:
        _require_exercise_1(referee, engine_order)
        _compare_orders(referee, referee.walk(engine_order))


def _compare_orders(referee: _Referee, answer: Any) -> None:
    order = list(answer) if isinstance(answer, Iterable) else [answer]
    if not all(isinstance(node, Node) for node in order):
        raise Wrong(f"Return a list of the nodes themselves. You gave {order}.")
    due = [referee.faces[step.node] for step in mg.backward_steps(referee.loss)]
    if len(order) != len(due) or set(order) != set(due):
        raise referee.wrong(
            f"List each of the {len(due)} nodes once, the root included. You gave {order}."
        )
    for step, (got, wanted) in enumerate(zip(order, due, strict=True), 1):
        if got is not wanted:
            advice = "Of the nodes that are left, it takes the one that was made last."
            if all(p.sequence < q.sequence for p, q in pairwise(order)):
                advice = "That is the forward order. Backward starts at the loss."
            raise referee.wrong(f"At step {step} the engine runs {wanted}, not {got}. {advice}")


def watch(backward: Callable[[Node], Any], loss: mg.Tensor, /, **names: mg.Tensor) -> None:
    """Print the order in which a student's loop runs the nodes of `loss`, and what it returns."""
    referee = _Referee("this graph", loss, **names)
    try:
        with at_most(2):
            grads = referee.table(backward)
    except (Exception, TooSlow):
        print("Your loop did not get to the end. The check of exercise 2 says why.")
    else:
        print("the order:    ", referee.order)
        print("the gradients:", dict(grads))


def plot_runs(build: Function, walk: Function, diamonds: int) -> Figure:
    """How many times `walk`, and the engine, run each node of `build(diamonds)`."""
    loss = build(diamonds)
    faces = _nodes(loss, {})
    walk(faces[loss.autograd_meta.node])
    steps = Counter(step.node for step in mg.backward_steps(loss))
    theirs, ours = [faces[node].runs for node in steps], list(steps.values())

    figure, axes = subplots((8, 3))
    axes.bar(range(len(steps)), theirs, color=BLUE, label=f"recursion: {sum(theirs):,} runs")
    axes.plot(ours, "o", color=ORANGE, markersize=5, label=f"the engine: {sum(ours):,} runs")
    axes.set_xticks([0, len(steps) - 1], ["loss", "leaf"])
    axes.yaxis.get_major_locator().set_params(integer=True)
    axes.set(xlabel=f"the {len(steps)} nodes", ylabel="times that the node ran")
    axes.legend(loc="upper left", frameon=False)
    return figure
