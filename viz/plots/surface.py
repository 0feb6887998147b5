"""A loss of two parameters as a map, with the way downhill and the paths that optimisers took.

The arrows come from backward passes, not from the map's own slope. So a wrong rule shows as
arrows that do not cross the contours squarely.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ... import Tensor, no_grad, vjp
from ..model.numbers import to_host
from ..render.palette import COLOURS
from .axes import axes_for, legend, mark

HEIGHTS = 49  # points along each side at which the loss is computed,
ARROWS = 12  # and its gradient
MAX_POINTS = 100_000  # in a path


def loss_surface(
    f: Callable[[Tensor], Tensor],
    xlim: Sequence[float],
    ylim: Sequence[float],
    *,
    paths: Mapping[str, Any] | None = None,
    device: str = "cpu",
    ax: Axes | None = None,
) -> Axes:
    """Map `f(w)`, where `w` is a float64 tensor of two elements on `device`.

    Each arrow is minus the gradient from a backward pass, and all share one scale. `paths` gives
    each optimiser's name, and up to 100,000 points that it visited, as in `paths={"SGD": points}`.
    Collect them with `points.append(w.numpy())` after each step.
    """
    if not callable(f):
        raise TypeError("loss_surface needs a function from a tensor of two elements to a loss.")
    if paths is not None and not isinstance(paths, Mapping):
        raise TypeError("paths must give each path a name: paths={'SGD': points}.")
    (left, right), (low, high) = _limits(xlim, "xlim"), _limits(ylim, "ylim")
    routes = {str(name): _points(name, path) for name, path in (paths or {}).items()}

    def loss(w: Tensor) -> Tensor:
        value = f(w)
        if not isinstance(value, Tensor) or value.size != 1:
            raise ValueError("f must return a tensor of one element. Use .sum() or .mean().")
        return value

    def point(x: float, y: float) -> Tensor:
        return Tensor([x, y], device=device)

    xs, ys = np.linspace(left, right, HEIGHTS), np.linspace(low, high, HEIGHTS)
    stride = HEIGHTS // ARROWS
    at_x, at_y = xs[stride // 2 :: stride], ys[stride // 2 :: stride]
    with no_grad(), np.errstate(all="ignore"):
        heights = np.ma.masked_invalid([[loss(point(x, y)).item() for x in xs] for y in ys])
        slopes = np.array([[vjp(loss, point(x, y))[1].numpy() for x in at_x] for y in at_y])
    if not heights.count():
        raise ValueError("The loss is NaN or infinite all over this map. Change xlim and ylim.")

    ax = axes_for(ax, (7.5, 5))
    # Bands of equal area, so that a flat valley gets as many contours as its steep sides.
    levels = np.unique(np.quantile(heights.compressed().astype(float), np.linspace(0, 1, 13)))
    levels = levels if len(levels) > 1 else levels[0] + np.array([-1, 1]) * (abs(levels[0]) or 1)
    greys = [str(shade) for shade in np.linspace(0.98, 0.66, len(levels) - 1)]
    bands = ax.contourf(xs, ys, heights, levels, colors=greys)
    ax.contour(xs, ys, heights, levels[1:-1], colors="white", linewidths=0.6, linestyles="solid")
    bar = ax.inset_axes((0, 1.03, 1, 0.04))
    ax.figure.colorbar(
        bands, cax=bar, location="top", label="loss", format="%.3g", ticks=levels[::3]
    )

    ratio = (right - left) / (high - low)
    ax.set(xlim=(left, right), ylim=(low, high), xlabel="w[0]", ylabel="w[1]")
    ax.set_aspect("equal" if 1 / 3 <= ratio <= 3 else "auto")  # equal keeps right angles right
    downhill = np.ma.masked_invalid(-slopes)
    cell = np.array([right - left, high - low]) / ARROWS
    longest = np.ma.filled(np.hypot(*(downhill / cell).T), 0).max() or 1.0
    in_map_units: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": longest / 1.1}
    dx, dy = downhill[..., 0], downhill[..., 1]
    ax.quiver(at_x, at_y, dx, dy, width=0.004, color=COLOURS["gradient"], **in_map_units)
    ax.plot([], [], linestyle="none", marker="$→$", ms=12, c=COLOURS["gradient"], label="−gradient")
    undefined = np.ma.getmaskarray(heights)[stride // 2 :: stride, stride // 2 :: stride]
    rows, columns = np.nonzero(undefined | ~np.isfinite(slopes).all(axis=-1))
    if rows.size:
        mark(ax, "NaN", at_x[columns], at_y[rows]).set_label("not finite")

    for name, points in routes.items():
        inside = ((points >= (left, low)) & (points <= (right, high))).all(axis=1)
        note = "" if inside[-1] else "\n(ends off the map)"
        (line,) = ax.plot(*points.T, marker="o", markersize=3, linewidth=1.3, label=name + note)
        ax.plot(*points[0], marker="o", markersize=8, mfc="white", color=line.get_color())
    legend(ax)
    return ax


def _limits(limits: Any, name: str) -> tuple[float, float]:
    if np.shape(limits) != (2,) or not -np.inf < limits[0] < limits[1] < np.inf:
        raise ValueError(f"{name} must be two finite numbers, (low, high), but is {limits!r}.")
    return float(limits[0]), float(limits[1])


def _array(value: Any) -> Any:
    return value.data if isinstance(value, Tensor) else value


def _points(name: object, path: Any) -> Any:
    items = list(itertools.islice(_array(path), MAX_POINTS + 1))
    if len(items) > MAX_POINTS:
        raise ValueError(f"Path {name!r} has over {MAX_POINTS:,} points. Pass points[::100].")
    arrays = [_array(item) for item in items]
    shared = (hasattr(each, "shape") and np.shares_memory(each, arrays[0]) for each in arrays)
    if len(arrays) > 1 and all(shared):
        raise ValueError(
            f"Every point of path {name!r} is the same tensor, which the optimiser changed in "
            "place. Keep copies: points.append(w.numpy())."
        )
    points = [to_host(array) for array in arrays]
    if not points or any(point.shape != (2,) for point in points):
        raise ValueError(f"Path {name!r} must hold one or more points, each of two numbers.")
    return np.array(points, dtype=float)
