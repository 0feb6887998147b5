"""The colours of a picture, each by its role, for a light page and for a dark one.

Graphviz draws with the light ones. The SVG's style sheet ties each to a CSS variable such as
`--mg-graph-leaf`, so no two roles may share a light colour.
"""

THEMES = {
    "paper": ("#ffffff", "#111111"),
    "box": ("#fdfdfe", "#1d2027"),
    "ink": ("#1c2330", "#e8ebf1"),
    "muted": ("#626b7a", "#a3acbb"),
    "line": ("#8791a1", "#7b8596"),
    "faint": ("#b6bdc8", "#5b6372"),
    "leaf": ("#e8f1fd", "#16283f"),
    "leaf-line": ("#3577cf", "#67a3f0"),
    "constant": ("#f0f1f3", "#26282c"),
    "output": ("#fff5dc", "#352a10"),
    "output-line": ("#b97d08", "#e2ae45"),
    "gradient": ("#8a2bb0", "#dba6f5"),
    "alarm": ("#c4232b", "#ff8f8f"),
    "frame": ("#f7f8fa", "#181a1f"),
    "frame-line": ("#6d7787", "#8993a4"),
    "order-1": ("#e0f5ee", "#12302a"),
    "order-2": ("#fde9f1", "#381a28"),
    "order-3": ("#ebe8fd", "#242046"),  # and higher
    "fold": ("#eef6f7", "#172a2d"),
    "fold-line": ("#2b7f8a", "#62bcc8"),
    "marked": ("#ffeceb", "#3d1c1e"),
    "lit": ("#f1defb", "#43254f"),
    "track": ("#e6dcec", "#3d3446"),  # the empty part of a gradient's bar
    "blank": ("#fefefd", "#1d2027"),  # marks the place for the stepper's gradient
    "waiting": ("#667085", "#98a2b3"),  # the states of a step that is saved
    "ready": ("#1769d2", "#6aa9f5"),
    "running": ("#c2570a", "#ffa05c"),
    "done": ("#24804a", "#5fc98a"),
    "failed": ("#cf2e2e", "#ff8585"),
    "current": ("#fdeadb", "#43280f"),
    "tag-0": ("#cfe2fb", "#1f3d66"),  # these tie a program's gradient ops to their forward op
    "tag-1": ("#fde3b8", "#5a3f12"),
    "tag-2": ("#cdeccf", "#1d4a2b"),
    "tag-3": ("#f8d3dd", "#5c2537"),
    "tag-4": ("#e2d6f8", "#41306b"),
    "heat-zero": ("#eceef1", "#30343c"),
    "heat-nonfinite": ("#101010", "#fff35c"),
}
SHADES = 8  # on each side of zero


def _mix(start: str, end: str, part: float) -> str:
    pairs = zip(bytes.fromhex(start[1:]), bytes.fromhex(end[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * part) for a, b in pairs).hex()


for _sign, _ends in {"plus": ("#d4480f", "#ff8a4c"), "minus": ("#1b62b8", "#58a8ff")}.items():
    for _shade in range(1, SHADES + 1):
        _light, _dark = (_mix(THEMES["heat-zero"][i], _ends[i], _shade / SHADES) for i in (0, 1))
        THEMES[f"heat-{_sign}-{_shade}"] = (_light, _dark)

COLOURS = {role: light for role, (light, _) in THEMES.items()}


LOOKS = {  # fill, outline, its width, style
    "leaf": ("leaf", "leaf-line", "1.3", "rounded,filled"),
    "result": ("box", "line", "1", "rounded,filled"),
    "constant": ("constant", "faint", "1", "filled"),
    "number": ("constant", "faint", "1", "filled"),
    "output": ("output", "output-line", "2.4", "rounded,filled"),
    "cut": ("paper", "line", "1", "rounded,filled,dashed"),
    "ghost": ("frame", "line", "1.2", "rounded,filled,dashed"),
    "folded": ("fold", "fold-line", "1.3", "filled"),
    "stub": ("paper", "line", "1", "rounded,filled,dashed"),
    "token": ("paper", "line", "1", "rounded,filled,dotted"),
}
TINTS = 3  # orders from this one up share a colour


def tint(order: int) -> str:
    return f"order-{min(order, TINTS)}"


def style_sheet() -> str:
    """Dark follows the reader's scheme in a file of its own, and JupyterLab's theme in a page."""
    rules = "".join(
        f':where(.mg-graph [{paint}="{light}"]){{{paint}:var(--mg-graph-{role},{light})}}'
        for role, light in COLOURS.items()
        for paint in (("fill",) if role.startswith(("heat", "tag")) else ("fill", "stroke"))
    )
    dark = "".join(f"--mg-graph-{role}:{dark};" for role, (_, dark) in THEMES.items())
    # Programs that know no CSS variables skip these blocks, and show the light colours.
    return (
        ".mg-graph text{white-space:pre}"
        f"@supports (--a:b){{{rules}}}"
        f"@media (prefers-color-scheme:dark){{.mg-graph:root{{{dark}}}}}"
        f':where([data-jp-theme-light="false"],.mg-dark) .mg-graph{{{dark}}}'
    )
