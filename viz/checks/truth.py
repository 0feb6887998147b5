"""The true gradient of a value: exact, from the engine, or measured by finite differences."""

from collections.abc import Sequence
from traceback import extract_tb
from typing import Any

import numpy as np

from ..model.numbers import Array
from ..read.minigrad.following import Use, follow, followed, time_of
from .calling import Student
from .watching import NOTHING, Run

DIRECTIONS = 3
STEPS = (1e-5, 1e-7, 1e-3)  # of each element's size. The next is tried if one is too noisy.


class Truth:
    """A gradient is right if what `seen` makes of it is within `allowed` of `numbers`."""

    shape: tuple[int, ...]
    numbers: Array
    allowed: Any
    rtol: float
    is_zero: bool
    is_rough = False  # too noisy to judge by
    uses: Sequence[tuple[str, Array]] = ()  # what each use went into, and the term that it adds

    def seen(self, got: Array) -> Array:
        return got.ravel()

    def _is_close(self, got: Array) -> Array:
        return abs(self.seen(got) - self.numbers) <= self.allowed

    def agrees(self, got: Array) -> bool:
        return got.shape == self.shape and bool(self._is_close(got).all())

    def has_term(self, got: Array) -> bool:
        terms = [term for _, term in self.uses if term.shape == got.shape]
        return any(self.agrees(got + sum(terms) - term) for term in terms if self.matters(term))

    def matters(self, term: Array) -> bool:
        return bool((abs(self.seen(term)) > self.allowed).any())

    def first_difference(self, got: Array) -> int:
        return int(self._is_close(got).argmin())

    def along(self, direction: Array) -> float:
        """The sum of the true gradient's elements, with these weights."""
        return float(direction @ self.numbers)

    def at(self, place: int) -> float:
        return float(self.numbers[place])


class Exact(Truth):
    def __init__(self, uses: Sequence[tuple[str, Array]], rtol: float, noise: float) -> None:
        total = np.asarray(sum(term for _, term in uses))
        self.uses, self.shape, self.numbers, self.rtol = uses, total.shape, total.ravel(), rtol
        sizes = abs(self.numbers)
        # A small element may be what is left of larger terms, and then it has their rounding.
        self.allowed = rtol * (sizes + np.median(sizes)) + noise
        self.is_zero = not (sizes > noise).any()


class Measured(Truth):
    """The slopes of the output along a few random directions, in each of which every element moves.

    That takes a dozen runs of `forward` at any size, and not two for each element.
    """

    def __init__(self, student: Student, name: str, rtol: float) -> None:
        self._student, self._name, x = student, name, student.arrays[name]
        self.shape, self.rtol, self._sizes = x.shape, rtol, np.where(x, abs(x), 1).ravel()
        self._directions = self._sizes * np.random.default_rng(2).normal(size=(DIRECTIONS, x.size))
        tried = []
        for step in STEPS:  # two steps differ by about as much as either is wrong
            near, rounding = np.transpose([self._slope(d, step) for d in self._directions])
            far, _ = np.transpose([self._slope(d, 2 * step) for d in self._directions])
            noise = np.nan_to_num(4 * (abs(near - far) + rounding), nan=np.inf).max()
            tried.append((noise, step, near))
            if noise < rtol * abs(near).max():
                break
        noise, self._step, self.numbers = min(tried, key=lambda each: each[0])
        size = abs(self.numbers).max()
        self.allowed, self.is_zero = rtol * size + noise, not size > noise
        self.is_rough = not (noise < 1e-2 * size or noise < 1e-6)

    def _slope(self, direction: Array, step: float) -> tuple[float, float]:
        """And how much of it may be rounding."""
        student, move = self._student, step * direction.reshape(self.shape)
        ends = [np.array(student.arrays[self._name] + each) for each in (move, -move)]
        up, down = (student.run_forward({self._name: end})[0] for end in ends)
        rise = sum(((a - b) * g).sum() for a, b, g in zip(up, down, student.douts, strict=True))
        rounding = np.linalg.norm(np.spacing(up[0]) * student.douts[0])
        return rise / (2 * step), float(rounding) / (2 * step)

    def seen(self, got: Array) -> Array:
        return self._directions @ got.ravel()

    def first_difference(self, got: Array) -> int:
        """Halve the range that holds it, by moving only the elements of the first half."""
        low, high = 0, got.size
        while high - low > 1:
            middle, part = (low + high) // 2, np.zeros(got.size)
            part[low:middle] = self._directions[0, low:middle]
            yours = part[low:middle] @ got.flat[low:middle]
            is_same = abs(self._slope(part, self._step)[0] - yours) <= self.allowed / 4
            low, high = (middle, high) if is_same else (low, middle)
        return low

    def along(self, direction: Array) -> float:
        size = np.median(self._sizes[direction != 0])
        slope, rounding = self._slope(size * direction, self._step)
        return float(slope / size) if abs(slope) > 4 * rounding else 0.0

    def at(self, place: int) -> float:
        return self.along(np.arange(self._sizes.size) == place)


class Truths:
    """What is true of a forward pass. `inside` and `every` are empty if it cannot be followed."""

    def __init__(self, student: Student, names: Sequence[str], rtol: float) -> None:
        self._student, self._rtol = student, rtol
        self._sources: dict[str, Truth] = {}
        self.inside: dict[str, list[Exact]] = {}  # for each variable, one for each of its values
        self.every: list[Exact] = []  # of each value, with a name or without, and of each term
        measured = {name: self.of(name) for name in names}
        self.obstacle = ""  # where it could not be followed, as the end of a sentence
        if student.outside:  # a tensor would be left there
            self.obstacle = f", because it writes to {student.outside}"
            return
        try:
            self._follow(measured)
        except Exception as error:  # whatever a tensor cannot do
            file, frames = student.forward.code.co_filename, extract_tb(error.__traceback__)
            for frame in (frame for frame in frames if frame.filename == file):
                code = f" ({frame.line})" if frame.line else ""
                self.obstacle = f", because of line {frame.lineno}{code}"

    def of(self, source: str) -> Truth:
        if source not in self._sources:
            self._sources[source] = Measured(self._student, source, self._rtol)
        return self._sources[source]

    def _follow(self, measured: dict[str, Truth]) -> None:
        student, runs = self._student, list[Run]()
        tensors = {name: followed(x) for name, x in student.arrays.items()}
        times = {name: time_of(tensor) for name, tensor in tensors.items()}

        def run() -> list[Any]:
            outs, watched = student.run_forward(tensors, lambda x: time_of(x) or NOTHING)
            runs.append(watched)
            return outs

        uses = follow(run, student.douts)
        made = sorted((a.value, a.name) for a in runs[0].assigned if a.name.isidentifier())
        largest = max(abs(use.gradient).max(initial=0) for each in uses.values() for use in each)
        noise = 1e-7 * self._rtol * largest

        def exact(terms: list[Use]) -> Exact:
            """A use went into the first variable that was made after it."""
            into = [next((x for at, x in made if at >= use.time), "the output") for use in terms]
            labelled: dict[str, Any] = {}  # the two terms of `w * w` count as one
            for use, name in zip(terms, into, strict=True):
                label = f"the {use.op} in {name}" if into.count(name) > 1 else name
                labelled[label] = labelled.get(label, 0) + use.gradient
            return Exact([*labelled.items()], self._rtol, noise)

        by_time = {time: exact(terms) for time, terms in uses.items()}
        zeros = {x: Exact([("", 0 * student.arrays[x])], self._rtol, noise) for x in measured}
        sources = {name: by_time.get(times[name], zeros[name]) for name in measured}
        # A step such as float(x) drops a gradient without a word, so the two ways must agree.
        if all(measured[x].agrees(its.numbers.reshape(its.shape)) for x, its in sources.items()):
            # One that is lost in the rounding of far larger gradients can still be measured.
            kept = (x for x in sources if measured[x].is_zero or not sources[x].is_zero)
            self._sources |= {x: sources[x] for x in kept}
            for each in (each for each in runs[0].assigned if each.value in by_time):
                self.inside.setdefault(each.name, []).append(by_time[each.value])
            terms = [[use] for each in uses.values() if len(each) > 1 for use in each]
            self.every = [*by_time.values(), *map(exact, terms)]
