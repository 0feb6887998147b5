"""The course for someone who has installed nothing: stills in the notebooks, and a static site.

    python -m website.stills   writes still outputs into the notebooks
    python -m website          builds the site into build/site

Neither ships in the wheel. Imports point down this list only.

__main__.py, build.py   the site's pages and links, for Sphinx, whose settings are in conf.py
stills.py               outputs that need no script, and whether they are stale
front.py, downloads.py  the front page, and the files that the site offers
playground.py           the playground's page, from examples/
lessons.py              a lesson that has run, as a page
reference.py            the API reference, from the docstrings
runtime.py              builds live/, which runs code in a page. Start there for how that works.
outputs.py              a cell and what it showed, as HTML
runner.py               runs a lesson, and returns what each cell showed
kernel.py               inside that kernel: turns whatever is displayed into plain data
frames.py               the settings at which a panel is drawn beforehand
session.py, shell.py    inside a page's Python: the same, for code that the reader runs
controls.py             a panel's controls as plain data, and back
gist.py                 what an output says, in a form that two machines can agree on
"""

from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]

Part = dict[str, Any]  # one thing that a cell showed, as plain data (see kernel.py)
PARTS = "application/vnd.minigrad.parts+json"  # under which IPython carries a list of them
