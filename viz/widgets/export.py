"""The exported page: the player's script, its style and a recording, in one HTML file.

It runs the same code as the widget, and needs no network and no Python.
"""

import base64
import html
import json
import os
import zlib
from pathlib import Path
from string import Template

from ...saving.files import write_whole
from ..model.summaries import Record
from .bundle import script, text_of


def pack(recording: Record) -> str:
    """The form in which a recording travels, to a widget or in a page. web/unpack.js reads it."""
    text = json.dumps(recording, allow_nan=False, separators=(",", ":"))
    return base64.b64encode(zlib.compress(text.encode())).decode()


def save(path: str | os.PathLike[str], title: str, player: str, style: str, state: Record) -> None:
    """`state` holds the `packed` recording, and the options of the player's `mount`."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(
            f"A stepper is saved as a web page, so end {os.fspath(path)!r} with .html. For an "
            "image of the step on show, end it with .svg, .png or .pdf."
        )
    code, data = script(player, "unpack.js"), json.dumps(state)  # base 64 can end no element
    parts = {"title": html.escape(title), "script": code, "style": style, "state": data}
    write_whole(path, Template(text_of("page.html")).substitute(parts).encode())
