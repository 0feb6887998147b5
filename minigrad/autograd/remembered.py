"""The values that the graph remembers for pictures, kept true through writes in place."""

from ..core.devices import Array
from ..core.meta import AutogradMeta


def freeze(meta: AutogradMeta) -> None:
    """Copy the remembered value, which a write is about to change, or could."""
    if meta.value is not None:
        meta.value = meta.value.copy()


def date(meta: AutogradMeta) -> None:
    """Note that the writes to its memory so far came before this value."""
    if meta.value is None:
        meta.notes = meta.notes._replace(writes_before=meta.version.count)


def recall(meta: AutogradMeta) -> Array | None:
    """The value, if it is still to be had."""
    if meta.value is not None:
        return meta.value
    overwritten = meta.version.count != meta.notes.writes_before
    return None if overwritten and not meta.is_leaf else meta.array()
