"""Frames for calls within calls, down to the depth that a picture can show."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from ...core.sites import Site
from ..model.graph import Frame, SourceLine
from .live_names import UserNames

MAX_DEPTH = 20  # a deeper call is drawn as part of the frame around it
TOO_DEEP = "(deeper frames are not drawn)"


class NestedFrames(ABC):
    """Makes one frame for each call that it is asked about, and for the calls around it.

    A call is anything that has a `label`, and a `parent`: the call that it was made in, or None.
    """

    def __init__(self, names: UserNames, lines: Callable[[Site], SourceLine]) -> None:
        self.all: list[Frame] = []  # each after its parent
        self._names, self._lines = names, lines
        self._by_call: dict[Any, Frame | None] = {None: None}

    @abstractmethod
    def _describe(self, frame: Frame, call: Any, /) -> None:
        """Give a new frame all that only the engine knows."""

    def _name_module(self, frame: Frame, module: Any, caller: Any) -> None:
        """By its name within the module that called it, or else by the user's variable."""
        frame.path = self._names.modules.get(id(module), "")
        if name := self._names.paths.get(id(caller), {}).get(id(module)) or frame.path:
            frame.title = f"{name}: {frame.label}"

    def _is_drawn(self, call: Any, around: Frame | None) -> bool:
        return True

    def id_of(self, call: Any) -> str | None:
        """Makes its frame and those around it, each once."""
        unseen = []
        while call not in self._by_call:
            unseen.append(call)
            call = call.parent
        frame = self._by_call[call]
        for inner in reversed(unseen):
            if self._is_drawn(inner, frame):
                if frame is None or frame.depth < MAX_DEPTH:
                    outer, depth = (frame.id, frame.depth + 1) if frame else (None, 1)
                    name, label = f"f{len(self.all)}", inner.label
                    self.all.append(frame := Frame(name, "module", label, outer, depth, label))
                    self._describe(frame, inner)
                elif not frame.detail.endswith(TOO_DEEP):
                    frame.detail = f"{frame.detail} {TOO_DEEP}".lstrip()
            self._by_call[inner] = frame
        return frame.id if frame else None
