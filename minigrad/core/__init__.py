"""The engine. Read it in this order: meta, op, node, dispatch, loop, rules, accumulators."""

from . import tensor  # noqa: F401  (first, because every other module makes tensors)
