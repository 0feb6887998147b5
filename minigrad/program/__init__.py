"""Programs: a function as a list of ops. Read ir, interpreter, tracer, then gradient."""

from .program import Program, capture

__all__ = ["Program", "capture"]
