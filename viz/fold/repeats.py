"""Finding a loop from its trace: a stretch of a sequence that repeats, back to back.

A Python loop leaves no mark on the graph, but each turn runs the same ops from the same lines.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

PERIODS_TRIED = 16  # at each place: the distances to the next items that are like it
MIN_TURNS, MIN_LENGTH = 5, 12  # a repeat needs one or the other


class Repeat(NamedTuple):
    start: int
    period: int
    turns: int


def find_repeats(items: Sequence[Hashable]) -> Iterator[Repeat]:
    """From left to right, the repeat that covers most. They do not overlap."""
    end = len(items)
    following, latest = [end] * end, dict[Hashable, int]()
    for index in reversed(range(end)):
        following[index], latest[items[index]] = latest.get(items[index], end), index

    # Where each period last broke. Resuming there keeps the whole search linear.
    breaks: dict[int, int] = {}
    start = 0
    while start < end:
        best, other = Repeat(start, 1, 1), start
        for _ in range(PERIODS_TRIED):
            other = following[other]
            period = other - start
            if other + period > end or best.period * best.turns == end - start:
                break
            stop = max(other, breaks.get(period, 0))
            while stop < end and items[stop] == items[stop - period]:
                stop += 1
            breaks[period], turns = stop, (stop - start) // period
            enough = turns >= MIN_TURNS or (turns > 1 and turns * period >= MIN_LENGTH)
            if enough and turns * period > best.period * best.turns:
                best = Repeat(start, period, turns)
        if best.turns > 1:
            yield best
        start += best.period * best.turns
