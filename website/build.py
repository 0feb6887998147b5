"""Builds the site. Its pages lie as their files do in the repository, so that links hold in both.

A source file or a folder gets a page if something links to it.
"""

import ast
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

from . import downloads, front, playground, reference, runtime
from .lessons import page_of
from .outputs import fenced
from .runner import Run

LINK = re.compile(r"(?<=\]\()([^\s()#:]+)(#[^\s()]*)?(?=\))")
LANGUAGES = {".py": "python", ".js": "javascript", ".css": "css", ".toml": "toml", ".yml": "yaml"}
SPHINX = [sys.executable, "-m", "sphinx", "--fail-on-warning", "--quiet", "--jobs=auto"]
FOR_A_CLONE = ("README.md", "docs/install.md")  # on the site, they lead to the downloads
IMAGES = (".svg", ".png")
MATHJAX = str(files("jupyter_server_mathjax") / "static")
UNUSED = shutil.ignore_patterns("SVG", "localization", "mathmaps", "mathjax-sre.js")  # of MathJax


class Pages:
    """Writes into `source` the Markdown for Sphinx, from the repository at `root`."""

    def __init__(self, root: Path, source: Path) -> None:
        self._root, self._source = root.resolve(), source
        self._begun: set[Path] = set()

    def name_of(self, path: Path) -> str:
        """The page of a file or a folder, with no suffix."""
        name = path.relative_to(self._root)
        if name == Path("README.md"):
            return "README"  # the index is the front page
        if path.is_dir() or path.name == "README.md":
            return ((name if path.is_dir() else name.parent) / "index").as_posix()
        name = name.with_suffix("") if path.suffix in (".md", ".ipynb") else name
        return "/".join(part.lstrip(".") for part in name.parts)  # hosts may hide `.ci`

    def add(self, path: Path, text: str | None = None) -> str:
        """Write its page and those that it links to, if that is not done yet. Return its name."""
        path = path / "README.md" if (path / "README.md").is_file() else path
        if text is not None or (path not in self._begun and path.suffix != ".ipynb"):
            self._begun.add(path)
            text = self._text_of(path) if text is None else text
            if path.is_dir() or path.suffix in (".md", ".ipynb"):
                text = LINK.sub(lambda link: self._follow(path, link), text)
            self.write(self.name_of(path), text)
        return self.name_of(path)

    def write(self, name: str, text: str) -> None:
        (self._source / name).parent.mkdir(parents=True, exist_ok=True)
        (self._source / f"{name}.md").write_text(text, "utf-8")

    def _text_of(self, path: Path) -> str:
        name = path.relative_to(self._root).as_posix()
        if path.suffix == ".md":
            text = path.read_text("utf-8")
            if name in FOR_A_CLONE:
                pointer = downloads.POINTER.format(up="../" * name.count("/"))
                text = text.replace("\n", f"\n\n{pointer}\n", 1)
            return f"---\norphan: true\n---\n\n{text}"
        if path.is_dir():
            entries = sorted(filter(_is_source, path.iterdir()))
            body = "\n".join(f"- [`{each.name}`]({each.name}) {_about(each)}" for each in entries)
        else:
            body = fenced(LANGUAGES.get(path.suffix, "text"), path.read_text("utf-8"))
        hidden = "" if name.startswith("docs/") else "no-search: true\n"
        return f"---\norphan: true\nhide-toc: true\n{hidden}---\n\n# `{name}`\n\n{body}\n"

    def _follow(self, path: Path, link: re.Match[str]) -> str:
        """A link to nothing stays, and Sphinx reports it, unless it is code such as `f[0](x)`."""
        target = ((path if path.is_dir() else path.parent) / link[1]).resolve()
        if target.suffix in IMAGES or not (target.exists() and target.is_relative_to(self._root)):
            return link[0]
        page = os.path.relpath(self.add(target), Path(self.name_of(path)).parent)
        return f"{Path(page).as_posix()}.md{link[2] or ''}"


def _is_source(path: Path) -> bool:
    if path.is_dir():
        return path.name[0] not in "._"
    return path.suffix in (*LANGUAGES, ".md", ".ipynb")


def _about(path: Path) -> str:
    """The first paragraph of a Python file's docstring."""
    doc = ast.get_docstring(ast.parse(path.read_bytes())) if path.suffix == ".py" else None
    return " ".join((doc or "").partition("\n\n")[0].split())


def manual_of(root: Path) -> list[Path]:
    """In the order of the README's table of them."""
    listed = re.findall(r"(?m)^\|.*?\(docs/([\w-]+\.md)\)", (root / "README.md").read_text("utf-8"))
    found = sorted(root.glob("docs/*.md"))
    return sorted(found, key=lambda path: [*listed, path.name].index(path.name))


def build(root: Path, runs: Mapping[Path, Run], site: Path) -> None:
    """Replace the folder `site`. `runs` holds each lesson's run, with its frames."""
    root = root.resolve()
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(folder, "source"), Path(folder, "site")
        wheel = downloads.write_wheel(built)
        runtime.write(wheel, built / "live")
        pages, api = Pages(root, source), reference.pages()
        course = [
            pages.add(path.resolve(), page_of(path, run, built / "notebooks"))
            for path, run in runs.items()
        ]
        for name, text in api.items():
            pages.write(f"reference/{name}", text)
        pages.write("downloads", downloads.page(list(runs), wheel, built))
        pages.write("playground", playground.page(built))
        contents = {
            "Start": [f"Overview <{pages.add(root / 'README.md')}>", "playground", "downloads"],
            "The course": course,
            "The manual": [pages.add(path) for path in manual_of(root)],
            "More": [
                f"Examples <{pages.add(root / 'docs/examples')}>",
                f"Benchmarks <{pages.add(root / 'benchmarks/README.md')}>",
                f"Upgrading <{pages.add(root / 'CHANGELOG.md')}>",
                f"Contributing <{pages.add(root / 'CONTRIBUTING.md')}>",
            ],
            "Exact rules": [pages.add(path) for path in sorted(root.glob("docs/reference/*.md"))],
            "API reference": [f"reference/{name}" for name in api],
        }
        menus = [
            fenced("{toctree}", "\n".join([f":caption: {caption}", ":hidden:", "", *names]))
            for caption, names in contents.items()
        ]
        pages.write("index", "\n\n".join([front.page(built), *menus]))

        for place in (source, built):  # Sphinx finds Markdown's images, but not those in HTML
            shutil.copytree(root / "docs/pictures", place / "docs/pictures", dirs_exist_ok=True)
        shutil.copytree(MATHJAX, built / "_static/mathjax", ignore=UNUSED)
        options = ["-c", str(Path(__file__).parent), "-d", str(Path(folder, "trees"))]
        if subprocess.run([*SPHINX, *options, str(source), str(built)]).returncode:
            raise SystemExit(f"Sphinx gave the warnings above, so {site} is left as it was.")
        shutil.rmtree(site, ignore_errors=True)
        shutil.copytree(built, site)
