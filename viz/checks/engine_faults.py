"""Why a trial failed, and which of the student's lines to look at.

A fault is named only if the notes of the pass show it, or if repairing it makes the numbers right.
The methods of `Evidence` each look for one, and the last only says what was seen.
"""

import math
from collections import Counter
from collections.abc import Iterable
from types import CodeType
from typing import NamedTuple

from ..model.words import format_number as shown
from ..read.student_code import Place, attributes, is_value
from .engine_expressions import Op, Term, alone
from .engine_notes import Write
from .engine_trial import Trial, close


class Fault(NamedTuple):
    title: str
    words: str
    places: Iterable[Place]


class Evidence:
    """`ops` are the engine's, in the order in which they were tried."""

    def __init__(self, trial: Trial, ops: list[Op]) -> None:
        self.trial, self.ops, self.names, self.y = trial, ops, trial.names, trial.whole
        self.ids = {term: id(value) for term, value in trial.values.items()}
        self.writes = trial.notes.writes
        self.sends = [w for w in self.writes if w.source and (w.after or not w.blind)]
        # A rule is a function that the forward pass defined.
        self.rules = {id(each) for code, _ in trial.forward.lines for each in code.co_consts}

    def fault(self) -> Fault:
        if self.trial.backward is None or self.trial.last.stopped:
            return self.error() or self.wrong_value()
        return (
            self.outlived()
            or self.too_soon()
            or self.no_rule()
            or self.no_seed()
            or self.error()
            or self.no_number()
            or self.overwritten()
            or self.twice()
            or self.early()
            or self.never_written()
            or self.wrong_rule()
            or self.unexplained()
        )

    def error(self) -> Fault | None:
        trial, run = self.trial, self.trial.last
        if not run.error:
            return None
        code = "y.backward()" if trial.backward else trial.code([*trial.true][len(self.ids)])
        if run.stopped:
            return Fault("an endless loop", f"`{code}` did not finish, so it was stopped.", run.at)
        places = self.in_rules(run.at) or run.at
        return Fault("an error", f"`{code}` raised {run.error}", places[-3:])

    def wrong_value(self) -> Fault:
        term = self.trial.wrong[0]
        value, code = self.trial.values[term], self.trial.code(term)
        words = f"`{code}` gives a {type(value).__name__}, and not a value."
        if is_value(value):
            got = f"{value.data:.6g}" if isinstance(value.data, float) else repr(value.data)[:60]
            words = f"{self.names[term]}.data is {got}, but `{code}` is {term.value + 0:.6g}."
        # `__init__` is at fault if it spoils a number of this graph by itself, as by rounding.
        leaves = (Trial(self.trial.engine, Term(t.value), forward_only=True) for t in self.ids)
        leaf = next((each for each in leaves if each.failed or _is_rounded(each)), None)
        places = leaf.forward.lines if leaf else self.method(term if term.op else self.y)
        return Fault("a wrong value", words, places)

    def outlived(self) -> Fault | None:
        if self.trial.engine.followed:
            title, but = "an old graph runs again", "until backward() on another graph changes them"
        elif self.trial.engine.preceded:
            title, but = "a second pass goes wrong", "unless backward() has been through h before"
        else:
            return None
        hint = "Does a list or a set outlive the pass, as a default argument or a global does?"
        heads = [(code, code.co_firstlineno) for code, _ in self.loop()]
        return Fault(title, f"The gradients are right, {but}. {hint}", heads + self.loop())

    def too_soon(self) -> Fault | None:
        for term, grad in self.trial.initial.items():
            if grad and not term.op:
                words = f"{self.names[term]}.grad is {shown(grad)} before backward(), and not 0."
                places = (p for p in self.trial.forward.lines if "grad" in p[0].co_names)
                return Fault("a gradient that does not start at 0", words, places)
        return None

    def no_seed(self) -> Fault | None:
        seeds = [write.incoming for write in self.sends if write.source == self.ids[self.y]]
        seed = seeds[0] if seeds else self.trial.grads[self.y]
        if seed == 1 or not (seeds or self.passes(seeded=True)):
            return None
        words = f"y.grad is {shown(seed)} when its rule runs. It must be 1 by then."
        return Fault("a wrong seed" if seed else "no seed", words, self.loop())

    def no_rule(self) -> Fault | None:
        ends = [attributes(self.trial.values[term]) for term in (self.y, next(iter(self.ids)))]
        if "backward" in ends[0].keys() - ends[1].keys():
            words = f"`{self.trial.code(self.y)}` sets y.backward. Is y._backward meant?"
            return Fault("backward() is replaced", words, self.method(self.y))
        y, leaf = (stored.get("_backward", 0) for stored in ends)
        code = getattr(y, "__code__", None)
        if y is None and callable(leaf):
            words = "y._backward is None. It must be the rule itself, so do not call it there."
        elif y is None or (code and not code.co_names):
            words = f"`{self.trial.code(self.y)}` leaves y with a _backward that does nothing."
        else:
            return None
        return None if self.sends else Fault("no rule", words, self.method(self.y))

    def no_number(self) -> Fault | None:
        leaf = self.trial.wrong[0]
        grad = self.trial.values[leaf].grad
        if not is_value(grad) or is_value(self.trial.values[self.y].grad):
            return None
        words = f"{self.names[leaf]}.grad is a {type(grad).__name__}. Is a `.data` missing?"
        return Fault("a gradient that is no number", words, self.writers(self.writes_to(leaf)))

    def overwritten(self) -> Fault | None:
        blind = (write for write in self.writes if write.blind and write.before)
        lost = next((w for w in blind if w.after or self.in_rules(w.stack)), None)
        if not (lost and self.passes(adding=True)):
            return None
        words = (
            f"{self.name(lost.target)}.grad holds {shown(lost.before)}, and then a new "
            f"{shown(lost.after)} takes its place. A value that is used twice needs their sum."
        )
        return Fault("`=` where `+=` is needed", words, lost.stack[-1:])

    def twice(self) -> Fault | None:
        sends = Counter((w.source or 0, w.target, tuple(self.writers([w]))) for w in self.sends)
        # An engine may rightly pass a gradient on in parts, if it clears each part.
        exempt = {w.target for w in self.writes if w.before and not (w.after or w.source)}
        if self.y.op is not self.ops[0]:  # that op passed alone, so the output runs once
            exempt.add(self.ids[self.y])
        for (source, target, _), count in sends.items():
            held = self.trial.notes.holds[source]
            uses = min(held[target], 2) if len(held) == 1 else 1  # `a * a` rightly sends twice
            total = sum(n for (s, t, _), n in sends.items() if (s, t) == (source, target))
            if count > 1 and total > uses and source not in exempt:
                words = (
                    f"{self.name(source)} passes its .grad on to {self.name(target)} more than "
                    "once. Each node must run once, when its own .grad is complete."
                )
                return Fault("a node runs twice", words, self.loop())
        return None

    def early(self) -> Fault | None:
        for at, late in enumerate(self.sends):
            own = [place for place, each in enumerate(self.sends) if each.source == late.target]
            if own and own[-1] < at and late.after != late.before:
                words = (
                    f"The rule of {self.name(late.target)} runs while its .grad is "
                    f"{shown(self.sends[own[-1]].incoming)}, before {self.name(late.source)} has "
                    "added its part. A node must wait for all the nodes that use it."
                )
                return Fault("a node runs too early", words, self.loop())
        return None

    def never_written(self) -> Fault | None:
        trial = self.trial
        leaf = next((t for t in trial.wrong if not (self.writes_to(t) or trial.grads[t])), None)
        if not (leaf and self.writes):
            return None
        term = self.users(leaf)[0]
        name, other = self.names[term], self.names[leaf]
        if any(write.source == self.ids[term] for write in self.sends):
            words = f"The rule of `{trial.code(term)}` writes nothing to {other}.grad."
            return self.unproved("a missing gradient", words)
        for user in self.users(term):
            operands = map(id, getattr(trial.values[user], "_prev", None) or ())
            sent = any(write.source == self.ids[user] for write in self.writes_to(term))
            if sent and hasattr(trial.values[user], "_prev") and self.ids[term] not in operands:
                words = f"{name} is not in {self.names[user]}._prev, and it passes nothing on."
                if any("__eq__" in vars(each) for each in trial.engine.kind.__mro__[:-1]):
                    words += " A set keeps only one of two values that your `__eq__` calls equal."
                return Fault("a missing operand", words, self.method(user))
        words = f"{name} passes nothing on: no line writes to {other}.grad."
        return self.unproved("a missing gradient", words)

    def wrong_rule(self) -> Fault | None:
        """A leaf has one use, whose own gradient is right and came in one piece."""
        trial, leaf = self.trial, self.trial.wrong[0]
        (term, *others), writes, got = self.users(leaf), self.writes_to(leaf), trial.grads[leaf]
        came = [write.after for write in self.writes_to(term) if write.after]
        is_right = close(came[-1], trial.true[term]) if came else not self.writes_to(term)
        if others or len(self.users(term)) > 1 or not is_right:
            return None
        if not writes or (got == 0 and any(write.after for write in writes)):  # it was wiped
            return None
        name, code = self.names[leaf], trial.code(term)
        slope = term.slopes[term.operands.index(leaf)]
        inner = [write for write in self.sends if write.target not in self.ids.values()]
        inner = [write for write in inner if self.trial.notes.holds[write.target]]  # no constants
        places = self.lines_of(term, writers := self.writers([*inner, writes[-1]]))
        if term is self.y:
            at = " and ".join(f"{self.names[each]} = {each.value:g}" for each in term.operands)
            words = f"At {at}, the slope of `{code}` for {name} is {shown(slope)}"
            # With no sign that y.grad was read, only an op that works can clear the rest.
            is_sure = self.sends or (not self.in_rules(writers) and self.works(term))
            title = "a wrong local slope" if is_sure else "a wrong gradient"
            places += [] if is_sure or self.in_rules(writers) else self.loop()
            return Fault(title, f"{words}, but it gets {shown(got)}.", places)
        words = (
            f"{name}.grad must be the slope of `{code}`, {shown(slope)}, times "
            f"{self.names[term]}.grad, {shown(trial.true[term])}. It gets {shown(got)}"
        )
        if close(got, slope):
            return Fault("a missing chain rule", f"{words}: the slope alone.", places)
        return Fault("a wrong gradient", f"{words}.", places)

    def unexplained(self) -> Fault:
        trial, leaf = self.trial, self.trial.wrong[0]
        history = [write.after for write in self.writes_to(leaf)[:8]] or [trial.grads[leaf]]
        got, true = ", then ".join(map(shown, history)), shown(trial.true[leaf])
        words = f"{self.names[leaf]}.grad becomes {got}. It must end as {true}."
        if all(write.source for write in self.writes if write.target != self.ids[self.y]):
            sources = {write.source for write in self.writes}
            idle = [t for t in trial.true if t.op and trial.grads[t] and self.ids[t] not in sources]
            if idle and self.sends:
                words += f" The rule of {self.names[idle[-1]]} never ran, or passed nothing on."
        return self.unproved("a wrong gradient", words)

    def unproved(self, title: str, words: str) -> Fault:
        """With every line that could be at fault: the loop's, the ops' and those of `__init__`."""
        places = [*self.loop(), *self.trial.forward.lines, *self.in_rules(self.trial.last.lines)]
        return Fault(title, f"{words} The cause may be in any of the lines below.", places)

    def passes(self, seeded: bool = False, adding: bool = False) -> bool:
        return not Trial(self.trial.engine._replace(seeded=seeded, adding=adding), self.y).failed

    def name(self, value: int | None) -> str:
        return next((self.names[t] for t, i in self.ids.items() if i == value), "an inner value")

    def users(self, term: Term) -> list[Term]:
        return [user for user in self.trial.true for each in user.operands if each is term]

    def writes_to(self, term: Term) -> list[Write]:
        return [write for write in self.writes if write.target == self.ids[term]]

    def writers(self, writes: Iterable[Write]) -> list[Place]:
        """The line of the rule behind each write, even if a helper made the write."""
        stacks = (self.in_rules(write.stack) or write.stack for write in writes)
        return [stack[-1] for stack in stacks if stack]

    def loop(self) -> list[Place]:
        """The lines that ran in the backward pass, but for the rules and the likes of `__eq__`."""
        rules = self.rules.union(*map(self.rules_of, self.ops))  # an old graph's may have run too
        lines = (place for place in self.trial.last.lines if id(place[0]) not in rules)
        return [place for place in lines if not place[0].co_name.startswith("__")]

    def code_of(self, op: Op | None) -> CodeType | None:
        return op and getattr(getattr(self.trial.engine.kind, op.method), "__code__", None)

    def rules_of(self, op: Op | None) -> set[int]:
        return {*map(id, getattr(self.code_of(op), "co_consts", ()))}

    def method(self, term: Term) -> list[Place]:
        """The lines that ran in the method that made this term."""
        code, lines = self.code_of(term.op), self.trial.forward.lines
        return [place for place in lines if place[0] is code] or [*lines]

    def in_rules(self, places: Iterable[Place]) -> list[Place]:
        return [place for place in places if id(place[0]) in self.rules]

    def works(self, term: Term) -> Trial | None:
        """A trial in which some other op than this term's is right."""
        others = (op for op in self.ops if term.op and op.method != term.op.method)
        trials = (Trial(self.trial.engine, next(alone(op))) for op in others)
        return next((each for each in trials if not each.failed), None)

    def lines_of(self, term: Term, writers: list[Place]) -> list[Place]:
        """If the line that writes serves other ops too, the op's own lines are added."""
        if any(id(code) in self.rules - self.rules_of(term.op) for code, _ in writers):
            return writers + self.method(term)  # it is made of other ops, or by a helper
        own = writers if self.in_rules(writers) else []
        if right := self.works(term):
            ran = Trial(self.trial.engine, term).last.lines
            own = [place for place in ran if place not in right.last.lines]
        return writers if set(writers) & set(own) else writers + (own or self.method(term))


def _is_rounded(leaf: Trial) -> bool:
    """By more than float32 would round it."""
    return not math.isclose(leaf.values[leaf.whole].data, leaf.whole.value, rel_tol=1e-6)
