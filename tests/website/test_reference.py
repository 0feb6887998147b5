"""The API reference has every public name, as it is really called."""

import inspect
import re
from types import FunctionType

import pytest

pytest.importorskip("anywidget")

from promises.signatures import MODULES, public

import minigrad as mg
from website import reference


@pytest.fixture(scope="module")
def text():
    return "".join(reference.pages().values())


def test_every_public_name_has_a_heading(text):
    headings = set(re.findall(r"(?m)^#+ `(?:mg\.)?(.+)`$", text))
    found = {name.removeprefix("mg."): value for name, value in public([*MODULES, ".course"])}
    assert {"Tensor.backward", "nn.Module.state_dict", "course.explore"} <= headings & found.keys()
    shown = [value for name, value in found.items() if name in headings]
    for name, value in found.items():
        inside, _, member = name.rpartition(".")
        owner = found.get(inside)
        if member in reference.INTERNAL.get(f"mg.{inside}", ()):
            assert name not in headings
        elif not inspect.isclass(owner):
            assert name in headings
        elif owner.__module__.startswith("minigrad") and isinstance(value, FunctionType | property):
            # Perhaps under a base class. An override with no text of its own adds nothing.
            overrides = any(hasattr(base, member) for base in owner.__mro__[1:])
            assert any(value is each for each in shown) or (overrides and not value.__doc__), name
    assert {"compile", "pow", "float", "Picture.save", "Stepper.save", "Step"} <= headings
    assert {"Diagnosis", "Finding", "GraphPicture", "CompiledFunction.source"} <= headings


@pytest.mark.parametrize(
    "line",
    [
        "mg.add(x, y)",
        "mg.argmax(x, axis=None, *, keepdims=False)",
        "mg.TensorArray(tensors=())",
        "Tensor.acos()",
        "Tensor.backward(gradient=None, retain_graph=None, create_graph=False)",
        "nn.Linear(in_features, out_features, bias=True, device=None, dtype=None)",
    ],
)
def test_a_signature_is_the_real_one(text, line):
    assert f"```python\n{line}\n```" in text


def test_it_has_the_words_that_help_shows_and_no_addresses(text):
    assert mg.gradcheck.__doc__.splitlines()[0] in text
    assert mg.softmax.__doc__.splitlines()[0] in text
    assert " at 0x" not in text
