"""A schedule changes an optimiser's learning rate each time that its `step` is called.

Call it after the optimiser's step, once for each batch or once for each epoch. You can also assign
to `optimizer.param_groups[0]["lr"]`.

As in PyTorch, all but `LambdaLR` work out the next rate from the one that the optimiser has now. So
two schedules can share an optimiser, and a rate that is set by hand carries on.
"""

from __future__ import annotations

import copy
import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ..core.modes import finish
from .optimizer import Optimizer, require_below, require_count

__all__ = [
    "CosineAnnealingLR",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "StepLR",
]


class LRScheduler:
    """Counts its steps in `last_epoch`. A subclass gives the rates, in `get_lr`."""

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        groups = _groups_of(optimizer)
        if not hasattr(last_epoch, "__index__") or last_epoch < -1:
            raise ValueError(f"last_epoch must be an integer of -1 or more, not {last_epoch!r}.")
        if last_epoch != -1 and not all("initial_lr" in group for group in groups):
            raise KeyError(
                "A schedule that starts at last_epoch needs the 'initial_lr' of an earlier one. "
                "Load the optimiser's state first, or leave last_epoch out."
            )
        self.optimizer, self.last_epoch, self._step_count = optimizer, last_epoch, 0
        self.base_lrs = [group.setdefault("initial_lr", group["lr"]) for group in groups]
        self._last_lr = self._rates()
        self.step()

    def get_lr(self) -> list[float]:
        """The rate of each group at `last_epoch`. It is for `step` to call."""
        raise NotImplementedError(f"{type(self).__name__} needs a method called get_lr.")

    def get_last_lr(self) -> list[float]:
        """The rate that this schedule last gave each group."""
        return list(self._last_lr)

    def step(self) -> None:
        """Set the next rates. Call it after the optimiser's step."""
        before, rates = dict(vars(self)), self._rates()
        if len(rates) != len(self.base_lrs):
            raise RuntimeError("A group was added after the schedule was made. Make a new one.")
        try:
            self.last_epoch, self._step_count = self.last_epoch + 1, self._step_count + 1
            self._last_lr = [float(rate) for rate in self.get_lr()]
            for rate in self._last_lr:
                if not math.isfinite(rate):
                    raise ValueError(f"The schedule gave a rate of {rate} at {self.last_epoch}.")
            self._set({}, self._last_lr)
        except BaseException:
            finish(lambda: self._set(before, rates))
            raise

    def state_dict(self) -> dict[str, Any]:
        """A copy of the settings, the count of steps, and the rates that the optimiser has now."""
        state = {name: value for name, value in vars(self).items() if name != "optimizer"}
        return {**copy.deepcopy(state), "kind": type(self).__name__, "rates": self._rates()}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from where `state_dict` was taken, or raise and change nothing.

        The optimiser gets the rates that it had then, so you can load the two in either order. To
        go on at another rate, assign it after both are loaded. The state of another kind of
        schedule is refused.
        """
        name = type(self).__name__
        if not isinstance(state_dict, Mapping) or state_dict.get("kind") != name:
            raise ValueError(f"This is not what the state_dict() of minigrad's {name} gives.")
        state = copy.deepcopy({key: value for key, value in state_dict.items() if key != "kind"})
        # Making this schedule set the rates, perhaps after the optimiser's own state was loaded.
        rates = state.pop("rates")
        if len(rates) != (count := len(self._rates())):
            raise ValueError(f"The saved schedule has {len(rates)} groups, and this has {count}.")
        finish(lambda: self._set(state, rates))

    def _rates(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def _times(self, factor: float) -> list[float]:
        return [rate * factor for rate in self._rates()]

    def _set(self, attributes: dict[str, Any], rates: list[float]) -> None:
        vars(self).update(attributes)
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            group["lr"] = rate


class StepLR(LRScheduler):
    """Multiplies the rate by `gamma` every `step_size` steps."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        require_count("step_size", step_size)
        require_below(math.inf, "gamma", gamma)
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        due = self._step_count > 1 and self.last_epoch % self.step_size == 0
        return self._times(self.gamma if due else 1)


class MultiStepLR(LRScheduler):
    """Multiplies the rate by `gamma` at each of the `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        if not isinstance(milestones, Iterable):
            raise TypeError(f"milestones must be a list of steps, not {milestones!r}.")
        self.milestones, self.gamma = list(milestones), gamma
        for milestone in self.milestones:
            require_below(math.inf, "Each of milestones", milestone)
        require_below(math.inf, "gamma", gamma)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        resumed = self._step_count == 1 and self.last_epoch > 0  # the optimiser has this rate
        return self._times(1 if resumed else self.gamma ** self.milestones.count(self.last_epoch))


class ExponentialLR(LRScheduler):
    """Multiplies the rate by `gamma` at every step."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        require_below(math.inf, "gamma", gamma)
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._times(self.gamma if self._step_count > 1 else 1)


class LinearLR(LRScheduler):
    """Scales the rate by a factor that goes in a straight line, for `total_iters` steps."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        require_below(math.inf, "start_factor", start_factor)
        require_below(math.inf, "end_factor", end_factor)
        require_below(math.inf, "total_iters", total_iters)
        if not start_factor or max(start_factor, end_factor) > 1:
            raise ValueError("start_factor must be above 0, and neither factor can be above 1.")
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self.last_epoch == 0:
            return self._times(self.start_factor)
        if self._step_count == 1 or self.last_epoch > self.total_iters:
            return self._rates()
        rise = self.end_factor - self.start_factor
        so_far = self.total_iters * self.start_factor + (self.last_epoch - 1) * rise
        return self._times(1 + rise / so_far)


class CosineAnnealingLR(LRScheduler):
    """Lowers the rate to `eta_min` along half a cosine, in `T_max` steps. Then it rises again."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        require_count("T_max", T_max)
        require_below(math.inf, "eta_min", eta_min)
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        epoch, floor = self.last_epoch, self.eta_min
        if self._step_count == 1:
            return self._rates()
        if (epoch - 1) % (2 * self.T_max) == self.T_max:  # no factor could lift it off the floor
            lift = 1 - math.cos(math.pi / self.T_max)
            pairs = zip(self._rates(), self.base_lrs, strict=True)
            return [rate + (base - floor) * lift / 2 for rate, base in pairs]
        now, before = (1 + math.cos(math.pi * n / self.T_max) for n in (epoch, epoch - 1))
        return [now / before * (rate - floor) + floor for rate in self._rates()]


class LambdaLR(LRScheduler):
    """Sets the rate to the first one times `lr_lambda(steps)`. Each group may have a function."""

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        count = len(_groups_of(optimizer))
        functions: Any = lr_lambda if isinstance(lr_lambda, (list, tuple)) else [lr_lambda] * count
        if len(functions) != count or not all(map(callable, functions)):
            raise ValueError(f"lr_lambda must be a function, or a list of {count}: one per group.")
        self.lr_lambdas = list(functions)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        pairs = zip(self.base_lrs, self.lr_lambdas, strict=True)
        return [base * function(self.last_epoch) for base, function in pairs]

    def state_dict(self) -> dict[str, Any]:
        """A file holds no code, so this has no functions, only a callable object's attributes.

        Make the schedule with the same functions before you load it.
        """
        bare = copy.copy(self)
        bare.lr_lambdas = [_attributes_of(function) for function in self.lr_lambdas]
        return LRScheduler.state_dict(bare)

    def _set(self, attributes: dict[str, Any], rates: list[float]) -> None:
        functions = self.lr_lambdas
        for function, saved in zip(functions, attributes.get("lr_lambdas", ()), strict=False):
            if isinstance(saved, dict):
                _attributes_of(function).update(saved)
        super()._set({**attributes, "lr_lambdas": functions}, rates)


def _attributes_of(function: Any) -> dict[str, Any]:
    return {} if inspect.isroutine(function) else getattr(function, "__dict__", {})


def _groups_of(optimizer: Optimizer) -> list[dict[str, Any]]:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"A schedule takes an optimiser first, not a {type(optimizer).__name__}.")
    return optimizer.param_groups
