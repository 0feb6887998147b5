"""The gradient doctor: one call that answers "why does my network not learn?"."""

from .diagnose import diagnose

__all__ = ["diagnose"]
