"""Trading time for memory: forget a function's saved values, and run it again when they are read.

The function is recorded in the ordinary graph, and only its arrays are dropped. So there is no
nested backward pass, and closures, hooks and second derivatives work as ever. This is PyTorch's
checkpoint with use_reentrant=False.
"""

from __future__ import annotations

import weakref
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .autograd.changes import Change, Journal, change_each, changing
from .autograd.modes import node_behind, switch
from .core.backward import run_to_the_end
from .core.devices import Array, device_of, is_array, module_of, move
from .core.dispatch import apply
from .core.loop import BackwardPass
from .core.meta import AutogradMeta
from .core.modes import Scope, current
from .core.node import Node, Saved, Version, clock
from .core.sites import line_at, user_site
from .core.tensor import Tensor, wrap
from .nested import as_tuple, leaves, mapped
from .random import rewound, stream_state


def checkpoint(f: Callable[..., Any], *inputs: Any) -> Any:
    """`f(*inputs)`, keeping none of the values inside it until backward needs them.

    f then runs a second time, and must compute what it did the first time. Closures, hooks and
    higher derivatives work as usual. NumPy arrays among the inputs are copied, so you may reuse
    them.

    The second run leaves no trace in tensors, tensor arrays or a module's attributes, so
    BatchNorm's running averages move once. Python's other side effects, such as a `print`, happen
    twice. minigrad's random functions repeat their numbers and leave the stream as it was, unless
    another thread is drawing from it.

    If something that f closes over has changed, and a saved value comes out differently, the pass
    is refused. The values are compared by a checksum of their bits. A GPU or a BLAS may round
    differently from run to run, so a difference at the level of rounding is accepted when both runs
    did the same ops on the same operands.
    """
    mode = current.mode
    if not mode.grad_enabled or mode.tracer is not None or mode.tangents:
        return f(*inputs)
    return Region(f, inputs).run_first(inputs)


class Run(Journal):
    """One run of a checkpointed function. It wraps the forward seam to take notes."""

    def __init__(self, scope: Scope, inner: Any, on_saving: Callable[[Node], None]) -> None:
        super().__init__(scope)
        self.story: list[Any] = []  # each op, and what it read that no op of this run had made
        self.outside: set[Version] = set()  # the memory of the tensors among those
        self._seam: Any = inner, on_saving, set[Version]()

    def call(self, f: Callable[..., Any], inputs: Sequence[Any], **changes: Any) -> Any:
        changes.update(apply=self._apply, scope=self.scope, journal=self, grad_enabled=True)
        try:
            return switch(**changes).run(f, *inputs)
        finally:
            self._seam = None

    def _apply(self, op: Any, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
        inner, on_saving, made = self._seam
        if current.mode.journal is None:  # a view is being rebuilt, which one run alone may need
            return inner(op, operands, settings)
        self.story.append([op, *map(self._told, [*operands, *settings.values()])])
        result = inner(op, operands, settings)
        for output in as_tuple(result):
            if output._view is None:
                output._meta.version.scope = current.mode.scope
                made.add(output._meta.version)
        node = node_behind(result)
        if node and node.saved and current.mode.journal is self:  # or else an inner one's
            on_saving(node)
        return result

    def _told(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            version = value._meta.version
            if not self.covers(version.scope):
                self.outside.add(version)
                return version
            return None if version in self._seam[2] else Fingerprint(value._data)
        if isinstance(value, (list, tuple, dict)):
            return list(map(self._told, leaves(value)))
        return Fingerprint(value) if is_array(value) else value


class Region:
    """One checkpointed call."""

    def __init__(self, f: Callable[..., Any], inputs: tuple[Any, ...]) -> None:
        self.f = f
        self.site = user_site()
        self.start = next(clock)
        self.random_state = stream_state()
        self.inputs = _own(inputs, lambda x: x.autograd_meta)
        self.counts: dict[Version, int] = {}  # of the inputs' memory, as the first run left it
        self.read: dict[Version, int] = {}  # and of all that it read from outside
        self.dropped: list[tuple[int, int, weakref.ref[Dropped]]] = []  # node number, position
        self.count = 0  # of the nodes that saved something

    def _scope(self) -> Scope:
        name = getattr(self.f, "__name__", type(self.f).__name__)
        return Scope("checkpoint", name, {"site": self.site})

    def run_first(self, inputs: tuple[Any, ...]) -> Any:
        self.first = Run(self._scope(), current.mode.apply, self._drop)
        result = self.first.call(self.f, inputs)
        versions = [x._meta.version for x in leaves(self.inputs) if isinstance(x, Tensor)]
        self.counts = {version: version.count for version in versions}
        self.read = {version: version.count for version in self.first.outside}
        return result

    def _drop(self, node: Node) -> None:
        for position, saved in node.saved.items():
            source = node.inputs[position].node if position >= 0 else None
            if source is None or source.sequence > self.start:  # older values live on anyway
                node.saved[position] = dropped = Dropped(saved, self)
                self.dropped.append((self.count, position, weakref.ref(dropped)))
        self.count += 1

    def recompute(self) -> None:
        if _written(self.counts):
            raise self._differs("An input has been changed in place since the first run.")
        nodes: list[Node] = []
        first, second = self.first, Run(self._scope(), apply, nodes.append)
        second.outer = None
        # Put back what the first run changed outside itself, run, and return to the present.
        present = [snapshot() for snapshot, _ in first.entries]
        try:
            _make(first.undoing())
            with rewound(self.random_state):
                inputs = _own(self.inputs, lambda x: x._meta)
                second.call(self.f, inputs, run_pass=_pass_in_second_run, tracer=None)
        finally:
            _make(second.undoing() + present)

        for number, position, reference in self.dropped:
            dropped = reference()
            if dropped is not None and dropped.region is not None:
                twin = nodes[number].saved.get(position) if number < len(nodes) else None
                if twin is None or not self._same(dropped.fingerprint, twin.data, second):
                    raise self._differs("It computed something else than on the first run.")
                dropped.array = twin.data

    def _same(self, before: Fingerprint, array: Array, second: Run) -> bool:
        now = Fingerprint(array)
        # A GPU, or a BLAS, may round differently each time. That excuses a difference only if
        # the two runs did the same ops on the same things.
        told = zip(self.first.story, second.story, strict=False)
        return now == before or (
            now.is_close(before) and not _written(self.read) and all(a == b for a, b in told)
        )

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
        self.fingerprint = Fingerprint(saved.data)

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


def _own(inputs: tuple[Any, ...], meta_of: Callable[[Tensor], AutogradMeta]) -> tuple[Any, ...]:
    """Stand-ins: a write moves a tensor in the graph, and no counter sees a write to an array."""

    def own(x: Any) -> Any:
        if isinstance(x, Tensor):
            return wrap(x._data, meta_of(x))
        return x.copy() if is_array(x) else x

    return mapped(own, inputs)


def _written(counts: dict[Version, int]) -> bool:
    return any(version.count != count for version, count in counts.items())


def _make(changes: list[Change]) -> None:
    change_each(changes, lambda change: change)


def _grad_now(meta: AutogradMeta) -> Change:
    return partial(setattr, meta, "grad", meta.grad)


def _pass_in_second_run(backward_pass: BackwardPass) -> None:
    """A pass that the function itself runs must not free what it is being run again for."""
    backward_pass.retain_graph = True
    for meta in backward_pass.nodes:
        if meta.keeps_grad:  # it adds to nothing, and is then forgotten
            changing(meta.sender.scope, partial(_grad_now, meta))
            meta.grad = None
    run_to_the_end(backward_pass)


_BINS = 61  # a prime, so that the rows of a matrix seldom line up with them


class Fingerprint:
    """A few numbers that tell whether an array is the one that was seen before.

    It stays on the array's device, so that taking one never makes the host wait for a GPU.
    """

    def __init__(self, array: Array) -> None:
        xp, flat = module_of(array), array.reshape(-1)
        on_host = device_of(array) == "cpu"
        self.layout = array.shape, array.dtype
        self.checksum = zlib.crc32(xp.ascontiguousarray(flat)) if on_host else _mixed(xp, flat)
        # Weighted sums, which move little with rounding, and much with a change of place or sign.
        whole = len(flat) - len(flat) % _BINS
        floats = flat.astype(np.result_type(flat.dtype, np.float32), copy=False)
        weights = 2 + xp.sin(xp.arange(whole // _BINS, dtype=floats.dtype))
        with np.errstate(all="ignore"):
            self.sums = xp.concatenate(
                [weights @ floats[:whole].reshape(-1, _BINS), floats[whole:]]
            )
            self.norm = xp.sqrt(floats @ floats)

    def __eq__(self, other: object) -> bool:
        """Whether the arrays had the same bits."""
        same_kind = isinstance(other, Fingerprint) and self.layout == other.layout
        return same_kind and int(self.checksum) == int(other.checksum)  # type: ignore[attr-defined]

    def is_close(self, other: Fingerprint) -> bool:
        """Whether they differ by no more than rounding could explain."""
        dtype, norm = self.layout[1], float(self.norm)
        if self.layout != other.layout or dtype.kind != "f":
            return False
        slack = 100 * np.finfo(dtype).eps
        first, second = move(self.sums, "cpu"), move(other.sums, "cpu")
        return np.allclose(first, second, slack, slack * norm if norm < np.inf else 0, True)


def _mixed(xp: Any, flat: Array) -> Array:
    """Scramble each element's bits with its position, and add them up. The products wrap round."""
    odd = np.uint64(0x9E3779B97F4A7C15)
    bits = flat.copy().view(f"u{flat.itemsize}").astype(np.uint64)
    bits = (bits + xp.arange(len(flat), dtype=np.uint64) * odd) * odd
    return ((bits ^ (bits // np.uint64(2**32))) * odd).sum()
