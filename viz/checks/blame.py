"""Finding the first wrong gradient of a backward pass, and the lines that can be at fault.

A name alone proves nothing: `dscores` may be a partial sum, or wait for a later division by N. So a
variable is blamed only if the results get better when the true gradient is put in its place.
"""

import ast
import time
from contextlib import suppress
from typing import Any

import numpy as np

from .calling import is_floats
from .comparing import RIGHT, WRONG, Comparison, Gradient, on_the_way
from .names import value_of
from .repairs import CHANGES, variants, with_statement
from .watching import NOTHING, Assigned, Run

SEARCH_SECONDS = 0.6  # of processor time, for each of the two searches that narrow the lines down
MAX_REPAIRED = 10_000  # elements, since a transpose in the wrong place can square an array's size


class Blame:
    """`wrong` is the first wrong gradient, or None if an error came before any.

    `lines` are those that may be at fault. `repairs` has code for some of them, with which the
    gradients of `mended` come out right, and `kind` says what those changes are.
    """

    def __init__(self, comparison: Comparison) -> None:
        self._comparison, self._run, self._source = comparison, comparison.run, comparison.source
        self._scores = {each.of: each.score for each in comparison.results}
        self.wrong, self._spoiled = self._first_wrong()
        self._look_for_unnamed()
        self.lines, self.kind, self.repairs = self.suspects(self.wrong), "", dict[int, str]()
        self.mended: set[str] = set()
        self._try_repairs()

    def _mended_by(self, run: Run, at_least: int = RIGHT) -> set[str]:
        """The results that are better in this run, provided that none is worse."""
        old, new = self._scores, {each.of: each.score for each in self._comparison.results_in(run)}
        if any(new.get(of, -1) < score for of, score in old.items()):
            return set()
        return {of for of, score in new.items() if at_least <= score > old.get(of, -1)}

    def _with_truth(self, gradient: Gradient) -> Run:
        """A run in which the variable gets the true gradient, in place of what its line gave."""
        was, truth = gradient.assigned, gradient.truth
        shape = was.value.shape if gradient.fits else truth.shape
        put = Assigned(was.name, truth.numbers.reshape(shape), was.step)
        return self._comparison.student.run_backward(lambda _: NOTHING, put)

    def _first_wrong(self) -> tuple[Gradient | None, set[str]]:
        """And the results that it spoils."""
        wrong = next(iter(self._comparison.wrong), None)
        last = wrong.assigned.step if wrong else len(self._run.lines) - 1
        returned = {each.assigned.name for each in self._comparison.results}
        guilty = [
            each
            for each in self._comparison.between
            if each.assigned.step < last and each.assigned.name not in returned
            if not each.is_right and value_of(each.assigned.name, [each.of])
            if each.assigned.name.isidentifier() and self._mended_by(self._with_truth(each), WRONG)
        ]
        if not guilty:
            return wrong, {wrong.of} if wrong else set()
        # A variable that is built up over several lines need be right only at the end.
        wrong = [each for each in guilty if each.assigned.name == guilty[0].assigned.name][-1]
        return wrong, self._mended_by(self._with_truth(wrong))

    def _look_for_unnamed(self) -> None:
        """A variable such as `da` may be the gradient of a value that `forward` never names."""
        comparison, deadline = self._comparison, time.process_time() + SEARCH_SECONDS
        last = self.wrong.assigned.step if self.wrong else len(self._run.lines) - 1
        lines = self.suspects(self.wrong)
        for each in reversed(self._run.assigned):
            is_open = each not in comparison.trusted and each.name.isidentifier()
            is_array = is_floats(each.value) and each.value.size > 1
            is_candidate = is_open and is_array and each.step < last
            if not (is_candidate and self._source.line_of(each) in lines):
                continue
            meanings = [on_the_way(each, "", truth) for truth in comparison.truths.every]
            meanings = [meaning for meaning in meanings if meaning.fits]
            is_cleared = any(meaning.is_right for meaning in meanings)
            for meaning in (meaning for meaning in meanings if not meaning.is_right):
                if time.process_time() > deadline:
                    return
                mended = self._mended_by(self._with_truth(meaning))
                if len(mended) > 1 and self._spoiled < mended:  # one could be mended by chance
                    self.wrong, self._spoiled = meaning, mended
                    return
                is_cleared &= not mended
            comparison.trusted |= {each} if is_cleared else set()

    def suspects(self, wrong: Gradient | None) -> set[int]:
        """Its own line, and those behind it that no comparison has cleared."""
        source, run, comparison = self._source, self._run, self._comparison
        end, trusted = source.at_step(-1), comparison.trusted
        if wrong is None or (own := wrong.assigned) not in run.assigned:  # as in `return g @ w.T`
            return {end.line} | source.behind(len(run.lines) - 2, end.reads, trusted)
        lines = {source.line_of(own)}
        if wrong in comparison.results and not value_of(own.name, [wrong.of]):
            if own in trusted:  # it is right, but is not what should be returned
                return {end.line}
            lines.add(end.line)
        if wrong.got is not None and not wrong.got.any():  # a later line may have meant to fill it
            lines |= {source.at_step(step).line for step in range(own.step, len(run.lines) - 1)}
        elif np.shape(wrong.got) == wrong.truth.shape:  # then zeros to add to are no slip
            made = [each for each in run.assigned if np.ndim(each.value) and not each.value.any()]
            trusted = trusted | {each for each in made if source.makes_zeros(each.step)}
        return lines | source.behind(own.step, {own.name}, trusted - {own})

    def _try_repairs(self) -> None:
        comparison, source = self._comparison, self._source
        tree, student = source.function, comparison.student
        size = sum(x.size for x in [*student.arrays.values(), *student.douts])
        # A change could keep a `while` from ever ending.
        if not tree or size > MAX_REPAIRED or any(isinstance(n, ast.While) for n in ast.walk(tree)):
            return
        nodes = [node for line in sorted(self.lines) for node in source.statement(line).simple]
        deadline = time.process_time() + SEARCH_SECONDS
        for change, kind in CHANGES.items():
            found: dict[Any, Any] = {}
            for node in nodes:
                for code, is_addition in variants(node, change):
                    if time.process_time() > deadline:  # a line not yet tried may be the one
                        return
                    function = with_statement(student.backward.function, tree, node, code)
                    if mended := self._mends(function):
                        found[node.lineno], self.mended = (code, is_addition), mended
                        break
            if found:
                self.kind, self.repairs = kind, {line: code for line, (code, _) in found.items()}
                # A change may only make up for a slip on another line. That is likely if it adds
                # a minus or a transpose, or if another result that the line feeds stays wrong.
                left = [each for each in comparison.wrong if each.of not in self.mended]
                shared = {line for each in left for line in self.suspects(each) & self.lines}
                if not all(is_addition for _, is_addition in found.values()):
                    self.lines = {*found} | {n for n in shared if source.statement(n).simple}
                return

    def _mends(self, function: Any) -> set[str]:
        """The results that become right with this function, if the spoiled ones are among them."""
        with suppress(Exception):
            run = self._comparison.student.run_backward(None, instead=function)
            goal = self._spoiled or {each.of for each in self._comparison.results_in(run)}
            return mended if goal <= (mended := self._mended_by(run)) else set()
        return set()
