"""Sphinx's settings. The pages are GitHub's Markdown, with Jupyter's maths."""

from typing import Any

project = html_title = "minigrad"
extensions = ["myst_parser"]
myst_enable_extensions = ["dollarmath", "strikethrough"]
myst_dmath_double_inline = True
myst_dmath_allow_labels = False
myst_update_mathjax = False
myst_heading_anchors = 4
smartquotes = False  # they would turn --flag into a dash
highlight_language = "text"

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["site.css", "front.css", "cells.css"]
html_js_files = ["site.js", "outputs.js", "progress.js"]
html_copy_source = html_show_copyright = html_use_index = False
pygments_style, pygments_dark_style = "a11y-light", "github-dark"
colours = {
    "color-brand-visited": "var(--color-brand-content)",
    "color-sidebar-link-text--top-level": "var(--color-foreground-primary)",
}
html_theme_options = {
    "top_of_page_buttons": [],
    "light_css_variables": colours,
    "dark_css_variables": colours,
}

mathjax_path = "mathjax/MathJax.js"  # site.js has its settings
mathjax_options = {"defer": "defer"}


def note_names(app: Any, page: Any) -> None:
    """Tell the search that the reference's headings are Python's names, so it puts them first."""
    for section in page.findall(lambda node: node.tagname == "section"):
        name = section[0].astext()
        if app.env.docname.startswith("reference/") and " " not in name:
            app.env.domains["py"].note_object(name, "API", section["ids"][0])


def setup(app: Any) -> None:
    app.connect("doctree-read", note_names)
