"""An array of any rank as tiles. Its last two axes are a tile, and the others count the tiles.

All sizes follow from the shape alone, so a picture can keep room for a gradient to come.
"""

import math
from typing import Any, NamedTuple

import numpy as np

MAX_CELLS = 8192  # up to this many elements, the tiles hold every one
FIRST_TILES, MEANS, MAX_SIDE = 16, 4096, 128  # past that: how many tiles, means in all, and a side


class Tiling(NamedTuple):
    """The first `kept` of `total` tiles. Each cell is the mean of a `block` of elements."""

    total: int
    kept: int
    rows: int
    columns: int
    block: tuple[int, int] = (1, 1)

    def coarser(self, rows: int, columns: int) -> "Tiling":
        """With larger blocks, if a tile would have more rows or columns than these."""
        down, across = math.ceil(self.rows / rows), math.ceil(self.columns / columns)
        block = self.block[0] * down, self.block[1] * across
        rows, columns = math.ceil(self.rows / down), math.ceil(self.columns / across)
        return self._replace(rows=rows, columns=columns, block=block)

    @property
    def caveats(self) -> list[str]:
        """What is left out."""
        first = [f"{self.kept:,} of {self.total:,} tiles"] * (self.kept < self.total)
        return first + ["means of {}×{}".format(*self.block)] * (self.block != (1, 1))


def whole_tiling(shape: tuple[int, ...]) -> Tiling:
    total, (rows, columns) = math.prod(shape[:-2]), (1, 1, *shape)[-2:]
    return Tiling(total, total, rows, columns)


def side_by_side(shape: tuple[int, ...]) -> int:
    """How many tiles belong in one row, if they fit: the channels of one image, say."""
    return next((n for n in shape[-3::-1] if n > 1), 1)


def tiling_for(shape: tuple[int, ...]) -> Tiling:
    """What a summary keeps."""
    whole = whole_tiling(shape)
    if math.prod(shape) <= MAX_CELLS:
        return whole
    room = MEANS // (count := min(whole.total, FIRST_TILES))
    rows = min(whole.rows, max(math.isqrt(room), room // whole.columns), MAX_SIDE)
    return whole._replace(kept=count).coarser(rows, min(room // rows, MAX_SIDE))


def tiles_of(array: Any, tiling: Tiling) -> Any:
    """An array of (kept, rows, columns), on the device of `array`. It may be a view."""
    tiles = array.reshape(-1, *(1, 1, *array.shape)[-2:])[: tiling.kept]
    with np.errstate(all="ignore"):
        return _means(_means(tiles, tiling.rows).swapaxes(1, 2), tiling.columns).swapaxes(1, 2)


def _means(tiles: Any, rows: int) -> Any:
    """Each run of rows as their mean, so NaN and infinity still show. The last may be short."""
    count, height, width = tiles.shape
    if height == rows:
        return tiles
    run = math.ceil(height / rows)
    even = tiles[:, : (rows - 1) * run].reshape(count, rows - 1, run, width)
    rest = tiles[:, None, (rows - 1) * run :]
    return np.concatenate([each.mean(axis=2, dtype="float64") for each in (even, rest)], axis=1)
