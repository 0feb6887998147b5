"""Where each NaN or infinity in a backward pass began. The stepper and the doctor both ask."""

from typing import NamedTuple

from .numbers import Element
from .steps import NodeStep, Sent


class Origin(NamedTuple):
    step: int  # its number, from 1
    cause: str  # "seed", "hook", "rule", or "sum" if finite terms overflowed
    box: str  # whose gradient it spoiled first
    element: Element
    culprit: str  # the result at whose step it began
    sent: Sent | None = None  # if a rule made it


class Origins:
    """Is shown the steps in turn. `of` has the earliest origin of each gradient that is spoiled."""

    def __init__(self) -> None:
        self.of: dict[str, Origin] = {}
        self._step = 0

    def follow(self, step: NodeStep) -> list[Origin]:
        """The faults that this step made. Those that it only passes on are followed."""
        self._step += 1
        made, causes = [], []
        for box, gradient in step.received.items():
            if element := gradient.fault:
                hooked = box in step.before_hooks and step.before_hooks[box].finite
                if hooked or box not in self.of:
                    cause = "hook" if hooked else "seed"
                    self.of[box] = Origin(self._step, cause, box, element, box)
                    made.append(self.of[box])
                causes.append(self.of[box])
        for sent in step.sent:
            origin = self._of_sent(step, sent, causes)
            if origin is not None:
                made += [origin] * (not causes or origin.cause == "sum")
                self.of[sent.box] = _earliest([self.of.get(sent.box, origin), origin])
        return made

    def _of_sent(self, step: NodeStep, sent: Sent, causes: list[Origin]) -> Origin | None:
        if element := sent.raw.fault:
            own = Origin(self._step, "rule", sent.box, element, step.boxes[0], sent)
            return _earliest([*causes, own])
        element = sent.gradient.fault or (sent.total.fault if sent.total else None)
        if element and sent.box not in self.of:
            return Origin(self._step, "sum", sent.box, element, step.boxes[0])
        return None


def _earliest(origins: list[Origin]) -> Origin:
    return min(origins, key=lambda origin: origin.step)
