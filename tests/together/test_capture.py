"""Where capture meets another feature, a program gives what eager mode gives, or refuses."""

import collections
import copy
import pickle

import pytest
from asserts import assert_close, assert_same

import minigrad as mg
from minigrad import nn, optim
from minigrad.nested import leaves


def assert_as_eager(f, example, *points, wrt=None):
    """f's value and gradient, as a program with gradient ops and as a recorded run."""

    def gradients(function, x):
        y = function(x)
        return y, mg.grad(y, wrt or x, retain_graph=True)

    program = mg.capture(f, example)
    with_gradients = program.with_gradients(wrt)
    for point in points or [example]:
        xs = [point.detach().clone().requires_grad_() for _ in range(4)]  # f may write to its own
        expected = leaves(gradients(f, xs[0]))
        ways = with_gradients(xs[1]), with_gradients.run(xs[2]).results, gradients(program, xs[3])
        for way in ways:
            for got, right in zip(leaves(way), expected, strict=True):
                assert_close(got, right)


def turns(count, body, *state):
    return mg.while_loop(lambda i, *_: i < count, lambda i, *s: (i + 1, *body(*s)), (0, *state))[1:]


class TestNestedValues:
    def test_a_loop_matches_its_state_by_key(self, leaf):
        def f(x):
            def body(s):
                return ({"in": [{"b": s["in"][0]["b"] * 3, "a": s["h"]}], "h": s["h"] * 7},)

            (s,) = turns(2, body, {"h": x, "in": [{"a": x, "b": x * x}]})
            return s["h"] + 10 * s["in"][0]["a"] + 100 * s["in"][0]["b"]

        assert_as_eager(f, leaf(2))

    def test_a_cond_matches_its_arms_by_key(self, leaf):
        def f(x):
            def other():
                return {"none": None, "b": x * 5, "a": x * 7}

            s = mg.cond(x > 0, lambda: {"a": x * 2, "b": x * 3, "none": None}, other)
            return s["a"] + 100 * s["b"]

        assert_as_eager(f, leaf(1), leaf(1), leaf(-1))

    def test_named_tuples_in_two_orders_are_refused(self, leaf):
        ab, ba = collections.namedtuple("ab", "a b"), collections.namedtuple("ba", "b a")
        with pytest.raises(TypeError, match="Use one order"):
            mg.capture(lambda x: mg.cond(x > 0, lambda: ab(x, -x), lambda: ba(x, -x)).a, leaf(1))


class TestNoGrad:
    @pytest.mark.parametrize(
        "write",
        [lambda w: w.copy_(mg.clip(w, -1, 1)), lambda w: w[1:].mul_(0.5), lambda w: w.T[0].zero_()],
    )
    def test_a_leaf_that_is_written_is_still_that_leaf(self, write, leaf):
        def f(w):
            before, view = w.sum(), w[::-1]
            with mg.no_grad():
                write(w)
                write(w)
            return before + (w * w * view).sum()

        assert_as_eager(f, leaf([0.5, 2]))

    def test_an_inner_training_loop_follows_its_own_leaf(self, leaf):
        def f(x):
            z = x.detach().clone().requires_grad_()
            for _ in range(2):
                (g,) = mg.grad((z**3).sum(), z)
                with mg.no_grad():
                    z -= 0.1 * g
            return (z.detach() * x).sum()

        assert_as_eager(f, leaf([1, 2]), leaf([2, 3]))

    def test_a_result_that_is_written_is_refused_only_on_the_way_to_a_gradient(self, leaf):
        def f(x):
            h = x * 2
            before = h.sum()
            with mg.no_grad():
                h[0] = 0
            return before, (h * h).sum()

        x = leaf([1, 2])
        assert_as_eager(lambda x: f(x)[0], x)
        program = mg.capture(lambda x: f(x)[1], x)
        for differentiate in (program.with_gradients, program(x).backward):
            with pytest.raises(RuntimeError, match=r"(?s)no longer leads.*h\[0\] = 0"):
                differentiate()

    def test_an_input_that_turns_out_to_be_a_result_is_refused(self, leaf):
        program = mg.capture(lambda w: mg.no_grad()(w.mul_)(2) * 3, leaf(1))
        with pytest.raises(RuntimeError, match="no longer leads"):
            program(leaf(1) * 1).backward()

    @pytest.mark.parametrize(
        "write",
        [
            lambda a, x: a.append(x * 5),
            lambda a, x: turns(2, lambda a: (a.append(x * 5),), a),
            lambda a, x: mg.cond(x > 0, lambda a: (a.append(x), x * 2), lambda a: (a, x), (a,))[1],
        ],
    )
    def test_an_arrays_other_slots_keep_their_gradients(self, write, leaf):
        def f(x):
            array = mg.TensorArray([x * x])
            with mg.no_grad():
                result = write(array, x)
            return array.stack().sum() + (result if isinstance(result, mg.Tensor) else 0)

        assert_as_eager(f, leaf(3), leaf(3), leaf(-2))

    def test_what_a_loop_passes_by_keeps_its_gradient(self, leaf):
        def f(x):
            state = x, x * x
            with mg.no_grad():
                y, same = mg.while_loop(lambda y, _: y < 5, lambda y, s: (y * 2, s), state)
            return y * same

        assert_as_eager(f, leaf(1), leaf(1), leaf(7))

    def test_a_run_leaves_an_input_arrays_other_slots_in_the_graph(self, leaf):
        x = leaf(3)
        array = mg.TensorArray([x * x])
        mg.capture(lambda a: a.append(a.read(0)).read(0), array).run(array)
        assert_same(mg.grad(array.stack().sum(), x)[0], 6)


class TestWhatItClosesOver:
    @pytest.mark.parametrize("derive", [lambda w: w.T, lambda w: w[::-1] * 2, mg.exp])
    @pytest.mark.parametrize("direct", [False, True])
    def test_the_graph_behind_it_is_followed(self, derive, direct, leaf):
        w = leaf([[1, 2], [3, 4]])
        tied = derive(w)
        assert_as_eager(lambda x: (x @ (w if direct else tied) @ tied).sum(), leaf([1, 2]), wrt=[w])

    def test_a_view_follows_its_base_through_training(self, leaf):
        w, x = leaf([[1, 2], [3, 4]]), leaf([1, 2])
        tied = w.T

        def f(x):
            return (x @ w @ tied).sum()

        for _ in range(3):  # the view is up to date at the first capture only
            program = mg.capture(f, x).with_gradients([w])
            with mg.no_grad():
                w *= 0.5
            assert_close(program(x)[1][0], mg.grad(f(x), w)[0])
            with mg.no_grad():
                w += 1

    def test_second_derivatives_go_through_a_view_and_are_refused_through_a_curve(self, leaf):
        w, x = leaf([[1, 2], [3, 4]]), leaf([1, 2])

        def second(tied):
            def f(x):
                (g,) = mg.grad(((x @ w @ tied) ** 2).sum(), w, create_graph=True)
                return mg.grad((g * g).sum(), w)[0]

            return f

        assert_close(mg.capture(second(w.T), x)(x), second(w.T)(x))
        with pytest.raises(RuntimeError, match="Compute it inside"):
            mg.capture(second(mg.exp(w)), x)
        w.register_hook(lambda g: g + w)
        with pytest.raises(RuntimeError, match="remove the hook"):
            mg.capture(second(w.T), x)

    def test_an_array_made_from_a_wanted_tensor_is_refused(self, leaf):
        w = leaf(2)
        array = mg.TensorArray([w * w])
        with pytest.raises(RuntimeError, match="Fill the array inside"):
            mg.capture(lambda x: array.read(0) * w * x, leaf(1)).with_gradients([w])

    def test_hooks_run_once_whenever_they_were_registered(self, leaf, const):
        w, x, seen = leaf([1, 2]), const([3.0, 4.0]), []
        program = mg.capture(lambda x: (w * x + w).sum(), x).with_gradients()
        handle = w.register_hook(lambda g: seen.append(g.tolist()) or g * const([1.0, 0.0]))
        assert_same(program.run(x).results[1][0], [4, 0])
        assert seen == [[4, 5]]
        handle.remove()
        assert_same(program(x)[1][0], [4, 5])

    @pytest.mark.parametrize(
        "read",
        [
            lambda x, n: x * 2 if n else x * 3,
            lambda x, n: x * n.item(),
            lambda x, n: x[n:].sum() * x,
            lambda x, n: x * mg.tensor(n),
            lambda x, n: x * n.tolist(),
        ],
    )
    def test_a_value_that_python_read_is_read_again(self, read, leaf, const):
        n, x = const(0), leaf([1, 2, 3])
        program = mg.capture(lambda x: read(x, n).sum(), x).with_gradients()
        for value in (0, 2, 1):
            n.fill_(value)
            y = read(x, n).sum()
            for got, right in zip(leaves(program(x)), [y, *mg.grad(y, x)], strict=True):
                assert_close(got, right)

    def test_so_is_an_arrays_length_and_no_random_number_is_lost(self, const):
        array = mg.TensorArray([const(1.0)])

        def f(x):
            return x * len(array) + mg.rand(device=x.device)

        program = mg.capture(f, const(1.0))
        array.append(const(1.0))
        results = [(mg.manual_seed(0), each(const(5.0)))[1] for each in (program, f)]
        assert_same(*results)

    def test_pythons_own_values_are_followed_with_a_tensor_that_it_read(self, const):
        w, factor = const(1.0), 1

        def harmless(x):
            assert w.item() < 100
            return x * w * factor

        programs = [mg.capture(f, const(1.0)) for f in (harmless, lambda x: x * w.item() * factor)]
        factor = 10
        w.fill_(2)
        assert [program(3.0).item() for program in programs] == [60, 60]

    def test_a_gradient_inside_a_block_may_run_a_pass_of_its_own(self, leaf):
        def f(x):
            def slope(h):
                return mg.grad((h[h > 0] ** 2).sum(), h, create_graph=True)[0]

            return mg.cond(x[0] > 0, slope, lambda h: h, (x * 1,)).sum()

        assert_as_eager(f, leaf([1, -2]), leaf([3, 2]))

    def test_so_is_a_grad_that_was_replaced(self, leaf, const):
        w = leaf(1)
        (w * 2).backward()
        program = mg.capture(lambda x: w - x * w.grad, const(1.0))
        w.grad = None
        (w * 7).backward()
        assert_same(program(1.0), -6)

    def test_a_tensor_that_only_the_other_path_uses_may_be_wanted(self, leaf, const):
        a, b, flag = leaf(2), leaf(3), const(True)
        program = mg.capture(lambda x: a * x if flag else a * b * x, const(1.0))
        program = program.with_gradients([a, b])
        assert [g.item() for g in program(1.0)[1]] == [1, 0]
        flag.fill_(False)
        assert [g.item() for g in program(1.0)[1]] == [3, 2]

    def test_a_change_of_state_that_a_program_would_miss_is_refused(self):
        norm, x = nn.BatchNorm1d(1), mg.ones((2, 1))
        norm(x).sum().backward()
        before = repr(norm.state_dict())
        with pytest.raises(RuntimeError, match="step outside"):
            mg.capture(lambda x: optim.SGD(norm.parameters()).step(), x)
        with pytest.raises(RuntimeError, match="buffer 'running_mean'"):
            mg.capture(lambda x: setattr(norm, "running_mean", x[0]), x)
        assert repr(norm.state_dict()) == before


class TestOneArrayUnderTwoNames:
    def test_a_block_reads_through_the_name_that_it_closes_over(self, leaf):
        def f(x):
            states = mg.TensorArray([x])
            turns(3, lambda a: (a.append(states.read(-1) * x),), states)
            mg.cond(x > 0, lambda a: a.append(x).append(states[-1] * states[-2]), id_, (states,))
            return states.stack().sum()

        assert_as_eager(f, leaf(2), leaf(3), leaf(-2))

    def test_one_array_may_be_passed_twice(self, leaf):
        def f(x):
            a = mg.TensorArray([x])
            b, c = turns(2, lambda b, c: (b.append(c.read(-1) * x), c), a, a)
            c.append(x)
            return a.stack().sum() + b.read(-1)

        assert_as_eager(f, leaf(2))

    def test_what_a_block_hands_back_is_the_callers_own(self, leaf):
        def f(x):
            a, h = mg.TensorArray([x]), x * 1
            b, same = turns(1, lambda *state: state, a, h)
            mg.cond(x > 0, id_, id_, (b,)).append(x * x)
            same *= x
            return a.stack().sum() + h

        assert_as_eager(f, leaf(2))

    def test_a_write_need_not_be_returned_from_a_cond(self, leaf):
        def f(x):
            a = mg.TensorArray([x])
            mg.cond(x > 0, lambda a: a.append(x * x).read(0), lambda a: x, (a,))
            return a.read(-1)

        assert_as_eager(f, leaf(2), leaf(3), leaf(-1))

    def test_a_loop_may_replace_an_array_and_still_read_the_first(self, leaf):
        def f(x):
            first = mg.TensorArray([x])
            (last,) = turns(3, lambda a: (mg.TensorArray([a[0] * first[0]]),), first)
            return last.read(0)

        assert_as_eager(f, leaf(2))

    @pytest.mark.parametrize(
        "either",
        [
            lambda x, a, b: mg.cond(x > 0, lambda: a, lambda: b),
            lambda x, a, b: turns(3, lambda a, b: (b, a), a, b)[0],
        ],
    )
    def test_an_array_that_may_be_another_cannot_be_read_after_a_write(self, either, leaf):
        def f(x, read_again):
            a, b = mg.TensorArray([x]), mg.TensorArray([x * x])
            chosen = either(x, a, b).append(x)
            return (a if read_again else chosen).stack().sum()

        assert_as_eager(lambda x: f(x, False), leaf(2), leaf(3), leaf(-3))
        with pytest.raises(RuntimeError, match="one array in some runs"):
            mg.capture(lambda x: f(x, True), leaf(2))

    def test_a_written_input_may_not_be_another_input(self, const):
        a, b = mg.TensorArray([const(1.0)]), mg.TensorArray([const(1.0)])
        program = mg.capture(lambda a, b: (a.write(0, a[0] * 2), b[0])[1], a, b)
        with pytest.raises(ValueError, match="shares its memory"):
            program(a, a)
        assert a.read(0).item() == 1


def id_(value):
    return value


@mg.define_op
def doubled(x):
    return 2 * x


@doubled.rule("x")
def doubled_x(g):
    return 2 * g


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda p: pickle.loads(pickle.dumps(p))])
def test_a_program_can_be_copied_and_pickled(duplicate, leaf, const):
    w, flag = leaf([1, 2]), const(True)

    def f(x):
        (h,) = turns(2, lambda h: (mg.cond(h[0] > 0, lambda: doubled(h) * w, lambda: -h),), x)
        return h[h > 0].mean() if flag else h.sum()

    w.register_hook(lambda g: g)
    forward = mg.capture(f, leaf([1, 1]))
    program = forward.with_gradients()
    twin = duplicate(program)
    assert str(twin) == str(program)
    assert_same(duplicate(forward).with_gradients()([3, -1])[1][1], program([3, -1])[1][1])
    for got, right in zip(leaves(twin([3, -1])), leaves(program([3, -1])), strict=True):
        assert_same(got, right)
    with pytest.raises(ValueError, match="captured as"):
        twin([1, 2, 3])

    program, flag = duplicate((program, flag))
    flag.fill_(False)
    with pytest.raises(RuntimeError, match="Capture the function again"):
        program([1, 1])
