"""`mg.linalg`: the part of numpy.linalg that has gradients here."""

from .ops.linalg import inv, norm, solve

__all__ = ["inv", "norm", "solve"]
