"""The data, checks and plots of lesson 13: why does my network not learn?"""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from IPython.display import DisplayHandle, Markdown

import minigrad as mg
from minigrad import nn, optim, viz

from .figures import BLUE, ORANGE, Axes, Figure, subplots
from .marking import Wrong, compare, exercise
from .requirements import Function, advising, objecting, require_tensor
from .widgets import outputs_of

REACH, SIDE = 2.3, 48  # the plotted square: half its width, and its pixels
TARGET, STEPS, DEPTH = 0.05, 300, 12

Still = tuple[list[float], Any]  # the losses so far, and the model's answer across the square


def spirals(device: str, seed: int = 0) -> tuple[mg.Tensor, mg.Tensor]:
    """200 points on two arms, shape (200, 2), and their labels of 1 or -1, shape (200, 1)."""
    along, labels = np.tile(np.linspace(0.15, 1, 100), 2), np.repeat([1.0, -1.0], 100)[:, None]
    points = 2 * labels * np.stack([along * np.cos(8 * along), along * np.sin(8 * along)], axis=1)
    points += np.random.default_rng(seed).normal(0, 0.05, points.shape)
    x, y = (mg.tensor(each, dtype=np.float32, device=device) for each in (points, labels))
    return x, y


def _layers(model: nn.Module) -> list[Any]:
    return [module for module in model.modules() if isinstance(module, nn.Linear)]


def gradient_sizes(model: nn.Module, x: mg.Tensor, y: mg.Tensor) -> list[float]:
    """The norm of each layer's weight gradient, from the input's end. It sets no `.grad`."""
    with np.errstate(all="ignore"):
        gradients = mg.grad(((model(x) - y) ** 2).mean(), [each.weight for each in _layers(model)])
    return [float(np.linalg.norm(g.numpy().astype(np.float64))) for g in gradients]


def film(model: nn.Module, training: Iterable[float], x: mg.Tensor, every: int) -> Iterable[Still]:
    """Run the training, and look at the model after every so many steps."""
    side = np.linspace(-REACH, REACH, SIDE)
    grid = np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)
    square, losses = mg.tensor(grid, dtype=np.float32, device=x.device), []
    with np.errstate(all="ignore"):  # an exploding network overflows, which is the lesson
        for step, loss in enumerate(training, start=1):
            losses.append(loss)
            if step % every == 0:
                with mg.no_grad():
                    answers = model(square).numpy().reshape(SIDE, SIDE)
                yield losses.copy(), answers


def watch(model: nn.Module, training: Iterable[float], x: mg.Tensor, y: mg.Tensor) -> None:
    """Run the training, and redraw one picture as it goes."""
    sizes = gradient_sizes(model, x, y)
    handle: Any = DisplayHandle()  # type: ignore[no-untyped-call]
    # Only twice, since a picture costs as much as a hundred steps.
    for count, frame in enumerate(film(model, training, x, every=STEPS // 2)):
        data, metadata = outputs_of(plot_run(frame, sizes, x, y))
        (handle.update if count else handle.display)(data, metadata=metadata, raw=True)


@contextmanager
def carrying_on() -> Iterator[None]:
    """Report an error in the student's code without raising it, so that Run All goes on."""
    try:
        yield
    except Exception as error:
        print(f"This cell stopped at {type(error).__name__}: {error}")
        print("Follow the advice under the exercise above, then run both cells again.")


def plot_run(frame: Still, sizes: list[float], x: mg.Tensor, y: mg.Tensor) -> Figure:
    """The decision boundary, the loss so far, and the gradient that each layer started with."""
    losses, answers = frame
    figure, (plane, curve, depth) = subplots((10.5, 3.2), 1, 3, layout=None, width_ratios=[4, 5, 5])
    figure.subplots_adjust(left=0.01, right=0.99, bottom=0.16, top=0.9, wspace=0.28)
    _draw_boundary(plane, answers, x, y)
    plane.set_title(f"its answers after {len(losses)} steps", size=10)

    curve.plot(np.arange(1, len(losses) + 1), np.minimum(losses, 2), color=BLUE)
    curve.axhline(1, color="grey", linestyle=":")
    curve.set(xlabel="step", ylabel="loss", xlim=(0, STEPS), ylim=(-0.05, 1.6))
    curve.set_title(f"loss {losses[-1]:.3f}  (dotted: always answering 0)", size=10)

    powers = np.log10(np.clip(sizes, 1e-14, 1e10))
    depth.plot(np.arange(1, len(sizes) + 1), powers, "o-", color=ORANGE)
    ticks = range(-12, 9, 4)
    depth.set_yticks(ticks, [f"$10^{{{tick}}}$" for tick in ticks])
    depth.set(xlabel="layer (1 is next to the input)", ylabel="gradient norm", ylim=(-14.5, 10.5))
    depth.locator_params(axis="x", integer=True)
    depth.grid(axis="y", alpha=0.25)
    depth.set_title(f"at the start: first {sizes[0]:.0e}, last {sizes[-1]:.0e}", size=10)
    return figure


def in_brief(findings: Iterable[Any]) -> Any:
    """The doctor's findings, without their picture."""
    lines = [f"**The doctor: {each.kind}.** {each.seen} {each.fix}" for each in findings]
    text = "\n\n".join(lines) or "**The doctor** finds none of the faults that it looks for."
    return Markdown(text)  # type: ignore[no-untyped-call]


def _draw_boundary(axes: Axes, answers: Any, x: mg.Tensor, y: mg.Tensor) -> None:
    colours: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -1.5, "vmax": 1.5}
    extent = (-REACH, REACH, -REACH, REACH)
    axes.imshow(answers, extent=extent, origin="lower", alpha=0.6, **colours)
    if answers.min() < -0.01 and answers.max() > 0.01:  # otherwise there is no boundary to speak of
        axes.contour(answers, levels=[0], extent=extent, colors="k", linewidths=1)
    across, up = x.numpy().T
    axes.scatter(across, up, c=y.numpy().ravel(), s=12, **colours)
    axes.set(xticks=[], yticks=[])


@exercise("That is He initialisation: each ReLU layer passes on as much as it was given.")
def check_spread(rng: np.random.Generator, spread: Function) -> None:
    inputs = int(rng.integers(40, 500))
    right = math.sqrt(2 / inputs)
    mistakes = {
        "That is the variance. Take its square root.": 2 / inputs,
        "That would do with no activation. ReLU drops half: make up for it.": inputs**-0.5,
        "That halves it once more. The weights must make up for ReLU's half.": right / 2,
        "The 2 belongs inside the square root.": 2 * inputs**-0.5,
        "The number of inputs belongs inside the square root.": 2**0.5 / inputs,
        "That is upside down: with more inputs, each weight must be smaller.": 1 / right,
        "That is the gain. Which standard deviation gives that gain?": 2**0.5,
        "That suits 16 inputs. It must work for any number of inputs.": math.sqrt(2 / 16),
        "Nearly: 1.4 is rounded too far. Let Python take the root.": 1.4 * inputs**-0.5,
    }
    hint = "Multiply the weights' factor by ReLU's. For which s is the product 1?"
    name, given = "the standard deviation", {"inputs": inputs}
    compare(name, spread(inputs), right, given=given, mistakes=mistakes, hint=hint, rtol=0.004)


def small_model(device: str, width: int = 16) -> nn.Module:
    """A healthy network in two parts, `body` and `head`."""
    model: Any = nn.Module()
    model.body = nn.Sequential(nn.Linear(2, width), nn.Tanh())
    model.head = nn.Linear(width, 1)
    return model.to(device)


def examine(get_loss: Function, device: str, model: nn.Module | None = None) -> Any:
    """Take two steps with the student's code, and ask the doctor about the third.

    The doctor points at the line that made a parameter, so a notebook makes `model` in a cell.
    """
    mg.manual_seed(0)
    model = small_model(device) if model is None else model.to(device)
    x, y = spirals(device)
    optimizer = optim.SGD(model.parameters(), lr=0.05)
    with carrying_on():
        for _ in range(2):
            get_loss(model, optimizer, x, y.ravel()).backward()
            optimizer.step()
        return viz.diagnose(get_loss(model, optimizer, x, y.ravel()), model)


def _check_loss(loss: Any, answers: mg.Tensor, labels: mg.Tensor) -> None:
    if require_tensor(loss).size != 1:
        raise Wrong(f"The loss has shape {loss.shape}, but it must be one number: the mean.")
    squares, table = (answers.ravel() - labels) ** 2, (answers - labels) ** 2
    mistakes = {
        "That compares every answer with every label. Look at their shapes.": table.mean(),
        "That is the sum of the squared errors. The loss is their mean.": squares.sum(),
    }
    hint = "The loss is the mean squared difference between each answer and its own label."
    compare("the loss", loss.reshape(()), squares.mean(), mistakes=mistakes, hint=hint)


@exercise("All three are repaired: every parameter gets the right gradient, two steps in a row.")
def check_repairs(rng: np.random.Generator, get_loss: Function) -> None:
    model: Any = small_model("cpu", width=int(rng.integers(3, 20))).to(np.float64)
    parameters = list(model.parameters())
    for parameter in parameters:
        parameter.data = rng.normal(size=parameter.shape)
    optimizer = optim.SGD(parameters, lr=0.05)
    for second in (False, True):
        n = int(rng.integers(4, 12))
        x = mg.tensor(rng.normal(size=(n, 2)))
        labels = mg.tensor(rng.permutation(np.resize([1.0, -1.0], n)))
        answers, before = model.head(model.body(x)), [each.numpy() for each in parameters]
        gradients = mg.grad(((answers.ravel() - labels) ** 2).mean(), parameters)
        advice = f"It must work for any number of points. Here x has shape {x.shape}."
        with advising(advice, ValueError):
            loss = get_loss(model, optimizer, x.clone(), labels.clone())
        moved = any((p.numpy() != old).any() for p, old in zip(parameters, before, strict=True))
        early = not second and any(p.grad is not None and p.grad.numpy().any() for p in parameters)
        if moved or early:
            raise Wrong("The loop calls backward() and optimizer.step() itself. Leave them out.")
        _check_loss(loss, answers, labels)
        if loss.requires_grad:
            loss.backward()
        for (name, parameter), gradient in zip(model.named_parameters(), gradients, strict=True):
            if parameter.grad is None:
                raise Wrong(f"The loss is right, but {name} gets no gradient. The graph is cut.")
            stale = "The first step was right, but its gradient is still there in the second."
            cut = "The loss is right, but part of its graph is cut."
            compare(f"{name}.grad", parameter.grad, gradient, hint=stale if second else cut)
        optimizer.step()


def _designed(design: Function) -> tuple[nn.Module, Any]:
    advice = "`build` makes each activation itself. Give it the class, without the brackets."
    with advising({"forward()": advice}, TypeError):
        answer = design()
    match answer:
        case (nn.Module() as model, optim.Optimizer() as optimizer):
            if len(_layers(model)) <= DEPTH:
                raise Wrong(f"Keep at least {DEPTH} hidden layers: the depth is the challenge.")
            trained = {id(p) for group in optimizer.param_groups for p in group["params"]}
            if trained.isdisjoint(map(id, model.parameters())):
                raise Wrong("The optimizer was given the parameters of another model.")
            return model, optimizer
    raise Wrong("Return two things: the model, and then its optimizer.")


def _check_training(model: nn.Module, optimizer: Any, x: mg.Tensor, y: mg.Tensor) -> None:
    if (shape := model(x).shape) != y.shape:
        raise Wrong(f"The answers have shape {shape}, but the labels have shape {y.shape}.")
    with objecting("A Linear layer gets no gradient. Each must lead to the answer.", RuntimeError):
        first, best = gradient_sizes(model, x, y)[0], math.inf
    for step in range(STEPS):
        optimizer.zero_grad()
        loss = ((model(x) - y) ** 2).mean()
        if not math.isfinite(value := loss.item()):
            break
        if (best := min(best, value)) < TARGET:
            if step == 0:
                raise Wrong("This model is trained already. Build a new one inside `design`.")
            return
        loss.backward()
        optimizer.step()
    problem = f"The best loss in {STEPS} steps was {best:.3g}, and the target is {TARGET}."
    advice = "A gradient does arrive. Try another learning rate, or another optimizer."
    if not math.isfinite(value):
        problem, advice = f"The loss blew up to {value}.", "Try a lower learning rate."
    if first < 1e-4:
        advice = "That gradient has vanished. Change the activation, or raise the gain."
    elif not first < 1e3:
        advice = "That gradient has exploded. Lower the gain."
    raise Wrong(f"{problem}\nThe first layer's gradient began at {first:.0e}. {advice}")


@exercise(
    f"It got below {TARGET} five times out of five, each on new spirals.", trials=1, seconds=60
)
def check_target(rng: np.random.Generator, design: Function) -> None:
    for passed, seed in enumerate(rng.integers(2**31, size=5).tolist()):
        mg.manual_seed(seed)
        model, optimizer = _designed(design)
        with objecting(f"It failed on try {passed + 1} of 5. " + "{error}", Wrong):
            _check_training(model, optimizer, *spirals(_layers(model)[0].weight.device, seed))
