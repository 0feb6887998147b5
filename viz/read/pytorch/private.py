"""All that these pictures need of PyTorch's private names. No other file uses one.

A node is a `grad_fn`. Its public side is only its name, its edges, its hooks and its `metadata`.

Any release may drop a private name, so each is tried once. Pictures then leave out the detail that
needs it, and say so. Only the shapes of results are more than a detail.
"""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace
from typing import Any, TypeAlias

import torch
from torch.autograd.function import BackwardCFunction

TorchNode: TypeAlias = Any

RAW, UNPACKED = "_raw_saved_", "_saved_"
LOST: list[str] = []  # what this PyTorch does not tell us, as sentences


def _has(detail: str, test: Callable[[Any], Any]) -> bool:
    """Try a name on a new leaf. A new thread is in none of the user's modes, such as no_grad."""
    with ThreadPoolExecutor(1) as thread, suppress(Exception):
        if thread.submit(lambda: test(torch.ones(2, device="cpu", requires_grad=True))).result():
            return True
    LOST.extend([f"PyTorch {torch.__version__} hides {detail}."] * bool(detail))
    return False


def _shows_shapes(x: Any) -> bool:
    node = (-x).grad_fn
    return [tuple(each.shape) for each in node._input_metadata] == [(2,)]


def _shows_saved(x: Any) -> bool:
    node = x.softmax(0).grad_fn
    return node._raw_saved_result.unpack_hook is None and node._saved_result.shape == (2,)


def _shows_settings(x: Any) -> bool:
    node = x.softmax(0).grad_fn
    return node._saved_dim == 0 and bool(node._raw_saved_result)  # which tells a tensor from them


HAS_SHAPES = _has("the shapes of results", _shows_shapes)
HAS_ORDER = _has(
    "the order of the forward pass, and so the borders of modules",
    lambda x: (-x).grad_fn._sequence_nr() < (-x).grad_fn._sequence_nr(),
)
CAN_REMEMBER = _has(
    "which call made a node, so viz.remember() adds nothing",
    lambda x: torch._C._autograd._get_sequence_nr() == (-x).grad_fn._sequence_nr(),
)
HAS_SAVED = _has("the tensors that a node saved, and so the memory that it frees", _shows_saved)
HAS_SETTINGS = _has("the settings of a node, and so its rule", _shows_settings)
HAS_WRITES = _has("which tensors were changed in place", lambda x: x.detach().neg_()._version == 1)
HAS_BASES = _has("the values after a write to a view", lambda x: x[0]._base is x)
HAS_HOOKS = _has("", lambda x: x.register_hook(print).id in x._backward_hooks)
CAN_HIDE = _has("", lambda x: torch._C.DisableTorchFunction())


@dataclass
class SavedTensor:
    """Its `state` is "held", "freed", "overwritten", or "packed" by a hook, as by a checkpoint."""

    name: str
    state: str
    tensor: Any = None  # if it is held
    versions: tuple[int, int] = (0, 0)  # its count of writes when it was saved, and now


def sequence(node: TorchNode) -> int:
    """Of two nodes that are ready, PyTorch runs the one with the larger number first."""
    return node._sequence_nr() if HAS_ORDER else 0


def next_sequence() -> int:
    """The number that the next node made in this thread will get. Ask `CAN_REMEMBER` first."""
    return torch._C._autograd._get_sequence_nr()


def results_of(node: TorchNode) -> tuple[Any, ...]:
    """The `shape`, `dtype` and `device` of each result. They are the backward pass's inputs."""
    if not HAS_SHAPES:
        raise RuntimeError(
            f"PyTorch {torch.__version__} hides the shapes of results, and no box can be drawn "
            "without its shape. Install a newer minigrad, or PyTorch 2.14."
        )
    return node._input_metadata


def writes(tensor: Any) -> int:
    """How often its memory is known to have been changed in place."""
    return tensor._version if HAS_WRITES and not tensor.is_inference() else 0


def is_unchanged(tensor: Any, writes_then: int) -> bool:
    """False if we cannot tell, so that a later value is never shown as an earlier one."""
    return HAS_WRITES and writes(tensor) == writes_then


def base_of(tensor: Any) -> Any:
    """The tensor that it is a view of, or None."""
    return tensor._base if HAS_BASES else None


def function_of(node: TorchNode) -> Any:
    """The `torch.autograd.Function` whose node this is, or None. At worst, only its name."""
    if not isinstance(node, BackwardCFunction):
        return None
    try:
        return node._forward_cls
    except AttributeError:
        name = node.name().removesuffix("Backward")
        return SimpleNamespace(__name__=name, forward=None, backward=None)


def leaf_of(node: TorchNode) -> Any:
    """The tensor whose `.grad` it fills, if it is that kind of node."""
    return node.variable if node.name() == "torch::autograd::AccumulateGrad" else None


def hooks_of(tensor: Any) -> dict[int, Any]:
    """The dict in which `register_hook` keeps them."""
    return (HAS_HOOKS and tensor._backward_hooks) or {}


def unobserved() -> AbstractContextManager[Any]:
    """Within this, no mode and no subclass of Tensor sees what we do with a tensor."""
    return torch._C.DisableTorchFunction() if CAN_HIDE else nullcontext()


@cache
def _saved_names(kind: Any) -> tuple[list[str], list[str]]:
    """Those of a node's tensors, and those of its settings."""
    tensors = [name.removeprefix(RAW) for name in dir(kind) if name.startswith(RAW)]
    others = [name.removeprefix(UNPACKED) for name in dir(kind) if name.startswith(UNPACKED)]
    settings = [name for name in others if name not in tensors]
    return tensors if HAS_SAVED else [], settings if HAS_SETTINGS else []


def saved_tensors(node: TorchNode) -> Iterator[SavedTensor]:
    """One that a hook has packed is left packed, since a checkpoint would run its code again."""
    for name in _saved_names(node.__class__)[0]:
        try:
            raw = getattr(node, RAW + name)
            is_list = type(raw) is tuple
            if any(each.unpack_hook for each in (raw if is_list else [raw])):
                yield SavedTensor(name, "packed")
                continue
            value = node.saved_tensors if function_of(node) else getattr(node, UNPACKED + name)
        except RuntimeError as error:
            if found := re.search(r"at version (\d+); expected version (\d+)", str(error)):
                yield SavedTensor(name, "overwritten", None, (int(found[2]), int(found[1])))
            elif "freed" in str(error):
                yield SavedTensor(name, "freed")
            else:
                raise
            continue
        items = {f"{name}[{i}]": x for i, x in enumerate(value)} if is_list else {name: value}
        for label, tensor in items.items():
            if tensor is not None:
                yield SavedTensor(label, "held", tensor, (writes(tensor), writes(tensor)))


def saved_settings(node: TorchNode) -> dict[str, Any]:
    names = _saved_names(node.__class__)[1]
    return {name: _signed(getattr(node, UNPACKED + name)) for name in names}


def _signed(setting: Any) -> Any:
    """PyTorch hands `dim=-1` back as 2**64 - 1."""
    if type(setting) is tuple:
        return tuple(map(_signed, setting))
    return setting - 2**64 if type(setting) is int and setting >= 2**63 else setting
