"""Every public function, class and method, with the arguments that it takes.

    python tests/promises/signatures.py > tests/promises/released-signatures.txt

records them when a release adds some. Lines are only ever added to that file.
"""

import importlib
import inspect

MODULES = ["", ".linalg", ".nn", ".nn.utils", ".optim", ".viz", ".viz.plots"]
MODULES += [".nn.functional", ".nn.init", ".optim.lr_scheduler", ".func"]


def public(modules=MODULES):
    for short in modules:
        module = importlib.import_module(f"minigrad{short}")
        for name in module.__all__:
            value = getattr(module, name)
            yield f"mg{short}.{name}", value
            for member in dir(value) if is_ours(value) else ():
                inherited = any(hasattr(base, member) for base in public_bases(value))
                if not member.startswith("_") and not inherited:
                    yield f"mg{short}.{name}.{member}", getattr(value, member)


def is_ours(value):
    return inspect.isclass(value) and value.__module__.startswith("minigrad")


def public_bases(kind):
    return [base for base in kind.__mro__[1:] if base.__name__ in ("Module", "Optimizer", "Tensor")]


def arguments(value):
    """Such as `x axis=None * keepdims=False`, with no annotations."""
    try:
        parameters = inspect.signature(value).parameters
    except (TypeError, ValueError):  # it is not callable, or is written in C
        return []
    words = []
    for p in parameters.values():
        if p.kind is p.KEYWORD_ONLY and not any(word[0] == "*" for word in words):
            words.append("*")
        stars = {p.VAR_POSITIONAL: "*", p.VAR_KEYWORD: "**"}.get(p.kind, "")
        default = "" if p.default is p.empty else f"={p.default!r}".replace(" ", "")
        words.append(stars + p.name + default)
    return words


if __name__ == "__main__":
    for name, value in public():
        print(name, *arguments(value))
