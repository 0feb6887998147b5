"""The source of a student's function: what each statement reads and writes."""

import ast
import dis
import linecache
import traceback
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from .watching import Assigned, Run

COMPUTATIONS = (ast.Call, ast.BinOp, ast.UnaryOp, ast.Compare)


@dataclass
class Statement:
    """What starts on one line. A loop or an `if` is its first line, and writes as its body does."""

    line: int
    simple: list[ast.stmt] = field(default_factory=list)  # those with no body
    body: list[ast.AST] = field(default_factory=list)
    reads: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    replaces: set[str] = field(default_factory=set)  # whose earlier values are then gone


class Source:
    """If the text is lost, or is not what ran, `function` is None and there are no statements."""

    def __init__(self, code: CodeType, run: Run) -> None:
        linecache.checkcache(code.co_filename)
        self._text, self._code, self._run = linecache.getlines(code.co_filename), code, run
        self.function = _function_in("".join(self._text), code)
        self._known = {each.name for each in run.assigned}
        self._views: dict[str, str] = {}  # `window = dx[i:j]` makes window a view of dx
        self._statements: dict[int, Statement] = {}  # by each line that it covers
        for node in self.function.body if self.function else ():
            self._add(node)
        self._forget_clean_up()
        # A call in a loop may change a variable that it does not name, as layer.backward(g) does.
        for each in (each for each in run.assigned if each.step >= 0):
            loop = self.at_step(each.step)
            if loop.body and each.name not in loop.writes:
                for line in (line for node in loop.body for line in _lines(node)):
                    self.statement(line).writes.add(each.name)

    def _forget_clean_up(self) -> None:
        """A `with` or a `finally` runs after the line that returned or raised, which is the end."""
        run, steps = self._run, range(len(self._run.lines))
        if run.error:
            frames = traceback.walk_tb(run.error.__traceback__)
            line = next((line for frame, line in frames if frame.f_code is self._code), None)
            ends = [step for step in steps if run.lines[step] == line]
        else:
            ends = [n for n in steps if any(type(s) is ast.Return for s in self.at_step(n).simple)]
        del run.lines[max(ends, default=len(steps)) + 1 :]
        run.assigned[:] = [each for each in run.assigned if each.step < len(run.lines)]

    def _add(self, node: Any) -> set[str]:
        """Returns all that it writes."""
        this = self._statements.setdefault(node.lineno, Statement(node.lineno))
        children = [*ast.iter_child_nodes(node)]
        arms = [each for each in children if isinstance(each, ast.ExceptHandler | ast.match_case)]
        children = [each for each in children if each not in arms]
        body = [each for each in children if isinstance(each, ast.stmt)]
        body += [each for arm in arms for each in arm.body]
        this.simple += [] if body else [node]
        this.body += body
        for line in range(node.lineno, body[0].lineno if body else node.end_lineno + 1):
            self._statements.setdefault(line, this)
        names = [found for each in children if each not in body for found in self._names(each)]
        bound = {name for name, how in names if how == "bound"}
        changed = {name for name, how in names if how == "changed"}
        match node:
            case ast.AugAssign():
                bound, changed = set(), changed | bound
            case ast.Assign(value=ast.Name() | ast.Subscript() | ast.Attribute() as value):
                self._views |= dict.fromkeys(bound, self._first_name(value))
            case ast.Expr(ast.Call(function, args)) if ast.unparse(function) != "print":
                changed = {*map(self._first_name, [function, *args[:1]])}  # np.add.at(dx, ...)
        this.reads |= changed | {name for name, how in names if how == "read"}
        this.replaces |= bound
        this.writes |= bound | changed | {self._views.get(name, name) for name in changed}
        this.writes |= {name for each in body for name in self._add(each)}
        return this.writes

    def _names(self, node: ast.AST, how: str = "read") -> Iterator[tuple[str, str]]:
        """Each variable in an expression, and whether it is read, bound, or changed in place."""
        is_stored = isinstance(getattr(node, "ctx", None), ast.Store)
        is_part = isinstance(node, ast.Attribute | ast.Subscript)
        if isinstance(node, ast.Name) or (is_part and ast.unparse(node) in self._known):
            yield ast.unparse(node), "bound" if is_stored else how
            return
        how_whole = "changed" if is_stored else how
        for at, child in enumerate(ast.iter_child_nodes(node)):
            is_whole = is_part and not at  # the x of x[i]
            yield from self._names(child, how_whole if is_whole else "read")

    def _first_name(self, node: ast.AST) -> str:
        return next((name for name, _ in self._names(node)), "")

    def statement(self, line: int) -> Statement:
        return self._statements.get(line) or Statement(line)

    def at_step(self, step: int) -> Statement:
        return self.statement(self._run.lines[step])

    def computes(self, step: int) -> bool:
        """Whether the statement does more than fetch and rename, as `x, w = cache` does."""
        nodes = (each for node in self.at_step(step).simple for each in ast.walk(node))
        return any(isinstance(each, COMPUTATIONS) for each in nodes)

    def makes_zeros(self, step: int) -> bool:
        return any(".zeros" in ast.unparse(node) for node in self.at_step(step).simple)

    def shown(self) -> list[tuple[int, str]]:
        """The function's lines with their numbers, but not its docstring or its comments."""
        if not (function := self.function):
            return []
        hidden = _lines(function.body[0]) if ast.get_docstring(function) else ()
        lines = [(n, self._text[n - 1][function.col_offset :].rstrip()) for n in _lines(function)]
        return [(n, code) for n, code in lines if n not in hidden and code.strip()[:1] not in "#"]

    def last_written(self, result: Assigned) -> Assigned:
        """A result as the run noted it. A write that left the numbers as they were counts too."""
        run, latest = self._run, self._run.latest(result.name)
        steps = [n for n in range(len(run.lines)) if result.name in self.at_step(n).writes]
        if latest and steps and latest.step < steps[-1]:
            run.assigned.append(latest := Assigned(latest.name, latest.value, steps[-1]))
        return latest if latest and latest.step >= 0 else result

    def line_of(self, assigned: Assigned) -> int:
        """A loop is seen only when it ends, so this is then the line in it that last wrote."""
        this = self.at_step(assigned.step)
        earlier = map(self.at_step, range(assigned.step, -1, -1) if not this.simple else ())
        return next((e for e in earlier if e.simple and assigned.name in e.writes), this).line

    def behind(self, step: int, names: set[str], trusted: Collection[Assigned]) -> set[int]:
        """The lines that these variables depend on at this step, back to the trusted values."""
        by_step: dict[int, list[Assigned]] = {}
        for each in self._run.assigned:
            by_step.setdefault(each.step, []).append(each)
        lines, needed = set(), set(names)
        for at in range(step, -1, -1):
            this, changes = self.at_step(at), by_step.get(at, ())
            needed -= {each.name for each in changes if each in trusted}
            if needed & this.writes or any(each.name in needed for each in changes):
                lines.add(this.line)
                needed = needed - this.replaces | this.reads
        return lines


def _lines(node: Any) -> range:
    return range(node.lineno, node.end_lineno + 1)


def _function_in(text: str, code: CodeType) -> ast.FunctionDef | None:
    """None if the file has been edited since, when its lines would get the marks of others."""
    try:
        tree = ast.parse(text)
        codes = [compile(tree, code.co_filename, "exec", dont_inherit=True)]
    except (SyntaxError, ValueError):
        return None
    for each in codes:
        codes += [inner for inner in each.co_consts if isinstance(inner, CodeType)]
    asserts = {n for each in ast.walk(tree) if isinstance(each, ast.Assert) for n in _lines(each)}

    def gist(code: CodeType) -> list[Any]:
        """Its names, numbers and operators, by line. pytest rewrites an assert, so not those."""
        listing: Any = dis.get_instructions(code)
        used = [each for each in listing if each.opname.startswith(("LOAD", "STORE", "BIN", "UN"))]
        pairs = [(each.positions.lineno, each.argval) for each in used]
        return [(n, x) for n, x in pairs if n not in asserts and not isinstance(x, CodeType)]

    if gist(code) not in [gist(each) for each in codes if each.co_name == code.co_name]:
        return None
    functions: list[Any] = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    starts = {min(each.lineno for each in [f, *f.decorator_list]): f for f in functions}
    return starts.get(code.co_firstlineno) if code.co_name != "<lambda>" else None
