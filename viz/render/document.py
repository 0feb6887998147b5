"""A document of headings, sentences and equations, as LaTeX and as Markdown.

The headings and sentences are our own words. A user's names stand only in equations.
"""

from typing import NamedTuple

from ..model.maths import Tree
from .notation import as_latex, for_markdown, for_pdflatex

PREAMBLE = r"""\documentclass{article}
\usepackage[margin=25mm]{geometry}
\usepackage{amsmath,graphicx}
\setcounter{MaxMatrixCols}{20}
\setlength{\parindent}{0pt}
\setlength{\parskip}{6pt}
\newcommand{\lt}{<}
\newcommand{\gt}{>}
% A line of maths, which breaks at a sign if it must.
\newcommand{\maths}[1]{{\raggedright\lineskiplimit=6pt\lineskip=6pt\hangindent=4em
  $\displaystyle #1$\par}}
% A part that cannot break shrinks, if it would run off the page.
\newcommand{\fit}[1]{\resizebox{\ifdim\width>.8\linewidth .8\linewidth\else\width\fi}{!}{%
  $\displaystyle #1$}}
\begin{document}
"""


class Heading(NamedTuple):
    level: int  # 1 or 2
    words: str


Block = Heading | str | list[Tree]  # the last is an equation, with a tree for each of its lines


def latex_of(blocks: list[Block]) -> str:
    def written(block: Block) -> str:
        if isinstance(block, Heading):
            return rf"\{'sub' * (block.level - 1)}section*{{{block.words}}}"
        if isinstance(block, str):
            return block
        first, *later = (as_latex(line, for_pdflatex, fit=True) for line in block)
        lines = [first, *(rf"\qquad {line}" for line in later)]
        return "\n".join(rf"\maths{{{line}}}" for line in lines)

    return PREAMBLE + "\n\n".join(map(written, blocks)) + "\n\\end{document}\n"


def markdown_of(blocks: list[Block]) -> str:
    def written(block: Block) -> str:
        if isinstance(block, Heading):
            return f"#{'#' * block.level} {block.words}"
        if isinstance(block, str):
            return block
        # GitHub reads Markdown first. It would halve `\\`, and take `_` by a brace for italics.
        lines = r" \cr & \qquad ".join(as_latex(line, for_markdown) for line in block)
        return f"$$\n\\begin{{aligned}} & {lines.replace('_{', ' _ {')} \\end{{aligned}}\n$$"

    return "\n\n".join(map(written, blocks)) + "\n"
