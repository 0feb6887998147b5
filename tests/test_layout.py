"""The source is a textbook: imports point one way, and the core stays small."""

import ast
import graphlib
import inspect
import io
import re
import textwrap
import tokenize
from pathlib import Path

import pytest

import minigrad as mg
from minigrad.core import dispatch, loop, op

PACKAGE = Path(__file__).parent.parent / "minigrad"

# A file may import from its own layer, and from those before it.
LAYERS = [
    ["nested", "files", "callers"],
    ["core"],
    ["autograd"],
    ["ops", "random", "linalg", "fingerprints"],
    ["control_flow", "tensor_array", "checkpoints", "derivatives", "checks"],
    ["program"],
    ["nn", "optim", "saving", "aliases"],
    ["__init__"],
    ["viz", "notebooks"],
    ["course"],
    ["__main__"],
]
LAYER = {name: number for number, names in enumerate(LAYERS) for name in names}


def name_of(path):
    parts = path.relative_to(PACKAGE).with_suffix("").parts
    return ".".join(["minigrad", *parts]).removesuffix(".__init__")


FILES = {name_of(path): path for path in PACKAGE.rglob("*.py")}


def imports_of(source, package):
    """The modules that it imports: at the top, in a function, for types only, or by a string."""
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            above = package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
            base = ".".join([*above, *filter(None, [node.module])])
            for inner in (f"{base}.{alias.name}" for alias in node.names):
                names.add(inner if inner in FILES or inner == "minigrad.viz" else base)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            name = node.args[0].value if isinstance(node.args[0], ast.Constant) else ""
            names.add(package + name if name.startswith(".") else name)
    return {name for name in names if name.split(".")[0] == "minigrad"}


def import_graph():
    return {
        name: imports_of(path.read_text("utf-8"), name_of(path.parent / "__init__.py")) - {name}
        for name, path in FILES.items()
    }


def test_a_hidden_import_is_found():
    source = """
        if TYPE_CHECKING:
            from .tensor import Tensor
        def late():
            from .. import optim, grad
            return importlib.import_module(".loop", __name__)
    """
    assert imports_of(textwrap.dedent(source), "minigrad.core") == {
        *("minigrad.core.tensor", "minigrad.optim", "minigrad", "minigrad.core.loop")
    }


def test_no_files_import_each_other_in_a_circle():
    order = list(graphlib.TopologicalSorter(import_graph()).static_order())  # or it raises
    assert order.index("minigrad.core.node") < order.index("minigrad.core.loop")


def test_imports_point_down_the_layers():
    def layer(name):
        return LAYER[[*name.split("."), "__init__"][1]]

    for name, imported in import_graph().items():
        assert not [other for other in imported if layer(other) > layer(name)], name


def test_the_loop_knows_no_tensor():
    graph, reached, stack = import_graph(), set(), ["minigrad.core.loop"]
    while stack:
        reached.add(name := stack.pop())
        stack += graph[name] - reached
    assert "minigrad.core.rules" in reached and "minigrad.core.tensor" not in reached


def code_lines(source):
    """Not blanks, comments or docstrings."""
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    code = [token for token in tokens if token.string.strip() and token.type != tokenize.COMMENT]
    lines = {line for token in code for line in range(token.start[0], token.end[0] + 1)}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            lines -= set(range(node.lineno, node.end_lineno + 1))
    return len(lines)


def test_the_core_has_at_most_900_lines_of_code():
    assert code_lines('"""Text."""\n\nx = (\n    1  # one\n)\n# end\n') == 3
    paths = [path for path in (PACKAGE / "core").glob("*.py") if path.name != "methods.py"]
    assert sum(code_lines(path.read_text("utf-8")) for path in paths) <= 900


@pytest.mark.parametrize("function", [dispatch.apply, loop.BackwardPass.run])
def test_recording_and_the_loop_each_fit_on_a_screen_and_know_no_feature(function):
    source = inspect.getsource(function)
    assert len(source.splitlines()) <= 45
    assert not re.search("tracer|captur|watch|step|pictur|several|layout|checkpoint", source)


def test_the_ops_that_the_core_quotes_are_the_real_ones():
    def bodies(source):
        functions = ast.parse(textwrap.dedent(source)).body
        return {f.name: ([a.arg for a in f.args.args], ast.unparse(f.body[-1])) for f in functions}

    quoted = "\n".join(line for line in op.__doc__.splitlines() if line.startswith("    "))
    real = [each.forward for each in (mg.add, mg.multiply)]
    real += [rule.function for each in (mg.add, mg.multiply) for rule in each.rules]
    assert bodies(quoted) == bodies("\n".join(map(inspect.getsource, real)))
