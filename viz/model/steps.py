"""A backward pass as records: one step for each node, which names its boxes by their ids.

A step's numbers stay as they were at that step. Whoever reads the steps drops each in turn, so no
gradient is held for long.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .formula import Formula, RuleSource, Summed, is_array
from .numbers import Numbers
from .slopes import Probe


@dataclass
class Argument:
    """Something that a rule read, besides the gradient."""

    value: Any
    saved: bool  # an array, a number or a list of them; otherwise a shape or a setting
    box: str = ""  # the operand that it is, if it is one
    recomputed: bool = False
    position: int = -1  # of that operand; for a list of operands, of the first


@dataclass
class Sent:
    """One contribution: a gradient that went along one edge."""

    box: str  # which received it
    position: int  # of that edge
    input: str  # the op's name for that operand
    rule: RuleSource
    gradient: Numbers
    raw: Numbers  # before broadcasting was undone; the same as `gradient`, if that is not known
    broadcast: str = ""  # how it was undone, as on the edge
    owned: bool | None = None  # whether the receiver may reuse its buffer, if that is known
    total: Numbers | None = None  # the receiver's sum: a must once complete, and welcome before
    order: list[int] | None = None  # the arrivals in that sum, from 1; None for all, as they came


@dataclass
class NodeStep:
    """What one node received and sent. A leaf has a step too, in which it sends nothing."""

    boxes: list[str]  # its results that take part in the pass
    received: dict[str, Numbers]  # by box, after hooks; empty if only None came
    before_hooks: dict[str, Numbers] = field(default_factory=dict)  # of the boxes that have hooks
    arguments: dict[str, Argument] = field(default_factory=dict)  # by the rules' names for them
    sent: list[Sent] = field(default_factory=list)
    ready: list[list[str]] = field(default_factory=list)  # the head of the queue, after this step
    ready_count: int = 0  # the length of the whole queue
    freed_bytes: int = 0  # by a real backward(), at this step
    op: str = ""  # the engine's own name for the node
    about: str = ""  # a sentence to show under the user's line
    grad_after: Numbers | None = None  # of a leaf: what backward() would leave in `.grad`
    error: Exception | None = None  # it ended the pass
    unfinished: list[RuleSource] = field(default_factory=list)  # the rules that were due then
    probe: Callable[[], Probe] | None = None  # call it before the next step; it may refuse

    @property
    def gradient(self) -> Numbers:
        """The gradient that came in; for an op with several results, the first that did."""
        return next(iter(self.received.values()), Numbers(None))

    def formula(self, sent: Sent) -> Formula | None:
        """The expression that gave this gradient, if its rule's source can tell."""
        if sent.gradient.is_none:
            return None
        formula = sent.rule.formula(self.gradient.array, self.given_to(sent.rule), sent.position)
        if formula is None:
            return None
        is_summed = isinstance(formula.expression, Summed)
        formula.shape = sent.gradient.shape if is_summed else sent.raw.shape
        if sent.raw is sent.gradient and formula.elementwise:  # a reader may not know `raw`
            shapes = (x.shape for x in formula.names.values() if is_array(x))
            with suppress(ValueError):
                formula.shape = np.broadcast_shapes(formula.shape, *shapes)
        return formula

    def given_to(self, rule: RuleSource) -> dict[str, Any]:
        return {name: each.value for name, each in self.arguments.items() if name in rule.reads}


@dataclass
class PassSteps:
    """A pass that is about to run. Reading `steps` runs it, and that can be done once."""

    seed: Numbers
    expected: dict[str, int]  # how many gradients each box waits for; the output's is the seed
    results: dict[str, list[str]]  # for each of those boxes, all the boxes of its node
    steps: Iterator[NodeStep]
    accumulator: str = "eager"
    freed_already: bool = False  # an earlier backward() freed values that it will need
    leaves_first: bool = False  # a leaf that is ready goes to the head of the queue
