"""Frames: the stretches of the forward pass that a picture draws a border around.

Each node points at the scope that it was made in, and each scope at its parent. Here they become
plain records: a module's call, a branch, a loop and its turns, a checkpoint, or one run of a
gradient rule.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ..autograd.recorded import order_of
from ..core.modes import Scope
from ..core.sites import line_at
from ..nn.module import Module
from .names import find_module_names, module_of

MAX_DEPTH = 20  # a deeper scope is drawn as part of the frame around it


@dataclass
class Frame:
    """`kind` and `label` are the scope's. `title` and `detail` are what the picture says."""

    id: str
    kind: str
    label: str
    parent: str | None
    depth: int
    title: str
    detail: str = ""
    line: str = ""
    order: int = 0
    skipped: str = ""  # of a cond: the arm that did not run


def arms_of(cond: Scope) -> tuple[str, str]:
    """What to call the arm that ran, and the one that did not."""
    true, false = (
        f"{side} arm" + f" ({name})" * (name != "<lambda>")
        for side, name in zip(("true", "false"), cond.details["arms"], strict=True)
    )
    return (true, false) if cond.details["taken"] else (false, true)


def frames_around(frame: str | None, frames: dict[str, Frame]) -> list[str]:
    """From the outermost to `frame` itself."""
    return [] if frame is None else [*frames_around(frames[frame].parent, frames), frame]


def common_frame(places: Iterable[str | None], frames: dict[str, Frame]) -> str | None:
    """The innermost frame that holds all these."""
    levels = zip(*(frames_around(place, frames) for place in places), strict=False)
    return next((level[0] for level in reversed(list(levels)) if len(set(level)) == 1), None)


class Frames:
    """Makes one frame for each scope that it is asked about, and for the scopes around it."""

    def __init__(self, names: dict[int, str]) -> None:
        self.all: list[Frame] = []  # each after its parent
        self._names = names  # of results, by their node's sequence number
        self._by_scope: dict[Scope | None, Frame | None] = {None: None}
        self._paths: dict[int, dict[int, str]] = {}  # in each module, of the modules below it

    def of(self, scope: Scope | None) -> Frame | None:
        unseen = []
        while scope is not None and scope not in self._by_scope:
            unseen.append(scope)
            scope = scope.parent
        frame = self._by_scope[scope]
        for inner in reversed(unseen):
            if frame is None or frame.depth < MAX_DEPTH:
                frame = self._new(inner, frame)
            elif not frame.detail.endswith("not drawn)"):
                frame.detail += " (deeper frames are not drawn)"
            self._by_scope[inner] = frame
        return frame

    def _new(self, scope: Scope, parent: Frame | None) -> Frame:
        outer, depth = (parent.id, parent.depth + 1) if parent else (None, 1)
        frame = Frame(f"f{len(self.all)}", scope.kind, scope.label, outer, depth, scope.label)
        frame.order, details = order_of(scope), scope.details
        if "site" in details:
            frame.line = str(line_at(details["site"]))
        if scope.kind == "cond":
            ran, frame.skipped = arms_of(scope)
            frame.title, frame.detail = f"cond is {details['taken']}", f"ran the {ran}"
        elif scope.kind == "checkpoint":
            frame.title, frame.detail = "checkpoint", scope.label * (scope.label != "<lambda>")
        elif scope.kind == "module":
            name = self._module_name(scope)
            frame.title = f"{name}: {scope.label}" if name else scope.label
        elif scope.kind == "rule":
            name = self._names.get(details["sequence"])
            frame.title = f"order {order_of(scope)}"
            # A leaf has no rule. What is made there is the copy that the caller gets.
            source = "handed to a leaf" if scope.label == "leaf" else f"rule of {scope.label}"
            frame.detail = source + f" ({name})" * bool(name)
        self.all.append(frame)
        return frame

    def _module_name(self, scope: Scope) -> str | None:
        """Its attribute in the module that called it, or else the user's variable."""
        module, outer = module_of(scope), scope.parent
        while outer is not None and outer.kind != "module":
            outer = outer.parent
        caller = None if outer is None else module_of(outer)
        if caller is not None and id(caller) not in self._paths:
            self._paths[id(caller)] = {id(m): path for path, m in Module.named_modules(caller)}
        return self._paths.get(id(caller), {}).get(id(module)) or self._variables.get(id(module))

    @cached_property
    def _variables(self) -> dict[int, str]:
        return find_module_names()
