"""Making Graphviz's SVG fit for a page.

One unit becomes one pixel, colours become CSS variables, and boxes get their hover text. Element
ids would collide between two pictures, so they become `data-` attributes.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ..model.graph import Box, Graph
from ..model.words import counted, printable
from .palette import COLOURS, style_sheet
from .tiles import paths_of

NAMESPACE = "http://www.w3.org/2000/svg"
FONT = "Arial, Helvetica, 'Liberation Sans', sans-serif"
TOOLTIP = "{http://www.w3.org/1999/xlink}title"

Parts = dict[str, list[tuple[list[str], Element]]]


def finish_svg(drawn: bytes, label: str, font: str, mark: Callable[[Element, Parts], None]) -> str:
    """`mark` gets the drawing and its parts. The id "box b1" is listed under "box", as ["b1"]."""
    root, parts = ElementTree.fromstring(drawn), defaultdict(list)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.tail = None
        if element.tag == "text":  # the root says these once
            for name in ("font-family", "font-size", "{http://www.w3.org/XML/1998/namespace}space"):
                element.attrib.pop(name, None)
        else:
            element.text = None
    for group in root.iter("g"):
        group[:] = [child for child in group if child.tag != "title"]
        kind, *key = group.attrib.pop("id", "-").split()
        parts[kind].append((key, group))
    mark(root.findall("g")[0], parts)

    for side in ("width", "height"):
        root.set(side, root.attrib[side].removesuffix("pt"))
    root.attrib |= {"xmlns": NAMESPACE, "class": "mg-graph", "font-family": font, "font-size": "12"}
    root.attrib |= {"role": "img", "aria-label": printable(label)}
    style = Element("style")
    style.text = style_sheet()
    root.insert(0, style)
    return ElementTree.tostring(root, encoding="unicode")


def hover(*lines: str) -> Element:
    title = Element("title")
    title.text = printable("\n".join(filter(None, lines)))
    return title


def graph_svg(drawn: bytes, graph: Graph) -> str:
    """The picture, with `data-box`, `data-edge` and `data-gradient` marks for scripts."""
    boxes = {box.id: box for box in graph.boxes}
    frames = {frame.id: frame for frame in graph.frames}

    def mark(drawing: Element, parts: Parts) -> None:
        for (name,), group in parts["box"]:
            _finish_box(group, boxes[name.partition("@")[0]])
        for (name,), group in parts["edge"]:
            group.set("data-edge", name)
        # Edges know nothing of a frame's heading, so it goes on top, with a halo.
        headings = Element("g", {"stroke-width": "4", "stroke-linejoin": "round"})
        drawing.extend([headings] * bool(frames))
        for (name,), group in parts["frame"]:
            for heading in group.findall("text"):
                heading.attrib |= {"stroke": group[0].attrib["fill"], "paint-order": "stroke"}
                group.remove(heading)
                headings.append(heading)
            frame = frames[name]
            group.set("data-frame", name)
            group.insert(0, hover(frame.title, frame.detail, str(frame.source)))

    return finish_svg(drawn, f"The graph of {boxes[graph.output].name}", FONT, mark)


def _finish_box(group: Element, box: Box) -> None:
    group.set("data-box", box.id)
    about = f"{box.label}, {box.dtype}, shape {box.shape}" if box.dtype else ""
    lines = [about, box.settings, _hidden(box)]
    children = [hover(box.name, *lines, box.line, box.mark)]
    for child in group:
        if (link := child.find("a")) is not None:
            children.append(_tiles(link))
        elif child.tag == "polygon" and child.get("fill") == COLOURS["blank"]:
            sides = zip(("x", "y", "width", "height"), _bounds(child), strict=True)
            place = {name: f"{number:.1f}" for name, number in sides}
            children.append(Element("rect", {"data-gradient": box.id, "fill": "none", **place}))
        else:
            children.append(child)
    group[:] = children


def _tiles(blank: Element) -> Element:
    """In place of the blank that tiles.py left for them."""
    x, y, width, height = _bounds(blank[0])
    look = {"transform": f"translate({x:.0f} {y:.0f})", "shape-rendering": "crispEdges"}
    tiles = Element("g", {"class": "mg-tiles", **look})
    area = {"width": f"{width:.0f}", "height": f"{height:.0f}", "pointer-events": "all"}
    tiles.append(Element("rect", area, fill="none"))  # so that a click in a gap counts
    paths = paths_of(blank.attrib[TOOLTIP])
    tiles.extend(Element("path", d=path, fill=fill) for fill, path in paths.items())
    return tiles


def _hidden(box: Box) -> str:
    if box.hidden is None or not box.hidden.ops:
        return ""
    ops = ": ".join(filter(None, [counted(box.hidden.ops, "op"), box.hidden.contents]))
    return f"{ops}; the last gives {box.hidden.last}" if box.hidden.last else ops


def _bounds(outline: Element) -> tuple[float, float, float, float]:
    """Left, top, width and height of a polygon or a path."""
    points = outline.get("points") or outline.attrib["d"]
    numbers = [float(number) for number in re.findall(r"-?[\d.]+", points)]
    xs, ys = numbers[::2], numbers[1::2]
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def size_of(svg: str) -> tuple[int, int]:
    """Width and height in pixels."""
    width, height = (re.findall(rf' {side}="(\d+)', svg[:500])[0] for side in ("width", "height"))
    return int(width), int(height)


def hover_areas(svg: str) -> list[tuple[tuple[int, ...], str]]:
    """The left, top, right and bottom of each box in the finished picture, and its hover text."""
    root, names = ElementTree.fromstring(svg), {"": NAMESPACE}
    shift = re.findall(r"translate\((\S+) (\S+)\)", root.findall("g", names)[0].attrib["transform"])
    dx, dy = map(float, shift[0])
    areas = []
    for title, outline, *_ in root.iterfind(".//g[@data-box]", names):
        x, y, width, height = _bounds(outline)
        corners = (x + dx, y + dy, x + dx + width, y + dy + height)
        areas.append((tuple(map(round, corners)), title.text or ""))
    return areas
