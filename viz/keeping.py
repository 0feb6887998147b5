"""Keeping enough of large tensors to draw them later.

The engine forgets a large result as soon as no rule needs it, and never keeps its gradient.
Inside `remember`, each one leaves a small summary behind.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..core.modes import current, switch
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
    with switch(on_node=(*current.mode.on_node, _keep_summaries)):
        yield


def _keep_summaries(node: Node, outputs: Sequence[Tensor]) -> None:
    for output in outputs:
        meta = output._meta
        if meta.value is None and meta.summarise is None:
            meta.summary, meta.summarise = summarise(unwrap(output)), summarise
