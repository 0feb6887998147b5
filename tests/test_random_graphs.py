"""Random graphs that use every part of the machinery: all ways to a gradient must agree."""

import numpy as np
from asserts import assert_close
from hypothesis import given, settings, strategies as st

import minigrad as mg


def write(a, b, pick):
    out = a * 1
    view = [out[1:], out.T, out.reshape(2, 3), out[:, ::-1]][pick]
    view[[0, 1, 0]] = b[pick % 3, 0]
    view[1] += b.mean()
    out[0] *= b[1]
    return out + view.sum()


def branch(a, b, pick):
    def then(a, b):
        return STEPS[["loop", "sparse", "write", "product"][pick]](a, b, pick), b

    first, second = mg.cond(
        a[0, 0] > b[1, 1] + 0.123, then, lambda a, _: (mg.sin(a), a * b), (a, b)
    )
    return first + second if pick % 2 else first


def loop(a, b, pick):
    def body(i, h, seen):
        h = mg.cond(i % 2 == 0, lambda: mg.tanh(h + b[i]), lambda: h * seen.read(i - 1))
        return i + 1, h, seen.write(i + 1, h)

    _, h, seen = mg.while_loop(lambda i, *_: i < pick, body, (0, a, mg.TensorArray([b])))
    return h + seen.stack().mean(axis=0)


STEPS = {
    "product": lambda a, b, pick: a * b + a,
    "broadcast": lambda a, b, pick: a * b[pick % 3] - b.sum(axis=1, keepdims=True),
    "views": lambda a, b, pick: a[::-1] + b.T.reshape(3, 2) + mg.split(b, 2, axis=1)[pick % 2],
    "sparse": lambda a, b, pick: mg.embedding(a, [pick % 3, 0, 0], sparse=True) * b,
    "checkpoint": lambda a, b, pick: mg.checkpoint(lambda a: write(mg.exp(a), b, pick), a),
    "write": write,
    "branch": branch,
    "loop": loop,
}


def run(plan, x, y):
    values = [x, y]
    for name, first, second, pick in plan:
        a, b = values[first % len(values)], values[second % len(values)]
        values.append(mg.sin(STEPS[name](a, b, pick)))
    return sum((value * value).mean() for value in values[2:]) + x[0, 0] * y[0, 0]


numbers = st.integers(0, 7)
steps = st.tuples(st.sampled_from(sorted(STEPS)), numbers, numbers, st.integers(0, 3))


@settings(max_examples=40)
@given(plan=st.lists(steps, min_size=2, max_size=5), seed=st.integers(0, 99))
def test_eager_sorted_stepped_and_program_gradients_agree(plan, seed, leaf, const):
    def f(x, y):
        return run(plan, x, y)

    random = np.random.default_rng(seed)
    point, example, direction = random.uniform(-1, 1, (3, 2, 3, 2))
    inputs = [leaf(each) for each in point]
    eager = mg.grad(f(*inputs), inputs)
    with mg.use_accumulator("sorted"):
        by_sorted = mg.grad(f(*inputs), inputs)
    received = {m: g for step in mg.backward_steps(f(*inputs)) for m, g in step.received.items()}
    stepped = [received[x.autograd_meta] for x in inputs]
    program = mg.capture(f, *map(leaf, example)).with_gradients()  # at another point
    value, by_program = program.run(*inputs).results

    assert_close(value, f(*inputs))
    for way in (by_sorted, stepped, by_program):
        for got, expected in zip(way, eager, strict=True):
            assert_close(got, expected, atol=1e-10)
    above, below = (f(*map(const, point + step * direction)).item() for step in (1e-6, -1e-6))
    slope = sum((g * const(d)).sum().item() for g, d in zip(eager, direction, strict=True))
    assert_close(slope, (above - below) / 2e-6, rtol=1e-5, atol=1e-6)
