import queue

import numpy as np
import pytest
from asserts import assert_close, assert_same

import minigrad as mg
from minigrad.autograd.define import find_op
from minigrad.program.slots import Slots, array_add, from_items


@pytest.fixture
def f32(leaf):
    return lambda data: leaf(data, np.float32)


def names(ops):
    return [op.name for op in ops]


class TestVjpInterface:
    @pytest.mark.parametrize("f", [mg.tanh, lambda x: x.tanh_()])
    def test_tanh(self, f, f32):
        program = mg.capture(f, f32([1])).with_gradients(seeded=True)
        out, (dx,) = program.run(f32([1]), f32([2])).results
        assert_close(out, [0.76159], rtol=1e-5)
        assert_close(dx, [0.83995], rtol=1e-5)
        assert names(program.gradient_ops("tanh")) == ["multiply", "subtract", "multiply"]
        assert dx.dtype == np.float32

    def test_mean(self, f32):
        x = f32(np.full((2, 2), 2))
        out, (dx,) = mg.capture(mg.mean, x).with_gradients(seeded=True)(x, 1.0)
        assert_same(out, 2)
        assert_same(dx, np.full((2, 2), 0.25))

    def test_the_gradient_of_a_concatenation_is_a_split(self, f32):
        x, seed = f32([[2, 2]]), f32(np.ones((2, 2)))
        program = mg.capture(lambda x: mg.concatenate([x, x]), x).with_gradients(seeded=True)
        split = program.gradient_ops("concatenate")[0]
        assert split.name == "split"
        scope = program.run(x, seed, keep=[part.name for part in split.outputs])
        assert [scope[part.name].tolist() for part in split.outputs] == [[[1, 1]], [[1, 1]]]
        assert_same(scope["x.grad"], [[2, 2]])

    @pytest.mark.parametrize("in_place", [False, True])
    def test_add(self, in_place, f32):
        x, y = f32([2]), f32([2])
        program = mg.capture(lambda x, y: x.add_(y) if in_place else x + y, x, y)
        assert names(program.ops) == ["add_" if in_place else "add"] and x.item() == 2
        scope = program.with_gradients(seeded=True).run(x, y, [1.0], keep=["x"])
        out, (dx, dy) = scope.results
        assert [out.item(), dx.item(), dy.item()] == [4, 1, 1]
        assert scope["x"].item() == x.item() == (4 if in_place else 2)

    def test_the_gradient_of_a_split_is_a_concatenation(self, f32):
        x = f32(np.full((2, 2), 2))
        program = mg.capture(lambda x: mg.split(x, 2), x).with_gradients(seeded=True)
        halves, (dx,) = program(x, [[2, 2]], [[1, 1]])
        assert [half.tolist() for half in halves] == [[[2, 2]], [[2, 2]]]
        assert_same(dx, [[2, 2], [1, 1]])
        assert names(program.gradient_ops("split")) == ["concatenate"]

    def test_nothing_is_appended_for_an_input_that_stops_gradients(self, leaf, const):
        program = mg.capture(lambda x, y: mg.exp(y) / x, leaf(2), const(1.0))
        assert not program.with_gradients().gradient_ops("exp")
        assert program.with_gradients(["y"]).gradient_ops("exp")
        assert names(program.ops) == ["exp", "divide"]

    def test_an_unknown_op_name_suggests_the_nearest(self):
        assert find_op("add_") is find_op("add")
        with pytest.raises(LookupError, match="Did you mean 'tanh'"):
            find_op("tanhh")


def test_a_program_prints_its_forward_ops_then_its_gradient_ops(leaf):
    assert str(mg.capture(lambda x: mg.exp(x), leaf(1)).with_gradients()).splitlines() == [
        "program(x: float64[]):",
        "    c1: float64[] = constant 1.0",
        "    v1: float64[] = exp(x)",
        "    x.grad: float64[] = multiply(c1, v1)  # gradient of v1 = exp",
        "    return v1, x.grad",
    ]


def test_a_forward_op_that_a_gradient_block_repeats_is_marked(leaf):
    program = mg.capture(lambda x: mg.cond(x > 0, mg.exp, mg.negative, (x,)), leaf(1))
    lines = [line.text for line in program.with_gradients().lines() if "exp(" in line.text]
    assert lines == ["v2: float64[] = exp(x)", "v2: float64[] = exp(x)  # computed again"]


def test_variables_are_freed_after_their_last_use_unless_kept(const):
    def f(x):
        h = x + 1
        h.name = "h"
        return (h.reshape(10, 10) * 2).sum()

    x = const(np.ones(100))
    program = mg.capture(f, x)
    assert program.run(x).live_bytes == [800, 800, 800, 8]
    scope = program.run(x, keep=["h"])
    assert scope.live_bytes == [800, 800, 1600, 808]
    assert_same(scope["h"], np.full(100, 2))
    with pytest.raises(KeyError, match=r"x was freed.*keep=\['x'\]"):
        scope["x"]
    with pytest.raises(KeyError, match=r"no variable 'hh'.*'h'"):
        program.run(x, keep=["hh"])


def test_one_program_takes_either_branch_and_any_number_of_turns(leaf):
    def f(x):
        y = mg.cond(x > 0, lambda: x, lambda: -2 * x)
        return mg.while_loop(lambda y: y < 10, lambda y: (y * 2,), (y,))[0]

    program = mg.capture(f, leaf(1)).with_gradients()
    assert [name for name in names(program.ops) if name in ("cond", "while")] == [
        *("cond", "while", "while", "cond")
    ]
    for x, value, slope in [(3, 12, 4), (-1, 16, -16), (11, 11, 1)]:
        out, (dx,) = program(x)
        assert (out.item(), dx.item()) == (value, slope)


def test_an_arm_that_the_example_would_break_is_still_traced(leaf, const):
    def f(x, i, rate):
        def grow():  # would never end at the example's rate
            return mg.while_loop(lambda y: y < 9, lambda y: (y * rate,), (x[i],))[0]

        return mg.cond((i < 2) & (rate > 1), grow, lambda: x.sum())

    program = mg.capture(f, leaf([1, 2]), const(7), const(1.0))
    assert program([1, 2], 1, 3).item() == 18


def test_closed_over_tensors_are_read_at_each_run(leaf, const):
    w = leaf(2)
    program = mg.capture(lambda x: w * w * x, const(1.0)).with_gradients()
    with mg.no_grad():
        w += 1
    out, (dw,) = program(10)
    assert (out.item(), dw.item()) == (90, 60)
    assert_same(mg.grad(dw, w)[0], 20)


def test_no_grad_and_detach_stop_gradients(leaf):
    def f(x):
        with mg.no_grad():
            y = mg.cond(x > 0, lambda: x * 2, lambda: x)
        return x * y * x.detach()

    x = leaf(3)
    assert_same(mg.capture(f, x).with_gradients()(x)[1][0], 18)
    assert_same(mg.grad(mg.capture(f, x)(x), x)[0], 18)


def test_a_sparse_gradient_stays_sparse(leaf, const):
    table = leaf(np.ones((5, 2)))
    program = mg.capture(lambda rows: mg.embedding(table, rows, sparse=True).sum(), const([0, 1]))
    _, (gradient,) = program.with_gradients()([4, 4])
    assert_same(gradient.merged().rows, [4])
    assert_same(gradient.merged().values, [[2, 2]])


def test_shapes_that_depend_on_the_data_get_true_gradients(leaf):
    def f(x):
        h = x * 1
        h[x < 0] *= 3
        return (h[x > 0] ** 2).mean() + h.sum()

    program = mg.capture(f, leaf([1, -1, -1])).with_gradients()
    x = leaf([1, 2, -3])
    assert_close(program(x)[1][0], [2, 3, 3])
    assert mg.gradcheck(lambda x: program(x)[1], x)


def test_a_shape_that_python_read_may_not_change(leaf):
    program = mg.capture(lambda x: (kept := x[x > 0]).sum() / len(kept), leaf([1, -1]))
    assert program([-1, 5]).item() == 5
    with pytest.raises(ValueError, match="read its shape"):
        program([1, 5])


def test_results_share_no_memory_with_the_program(leaf):
    program = mg.capture(lambda x, y: x + y, leaf(1), leaf(1)).with_gradients()
    program.run(1, 1).results[1][0].fill_(9)
    assert [g.item() for g in program(1, 1)[1]] == [1, 1]


def test_derivative_functions_can_be_captured(leaf):
    program = mg.capture(lambda x: mg.hessian(lambda y: (y**3).sum(), x), leaf([1, 1]))
    assert_close(program([2, 3]), [[12, 0], [0, 18]])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([[1, 2]], "y is missing"),
        ([[1, 2], [1, 2, 3]], r"input y .* shape \(2,\).* shape \(3,\)"),
        ([np.float32([1, 2]), [1, 2]], "input x .* float64 .* float32"),
        ([[1, 2], mg.TensorArray()], "input y must be float64"),
    ],
)
def test_a_bad_input_is_named(inputs, message, leaf):
    program = mg.capture(lambda x, y: x * y, leaf([1, 2]), leaf([1, 2]))
    with pytest.raises((TypeError, ValueError), match=message):
        program(*inputs)


def once(body, *state):
    return mg.while_loop(lambda i, *_: i < 1, lambda i, *xs: (i + 1, *body(*xs)), (0, *state))


def leak(x):
    seen = queue.SimpleQueue()  # which hides its contents from the guard on Python's state
    once(lambda x: seen.put(x * 2) or (x,), x)
    return seen.get()


def write_to_closure(x):
    array = mg.TensorArray()
    return once(lambda: array.append(x) and ())


def recurse(x):
    return mg.cond(x > 1, lambda: recurse(x / 2), lambda: x)


OUTSIDE = mg.zeros(())


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x: x if x > 0 else -x, "mg.cond"),
        (lambda x: x.item(), "mg.cond"),
        (lambda x: x.numpy(), "any value"),
        (lambda x: np.nanmedian(x.detach()), "gradient|any value"),
        (lambda x: mg.tensor(x), "any value"),
        (lambda x: (x * x).backward(), "use mg.grad"),
        (lambda x: x.register_hook(print), "cannot hold"),
        (lambda x: OUTSIDE.add_(1), "made itself"),
        (lambda x: once(lambda h: (h.add_(1),), x), "made itself"),
        (lambda x: mg.cond(x > 0, lambda: x, lambda: x.reshape(1)), "must agree in shape"),
        (lambda x: mg.cond(x > 0, lambda: x, lambda: (x, x)), "same number"),
        (lambda x: once(lambda h: (mg.stack([h]),), x), "must agree in shape"),
        (lambda x: once(lambda h: mg.grad(h * x, x), x), "tensor of that turn"),
        (lambda x: len(mg.TensorArray([x])), "differ from run to run"),
        (lambda x: (x.detach(), x.add_(1))[0], "shared through"),
        (lambda x: "text", "cannot carry a str"),
        (leak, "used outside it"),
        (write_to_closure, "as loop state"),
        (recurse, "more than 32 deep"),
    ],
)
def test_what_a_program_cannot_hold_is_refused_and_changes_nothing(f, message, leaf):
    x = leaf(1)
    with pytest.raises((RuntimeError, TypeError), match=message):
        mg.capture(f, x)
    assert (x.item(), x.grad, OUTSIDE.item()) == (1, None, 0)
    assert type(x * 2) is mg.Tensor


def test_slots_keep_every_version(const):
    values = [const(float(n)) for n in range(40)]
    old = from_items(enumerate(values))
    new = array_add(old.put(7, values[0]), Slots().put(9, values[1]))
    assert [old.get(n).item() for n in range(40)] == list(range(40))
    changed = {n: x.item() for n, x in new.items() if x.item() != n}
    assert (changed, new.length, new.nbytes) == ({7: 0, 9: 10}, 40, 320)
