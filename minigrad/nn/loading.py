"""Copying a state dict into a model's tensors, all or nothing.

Every value is checked and converted before the first is written, so a load that fails leaves the
model as it was. PyTorch would leave it half loaded.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..autograd.changes import change_each
from ..autograd.modes import no_grad
from ..core.tensor import Tensor


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


def load_into(
    targets: dict[str, Tensor], state: Mapping[str, Any], strict: bool
) -> IncompatibleKeys:
    if not isinstance(state, Mapping):
        raise TypeError(
            f"load_state_dict takes a dict, not a {type(state).__name__}. Pass mg.load(path) or "
            "other.state_dict()."
        )
    problems = []
    ready: dict[int, tuple[str, Tensor]] = {}  # by the target's id: a tied one has several keys
    for key, target in targets.items():
        if key not in state:
            continue
        try:
            value = _converted(state[key], target)
        except (TypeError, ValueError, RuntimeError) as error:
            problems.append(f"{key!r}: {error}")
            continue
        first, earlier = ready.setdefault(id(target), (key, value))
        if first != key and not np.array_equal(earlier.numpy(), value.numpy(), equal_nan=True):
            problems.append(
                f"{first!r} and {key!r} are tied in the model, but their values differ."
            )

    missing = [k for k, target in targets.items() if k not in state and id(target) not in ready]
    unexpected = [key for key in state if key not in targets]
    if strict and missing:
        problems.append(f"Missing keys: {missing}. Pass strict=False to leave them as they are.")
    if strict and unexpected:
        problems.append(f"Unexpected keys: {unexpected}. Pass strict=False to ignore them.")
    if problems:
        raise RuntimeError(
            "\n  ".join(["The state dict does not fit. Nothing changed.", *problems])
        )
    no_grad().run(
        change_each, ready.values(), lambda pair: partial(targets[pair[0]].copy_, pair[1])
    )
    return IncompatibleKeys(missing, unexpected)


def _converted(value: Any, target: Tensor) -> Tensor:
    tensor = Tensor(value, dtype=target.dtype, device=target.device)
    if tensor.shape != target.shape:
        raise ValueError(f"it has shape {tensor.shape}, but the model's has {target.shape}.")
    return tensor
