"""The scripts and styles of web/, each joined into one text. There is no build step."""

import re
from pathlib import Path

WEB = Path(__file__).with_name("web")
IMPORT = re.compile(r'^import .* from "(\.\.?/.*)";\n', re.MULTILINE)


def script(*modules: str) -> str:
    """These ES modules and all that they import. A widget has no address to import files from."""
    sources: dict[Path, str] = {}

    def add(path: Path) -> None:
        source = path.read_text("utf-8")
        for imported in IMPORT.findall(source):
            add((path.parent / imported).resolve())
        sources[path] = IMPORT.sub("", source)

    for module in modules:
        add((WEB / module).resolve())
    return "\n".join(sources.values())


def text_of(*names: str) -> str:
    return "".join((WEB / name).read_text("utf-8") for name in names)
