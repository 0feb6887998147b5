"""Which gradients a student's backward pass gave, which value each is for, and the true ones."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .calling import Student
from .names import value_of, variables
from .slips import as_numbers, slip
from .source import Source
from .truth import Exact, Truth, Truths
from .watching import Assigned, Run, copy_of_numbers

WRONG, EXPLAINED, RIGHT = range(3)  # EXPLAINED is wrong too, by a slip that has a name
TARGETS = "^[yt]$|true|target|label"  # the inputs of a loss that seldom get a gradient


@dataclass(eq=False)
class Gradient:
    """A value in `backward` that is meant as the gradient of the value called `of`."""

    assigned: Assigned
    of: str
    truth: Truth
    got: Any  # its numbers, or None if it is not numbers

    @property
    def fits(self) -> bool:
        """Whether it is numbers, of the true shape."""
        return self.got is not None and self.got.shape == self.truth.shape

    @property
    def is_right(self) -> bool:
        return self.fits and self.truth.agrees(self.got)

    @property
    def is_part(self) -> bool:
        """Whether it is what one use of the value adds to the gradient."""
        return self.got is not None and self.truth.has_term(self.got)

    @property
    def score(self) -> int:
        if self.is_right:
            return RIGHT
        return EXPLAINED if self.got is not None and slip(self.got, self.truth, self.of) else WRONG

    @cached_property
    def first_difference(self) -> int:
        """Its flat index, or 0 if the shapes differ. Finding it may take many runs of `forward`."""
        return self.truth.first_difference(self.got) if self.fits else 0


def on_the_way(assigned: Assigned, of: str, truth: Truth) -> Gradient:
    """One that is not returned, so that an axis of length 1 more or less does no harm."""
    got = as_numbers(assigned.value)
    if got is not None and got.squeeze().shape == tuple(n for n in truth.shape if n != 1):
        got = got.reshape(truth.shape)
    return Gradient(assigned, of, truth, got)


def results_of(run: Run, student: Student, inner: list[str]) -> dict[str, Assigned]:
    """What it returned or left in its layer, by the name of the value whose gradient it is.

    If there is one for each input, they are taken in order. Any other number of them, or a dict,
    goes by name, and may include those of `inner`, the variables of `forward`.
    """
    if run.error:
        return {}
    returned, own = [*variables({"return": run.result})], [*variables(run.at_the_end)]
    order = student.inputs
    if len(returned) != len(order):
        order = [name for name in order if name in student.sources]
    if len(returned) < len(order) and not student.douts[0].ndim:  # as from mse(y_true, y_pred)
        order = sorted(order, key=lambda name: bool(re.search(TARGETS, name, re.IGNORECASE)))
    found, last = {}, len(run.lines) - 1
    for at, (path, value) in enumerate(returned):
        names = [name for name, each in reversed(own) if each is value]
        names.sort(key=lambda name: not name.isidentifier())
        is_keyed = path.endswith("']")
        of = order[at] if at < len(order) and order[at] and not is_keyed else path
        if is_keyed or (len(returned) != len(order) and value is not None):
            # Of the inputs that are left, the first that has its shape.
            left = [x for x in order if x in student.sources and x not in found]
            alike = (x for x in left if student.arrays[x].shape == getattr(value, "shape", None))
            of = of if is_keyed else next(alike, of)
            known = [student.sources, inner if is_keyed or len(returned) > len(order) else []]
            meant = (value_of(name, each) for each in known for name in [path, *names])
            of = next(filter(None, meant), of)
        fitting = [name for name in names if value_of(name, [of])]
        # A bare None stands for an input that has no gradient.
        if fitting or is_keyed or value is not None:
            key = [path.split("'")[-2]] if is_keyed else []
            made_up = f"d{of}" if of != path else f"result {at + 1}"
            found[of] = Assigned([*fitting, *key, *names, made_up][0], value, last)
    # A layer keeps its weights' gradients, or else it takes its own step with them.
    for name, value in sorted(own, key=lambda pair: not pair[0].startswith("self.")):
        of = value_of(name, student.sources) or ""
        if of and (name if "." in name else of).startswith("self."):
            found.setdefault(of, Assigned(name, value, last))
    return found


class Comparison:
    """`results` are the gradients that `backward` gives, and `between` those on the way to them.

    `wrong` has the results that are not right. `trusted` has the values that need no more thought:
    a right gradient, or what `forward` made.
    """

    def __init__(self, student: Student, far: bool) -> None:
        self.student, sources = student, student.sources
        self._inner = [each.name for each in student.run_forward({}, copy_of_numbers)[1].assigned]
        given = {*results_of(student.run_backward(None), student, self._inner)}
        if not given:  # it failed before it gave any, so its variables tell which it would give
            given = {value_of(name, sources) or "" for name in student.backward.code.co_varnames}
        self.checked = [name for name in sources if name in given]
        self.moved = student.move_off_ties(self.checked, far)

        outs, forward = student.run_forward({}, copy_of_numbers)
        self.run = run = student.run_backward()
        self.source = Source(student.backward.code, run)
        values = [*outs, *(each.value for each in forward.assigned + run.assigned)]
        dtypes = {np.asarray(each).dtype for each in values}
        eps = max(float(np.finfo(dtype).eps) for dtype in dtypes if dtype.kind == "f")
        self.truths = Truths(student, self.checked or sources, max(1e-6, 3 * eps**0.5))

        self.trusted: set[Assigned] = set()
        self.meanings = self._recognise(forward)
        self.results = self.results_in(run)
        own = {(name, id(value)) for name, value in variables(run.at_the_end)}
        for each in (g for g in self.results if (g.assigned.name, id(g.assigned.value)) in own):
            each.assigned = self.source.last_written(each.assigned)
        self.results.sort(key=lambda each: each.assigned.step)
        self.wrong = [each for each in self.results if not each.is_right]
        self.trusted |= {each.assigned for each in self.results if each not in self.wrong}
        self.between = [*self._between()]
        self.trusted |= {each.assigned for each in self.between if each.is_right or each.is_part}

    def _recognise(self, forward: Run) -> dict[str, list[Exact]]:
        """Trust the values that came from `forward`, and give the true gradients for each name.

        A value may have been renamed on its way through the cache, so it is known by its numbers.
        """
        inside = self.truths.inside
        meanings = {name: [*truths] for name, truths in inside.items()}
        made = [(each.name, each.value) for each in forward.assigned]
        made += [("", copy_of_numbers(x)) for _, x in variables({"": forward.result})]
        for each in (each for each in self.run.assigned if isinstance(each.value, np.ndarray)):
            same = {name for name, value in made if _same_numbers(value, each.value)}
            is_new = each.name not in self._inner and not value_of(each.name, self._inner)
            if same and is_new and each.value.size > 1:
                if each.step < 0 or not self.source.computes(each.step):
                    self.trusted.add(each)
                for name in sorted(same & inside.keys()):
                    meanings.setdefault(each.name, []).extend(inside[name])
            elif each.name in same or each.step < 0:
                self.trusted.add(each)
        return meanings

    def results_in(self, run: Run) -> list[Gradient]:
        """Of this run or of another."""
        found = []
        for of, each in results_of(run, self.student, self._inner).items():
            if (is_source := of in self.student.sources) or of in self.meanings:
                truth = self.truths.of(of) if is_source else self._likeliest(each, of).truth
                found.append(Gradient(each, of, truth, as_numbers(each.value)))
        return found

    def _between(self) -> Iterator[Gradient]:
        judged = {g.assigned for g in self.results if value_of(g.assigned.name, [g.of])}
        for each in self.run.assigned:
            if each.step >= 0 and each not in self.trusted | judged:
                if of := value_of(each.name, self.meanings):
                    yield self._likeliest(each, of)
                elif of := value_of(each.name.rstrip("_0123456789"), self.meanings):  # dx1, dx2
                    part = self._likeliest(each, of)
                    yield from [part] if part.is_part or part.is_right else []

    def _likeliest(self, each: Assigned, of: str) -> Gradient:
        """A name may stand for several values in turn, as in `h = np.tanh(h)`."""
        choices = [on_the_way(each, of, truth) for truth in reversed(self.meanings[of])]
        return max(choices, key=lambda g: (g.score, np.shape(g.got) == g.truth.shape))


def _same_numbers(a: Any, b: Any) -> bool:
    same_shape = isinstance(a, np.ndarray) and a.squeeze().shape == b.squeeze().shape
    return same_shape and np.allclose(a.squeeze(), b.squeeze(), 1e-9, 0)
