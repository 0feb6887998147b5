"""The playground's page. Each file of examples/ is one of its choices, and is run beforehand."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import ROOT
from .outputs import Outputs, attributes, raw
from .runner import KERNELS, shown_by

HEAD = """---
hide-toc: true
---

# Playground

Change the code, and press **Run**. The real engine runs it, here in your browser, and what you \
type stays in this browser.
"""
FOOT = """The last line's value is shown, as in a notebook, and `display(...)` shows more. Each \
Run starts afresh, so when you paste an example from the manual, bring the blocks above it too. \
[Pictures](docs/pictures.md) and [the two checks](docs/checking.md) work as the manual says. \
[What a page cannot run](docs/install.md#use-the-website) needs minigrad installed.
"""


def page(site: Path) -> str:
    """`site` is the folder in which the page will be served."""
    paths = sorted((ROOT / "website/examples").glob("*.py"))
    titles, _, codes = zip(
        *(path.read_text("utf-8").partition("\n") for path in paths), strict=True
    )
    with ThreadPoolExecutor(KERNELS) as pool:
        runs = list(pool.map(shown_by, codes))
    outputs, templates = Outputs(site), []
    for path, title, code, parts in zip(paths, titles, codes, runs, strict=True):
        name = path.stem.partition("_")[2]
        cell = outputs.cell(code.rstrip(), parts, key=f"playground.{name}")
        about = attributes(name=name, title=title.removeprefix("# "))
        templates.append(f"<template{about}>{cell}</template>")
    playground = (
        '<mg-playground><div class="bar"><label>Example <select></select></label></div>'
        f'<div class="place"><noscript>The playground needs JavaScript.</noscript></div>'
        f'{"".join(templates)}</mg-playground><script defer src="live/page.js"></script>'
    )
    return "\n".join([HEAD, raw(playground), "", FOOT])
