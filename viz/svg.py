"""Making Graphviz's SVG fit for a page.

One unit becomes one pixel, colours become CSS variables, and boxes get their hover text. Element
ids would collide between two pictures, so they become `data-` attributes.
"""

import re
from collections import defaultdict
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from .graph import Box, Graph
from .labels import printable
from .palette import COLOURS, style_sheet

NAMESPACE = "http://www.w3.org/2000/svg"
HEAT = {colour for role, colour in COLOURS.items() if role.startswith("heat")}


def finish_svg(drawn: bytes, graph: Graph) -> str:
    root = ElementTree.fromstring(drawn)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.tail = None
        if element.tag == "text":  # the root says these once
            for name in list(element.attrib):
                if name in ("font-family", "font-size") or name.endswith("space"):
                    del element.attrib[name]
        else:
            element.text = None

    boxes = {box.id: box for box in graph.boxes}
    frames = {frame.id: frame for frame in graph.frames}
    headings = Element("g", {"stroke-width": "4", "stroke-linejoin": "round"})
    for group in list(root.iter("g")):
        for title in group.findall("title"):
            group.remove(title)
        kind, *key = group.attrib.pop("id", "-").split()
        if kind == "box":
            _finish_box(group, boxes[key[0].partition("@")[0]])
        elif kind == "frame":
            frame, title = frames[key[0]], Element("title")
            title.text = printable("\n".join(filter(None, [frame.title, frame.detail, frame.line])))
            group.set("data-frame", frame.id)
            # Edges know nothing of a frame's heading, so it goes on top, with a halo.
            for heading in group.findall("text"):
                halo = {"stroke": group[0].attrib["fill"], "paint-order": "stroke"}
                heading.attrib.update(halo)
                group.remove(heading)
                headings.append(heading)
            group.insert(0, title)
        elif kind == "edge":
            group.set("data-edge", ":".join(key))

    if frames:
        root.findall("g")[0].append(headings)

    width, height = (root.attrib[side].removesuffix("pt") for side in ("width", "height"))
    root.attrib.update(
        {
            "xmlns": NAMESPACE,
            "class": "mg-graph",
            "width": width,
            "height": height,
            "font-family": "Arial, Helvetica, 'Liberation Sans', sans-serif",
            "font-size": "12",
            "role": "img",
            "aria-label": printable(f"The graph of {boxes[graph.output].name}"),
        }
    )
    style = Element("style")
    style.text = ".mg-graph text{white-space:pre}" + style_sheet()
    root.insert(0, style)
    return ElementTree.tostring(root, encoding="unicode")


def hover_text(box: Box) -> str:
    about = f"{box.op}, {box.dtype}, shape {box.shape}" if box.dtype else ""
    return printable("\n".join(filter(None, [box.name, about, box.line, box.mark])))


def _finish_box(group: Element, box: Box) -> None:
    group.set("data-box", box.id)
    title = Element("title")
    title.text = hover_text(box)
    children, cells = [title], defaultdict(list)
    for child in group:
        fill = child.get("fill")
        if child.tag == "polygon" and fill in HEAT:
            x, y, width, height = _bounds(child)
            cells[fill].append(f"M{x:.1f} {y:.1f}h{width:.0f}v{height:.0f}h-{width:.0f}z")
        elif child.tag == "polygon" and fill == COLOURS["blank"]:
            sides = zip(("x", "y", "width", "height"), _bounds(child), strict=True)
            place = {name: f"{number:.1f}" for name, number in sides}
            children.append(Element("rect", {"data-gradient": box.id, "fill": "none", **place}))
        else:
            children.append(child)
    for fill, squares in cells.items():  # one path for each colour is a tenth of the bytes
        path = {"d": "".join(squares), "fill": fill, "shape-rendering": "crispEdges"}
        children.append(Element("path", path))
    group[:] = children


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
