"""Keeping enough of large tensors to draw them later.

The engine forgets a large result as soon as no rule needs it, and never keeps its gradient.
Inside `remember`, each one leaves a small summary behind.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..autograd.modes import on_node
from ..core.node import Node
from ..core.tensor import Tensor, unwrap
from .values import summarise


@contextmanager
def remember() -> Iterator[None]:
    """Let large results that are made in this block show their value and gradient in pictures.

    with viz.remember():
        loss = model(x).sum()
    loss.backward()
    viz.draw(loss)
    """
    with on_node(_keep_summaries):
        yield


def _keep_summaries(node: Node, outputs: Sequence[Tensor]) -> None:
    for output in outputs:
        meta = output._meta
        if meta.value is None and meta.notes.summarise is None:
            summary = summarise(unwrap(output))
            meta.notes = meta.notes._replace(summary=summary, summarise=summarise)
