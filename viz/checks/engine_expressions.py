"""The expressions that an engine is tried on, their true gradients, and how one is made smaller."""

import cmath
import random
from collections.abc import Callable, Iterator
from itertools import islice, product
from operator import iadd, imul, ipow, isub, itruediv
from typing import Any, NamedTuple

LARGEST = 100  # of a value or a slope, so that even float32 is accurate
POINTS = (3.0, -1.5, 0.5, 0.0), (2.0, -4.0, 0.0, 3.0)  # for a first operand, and for a second


def positive(x: float, *_: float) -> bool:
    return x > 0.1


def not_zero(*operands: float) -> bool:
    return abs(operands[-1]) > 0.1


class Op(NamedTuple):
    """`run` takes the student's values. It takes plain numbers too, unless there is a `true`."""

    method: str
    code: str  # with `{}` for each operand, or with `{0}` and `{1}`
    run: Callable[..., Any]
    allows: Callable[..., bool] = lambda *operands: True
    true: Callable[[complex], complex] | None = None

    @property
    def unreflected(self) -> str:
        """`__add__`, for `__radd__`."""
        return self.method.replace("__r", "__")

    @property
    def arity(self) -> int:
        return 2 if "{1}" in self.code else self.code.count("{}")

    def __str__(self) -> str:
        return self.code.format("a", "b")


def in_place(update: Callable[..., Any]) -> Op:
    """`+=` may rightly change its left side, so that is a result which nothing else uses."""
    method = f"__{update.__name__}__"
    if update is ipow:
        return Op(method, "({} + {}).__ipow__(2)", lambda a, b: update(a + b, 2))
    return Op(method, f"({{0}} + {{1}}).{method}({{1}})", lambda a, b: update(a + b, b), not_zero)


OPS = [
    Op("__add__", "{} + {}", lambda a, b: a + b),
    Op("__mul__", "{} * {}", lambda a, b: a * b),
    *(Op("__pow__", f"{{}} ** {n}", lambda a, n=n: a**n) for n in (2, 3)),
    *(Op("__pow__", f"{{}} ** {n}", lambda a, n=n: a**n, not_zero) for n in (-1, -2)),
    Op("__pow__", "{} ** 0.5", lambda a: a**0.5, positive),
    Op("__pow__", "{} ** {}", lambda a, b: a**b, positive),
    Op("__neg__", "-{}", lambda a: -a),
    Op("__sub__", "{} - {}", lambda a, b: a - b),
    Op("__truediv__", "{} / {}", lambda a, b: a / b, not_zero),
    Op("relu", "{}.relu()", lambda a: a.relu(), not_zero, lambda x: x * (x.real > 0)),
    Op("exp", "{}.exp()", lambda a: a.exp(), true=cmath.exp),
    Op("log", "{}.log()", lambda a: a.log(), positive, cmath.log),
    Op("tanh", "{}.tanh()", lambda a: a.tanh(), true=cmath.tanh),
    Op("sigmoid", "{}.sigmoid()", lambda a: a.sigmoid(), true=lambda x: 1 / (1 + cmath.exp(-x))),
    Op("sqrt", "{}.sqrt()", lambda a: a.sqrt(), positive, cmath.sqrt),
    Op("sin", "{}.sin()", lambda a: a.sin(), true=cmath.sin),
    Op("cos", "{}.cos()", lambda a: a.cos(), true=cmath.cos),
    Op("__abs__", "abs({})", abs, not_zero, lambda x: x if x.real > 0 else -x),
    Op("__add__", "{} + 5", lambda a: a + 5),
    Op("__mul__", "{} * 5", lambda a: a * 5),
    Op("__sub__", "{} - 5", lambda a: a - 5),
    Op("__truediv__", "{} / 5", lambda a: a / 5),
    Op("__radd__", "5 + {}", lambda a: 5 + a),
    Op("__rmul__", "5 * {}", lambda a: 5 * a),
    Op("__rsub__", "5 - {}", lambda a: 5 - a),
    Op("__rtruediv__", "5 / {}", lambda a: 5 / a, not_zero),
    Op("__rpow__", "2 ** {}", lambda a: 2**a),
    *map(in_place, (iadd, isub, imul, itruediv, ipow)),
]


class Term:
    """A leaf, or an op on other terms. One term may be used twice, so an expression is a graph."""

    def __init__(self, value: float, op: Op | None = None, *operands: "Term") -> None:
        self.value, self.op, self.operands = value, op, operands
        self.slopes: list[float] = []

    def terms(self) -> list["Term"]:
        """All that it is made of, each after its operands."""
        return [*dict.fromkeys(term for each in self.operands for term in each.terms()), self]

    def gradients(self, size: Callable[[float], float] = float) -> dict["Term", float]:
        """The true ones. With a `size` for each slope, what they would be if nothing cancelled."""
        gradients = dict.fromkeys(self.terms(), 0.0) | {self: 1.0}
        for term in reversed(gradients):
            for operand, slope in zip(term.operands, term.slopes, strict=True):
                gradients[operand] += size(slope) * gradients[term]
        return gradients

    def replacing(self, old: "Term", new: "Term") -> "Term | None":
        made: dict[Term, Term | None] = {old: new}
        for term in self.terms():
            operands = [made[each] for each in term.operands]
            same = operands == list(term.operands)
            made.setdefault(term, term if same or not term.op else applied(term.op, *operands))
        return made[self]


def applied(op: Op, *operands: Term | None) -> Term | None:
    """None where the op has no slope, or where rounding could be taken for a fault."""
    known = [each for each in operands if each]
    values, f = [each.value for each in known], op.true or op.run
    if len(known) < len(operands) or not op.allows(*values):
        return None
    term = Term(f(*values).real, op, *known)
    for at in range(op.arity):
        # f(x + ih) is f(x) + ih f'(x), so a tiny h gives the slope with nothing to subtract.
        nudged = (complex(x, 1e-20 * (place == at)) for place, x in enumerate(values))
        term.slopes.append(f(*nudged).imag / 1e-20)
    return term if max(map(abs, [term.value, *term.slopes])) <= LARGEST else None


def alone(op: Op) -> Iterator[Term]:
    """This op on leaves: positive, negative, small, zero and equal ones."""
    points = product(*POINTS[: op.arity])
    return filter(None, (applied(op, *map(Term, point)) for point in points))


def in_company(op: Op, known: list[Op]) -> Iterator[Term | None]:
    """The smallest graphs in which a rule can go wrong, though it is right alone."""
    joins = [each for each in known if each.arity == 2][:2]
    for h in islice(alone(op), 0, 5, 1 if op.arity == 1 else 4):
        a, twin = h.operands[0], applied(op, *h.operands)
        yield applied(op, a, a) if op.arity == 2 else applied(op, h)
        for join in joins:
            yield applied(join, h, Term(-2.0))  # its gradient is not 1
            yield applied(join, Term(-2.0), h)
        for join in joins[:1]:
            yield from (applied(join, h, each) for each in h.operands)  # something came before it
            yield applied(join, h, twin)  # two values that are equal, but not the same


def at_random(ops: list[Op], count: int) -> Iterator[Term]:
    """Graphs that use their results again, so that the order of the nodes matters."""
    chance, joins = random.Random(0), [op for op in ops if op.arity == 2] or ops
    for _ in range(count):
        terms = [Term(chance.choice([-2.0, -0.5, 0.5, 1.5, 2.0, 3.0])) for _ in range(2)]
        for _ in range(8):
            op = chance.choice(chance.choice([ops, joins]))
            operands = [terms[-1], chance.choice(terms[-4:])][: op.arity]
            terms += filter(None, [applied(op, *chance.sample(operands, op.arity))])
        yield from terms[2:][-1:]


def smaller(whole: Term) -> Iterator[Term]:
    """Each way to take an op out: stop there, skip it, or put a leaf in its place."""
    results = [term for term in whole.terms()[:-1] if term.op]
    yield from results
    for term in results:
        others = (*term.operands, Term(round(term.value, 1)), Term(term.value))
        yield from filter(None, (whole.replacing(term, other) for other in others))
