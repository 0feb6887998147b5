"""The settings at which a panel is drawn beforehand, since a static page has no Python.

Where they are few, that is all of them. Otherwise the sliders get fewer stops, and if that is not
enough, only one control at a time leaves its starting value. The settings that the lesson's text
asks for are named in the cell's `metadata["panel"]`, and are drawn as well.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from .controls import kind_of, setting_of, stops_of, values_of

MOST_FRAMES, FEWEST_STOPS = 40, 5


def plan(controls: Sequence[Any], most: int) -> tuple[str, list[list[Any]]]:
    """How much is covered ("all", "some" or "one at a time"), and the values for each frame."""
    start = [control.value for control in controls]

    def stops(number: int, count: int) -> list[Any]:
        values = values_of(controls[number])
        if kind_of(controls[number]) != "slider" or len(values) <= count:
            return values
        kept = [values[round(n)] for n in np.linspace(0, len(values) - 1, count)]
        return kept + [start[number]] * (start[number] not in kept)

    def grid(number: int, count: int) -> Iterator[list[Any]]:
        if number == len(controls):
            yield [control.value for control in controls]
            return
        for value in stops(number, count):
            controls[number].value = value  # which may change what a later control offers
            yield from grid(number + 1, count)

    for count in range(most + 1, FEWEST_STOPS - 1, -1):
        if len(frames := list(islice(grid(0, count), most + 1))) <= most:
            return "all" if count > most else "some", frames

    for count in (7, 5, 3, 2):
        frames = []
        for number, control in enumerate(controls):
            move(controls, start)
            for value in stops(number, count):
                control.value = value
                if (values := [each.value for each in controls]) not in frames:
                    frames.append(values)
        if len(frames) <= most:
            break
    return "one at a time" if len(controls) > 1 else "some", frames[:most]


def move(controls: Sequence[Any], values: Sequence[Any]) -> None:
    for control, value in zip(controls, values, strict=True):
        control.value = value


def choose(controls: dict[str, Any], values: dict[str, Any]) -> None:
    """Move the controls that `values` names. One with options is given by its label."""
    if unknown := [name for name in values if name not in controls]:
        raise ValueError(f"There is no control {unknown[0]!r}, only {', '.join(controls)}.")
    for name, control in controls.items():  # in order, since one may change what the next offers
        if name not in values:
            continue
        value = values[name]
        if hasattr(control, "options"):
            offered = dict(zip(control._options_labels, values_of(control), strict=True))
            value = str(value)
        elif isinstance(control.value, str) and isinstance(value, str):
            offered = {value: value}
        else:
            offered = {each: each for each in values_of(control)}
        if value not in list(offered):
            raise ValueError(f"The control {name!r} cannot take the value {values[name]!r}.")
        control.value = offered[value]


def record(
    controls: dict[str, Any], draw: Callable[[], list[dict[str, Any]]], wish: dict[str, Any]
) -> dict[str, Any]:
    """Draw the planned frames and the named ones, but not the starting one, and move back to it.

    `wish` is like `{"frames": 12, "settings": [{"name": "Gain 4", "values": {"gain": 4}}]}`:
    the most frames to plan, and for each name the controls that leave their starting values.
    """
    row = list(controls.values())
    start, seen = [control.value for control in row], [[setting_of(control) for control in row]]
    named, wanted, frames = [], [], []
    for setting in wish.get("settings", ()):
        choose(controls, setting["values"])
        named.append({"name": setting["name"], "settings": [setting_of(each) for each in row]})
        wanted.append([control.value for control in row])
        move(row, start)
    cover, planned = plan(row, wish.get("frames", MOST_FRAMES))
    for values in planned + wanted:
        move(row, values)
        if (settings := [setting_of(control) for control in row]) not in seen:
            seen.append(settings)
            stops = [stops_of(control) for control in row]
            frames.append({"settings": settings, "stops": stops, "parts": draw()})
    move(row, start)
    return {"cover": cover, "frames": frames, "named": named}
