"""`check_engine`: find which ops a student's class has, try them, and shrink what fails.

Ops are tried alone, then in small graphs, then in random ones. Those that are made of others, as
`a / b` may be of `a * b**-1`, come after the others, so that a fault is met where it lives.
"""

import sys
from collections.abc import Iterable, Iterator
from itertools import groupby

from ..read import collector_paused, readers
from ..read.student_code import Run, attributes, is_value, line_of, values_behind, values_in
from .engine_expressions import OPS, Op, Term, alone, applied, at_random, in_company, smaller
from .engine_faults import Evidence
from .engine_report import EngineReport
from .engine_trial import SECONDS, Engine, Trial

RANDOM_GRAPHS, ORDERS, MANY_ORDERS = 60, 8, 48  # many, for the one failure that is reported
REFUSALS = (TypeError, AttributeError, AssertionError, ValueError)
FORM = (
    "check_engine takes your class itself, as in viz.check_engine(Value). Value(2.0) must have "
    ".data, .grad and .backward(), and an operator such as a + b must give another Value."
)
BY_LUCK = "This depends on a set's order. Pasted, it may print another number, even the right one."


def check_engine(engine: type) -> EngineReport:
    """Test a scalar autodiff engine of your own, and say where it goes wrong.

    ```python
    report = viz.check_engine(Value)  # your class: Value(2.0) has .data, .grad and .backward()
    print(report)                     # a notebook also draws your gradients beside the true ones
    report.ok                         # False
    report.expression                 # the smallest code that fails, to paste; or None
    ```

    It tries whichever of `+ - * / **`, `abs`, `relu`, `exp`, `log`, `tanh`, `sigmoid`, `sqrt`,
    `sin` and `cos` the class has: alone, and then in seeded random graphs. The report points at
    your lines, and names the fault if it can prove it: `=` for `+=`, a node that runs too early or
    twice, a wrong local slope, a missing chain rule. It shows one fault, so fix it and check again.

    An endless loop is stopped, and what your code prints is dropped. What micrograd itself lacks,
    such as deep chains, is only a note. The manual's reference page on engines has the exact rules.
    """
    subject = _checked(engine)
    with collector_paused():  # a long collection would look like an endless loop
        depths, notes = _find_ops(subject)
        ops = sorted(depths, key=depths.__getitem__)
        trial = _old_graph(subject, ops[0]) or _search(subject, _expressions(ops, depths))
        if trial and not _fails_unwatched(trial):  # so watching it did the harm
            trial = _search(subject._replace(watched=False), _expressions(ops, depths))
        trial = trial or _second_pass(subject, ops[0], notes)
        if trial is None:
            tried = ", ".join(f"`{op}`" for op in OPS if op in ops)
            title = f"{engine.__name__} passes. Its values and gradients are right for {tried}."
            return EngineReport(title, notes + _recursion(subject, ops[0]), None)
        if not trial.last.stopped:
            noted = Trial(trial.engine._replace(noting=True), trial.whole)
            trial = noted if noted.failed else trial
        fault, notes = Evidence(trial, ops).fault(), [BY_LUCK] if _depends_on_order(trial) else []
    return EngineReport(f"{engine.__name__} fails: {fault.title}.", notes, (trial, fault))


def _checked(kind: type) -> Engine:
    if not isinstance(kind, type):
        raise TypeError(f"{FORM} This is a {type(kind).__name__}, and not a class.")
    if any(issubclass(kind, reader.tensor_type) for reader in readers()[:-1]):
        raise TypeError(f"check_engine is for your own engine, not a library's {kind.__name__}.")
    engine, made = Engine.of(kind), []
    run = Run(kind, lambda: made.append(kind(2.0, **engine.settings)), SECONDS)
    if run.error:
        where = f", at {line_of(run.at[-1]).place}" if run.at else ""
        raise TypeError(f"{FORM} But {kind.__name__}(2.0) failed{where}: {run.error}")
    if not is_value(made[0]):
        missing = [name for name in ("data", "grad", "backward") if not hasattr(made[0], name)]
        raise TypeError(f"{FORM} But {kind.__name__}(2.0) has no .{' or .'.join(missing)}.")
    return engine


def _find_ops(engine: Engine) -> tuple[dict[Op, int], list[str]]:
    """The ops to try, each with the number of values that it makes, and notes on the others."""
    has = [op for op in OPS if callable(getattr(engine.kind, op.method, None))]
    trials = {op: Trial(engine, next(alone(op)), forward_only=True) for op in has}
    # A method may have a known name but want other arguments, as `log(self, base)` does.
    unmet = [op for op in has if "() missing" in trials[op].last.error and not trials[op].last.at]
    has = [op for op in has if op not in unmet or op.method[0] == "_"]
    errors = {op: raised for op in has if (raised := trials[op].forward.raised)}
    works = {op.method for op in has if op not in errors}
    with_numbers = {op.method for op in has if op not in errors and op.arity == 1}

    def is_declined(op: Op) -> bool:
        """An engine need not take plain numbers, every kind of exponent, or `+=`."""
        optional = op.method in works and (op.arity == 1 or op.method == "__pow__")
        reflected = op.unreflected != op.method and op.unreflected not in with_numbers
        refused = issubclass(errors[op], REFUSALS) and (optional or reflected)
        forbidden = op.method.startswith("__i") and errors[op] in (TypeError, RuntimeError)
        return refused or forbidden or errors[op] is NotImplementedError

    declined = [op for op in errors if is_declined(op)]
    ops = [op for op in has if op not in declined]
    if not ops:
        raise TypeError(f"{FORM} But {engine.kind.__name__} has no operator that it knows.")
    declined += [op for op in OPS if op not in has and op.unreflected in works - {"__pow__"}]
    notes = [f"It does not take {', '.join(f'`{op}`' for op in declined)}."] if declined else []
    if hasattr(engine.kind, "__div__") and not hasattr(engine.kind, "__truediv__"):
        notes.append("It does not take `a / b`. Python calls `__truediv__`, and never `__div__`.")
    known = {"backward", "zero_grad", *(op.method for op in has)}
    own = [name for name in dir(engine.kind) if name[0] != "_" and name not in known]
    if own := [name for name in own if callable(getattr(engine.kind, name, None))]:
        more = ", ..." if len(own) > 12 else ""
        notes.append(f"These methods were not checked: {', '.join(own[:12])}{more}.")
    made = {op: len(values_behind(*trials[op].values.values())) - op.arity for op in ops}
    return {op: max(count, 1) for op, count in made.items()}, notes


def _expressions(ops: list[Op], depths: dict[Op, int]) -> Iterator[Term]:
    known: list[Op] = []
    for _, group in groupby(ops, key=depths.__getitem__):
        known += (new := list(group))
        yield from (term for op in new for term in alone(op))
        yield from filter(None, (term for op in new for term in in_company(op, known)))
        if known == new:
            yield from at_random(known, RANDOM_GRAPHS // 2)
    yield from at_random(ops, RANDOM_GRAPHS)


def _failures(engine: Engine, whole: Term, order: int = 0) -> list[Trial]:
    """None if it passes with sets in this order. Or else one for each order in which it fails."""
    first = Trial(engine._replace(order=order), whole)
    if not (first.failed and first.notes.has_sets) or first.last.stopped:
        return [first] * ORDERS if first.failed else []
    trials = (Trial(engine._replace(order=each), whole) for each in range(ORDERS) if each != order)
    return [first, *(trial for trial in trials if trial.failed)]


def _search(engine: Engine, expressions: Iterable[Term]) -> Trial | None:
    """If it can, it finds a failure that shows in any order of the sets, and so when pasted."""
    best: list[Trial] = []
    for count, whole in enumerate(expressions):
        if len(best := max(best, _failures(engine, whole, count % 2), key=len)) == ORDERS:
            break
    while best:
        tries = (_failures(engine, each, best[0].engine.order) for each in smaller(best[0].whole))
        if not (better := next((each for each in tries if len(each) >= len(best)), None)):
            return best[0]
        best = better
    return None


def _old_graph(engine: Engine, op: Op) -> Trial | None:
    """Whether a pass runs the graphs of earlier passes again, as after `def backward(order=[])`."""
    engine, whole = engine._replace(watched=False), next(alone(op))
    if (first := Trial(engine, whole)).failed:
        return None
    trial = Trial(engine._replace(followed=True), whole)
    return trial if first.grads != first.read_grads() and trial.failed else None


def _second_pass(engine: Engine, op: Op, notes: list[str]) -> Trial | None:
    """One that goes wrong in silence after an earlier pass, as when `visited` is a global."""
    whole = next((term for term in in_company(op, [op]) if term and term.operands[0].op), None)
    trial = whole and Trial(engine._replace(watched=False, preceded=True), whole)
    if not (trial and trial.wrong) or trial.last.error:
        return None
    # It may rightly free its graph, so that h holds less, or use up a tape, y's rule and all.
    h, fresh = trial.whole.operands[0], Trial(engine, trial.whole, forward_only=True)
    old, new = (len([*values_in(attributes(each.values[h]))]) for each in (fresh, trial))
    if new >= old and trial.grads[h]:
        return trial
    notes.append("backward() uses its graph up, so a second pass through a result goes wrong.")
    return None


def _depends_on_order(trial: Trial) -> bool:
    if trial.last.stopped or trial.last.raised is RecursionError or not trial.engine.watched:
        return False
    engines = (trial.engine._replace(order=order, noting=False) for order in range(MANY_ORDERS))
    others = (Trial(engine, trial.whole).grads.items() for engine in engines)
    return any(abs(grad - trial.grads[term]) > 1e-6 for grads in others for term, grad in grads)


def _fails_unwatched(trial: Trial) -> bool:
    kept = []  # so that each try gets new addresses, and its sets a new order
    for _ in range(50):
        kept.append(Trial(trial.engine._replace(watched=False), trial.whole))
        if kept[-1].failed:
            return True
    return False


def _recursion(engine: Engine, op: Op) -> list[str]:
    """Two short chains tell. A long one could overflow a browser's stack, as it is freed."""
    depths = []
    for length in (4, 8):
        chain: Term | None = Term(0.5)
        for _ in range(length):
            chain = applied(op, *[chain, Term(1.0)][: op.arity])
        depths += [Trial(engine._replace(watched=False), chain).last.depth] if chain else []
    if len(depths) < 2 or depths[1] - depths[0] < 4:
        return []
    ops = sys.getrecursionlimit() * 4 // (depths[1] - depths[0])
    return [
        f"backward() recurses, as micrograd's does, so a chain of about {ops:,} ops would raise "
        "RecursionError."
    ]
