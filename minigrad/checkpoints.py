"""Trading time for memory: forget a function's saved values, and run it again when they are read.

The function is recorded in the ordinary graph, and only its arrays are dropped. So there is no
nested backward pass, and closures, hooks and second derivatives work as ever. This is PyTorch's
checkpoint with use_reentrant=False.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from .autograd.modes import node_behind, switch
from .core.devices import Array, module_of, move
from .core.modes import DEFAULTS, Scope, add_setting, current
from .core.node import Node, Saved, clock
from .core.sites import line_at, user_site
from .core.tensor import Tensor, wrap
from .nested import leaves, rebuild
from .random import generator, rewound

add_setting("region", None)


def checkpoint(f: Callable[..., Any], *inputs: Any) -> Any:
    """`f(*inputs)`, keeping none of the values inside it until backward needs them.

    f then runs a second time, and must compute what it did the first time. minigrad's random
    functions repeat their numbers for it.
    """
    mode = current.mode
    if not mode.grad_enabled or mode.tracer is not None:
        return f(*inputs)
    region = Region(f, inputs)
    return region.run(inputs, current.mode.apply)


class Region:
    """One checkpointed call. It is told of each node that the call makes."""

    def __init__(self, f: Callable[..., Any], inputs: tuple[Any, ...]) -> None:
        self.f = f
        self.site = user_site()
        self.start = next(clock)
        self.random_state = generator().bit_generator.state
        # Tensors of our own, because a later write moves the user's to another place in the graph.
        own = [
            wrap(x._data, x.autograd_meta) if isinstance(x, Tensor) else x for x in leaves(inputs)
        ]
        self.inputs = rebuild(inputs, own)
        self.dropped: list[tuple[int, int, weakref.ref[Dropped]]] = []  # node number, position
        self.count = 0
        self.rerun: list[Node] | None = None

    def run(self, inputs: tuple[Any, ...], inner: Callable[..., Any]) -> Any:
        def apply(*call: Any) -> Any:
            result = inner(*call)
            # In nested checkpoints, a node belongs to the innermost.
            if current.mode.region is self and (node := node_behind(result)):
                self._made(node)
            return result

        scope = Scope(
            "checkpoint", getattr(self.f, "__name__", type(self.f).__name__), {"site": self.site}
        )
        return switch(apply=apply, scope=scope, region=self, grad_enabled=True).run(self.f, *inputs)

    def _made(self, node: Node) -> None:
        if self.rerun is not None:
            self.rerun.append(node)
            return
        for position, saved in node.saved.items():
            source = node.inputs[position].node if position >= 0 else None
            if source is None or source.sequence > self.start:  # older values live on anyway
                node.saved[position] = dropped = Dropped(saved, self)
                self.dropped.append((self.count, position, weakref.ref(dropped)))
        self.count += 1

    def recompute(self) -> None:
        for x in leaves(self.inputs):
            if isinstance(x, Tensor) and x._seen != x._meta.version.count:
                raise self._differs("An input has been changed in place since the first run.")
        nodes = self.rerun = []
        try:
            with rewound(self.random_state):
                self.run(self.inputs, DEFAULTS["apply"])
        finally:
            self.rerun = None
        for number, position, reference in self.dropped:
            dropped = reference()
            if dropped is not None and dropped.region is not None:
                twin = nodes[number].saved.get(position) if number < len(nodes) else None
                if twin is None or not twin.held or not dropped.matches(twin.data):
                    raise self._differs("It computed something else than on the first run.")
                dropped.array = twin.data

    def missing(self) -> list[Dropped]:
        """The values that a second run would bring back."""
        alive = (reference() for _, _, reference in self.dropped)
        return [each for each in alive if each is not None and each.region and not each.held]

    def _differs(self, cause: str) -> RuntimeError:
        return RuntimeError(
            f"checkpoint had to run its function again. {cause}\n  called at {line_at(self.site)}\n"
            "Nothing that it reads may change before backward: pass loop variables in as inputs, "
            "draw random numbers with mg.rand and its kin, and write to copies."
        )


class Dropped(Saved):
    """A saved value that is recomputed when it is read."""

    def __init__(self, saved: Saved, region: Region) -> None:
        self.version, self.count = saved.version, saved.count
        self.region: Region | None = region
        self.array: Array = None
        self.layout = (saved.data.shape, saved.data.dtype)
        self.fingerprint = _fingerprint(saved.data)

    @property
    def held(self) -> bool:
        return self.array is not None

    @property
    def data(self) -> Array:
        if self.array is None and self.region is not None:
            self.region.recompute()
        return self.array

    @data.setter
    def data(self, nothing: None) -> None:  # the node is being freed
        self.array = self.region = None

    def drop_again(self) -> None:
        self.array = None

    def matches(self, array: Array) -> bool:
        if (array.shape, array.dtype) != self.layout:
            return False
        first, second = move(self.fingerprint, "cpu"), move(_fingerprint(array), "cpu")
        # A GPU's sums may round differently from run to run.
        slack = 100 * np.finfo(array.dtype).eps if array.dtype == np.float32 else 1e-12
        typical = np.nan_to_num(first[0], posinf=0) / max(array.size, 1)
        return np.allclose(first, second, rtol=slack, atol=slack * typical, equal_nan=True)


def _fingerprint(array: Array) -> Array:
    """The sum of magnitudes, and some elements: enough to tell that a second run went otherwise."""
    xp, flat = module_of(array), array.reshape(-1)
    with np.errstate(all="ignore"):
        total = xp.abs(flat).sum(dtype=np.float64).reshape(1)
    return xp.concatenate([total, flat[:: len(flat) // 32 | 1].astype(np.float64)])
