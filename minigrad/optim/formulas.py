"""The optimisers that step each weight by itself, by PyTorch's formulas."""

from __future__ import annotations

import math
from collections.abc import Callable

from ..autograd.changes import Change
from ..autograd.signature import checks_settings
from ..autograd.sparse import SparseRows
from ..core.devices import Array, module_of
from ..core.tensor import Tensor
from .optimizer import Arrays, Group, Optimizer, Params, require_below


class SGD(Optimizer):
    """Steps against the gradient, or with `momentum` against a running sum of gradients."""

    _kind = "SGD"

    @checks_settings
    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
    ) -> None:
        settings = {"lr": lr, "momentum": momentum, "dampening": dampening}
        super().__init__(params, {**settings, "weight_decay": weight_decay, "nesterov": nesterov})

    def _update(self, w: Array, g: Array, averages: Arrays, step: int, group: Group) -> Arrays:
        momentum, dampening = float(group["momentum"]), float(group["dampening"])
        if group["weight_decay"]:
            g = g + float(group["weight_decay"]) * w
        if momentum:
            velocity = averages[0] * momentum
            velocity += (1 - dampening) * g if dampening and step > 1 else g
            g, averages = g + momentum * velocity if group["nesterov"] else velocity, [velocity]
        new = g * -float(group["lr"])
        new += w
        return [new, *averages]

    def _pieces(self, parameter: Tensor, group: Group) -> list[Callable[[], Change]]:
        grad = parameter._meta.grad
        plain = not (group["momentum"] or group["weight_decay"] or parameter.dtype == "float16")
        if not (plain and isinstance(grad, SparseRows)):
            return super()._pieces(parameter, group)
        # The step is linear in the gradient, so repeated rows need no merging.
        step = SparseRows.unchecked(grad.rows, grad.values._data * -float(group["lr"]), grad.height)
        return [lambda: step.adder(parameter._data), lambda: parameter._meta.version.count_write]

    def _moves_every_row(self, group: Group) -> bool:
        return bool(group["momentum"])  # a row coasts on after it was last looked up

    def _average_names(self, group: Group) -> tuple[str, ...]:
        return ("momentum_buffer",) if group["momentum"] else ()

    def _check(self, group: Group) -> None:
        for name in ("lr", "momentum", "dampening", "weight_decay"):
            require_below(math.inf, name, group[name])
        if group["nesterov"] and (not group["momentum"] or group["dampening"]):
            raise ValueError("nesterov=True needs a momentum above 0, and no dampening.")


class Adam(Optimizer):
    """Steps by the gradient's running mean, over the root of its running mean square."""

    _kind = "Adam"

    @checks_settings
    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        settings = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, settings)

    def _update(self, w: Array, g: Array, averages: Arrays, step: int, group: Group) -> Arrays:
        xp, (beta1, beta2) = module_of(w), map(float, group["betas"])
        if group["weight_decay"]:
            w, g = self._decay(w, g, group)
        mean, square = averages[0] * beta1, averages[1] * beta2
        scratch = xp.empty_like(w)  # the one temporary
        mean += xp.multiply(g, 1 - beta1, out=scratch)
        xp.multiply(g, 1 - beta2, out=scratch)
        square += xp.multiply(scratch, g, out=scratch)

        # Both averages start at 0, so each is too small by a factor of 1 - beta**step.
        xp.sqrt(square, out=scratch)
        scratch /= math.sqrt(1 - beta2**step)
        scratch += group["eps"]
        xp.divide(mean, scratch, out=scratch)
        scratch *= float(group["lr"]) / (1 - beta1**step)
        return [xp.subtract(w, scratch, out=scratch), mean, square]

    def _decay(self, w: Array, g: Array, group: Group) -> tuple[Array, Array]:
        return w, g + float(group["weight_decay"]) * w

    def _average_names(self, group: Group) -> tuple[str, ...]:
        return ("exp_avg", "exp_avg_sq")

    def _check(self, group: Group) -> None:
        for name in ("lr", "eps", "weight_decay"):
            require_below(math.inf, name, group[name])
        if not isinstance(group["betas"], (tuple, list)) or len(group["betas"]) != 2:
            raise TypeError(f"betas must be two numbers, not {group['betas']!r}.")
        for beta in group["betas"]:
            require_below(1, "Each of betas", beta)


class AdamW(Adam):
    """Adam whose weight decay shrinks the weights directly, and stays out of the averages."""

    _kind = "AdamW"

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay)

    def _decay(self, w: Array, g: Array, group: Group) -> tuple[Array, Array]:
        return w * (1 - float(group["lr"]) * float(group["weight_decay"])), g


class RMSprop(Optimizer):
    """Steps by the gradient, over the root of its running mean square."""

    _kind = "RMSprop"

    @checks_settings
    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
    ) -> None:
        settings = {"lr": lr, "alpha": alpha, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, {**settings, "momentum": momentum, "centered": centered})

    def _update(self, w: Array, g: Array, averages: Arrays, step: int, group: Group) -> Arrays:
        xp, alpha = module_of(w), float(group["alpha"])
        if group["weight_decay"]:
            g = g + float(group["weight_decay"]) * w
        square = averages[0] * alpha + (1 - alpha) * g * g
        new = [square]
        if group["centered"]:  # the variance, which rounding could take below 0
            new.append(mean := averages[1] + (1 - alpha) * (g - averages[1]))
            square = xp.maximum(square - mean * mean, 0)
        g = g / (xp.sqrt(square) + float(group["eps"]))
        if group["momentum"]:
            new.append(g := averages[-1] * float(group["momentum"]) + g)
        return [w - float(group["lr"]) * g, *new]

    def _average_names(self, group: Group) -> tuple[str, ...]:
        extras = {"grad_avg": group["centered"], "momentum_buffer": group["momentum"]}
        return ("square_avg", *(name for name, wanted in extras.items() if wanted))

    def _check(self, group: Group) -> None:
        for name in ("lr", "eps", "weight_decay", "momentum"):
            require_below(math.inf, name, group[name])
        require_below(1, "alpha", group["alpha"])
