"""The text, checks and plots of lesson 14: does it scale?"""

import importlib.util
import math
import re
import timeit
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from itertools import pairwise, permutations
from pathlib import Path
from typing import Any

import numpy as np

import minigrad as mg
from minigrad import nn, optim

from .figures import BLUE, ORANGE, Figure, subplots
from .marking import Wrong, as_array, compare, exercise, explain
from .requirements import Function, advising, gradient_of, require_filled

SOUNDS = {
    "cow": "moo",
    "dog": "woof",
    "owl": "hoot",
    "duck": "quack",
    "sheep": "baa",
    "snake": "hiss",
}
VERBS = ["saw", "met", "found", "ate", "lost"]
THINGS = ["hat", "key", "boot", "pie", "map", "drum", "leaf", "sock"]
LENGTH = 36
ALPHABET = " .abcdefghijklmnopqrstuvwxyz"
LAYERS = ["query", "key", "value", "mix"]  # of a block's attention

softmax_forward = mg.softmax.forward  # the engine's own, which takes `xp` and arrays


def sentences() -> tuple[list[str], list[str]]:
    """Lines to train on, and lines to hold back. Each ends in a word that its animal decides."""
    lines = [
        f" {animal} {verb} a {thing} and said {sound}.".ljust(LENGTH)
        for animal, sound in SOUNDS.items()
        for verb in VERBS
        for thing in THINGS
    ]
    shuffled = [lines[i] for i in np.random.default_rng(0).permutation(len(lines))]
    return shuffled[40:], shuffled[:40]


def encode(lines: list[str], device: str) -> mg.Tensor:
    """One row for each line, holding each character's place in the alphabet."""
    return mg.tensor([[ALPHABET.index(c) for c in line] for line in lines], device=device)


def best_loss_from_one_character(lines: list[str]) -> float:
    """The lowest loss of any model that sees only the present character and its position."""
    pairs = Counter((i, a, b) for line in lines for i, (a, b) in enumerate(pairwise(line)))
    firsts = Counter((i, a) for line in lines for i, a in enumerate(line[:-1]))
    return -sum(n * math.log(n / firsts[i, a]) for (i, a, _), n in pairs.items()) / pairs.total()


def write(model: nn.Module, prompts: list[str], device: str, seed: int = 0) -> list[str]:
    """Finish each prompt, drawing one character at a time from the model's probabilities."""
    rng, lines = np.random.default_rng(seed), [f" {prompt}" for prompt in prompts]
    for done in range(min(map(len, lines)), LENGTH):
        with mg.no_grad():
            logits = model(encode([line[:done] for line in lines], device))[:, -1].numpy()
        # The largest of the logits plus Gumbel noise is a draw from their softmax.
        picks = (logits + rng.gumbel(size=logits.shape)).argmax(axis=-1)
        lines = [
            line if len(line) > done else line + ALPHABET[pick]
            for line, pick in zip(lines, picks, strict=True)
        ]
    return [line.strip() for line in lines]


def right_sounds(model: nn.Module, lines: list[str], device: str) -> int:
    """In how many lines the model's likeliest letter after "said " starts the right sound."""
    with mg.no_grad():
        guesses = model(encode(lines, device)[:, :-1]).numpy().argmax(axis=-1)
    starts = [line.index("said ") + len("said ") for line in lines]
    rows = zip(lines, guesses, starts, strict=True)
    return sum(ALPHABET[row[start - 1]] == line[start] for line, row, start in rows)


def lines_that_name_the_gpu(*folders: str) -> None:
    """Search the engine's files, comments included, for "cuda" and "cupy"."""
    root = Path(mg.__file__).parent
    paths = [path for folder in folders for path in sorted((root / folder).glob("*.py"))]
    lines = [(path, line) for path in paths for line in path.read_text("utf-8").splitlines()]
    found = Counter(path for path, line in lines if re.search("cuda|cupy", line, re.IGNORECASE))
    for path, count in found.most_common():
        print(f"{count:3} in {path.relative_to(root).as_posix()}")
    print(f"  0 in the other {len(paths) - len(found)} files")


def yours_or_ours(answer: Function, check: Function) -> Function:
    """The student's function if it passes its check, so that the lesson runs either way."""
    ours: Any = {check_attention: _attention, check_step: _step, check_export: _export}
    name = ours[check].__name__.lstrip("_")
    if check(answer).status != "right":
        print(f"Your {name} does not pass yet, so the solution stands in for it.")
    elif check is check_attention and _ops_in(answer, 3) > _ops_in(answer, 2):
        print("Your attention is right, but its loops would train slowly. The solution stands in.")
    else:
        print(f"Using your {name}.")
        return answer
    return ours[check]


def _ops_in(attention: Function, n: int) -> int:
    """How many nodes it records, on inputs with n along each axis."""
    q, k, v = (mg.ones((n, n, n, n), requires_grad=True).clone() for _ in range(3))
    result = attention(q, k, v, mg.tensor(np.tri(n, dtype=bool)))
    return len(list(mg.backward_steps(result.sum())))


def _scores(q: Any, k: Any) -> Any:
    return q @ k.swapaxes(-1, -2) / math.sqrt(q.shape[-1])


def _weights(scores: Any, allowed: Any, fill: float = -math.inf, axis: int = -1) -> Any:
    return mg.softmax(mg.where(allowed, scores, fill), axis=axis)


def _attention(q: Any, k: Any, v: Any, allowed: Any) -> Any:
    return _weights(_scores(q, k), allowed) @ v


def _attention_mistakes(q: Any, k: Any, v: Any, allowed: Any) -> dict[str, Any]:
    """Advice, and the result of a student who needs it."""
    length, size = q.shape[-2:]
    scores, root = _scores(q, k), math.sqrt(size)
    weigh = partial(_weights, scores=scores, allowed=allowed)  # each mistake changes one argument
    weights = weigh()
    wrong_weights = {
        "Divide the scores by the square root of the size.": weigh(scores=scores * root),
        "Divide by the square root of the size, not by the size.": weigh(scores=scores / root),
        "You divide by the root of the length. The size is the last axis.": (
            weigh(scores=scores * root / math.sqrt(length))
        ),
        "`.size` counts all the numbers in a tensor. The size here is its last axis.": (
            weigh(scores=scores * root / math.sqrt(q.size))
        ),
        "A reshape keeps the numbers in their order. Swap the last two axes of k.": (
            weigh(scores=q @ k.reshape(*k.shape[:2], size, length) / root)
        ),
        "Each position can see the future. Use `allowed`.": mg.softmax(scores),
        "A score of 0 still gets weight, since exp(0) is 1.": weigh(fill=0),
        "A hidden score must be minus infinity.": weigh(fill=math.inf),
        "`allowed` is true where a query may look. You hide just those.": weigh(allowed=~allowed),
        "Row i of `allowed` says where query i may look. You read column i.": (
            weigh(allowed=allowed.T)
        ),
        "Each query's weights must add up to 1: use the last axis.": weigh(axis=-2),
        "Rows are queries and columns are keys: q comes first.": weigh(scores=_scores(k, q)),
        "Mask before the softmax, or the weights do not add up to 1.": mg.softmax(scores) * allowed,
    }
    return {advice: each @ v for advice, each in wrong_weights.items()} | {
        "These are the weights. Use them to average the values.": weights,
        "The weights average the values, and you used the keys.": weights @ k,
        "An axis of length 1 must stay. Leave out squeeze.": (weights @ v).squeeze(),
    }


def _misfit(rng: np.random.Generator, attention: Function) -> str | None:
    """Advice for a clash of shapes. With all axes equal nothing clashes, and the values tell."""
    q, k, v = (mg.tensor(each) for each in rng.normal(size=(3, 3, 3, 3, 3)))
    allowed = mg.tensor(np.tri(3, dtype=bool))
    mistakes = {
        "On a stack of matrices, .T reverses all four axes. Swap only the last two.": (
            _attention(q, k.T.swapaxes(-1, -2), v, allowed)
        ),
        "To meet each query with each key, swap the last two axes of k.": (
            _attention(q, k.swapaxes(-1, -2), v, allowed)
        ),
        "A weighted average of the values is a matrix product, and * is not.": (
            _weights(_scores(q, k), allowed) * v
        ),
    }
    with suppress(ValueError, IndexError):
        got = as_array(attention(q.clone(), k.clone(), v.clone(), allowed))
        for advice, value in mistakes.items():
            if np.allclose(got, value.numpy()):
                return f"Two shapes did not fit. {advice}"
    return None


def _try_attention(rng: np.random.Generator, attention: Function, shape: list[int]) -> None:
    inputs = [mg.tensor(each, requires_grad=True) for each in rng.normal(size=(3, *shape))]
    (q, k, v), allowed = inputs, mg.tensor(np.tri(shape[2], dtype=bool))
    try:
        got = attention(q.clone(), k.clone(), v.clone(), allowed.clone())
    except (ValueError, IndexError) as error:
        problem = _misfit(rng, attention) or explain(error)
        raise Wrong(f"{problem}\nTried with q, k and v of shape {q.shape}.") from None
    expected, mistakes = _attention(q, k, v, allowed), _attention_mistakes(q, k, v, allowed)
    hint = f"Go through the scale, the mask and the softmax's axis. Here the size is {shape[-1]}."
    compare("the result", got, expected, mistakes=mistakes, hint=hint, atol=1e-6)

    cut = "The values are right, but the graph is cut. Leave out .data, .numpy() and .detach()."
    cotangent = rng.normal(size=expected.shape)
    wanted = mg.grad((expected * cotangent).sum(), inputs)
    for name, tensor, gradient in zip("qkv", inputs, wanted, strict=True):
        found = gradient_of(got, tensor, name, cotangent)
        compare(f"{name}.grad", found, gradient, hint=cut, atol=1e-6)


@exercise(
    "The values are right, and so are the gradients of q, k and v. You needed no new rule.",
    trials=2,
)
def check_attention(rng: np.random.Generator, attention: Function) -> None:
    shape = rng.choice([2, 3, 5, 6, 7], 4, replace=False).tolist()  # no axis can pass for another
    _try_attention(rng, attention, shape)
    _try_attention(rng, attention, [1, 4, 1, 8])  # as when a GPT begins to write


def _loss(model: nn.Module, inputs: Any, targets: Any) -> Any:
    logits = model(inputs)
    return mg.cross_entropy(logits.reshape(-1, logits.shape[-1]), targets.reshape(-1))


def _step(model: nn.Module, optimizer: Any, batch: Any) -> Any:
    loss = _loss(model, batch[:, :-1], batch[:, 1:])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss


class _Reader(nn.Module):
    """The smallest language model that looks back: a running sum of rows from a table."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.weight = nn.Parameter(mg.tensor(rng.normal(size=(len(ALPHABET), len(ALPHABET)))))

    def forward(self, tokens: Any) -> Any:
        require_filled(tokens)
        if np.ndim(tokens) != 2:
            raise Wrong(f"The model takes shape (lines, positions), not {np.shape(tokens)}.")
        return self.weight[tokens].cumsum(axis=1)


@exercise("The loss and the update are right, two steps in a row.")
def check_step(rng: np.random.Generator, step: Function) -> None:
    model, rate = _Reader(rng), rng.uniform(0.1, 0.9)
    optimizer, left_over = optim.SGD(model.parameters(), lr=rate), np.zeros(model.weight.shape)
    for _ in range(2):  # a gradient that was not cleared shows only in the second step
        batch = mg.tensor(rng.integers(len(ALPHABET), size=rng.integers([2, 7], [6, 13])))
        now, following = batch[:, :-1], batch[:, 1:]
        before, loss = model.weight.numpy(), _loss(model, now, following)
        move = rate * mg.grad(loss, [model.weight])[0].numpy()
        copying = "Each character is its own target, so the model would learn to copy"
        mistakes = {
            f"{copying}. Shift the targets.": _loss(model, now, now),
            f"{copying}. Shift by one.": _loss(model, batch, batch),
            "That predicts the previous character, not the next.": _loss(model, following, now),
            "That cuts off lines. The characters lie along the last axis.": (
                _loss(model, batch[:-1], batch[1:])
            ),
        }
        advice = f"There must be one target for each input. The batch has shape {batch.shape}."
        with advising(advice, ValueError):
            got = step(model, optimizer, batch.clone())
        hint = "Return the mean loss, before the update, of every next character, at any length."
        compare("the loss", got, loss, mistakes=mistakes, hint=hint)
        moves = {
            "Nothing moved. Does the optimizer step, and is there a gradient by then?": before,
            "The first step's gradient was used again. Clear it.": before - move - left_over,
        }
        hint = "Let the optimizer take one step, with this batch's gradient."
        compare("the new weight", model.weight, before - move, mistakes=moves, hint=hint)
        left_over = move


def _export(block: Any) -> dict[str, Any]:
    parts = [block.query, block.key, block.value]
    return {
        "self_attn.in_proj_weight": mg.concatenate([part.weight for part in parts]),
        "self_attn.in_proj_bias": mg.concatenate([part.bias for part in parts]),
        "self_attn.out_proj.weight": block.mix.weight,
        "self_attn.out_proj.bias": block.mix.bias,
    }


def _export_mistakes(block: Any, key: str) -> dict[str, Any]:
    """Advice, and what a student who needs it gives for this key."""
    kind = "weight" if key.endswith("weight") else "bias"
    arrays = {name: getattr(getattr(block, name), kind).numpy() for name in LAYERS}
    q, k, v, mix = arrays.values()
    transposed = "Both libraries keep a weight as (out, in), so nothing is transposed."
    if "out_proj" in key:
        return {transposed: mix.T}
    order = "You have the order {}, {}, {}. PyTorch's order is in the exercise."
    mistakes = {}
    for names in permutations(LAYERS[:3]):
        mistakes[order.format(*names)] = np.concatenate([arrays[name] for name in names])
    return mistakes | {
        transposed: np.concatenate([q.T, k.T, v.T]),
        "Join them along axis 0, one below another.": np.hstack([q, k, v]),
        "A stack or a list adds an axis. Join them end to end, as one array.": np.stack([q, k, v]),
    }


@exercise("All four hold the block's numbers, under PyTorch's names and in its layout.")
def check_export(rng: np.random.Generator, export: Function) -> None:
    block: Any = nn.Module()
    width = int(rng.integers(2, 9))
    for name in LAYERS:
        setattr(block, name, nn.Linear(width, width))
    block.norm1, block.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
    block.linear1, block.linear2 = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
    for parameter in block.to(np.float64).parameters():
        parameter.data = rng.normal(size=parameter.shape)
    expected, answer = _export(block), export(block)
    if not isinstance(answer, dict):
        raise Wrong("Return the dict. Is a `return` missing?")
    if missing := [key for key in expected if key not in answer]:
        raise Wrong(f"PyTorch looks for the key {missing[0]!r}, and your dict does not have it.")
    for key, value in expected.items():
        if isinstance(answer[key], nn.Module):
            raise Wrong(f"{key} is a layer. Give its weight or its bias.")
        hint = "It holds all three of query, key and value, joined end to end."
        if "out_proj" in key:
            hint = "PyTorch's out_proj is our `mix` layer."
        compare(key, answer[key], value, mistakes=_export_mistakes(block, key), hint=hint)


def for_pytorch(model: Any, export: Function) -> dict[str, Any]:
    """The model's weights, with each block's attention under the names that `export` gives."""
    ours = re.compile(rf"blocks\.\d+\.({'|'.join(LAYERS)})\.")
    weights = {key: value for key, value in model.state_dict().items() if not ours.match(key)}
    for i, block in enumerate(model.blocks):
        theirs = export(block)
        weights |= {f"blocks.{i}.{key}": as_array(theirs[key]) for key in _export(block)}
    return weights


def pytorch_is_installed() -> bool:
    return importlib.util.find_spec("torch") is not None


def print_differences(model: Any, batch: mg.Tensor, logits: Any, gradient: Any) -> None:
    """How far PyTorch's logits, and its gradient of the letters' table, are from the model's."""
    inputs, targets = batch[:, :-1], batch[:, 1:]
    (ours,) = mg.grad(_loss(model, inputs, targets), [model.letters.weight])
    pairs = {"logits": (model(inputs), logits), "gradient of letters.weight": (ours, gradient)}
    for name, (tensor, theirs) in pairs.items():
        size, gap = np.abs(theirs).max(), np.abs(tensor.numpy() - theirs).max()
        print(f"{name}: as large as {size:.2g}, and at most {gap:.1e} from PyTorch's")


def plot_attention(block: Any, seen: Any, line: str) -> Figure:
    """Each head's weights for one line. `seen` is the block's input."""
    length = seen.shape[1]
    with mg.no_grad():
        x = block.norm1(seen)
        q, k = block.split(block.query(x)), block.split(block.key(x))
        weights = mg.softmax(_scores(q, k)[0, :, -1]).numpy()  # the last position sees them all
    figure, axes = subplots((10, 2.1))
    image = axes.imshow(weights, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.set_xticks(range(length), list(line.replace(" ", "·")), family="monospace", size=13)
    axes.set_yticks(range(len(weights)), [f"head {i}" for i in range(len(weights))])
    axes.set_title("where the last position looks (· is a space)", size=10)
    figure.colorbar(image, label="weight")
    return figure


def plot_next(logits: mg.Tensor) -> Figure:
    """The probability of each next character."""
    figure, axes = subplots((10, 1.8))
    axes.bar(list(ALPHABET.replace(" ", "·")), mg.softmax(logits).numpy(), color=BLUE)
    axes.set(ylim=(0, 1), ylabel="probability")
    axes.set_title("what it expects next", size=10)
    return figure


def time_step(model: nn.Module, batch: mg.Tensor) -> float:
    """Milliseconds for one forward and backward pass: the best of three."""

    def both_passes() -> None:
        loss = _loss(model, batch[:, :-1], batch[:, 1:])
        loss.backward()
        loss.item()  # a GPU works through a queue, and reading a number waits for it

    return 1000 * min(timeit.repeat(both_passes, setup=model.zero_grad, repeat=3, number=1))


def plot_times(models: Mapping[int, nn.Module], batch: mg.Tensor) -> Figure:
    """Time each model on the batch, and plot that against its number of parameters."""
    sizes = np.array([sum(p.size for p in model.parameters()) for model in models.values()])
    times = np.array([time_step(model, batch) for model in models.values()])
    figure, axes = subplots((9, 3.4))
    axes.loglog(sizes, times, "o-", color=BLUE, label=f"measured just now, on {batch.device!r}")
    proportional = times[-1] * sizes / sizes[-1]
    axes.loglog(sizes, proportional, "--", color=ORANGE, label="if time were proportional to size")
    for width, size, taken in zip(models, sizes, times, strict=True):
        label = f"width {width}\n{taken:.1f} ms"
        axes.annotate(label, (size, taken), (0, 8), textcoords="offset points", ha="center", size=9)
    axes.margins(x=0.08, y=0.25)
    axes.set(xlabel="parameters", ylabel="ms for forward and backward")
    axes.legend(loc="lower right", frameon=False)
    return figure
