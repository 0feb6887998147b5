"""Every written-out method must reach the op that it is named for."""

import operator

import numpy as np
import pytest
from asserts import assert_close

import minigrad as mg

A, B = np.array([[0.5, 2.0], [3.0, 1.5]]), np.array([[2.0, 0.7], [1.5, 1.5]])
ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"]


@pytest.mark.parametrize("name", [*ARITHMETIC, "and", "or", "xor"])
def test_an_operator_is_numpys_plain_reflected_and_in_place(name, const):
    a, b = (A, B) if name in ARITHMETIC else (A > 1, B > 1)
    expected = getattr(operator, f"__{name}__")(a, b)
    x = const(a)
    assert_close(getattr(x, f"__{name}__")(const(b)), expected)
    assert_close(getattr(const(b), f"__r{name}__")(x), expected)
    assert getattr(x, f"__i{name}__")(const(b)) is x
    assert_close(x, expected)


@pytest.mark.parametrize("name", ["lt", "le", "gt", "ge", "eq", "ne"])
def test_a_comparison_is_numpys(name, const):
    assert_close(getattr(operator, name)(const(A), const(B)), getattr(operator, name)(A, B))


@pytest.mark.parametrize(
    "name", ["exp", "log", "sqrt", "tanh", "sigmoid", "relu", "abs", "sin", "cos"]
)
def test_a_method_is_its_function(name, const):
    x = const(A if name in ("log", "sqrt") else A - 1)
    expected = getattr(mg, name)(x)
    assert_close(getattr(x, name)(), expected)
    if hasattr(x, f"{name}_"):
        assert getattr(x, f"{name}_")() is x
        assert_close(x, expected)


def test_the_methods_of_two_tensors_and_those_that_overwrite(const):
    x, y = const(A), const(B)
    for name, function in [("maximum",) * 2, ("minimum",) * 2, ("matmul",) * 2, ("pow", "power")]:
        assert_close(getattr(x, name)(y), getattr(np, function)(A, B))
    assert_close(x.copy_(y), B)
    assert_close(x.zero_(), 0 * B)
