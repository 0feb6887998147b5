"""What a cell showed, as HTML. static/outputs.js brings it to life.

Images and recordings go into files of their own, which a page loads as the reader nears them.
"""

import base64
import html
import json
import re
from pathlib import Path

from markdown_it import MarkdownIt
from pygments import highlight  # type: ignore[import-untyped, unused-ignore]
from pygments.formatters import HtmlFormatter  # type: ignore[import-untyped, unused-ignore]
from pygments.lexers import get_lexer_by_name  # type: ignore[import-untyped, unused-ignore]

from minigrad.viz.widgets.bundle import script

from . import Part
from .gist import digest

FOLDER = "shown"  # beside the page
INVITATION = "Think first, and then open this to see the output."
RECORDED = "This is a recording, since it needs {}, which cannot run in a browser."
COVER = {
    "all": "Each setting was drawn beforehand, by the code above.",
    "some": "These {count} settings were drawn beforehand. The notebook has those in between.",
    "one at a time": "These {count} settings were drawn beforehand, so only one control at a time "
    "leaves its starting value. In the notebook they move freely.",
}


def fenced(language: str, text: str) -> str:
    fence = "```" + max(re.findall("`+", text), key=len, default="")
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def raw(markup: str) -> str:
    """HTML, for a page of Markdown."""
    return fenced("{raw} html", markup)


def attributes(**data: str | None) -> str:
    """For a tag. What looks like a link of Markdown is disguised, or build.py would change it."""
    made = (f' data-{name}="{html.escape(text)}"' for name, text in data.items() if text)
    return "".join(made).replace("](", "]&#40;")


def flat(parts: list[Part]) -> list[Part]:
    """A panel is a line with its settings, and then what it shows."""
    return [each for part in parts for each in (part, *flat(part.get("parts", [])))]


def as_script(expression: str) -> str:
    """A page that is opened as a file may not fetch data, but it may load a script."""
    return f"document.currentScript.value = {expression};\n"


def player_script(player: str, css: str) -> str:
    module = re.sub(r"(?m)^export ", "", script(player))
    result = f"{{ mount, css: {json.dumps(css)} }}"
    return as_script(f'(() => {{\n"use strict";\n{module}\nreturn {result};\n}})()')


class Outputs:
    """Makes HTML of parts, and writes the files that it names."""

    def __init__(self, beside: Path) -> None:
        self._beside = beside
        (beside / FOLDER).mkdir(parents=True, exist_ok=True)

    def cell(
        self,
        code: str,
        parts: list[Part],
        *,
        key: str,
        check: str | None = None,
        lacks: str | None = None,
        curtain: bool = False,
    ) -> str:
        """An `<mg-cell>` (see live/cell.js). It stays a recording if the page `lacks` a package."""
        named = next((part["named"] for part in parts if part["kind"] == "panel"), None)
        named = json.dumps(named) if named else None
        about = attributes(key=key, source=code, check=check, recorded=lacks, named=named)
        shown = f'<div class="outputs">{self.html(parts)}</div>'
        if curtain:
            shown = f'<details class="mg-curtain"><summary>{INVITATION}</summary>{shown}</details>'
        note = f'<p class="notice">{RECORDED.format(lacks)}</p>' * bool(lacks)
        listing = f'<div class="highlight">{_highlighted(code, "python", "")}</div>'
        return f"<mg-cell{about}>{listing}{note}{shown}</mg-cell>"

    def html(self, parts: list[Part]) -> str:
        return "".join(f'<div class="output {p["kind"]}">{self._inner(p)}</div>' for p in parts)

    def _inner(self, part: Part) -> str:
        match part["kind"]:
            case "text":
                return f"<pre>{html.escape(part['says'])}</pre>"
            case "markdown":
                return MarkdownIt("js-default", {"highlight": _highlighted}).render(part["says"])
            case "plot":
                source = self._file(part["png"], "png", base64.b64decode(part["png"]))
                size = f'width="{part["width"]}" height="{part["height"]}"'
                return (  # a phone shrinks it, so a tap opens it whole
                    f'<a href="{source}" tabindex="-1"><img loading="lazy" src="{source}" {size} '
                    f'alt="{html.escape(part["title"])}" class="{"themed" * part["themed"]}"></a>'
                )
            case "stepper":
                return self._stepper(part)
            case "panel":
                return self._panel(part)
            case _:
                return re.sub(r'src="data:image/(\w+)[^,]*,([^"]*)"', self._image, part["html"])

    def _file(self, key: str, suffix: str, content: bytes) -> str:
        name = f"{FOLDER}/{digest(key)}.{suffix}"
        (self._beside / name).write_bytes(content)
        return name

    def _image(self, found: re.Match[str]) -> str:
        return f'loading="lazy" src="{self._file(found[2], found[1], base64.b64decode(found[2]))}"'

    def _script(self, code: str) -> str:
        return self._file(code, "js", code.encode())

    def _stepper(self, part: Part) -> str:
        player = self._script(player_script(part["player"], part["css"]))
        state = self._script(as_script(json.dumps(part["state"], separators=(",", ":"))))
        return (
            f'<mg-stepper data-player="{player}" data-state="{state}">'
            "<noscript>This stepper needs JavaScript.</noscript></mg-stepper>"
        )

    def _panel(self, part: Part) -> str:
        if not part["controls"]:
            return self.html(part["parts"])
        frames = [
            {"settings": each["settings"], "stops": each["stops"], "html": self.html(each["parts"])}
            for each in [part, *part["frames"]]
        ]
        data = {"controls": part["controls"], "named": part["named"], "frames": frames}
        note = COVER[part["cover"]].format(count=len(frames))
        if any(kind == "fixed" for _, kind in part["controls"]):
            note = f"{note * (len(frames) > 1)} The text can be edited only where the cell can run."
        return (
            f'<mg-panel data-frames="{self._script(as_script(json.dumps(data)))}">'
            f'<div class="controls">{html.escape(part["says"])}</div><p class="notice">{note}</p>'
            f'<div class="frame">{frames[0]["html"]}</div></mg-panel>'
        )


def _highlighted(code: str, language: str, _: str) -> str:
    words = highlight(code, get_lexer_by_name(language or "text"), HtmlFormatter(nowrap=True))
    return f'<pre class="highlight">{words}</pre>'
