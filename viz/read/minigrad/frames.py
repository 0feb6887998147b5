"""Frames from scopes. Each node points at the scope that it was made in, and each at its parent."""

from collections.abc import Callable, Iterable

from .... import nn
from ....autograd.recorded import order_of
from ....core.meta import AutogradMeta
from ....core.modes import Scope
from ....core.sites import Site
from ...model.graph import Box, Frame, SourceLine
from ..live_names import UserNames
from ..nesting import NestedFrames


def called_in(scope: Scope | None) -> nn.Module | None:
    """The module whose call this scope is, if it is one and the module still exists."""
    return scope.details["module"]() if scope and scope.kind == "module" else None


def modules_behind(metas: Iterable[AutogradMeta]) -> list[nn.Module]:
    """The modules within whose calls these values were made."""
    called: dict[Scope, nn.Module | None] = {}
    for scope in dict.fromkeys(meta.node.scope for meta in metas if meta.node is not None):
        while scope is not None and scope not in called:
            called[scope], scope = called_in(scope), scope.parent
    return list({id(each): each for each in called.values() if each is not None}.values())


def arms_of(cond: Scope) -> tuple[str, str]:
    """What to call the arm that ran, and the one that did not."""
    true, false = (
        f"{side} arm" + f" ({name})" * (name != "<lambda>")
        for side, name in zip(("true", "false"), cond.details["arms"], strict=True)
    )
    return (true, false) if cond.details["taken"] else (false, true)


class Frames(NestedFrames):
    """Here a call is a scope."""

    def __init__(self, names: UserNames, lines: Callable[[Site], SourceLine]) -> None:
        super().__init__(names, lines)
        self.results: dict[int, Box] = {}  # those so far, by their node's sequence
        self._rules: list[tuple[Frame, Box]] = []

    def name_rules(self) -> None:
        """Once the boxes have names, say whose rule each was."""
        for frame, box in self._rules:
            frame.detail += f" ({box.name})"

    def _describe(self, frame: Frame, scope: Scope) -> None:
        frame.kind = scope.kind
        if "site" in scope.details:
            frame.source = self._lines(scope.details["site"])
        if scope.kind == "cond":
            ran, frame.skipped = arms_of(scope)
            frame.title, frame.detail = f"cond is {scope.details['taken']}", f"ran the {ran}"
        elif scope.kind == "checkpoint":
            frame.title, frame.detail = "checkpoint", scope.label * (scope.label != "<lambda>")
        elif scope.kind == "module":
            frame.built_in, frame.module = scope.label in vars(nn), scope.details["module"]
            outer = scope.parent
            while outer is not None and outer.kind != "module":
                outer = outer.parent
            self._name_module(frame, called_in(scope), called_in(outer))
        elif scope.kind == "rule":
            frame.title = f"order {order_of(scope)}"
            # A leaf has no rule. What is made there is the copy that the caller gets.
            frame.detail = "handed to a leaf" if scope.label == "leaf" else f"rule of {scope.label}"
            if box := self.results.get(scope.details["sequence"]):
                self._rules.append((frame, box))
