"""The user's functions that are running now, for whoever wants their variables or their line.

A node needs only the nearest line, and needs it quickly, so it has `core.sites.user_site`.
"""

import sys
from collections.abc import Iterator
from types import FrameType


def user_callers() -> Iterator[FrameType]:
    """Each caller outside minigrad, nearest first, as far as the script or the cell."""
    caller: FrameType | None = sys._getframe(1)
    while caller is not None:
        if not str(caller.f_globals.get("__name__")).startswith("minigrad."):
            yield caller
            if caller.f_code.co_name == "<module>":
                return  # beyond it lies only what runs it
        caller = caller.f_back
