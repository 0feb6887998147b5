"""Shows the engine's real source in a notebook, so that a lesson never holds a copy of it."""

import inspect
import textwrap
from typing import Any

from IPython.display import Markdown

from ..core.op import Op


def show_source(*things: Any) -> Markdown:
    """The source of functions or classes, each under its module's name. An op shows its rules."""
    listings = []
    for thing in things:
        parts = [rule.function for rule in thing.rules] if isinstance(thing, Op) else [thing]
        code = "\n".join(textwrap.dedent(inspect.getsource(part)) for part in parts)
        listings.append(f"````python\n# from {thing.__module__}\n{code}````")
    return Markdown("\n\n".join(listings))  # type: ignore[no-untyped-call]
