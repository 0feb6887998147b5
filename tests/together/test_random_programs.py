"""Random programs in which features meet. Every way to a gradient agrees with the plain eager
pass, or refuses."""

import collections
import contextlib
import copy
import types

import numpy as np
import pytest
from asserts import assert_close

import minigrad as mg


class World:
    """What a program closes over. `move` changes it, as a training loop would."""

    def __init__(self, device):
        self.w = mg.tensor([0.3, -0.8], requires_grad=True, device=device)
        self.hooked = mg.tensor([0.5, 0.9], requires_grad=True, device=device)
        self.hooked.register_hook(lambda g: g * 3)
        self.source = mg.tensor([0.2, 0.4], requires_grad=True, device=device)
        self.flag = mg.tensor(False, device=device)
        self.settings = {"powers": [2], "config": types.SimpleNamespace(scale=0.5)}
        self.buffer = mg.ones(2, device=device).data.copy()  # an array of NumPy's, or of CuPy's
        self.steps = mg.ones(2, device=device)
        self.parameters = [self.w, self.hooked, self.source]
        self.tensors = [self.w, self.w[::-1], self.hooked, mg.exp(self.source), self.w.reshape(2)]

    def move(self):
        with mg.no_grad():
            self.w *= 1.5
            self.flag.fill_(True)
        self.settings["powers"].append(3)
        self.settings["config"].scale = -1.5
        self.buffer[0] = 0.25
        self.steps.data[1:] *= 0.5


class Machine:
    """Runs one random program. Its choices depend on the seed alone, never on the data."""

    def __init__(self, seed, world, call):
        self.seed, self.world, self.call = seed, world, call

    def __call__(self, x):
        return copy.copy(self).run(x)  # a traced function may change only what it has made

    def run(self, x):
        self.random = np.random.default_rng(self.seed)
        self.x, self.tensors, self.arrays = x, [x * 1], [mg.TensorArray([x * 1])]
        for _ in range(4):
            self.pick(STATEMENTS)(self)
        parts = [*self.tensors, *(array.stack() for array in self.arrays)]
        loss = sum((n + 1) * mg.sin(part).sum() for n, part in enumerate(parts))
        return loss + sum(p.sum() for p in (x, *self.world.parameters))

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def tensor(self):
        return self.pick(self.pick([self.tensors, self.world.tensors]))

    def shuffler(self):
        keys = self.random.permutation(["a", "b", "c"]).tolist()
        return lambda **values: {key: values[key] for key in keys}

    def repeat(self, body, *state):
        count = (self.x > 0).sum() + int(self.random.integers(2))  # from 0 to 3 turns
        step = lambda i, *state: (i + 1, *body(*state))  # noqa: E731
        return mg.while_loop(lambda i, *_: i < count, step, (0, *state))[1:]

    def product(self):
        self.tensors.append(mg.tanh(self.tensor() * self.tensor()))

    def python_if(self):
        h = self.tensor()
        self.tensors.append(h * 2 if self.world.flag else h * 3)

    def python_state(self):
        settings = self.world.settings
        self.tensors.append(self.tensor() ** settings["powers"][-1] * settings["config"].scale)

    def closed_over_buffer(self):
        self.tensors.append(self.tensor() * self.pick([self.world.buffer, self.world.steps.data]))

    def write_through_data_after_use(self):
        factor = mg.tensor([2.0, 3.0], device=self.x.device)
        self.tensors.append(self.tensor() * factor)
        if self.random.random() < 0.3 and self.call is not plainly:  # it must change no gradient
            factor.data[0] += 1

    def loop_over_nested_state(self):
        first, later, other = self.shuffler(), self.shuffler(), self.tensor()

        def body(s):
            return (later(a=mg.sin(s["b"]) * other, b=s["a"] * 0.5, c=[s["c"][0] + s["a"]]),)

        (s,) = self.repeat(body, first(a=self.tensor(), b=self.tensor(), c=[self.tensor()]))
        self.tensors += [s["a"] * 1, s["b"] * s["c"][0]]

    def branch_with_nested_results(self):
        first, second, u, v = self.shuffler(), self.shuffler(), self.tensor(), self.tensor()
        s = mg.cond(
            self.x[0] > 0,
            lambda: first(a=u * v, b=mg.sin(u), c=u * 3),
            lambda: second(a=v * 2, b=u - v, c=u * 3),
        )
        self.tensors += [s["a"], s["b"] * s["c"]]

    def write_under_no_grad(self):
        target, value = self.pick([self.x, self.x, self.x[1:], self.tensors[-1]]), self.tensor()
        with mg.no_grad():
            target[0] = value[1] * 0.5
        self.tensors.append(self.x + 1)

    def append_under_no_grad(self):
        array, value = self.pick(self.arrays), self.tensor()
        with mg.no_grad():
            array.append(value * 2)

    def loop_over_arrays(self):
        state = [self.pick(self.arrays) for _ in range(2)]
        named, other, swap = self.pick(self.arrays), self.tensor(), self.random.random() < 0.15

        def body(a, b):
            a.append(mg.sin(named.read(-1) * b.read(-1) + other))
            return (b, a) if swap else (a, b)

        self.arrays.append(self.pick(self.repeat(body, *state)))

    def branch_over_arrays(self):
        a, b, named = (self.pick(self.arrays) for _ in range(3))
        other = self.pick([lambda a, b: a, lambda a, b: b, lambda a, b: mg.TensorArray([a[-1]])])
        then = lambda a, b: a.append(named[-1] * 2).append(b[-1] + named[-1])  # noqa: E731
        self.arrays.append(mg.cond(self.x[1] > 0, then, other, (a, b)))

    def checkpoint_over_a_reused_buffer(self):
        h, other = self.tensor(), self.tensor()
        buffer = self.world.buffer.copy()
        for place in range(2):
            buffer[:] = 0
            buffer[place] = 1
            h = self.call(lambda h, mask: mg.sin(h * mask + other), h, buffer)
        self.tensors.append(h)

    def checkpoint_with_side_effects(self):
        array, out, other = self.pick(self.arrays), self.tensor() * 1, self.tensor()

        def f(h):
            array.append(mg.exp(h))
            out[0] += mg.tanh(h[1])
            return mg.sin(out + other)

        self.tensors += [self.call(f, self.tensor()), out]


STATEMENTS = [
    function
    for name, function in vars(Machine).items()
    if name not in ("run", "pick", "tensor", "shuffler", "repeat") and not name.startswith("_")
]


def plainly(f, *inputs):
    return f(*inputs)


def ways(seed, device):
    """Each way to the gradients of one program, as a function that may refuse."""
    world = World(device)
    example, point = np.random.default_rng(seed).uniform(-1, 1, (2, 2))
    plain, checkpointed = (Machine(seed, world, call) for call in (plainly, mg.checkpoint))

    def leaf(values):
        return mg.tensor(values, requires_grad=True, device=device)

    def eager(f):
        return mg.grad(f(x := leaf(point)), [x, *world.parameters], retain_graph=True)

    def stepped():
        steps = mg.backward_steps(checkpointed(x := leaf(point)))
        received = {meta: g for step in steps for meta, g in step.received.items()}
        return [received[each.autograd_meta] for each in (x, *world.parameters)]

    def later(make, use):
        """Made before the world moves, and used after."""
        try:
            made = make()
        except RuntimeError:
            return lambda: use(make())  # which refuses again
        return lambda: use(made)

    def capture():
        return mg.capture(checkpointed, leaf(example))

    found = {
        "eager": lambda: eager(plain),
        "checkpointed": lambda: eager(checkpointed),
        "stepped": stepped,
        "recorded program": later(capture, eager),
        "gradient ops": later(
            lambda: capture().with_gradients(["x", *world.parameters]),
            lambda program: program.run(leaf(point)).results[1],
        ),
    }
    compiled = mg.compile(lambda x: mg.grad(plain(x), [x, *world.parameters]))
    with contextlib.suppress(RuntimeError):
        compiled(leaf(example))
    found["compiled"] = lambda: compiled(leaf(point))
    world.move()
    return found


def agree_or_refuse(seeds, device):
    """How often each way gave an answer."""
    answers = collections.Counter()
    for seed in seeds:
        results = {}
        for name, way in ways(seed, device).items():
            try:
                results[name] = way()
            except RuntimeError as refusal:
                assert len(str(refusal)) > 80, "a refusal names the cause and the way out"
        answers.update(results.keys())
        for name, gradients in results.items() if "eager" in results else ():
            for got, right in zip(gradients, results["eager"], strict=True):
                try:
                    assert_close(got, right, atol=1e-10)
                except AssertionError as error:
                    raise AssertionError(f"{name} is wrong for seed {seed}") from error
    return answers


@pytest.mark.parametrize(
    "seeds", [range(30), pytest.param(range(30, 330), marks=pytest.mark.slow)], ids=str
)
def test_every_way_agrees_with_eager_mode_or_refuses(seeds, device):
    seeds = seeds if device == "cpu" else seeds[: len(seeds) // 6]
    answers = agree_or_refuse(seeds, device)
    assert len(answers) == 6 and min(answers.values()) > 0.5 * len(seeds), answers
