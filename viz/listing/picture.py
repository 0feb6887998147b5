"""The static picture of a program, which shows and saves as a graph's picture does.

Graphviz's SVG is made fit for a page: colours follow the theme, and each op gets the user's line
as its hover text.
"""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ..labels import printable
from ..layout import render
from ..palette import style_sheet
from ..picture import Picture
from ..svg import NAMESPACE
from .dot import TAGS, to_dot
from .lines import Record


class ProgramPicture(Picture):
    """What `draw` returns for a program. A notebook shows it."""

    def __init__(self, rows: list[Record]) -> None:
        self._rows = rows
        self._svg = None

    @property
    def source(self) -> str:
        """The picture in Graphviz's DOT language."""
        return to_dot(self._rows)

    @property
    def svg(self) -> str:
        """The picture as an SVG document."""
        if self._svg is None:
            self._svg = _finish(render(self.source, "svg"), self._rows)
        return self._svg

    def __repr__(self) -> str:
        ops = [row for row in self._rows if "op" in row]
        gradients = sum(row["gradient_of"] is not None for row in ops)
        return f"<picture of a program: {len(ops)} ops, {gradients} of them for gradients>"


def _finish(drawn: bytes, rows: list[Record]) -> str:
    root = ElementTree.fromstring(drawn)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    for group in list(root.iter("g")):
        group[:] = [child for child in group if child.tag != "title"]
        name = group.attrib.pop("id", "")  # ids would collide between two pictures
        if anchor := group.findall("a"):
            number = name.split()[-1]
            row, title = rows[int(number)], Element("title")
            title.text = printable(": ".join(filter(None, [row.get("place"), row.get("source")])))
            group[:] = [title, *anchor[0]]
            group.set("data-box", number)
    for side in ("width", "height"):
        root.set(side, root.attrib[side].removesuffix("pt"))
    root.attrib |= {"xmlns": NAMESPACE, "class": "mg-graph", "role": "img"}
    root.set("aria-label", "The listing of a program")
    style = Element("style")
    style.text = ".mg-graph text{white-space:pre}" + style_sheet() + _dark_tags()
    root.insert(0, style)
    return ElementTree.tostring(root, encoding="unicode")


def _dark_tags() -> str:
    def rules(scope: str) -> str:
        return "".join(f'{scope} [fill="{light}"]{{fill:{dark}}}' for light, dark in TAGS)

    in_a_page = rules(':where([data-jp-theme-light="false"],.mg-dark) .mg-graph')
    return f"@media (prefers-color-scheme:dark){{{rules('.mg-graph:root')}}}{in_a_page}"
