"""Matplotlib plots of gradients, memory and training. Each takes `ax=None`, and returns the axes.

So a second call can be laid over the first. Every number comes from the real engine, on either
device, and no plot changes a `.grad` or a parameter. But a plot that calls your function has its
side effects: `BatchNorm` in training updates its averages. Past its limit, each raises
`ValueError`.

In JupyterLab's dark theme a plot turns dark, unless the figure is your own, and a saved file stays
white. Names are plain text. Chinese, Japanese and Korean need a common font that matplotlib knows
of, such as Noto Sans CJK.
"""

from .differences import gradcheck_error
from .gradients import GradientHistory, gradient_sizes
from .jacobians import jacobian
from .memory import live_bytes
from .surface import loss_surface
from .tensors import tiles
from .training import TrainingCurve

__all__ = [
    "GradientHistory",
    "TrainingCurve",
    "gradcheck_error",
    "gradient_sizes",
    "jacobian",
    "live_bytes",
    "loss_surface",
    "tiles",
]
