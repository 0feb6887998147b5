"""Finding terms runs a rule again and again, and a user's own rule may do more than compute."""

import io
from collections.abc import Callable, Iterable
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from typing import Any

from ...program.reach import Reach
from ...random import rewound, stream_state
from ..model.slopes import UntraceableError


class Watched:
    """All that these can reach, as it stands before the real pass."""

    def __init__(self, *roots: Any) -> None:
        self._reach = Reach([("the rule", root) for root in roots]).remembered()
        self._before = self._beyond_python()

    def _beyond_python(self) -> list[Any]:
        """What `Reach.holds` leaves out: random states, and writes to tensors and their `.grad`."""
        metas = [tensor._meta for tensor in self._reach.tensors]
        grads = [getattr(meta.grad, "_meta", None) for meta in metas]
        writes = [meta and (id(meta), meta.version.count) for meta in (*metas, *grads)]
        return [self._reach.random_states(), stream_state(), writes]

    def require_unchanged(self) -> None:
        """If the real pass changed any of it, so would each further run."""
        if self._reach.unseen or not self._reach.holds() or self._beyond_python() != self._before:
            raise UntraceableError(
                "Its rule keeps notes or draws random numbers, so it was not run again. Take "
                "that out of the rule to see its terms."
            )


class UsersRules:
    """A rule that serves many nodes is watched once, since that copies every array it can reach."""

    def __init__(self) -> None:
        self._watched = cache(Watched)

    def watch(self, rules: Iterable[Any], *kept_by_node: Any) -> list[Watched]:
        return [self._watched(*rules), Watched(*kept_by_node)]


def quietly(rule: Callable[[], Any]) -> Any:
    """Run a user's rule again, and let it print nothing."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), rewound(stream_state()):
        return rule()
