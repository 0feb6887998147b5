"""Matplotlib plots of gradients, memory and training. Each takes `ax=None`, and returns the axes.

Every number comes from the real engine, and no plot changes a `.grad` or a parameter.
"""

from .differences import gradcheck_error
from .gradients import GradientHistory, gradient_sizes
from .jacobians import jacobian
from .memory import live_bytes
from .surface import loss_surface
from .training import TrainingCurve

__all__ = [
    "GradientHistory",
    "TrainingCurve",
    "gradcheck_error",
    "gradient_sizes",
    "jacobian",
    "live_bytes",
    "loss_surface",
]
