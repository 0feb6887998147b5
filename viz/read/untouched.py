"""Finding terms runs a rule again and again, and a user's own rule may do more than compute."""

import io
from collections.abc import Callable, Iterable
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

from ...program.reach import Reach
from ...random import rewound, stream_state
from ..model.slopes import UntraceableError


class UsersRule:
    """Made before the real pass. If that pass changes what the rule can reach, it is not asked."""

    def __init__(self, parts: Iterable[Any]) -> None:
        self._reach = Reach([("the rule", part) for part in parts]).remembered()
        self._random = self._reach.random_states()

    def require_pure(self) -> None:
        reach = self._reach
        if reach.unseen or not reach.holds() or reach.random_states() != self._random:
            raise UntraceableError(
                "Its rule keeps notes or draws random numbers, so it was not run again. Take "
                "that out of the rule to see its terms."
            )


def quietly(rule: Callable[[], Any]) -> Any:
    """Run a user's rule again, and let it print nothing."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), rewound(stream_state()):
        return rule()
