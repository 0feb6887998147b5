"""Copying a state dict into a model's tensors, all or nothing.

Every value is checked and converted before the first is written, so a load that fails leaves the
model as it was. PyTorch would leave it half loaded.
"""

import warnings
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..autograd.changes import change_each
from ..autograd.convert import refuse_leaving_transform
from ..autograd.modes import no_grad
from ..core.tensor import Tensor

_REKEY = "Pass {%s: v for k, v in state.items()}."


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
        refuse_leaving_transform(state[key], "load_state_dict")
        try:
            value = Tensor(state[key], dtype=target.dtype, device=target.device)
            if value.shape != target.shape:
                raise ValueError(f"it has shape {value.shape}, but the model's has {target.shape}.")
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
    some_fit = len(unexpected) < len(state)
    advice = _renaming(missing, unexpected, state, some_fit)
    if strict and missing:
        lenient = " Pass strict=False to leave them as they are." * (some_fit and not advice)
        problems.append(f"Missing keys: {missing}.{lenient}")
    if strict and unexpected:
        lenient = " Pass strict=False to ignore them." * (not advice and (some_fit or not missing))
        problems.append(f"Unexpected keys: {unexpected}.{lenient}")
    if strict and advice:
        problems.append(advice)
    if not strict and missing and unexpected and not some_fit:
        warnings.warn(f"No key fits, so nothing was loaded. {advice}".strip(), stacklevel=3)
    if problems:
        raise RuntimeError(
            "\n  ".join(["The state dict does not fit. Nothing changed.", *problems])
        )
    no_grad().run(
        change_each, ready.values(), lambda pair: partial(targets[pair[0]].copy_, pair[1])
    )
    return IncompatibleKeys(missing, unexpected)


def _renaming(
    missing: list[str], unexpected: list[Any], state: Mapping[str, Any], some_fit: bool
) -> str:
    """How to make the keys fit, if they differ only by what the saved model was wrapped in."""
    ours, theirs = set(missing), {key for key in unexpected if isinstance(key, str)}
    for key in unexpected:
        if isinstance(state[key], Mapping) and ours & state[key].keys():
            return f"The weights are inside {key!r}. Pass state[{key!r}]."
    # One stray key that ends like a missing one is more likely to be another layer's.
    enough = len(ours) if some_fit else 1
    for fix, longer, shorter, whose in [
        ("k.removeprefix({!r})", theirs, ours, "saved keys have"),
        ("{!r} + k", ours, theirs, "model's keys have"),
    ]:
        prefixes = Counter(
            key[: n + 1]
            for key in sorted(longer)
            for n, letter in enumerate(key)
            if letter == "." and key[n + 1 :] in shorter
        )
        for prefix, count in prefixes.most_common(1):
            if count >= enough:
                return f"The {whose} the extra prefix {prefix!r}. " + _REKEY % fix.format(prefix)
    for prefix in ("_orig_mod.", "module."):  # from torch.compile or DataParallel, on a part
        if any(key.replace(prefix, "") in ours for key in theirs):
            fix = f"k.replace({prefix!r}, '')"
            return f"A part of the saved model has the extra prefix {prefix!r}. " + _REKEY % fix
    return ""
