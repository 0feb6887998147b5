"""The exported page: the player's script, its style and a recording, in one HTML file.

It runs the same code as the widget, and needs no network and no Python.
"""

import html
import json
from pathlib import Path
from string import Template

from .drawable import Record


def to_page(title: str, script: str, style: str, state: Record) -> str:
    """`state` holds the `recording`, and the options of the script's `mount`."""
    template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    # With no "<" left, no name can end the script element or open a comment in it.
    data = json.dumps(state, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")
    return template.substitute(title=html.escape(title), script=script, style=style, state=data)
