"""Tiles small enough for a box, as rows of letters: one for each cell's shade, and `_` for a gap.

Graphviz is slow at thousands of table cells. So a label holds only a blank of the right size, with
the letters as its tooltip, and each format paints them afterwards.
"""

import math
import re
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ..model.numbers import Array
from ..model.summaries import Shape, Summary
from ..model.tiles import Tiling, side_by_side, tiles_of, tiling_for
from .palette import COLOURS, SHADES
from .pieces import Piece, fixed, swatch

WIDTH, HEIGHT = 124, 68  # pixels, at most
SMALLEST_TILE, LARGEST_CELL = 16, 12
VECTOR_ROW = 32  # a longer vector wraps

# Orange above zero and blue below. Only zero itself is grey.
ROLES = [f"heat-minus-{n}" for n in range(SHADES, 0, -1)] + ["heat-zero"]
ROLES += [f"heat-plus-{n}" for n in range(1, SHADES + 1)] + ["heat-nonfinite"]
FILLS = {chr(ord("a") + number): COLOURS[role] for number, role in enumerate(ROLES)}


def shades_of(tiles: Array) -> Array:
    """Each cell's place in ROLES, on a scale that is centred on 0 and ends at the largest."""
    finite = np.isfinite(tiles)
    numbers = np.where(finite, tiles, 0).astype("float64")
    with np.errstate(under="ignore"):
        strength = np.maximum(1, np.round(abs(numbers) / (abs(numbers).max() or 1) * SHADES))
    return np.where(finite, SHADES + np.sign(numbers) * strength, len(ROLES) - 1).astype(int)


class Thumbnail(NamedTuple):
    """Where the tiles go. `places` has the row and the column of each one's first cell."""

    tiling: Tiling
    tile: tuple[int, int]  # its rows and columns, once a vector has wrapped
    cell: tuple[int, int]  # height and width, in pixels
    places: list[tuple[int, int]]

    @property
    def grid(self) -> tuple[int, int]:
        rows, columns = (max(each) for each in zip(*self.places, strict=True))
        return rows + self.tile[0], columns + self.tile[1]

    @property
    def size(self) -> tuple[int, int]:
        """Width and height, in pixels."""
        return self.grid[1] * self.cell[1], self.grid[0] * self.cell[0]


@lru_cache(maxsize=256)
def thumbnail_for(shape: Shape) -> Thumbnail:
    """The largest cells at which every tile fits, or else the first tiles at a size that reads."""
    tiling = tiling_for(shape)
    if len(shape) == 1:
        tiling = tiling.coarser(1, VECTOR_ROW * 16)
        rows, columns = math.ceil(tiling.columns / VECTOR_ROW), min(tiling.columns, VECTOR_ROW)
    else:
        tiling = tiling.coarser(*((64, 64) if tiling.total == 1 else (32, 32)))
        rows, columns = tiling.rows, tiling.columns
    group = side_by_side(shape)
    smallest = min(math.ceil(SMALLEST_TILE / max(rows, columns)), LARGEST_CELL)
    for size in range(LARGEST_CELL, smallest - 1, -1):
        # A flat or a thin tile is still to be seen.
        height, width = (max(size, min(6, SMALLEST_TILE // side)) for side in (rows, columns))
        gap = math.ceil(3 / size)
        across = min((WIDTH // width + gap) // (columns + gap), group)
        down = (HEIGHT // height + gap) // (rows + gap)
        places = []
        for tile in range(min(tiling.kept, across * down)):
            line = tile // group * math.ceil(group / across) + tile % group // across
            if line < down:
                places.append((line * (rows + gap), tile % group % across * (columns + gap)))
        if len(places) == tiling.kept:
            break
    return Thumbnail(tiling._replace(kept=len(places)), (rows, columns), (height, width), places)


def letters_of(summary: Summary) -> str:
    """The cell's width and height, and then each row: `3 3 aab_qqa abb_qpa`."""
    thumbnail = thumbnail_for(tuple(summary["shape"]))
    (rows, columns), grid = thumbnail.tile, np.full(thumbnail.grid, ord("_"), "uint8")
    shades = shades_of(tiles_of(summary["tiles"], thumbnail.tiling))
    for (top, left), tile in zip(thumbnail.places, shades, strict=True):
        grid[top : top + rows, left : left + columns].flat[: tile.size] = tile.ravel() + ord("a")
    height, width = thumbnail.cell
    return f"{width} {height} " + " ".join(row.tobytes().decode() for row in grid)


def _runs(letters: str) -> tuple[int, int, list[list[tuple[str, int]]]]:
    """The cell's width and height, and each row as runs of one letter."""
    width, height, *rows = letters.split()
    runs = [[(letter, len([*run])) for letter, run in groupby(row)] for row in rows]
    return int(width), int(height), runs


def tiles_blank(letters: str) -> Piece:
    across, down, *rows = letters.split()
    width, height = int(across) * len(rows[0]), int(down) * len(rows)
    blank = swatch("blank", width, height, f'href="tiles" tooltip="{letters}" ')
    return fixed([blank], width, height)


def with_cells(source: str) -> str:
    """DOT in which each blank is a table of coloured cells, for Graphviz itself to paint."""

    def cells(blank: re.Match[str]) -> str:
        width, cell_height, runs = _runs(blank[1])
        rows = []
        for row, equal in groupby(runs):  # as one, or a PNG would show the seams as stripes
            height = cell_height * len([*equal])
            spans = [(f'bgcolor="{FILLS[c]}" ' if c in FILLS else "", n) for c, n in row]
            tags = (f'<td {fill}width="{n * width}" height="{height}"></td>' for fill, n in spans)
            inner = fixed(["".join(tags)], width * sum(n for _, n in row), height)
            rows.append(f"<td>{inner.markup}</td>")
        return "</tr><tr>".join(rows)

    return re.sub(r'<td href="tiles" tooltip="([^"]*)"[^>]*></td>', cells, source)


def paths_of(letters: str) -> dict[str, str]:
    """For each colour, an SVG path of its cells, from the top left corner."""
    width, height, runs = _runs(letters)
    paths = dict.fromkeys(FILLS, "")
    for y, row in enumerate(runs):
        x = 0
        for letter, count in row:
            if letter in paths:
                paths[letter] += f"M{x} {y * height}h{count * width}v{height}H{x}"
            x += count * width
    return {FILLS[letter]: path for letter, path in paths.items() if path}
